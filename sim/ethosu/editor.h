#pragma once

#include "sim/ethosu/lowering.h"
#include "sim/model_editor.h"

namespace bittrue::ethosu {

std::unique_ptr<ModelEditor> MakeEditor(Lowered lowered);

}  // namespace bittrue::ethosu
