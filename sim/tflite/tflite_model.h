// sim/tflite/ is a graph that runs on a CPU. It takes a graph::Model, and gives a Model that lowers
// it in the arithmetic that the user names. sim/load/ and the delegates call it.
#pragma once

#include "formats/graph/model.h"
#include "sim/graph/graph.h"
#include "sim/model.h"

namespace bittrue::tflite {

// Fails unless `shape` differs from the stored one only in the sizes that the model leaves open.
TensorInfo WithShape(const graph::Tensor& tensor, const Shape& shape);

// With the shapes of the options. Fails on those that are only for a compiled model.
std::vector<TensorInfo> InputsOf(const graph::Model& model, const api::ModelOptions& options);
void RequireSupportedInputs(const graph::Subgraph& main);
// The format's default for an empty name.
const graph::Arithmetic& ChooseArithmetic(const graph::Model& model, const std::string& name);

// `inputs` has a shape for each position in the graph's list that is a real input.
std::shared_ptr<Program> LowerModel(const std::shared_ptr<const graph::Model>& model,
                                    const std::string& file, const std::map<int, Shape>& inputs,
                                    const CompileOptions& options,
                                    graph::Delegate* delegate = nullptr);

std::unique_ptr<bittrue::Model> MakeModel(std::shared_ptr<const graph::Model> model,
                                          const api::ModelOptions& options = {});

}  // namespace bittrue::tflite
