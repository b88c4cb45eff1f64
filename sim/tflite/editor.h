#pragma once

#include <set>

#include "formats/graph/model.h"
#include "sim/model_editor.h"

namespace bittrue::tflite {

std::unique_ptr<ModelEditor> MakeEditor(std::shared_ptr<const graph::Model> model,
                                        std::shared_ptr<const Program> program);

// As the submodel's one file: an ExecuTorch program if it was read from one, and otherwise TFLite.
void StoreModel(const graph::Model& model, Submodel& submodel);

// The tensors whose values may change with the model's input or its state.
std::set<int> VaryingTensors(const graph::Subgraph& graph);

// Completes `submodel`, which has its ends, with a model of these operators of the main graph.
// An input that is not among the `varying` tensors becomes a constant.
void ExtractOperators(const graph::Model& model, const Program& program,
                      const std::set<int>& varying, std::span<const size_t> operators,
                      const ModelEditor::Values& values, Submodel& submodel);

}  // namespace bittrue::tflite
