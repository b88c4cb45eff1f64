#pragma once

#include "formats/graph/model.h"
#include "sim/model_editor.h"

namespace bittrue::onnx {

// `rewritten` is what the program's arithmetic has made of the model.
std::unique_ptr<ModelEditor> MakeEditor(std::shared_ptr<const graph::Model> model,
                                        const graph::Model& rewritten,
                                        std::shared_ptr<const Program> program);

}  // namespace bittrue::onnx
