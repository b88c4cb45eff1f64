#pragma once

#include "sim/model_editor.h"

namespace bittrue::ethosu {

// Null for a model of another kind.
std::unique_ptr<ModelEditor> MakeEditor(const Model& model, const CompileOptions& options);

}  // namespace bittrue::ethosu
