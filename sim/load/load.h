// sim/load/ has the table of model formats. It takes a file that a user names, recognises the
// format by its content, and gives a Model. The commands, cases and suites call it.
#pragma once

#include "formats/tflite/reader.h"
#include "sim/model.h"
#include "sim/runtime_facts.h"

namespace bittrue {

std::unique_ptr<Model> LoadModel(const api::ModelOptions& options);
// What `compiled`, which may be null, was made from. Only an ExecuTorch program has a say in that.
std::unique_ptr<Model> LoadSource(const api::ModelOptions& options,
                                  const std::shared_ptr<const graph::Model>& compiled);
// The delegates of an ExecuTorch program, without its operators on the CPU. Null for another model.
std::unique_ptr<Model> DelegatesOf(const Model& model, const std::string& file);
// These take the file in place of the options' `model` and `content`.
std::unique_ptr<Model> LoadModel(const Path& path, api::ModelOptions options = {});
std::unique_ptr<Model> ParseModel(ByteSpan file, const std::string& name,
                                  api::ModelOptions options = {});

// For `check`: the graph, with its `defects` collected. Null if the format has none, or is unknown.
std::shared_ptr<const graph::Model> ReadGraph(const api::ModelOptions& options,
                                              std::vector<tflite::Defect>& defects);

// The TFLite or ONNX model from which C7x nets were compiled, and an ONNX model as Surveyed().
std::shared_ptr<const graph::Model> ReadSourceOfNets(const Path& path);

// The arithmetics of every format.
std::vector<RuntimesOfModels> AllRuntimes();

}  // namespace bittrue
