// sim/onnx/ takes the graph of an ONNX file, and gives a Model. To compile it, the arithmetic
// rewrites the graph, and then its nodes are folded into layers. sim/load/ calls it.
#pragma once

#include "formats/graph/model.h"
#include "sim/graph/graph.h"
#include "sim/model.h"

namespace bittrue::onnx {

// As tflite::LowerModel() takes them. The program's first tensors are the graph's, in its order.
std::shared_ptr<Program> LowerModel(const std::shared_ptr<const graph::Model>& model,
                                    const std::string& file, const std::map<int, Shape>& inputs,
                                    const CompileOptions& options,
                                    graph::Delegate* delegate = nullptr);

// Each node is a layer, and nothing is rewritten. It has every type, shape and constant that can be
// worked out, and is not meant to run.
std::shared_ptr<Program> Survey(const std::shared_ptr<const graph::Model>& model,
                                const std::string& file, const std::map<int, Shape>& inputs,
                                const CompileOptions& options = {});

std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model,
                                 const api::ModelOptions& options);

}  // namespace bittrue::onnx
