#pragma once

#include "sim/ethosu/lowering.h"
#include "sim/model_editor.h"

namespace bittrue::ethosu {

// A program with what it was made from.
struct Dissection {
  Parts parts;
  Lowered lowered;
};

std::unique_ptr<ModelEditor> MakeEditor(Dissection dissection);

}  // namespace bittrue::ethosu
