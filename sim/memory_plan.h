#pragma once

#include "sim/program.h"

namespace bittrue {

inline constexpr size_t kTensorAlignment = 64;

// The last stage of lowering. Gives each tensor its offset, so that arena tensors share memory only
// if no layer needs both, and marks the layers that touch state. Model inputs and outputs keep
// their memory for the whole frame.
void PlanMemory(Program& program);

}  // namespace bittrue
