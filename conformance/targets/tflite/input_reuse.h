// What TFLite Micro leaves in the memory of a model's inputs, which it frees after their last use.
#pragma once

#include "conformance/diagnose/overwritten_input.h"
#include "sim/model.h"

namespace bittrue {

// A plan for each release and processor that differ in this. Empty for the arithmetic of another
// runtime. Of the kernels' scratch buffers it knows only those of MEAN and SUM.
std::vector<InputReuse> MicroInputReuse(const Model& model, const Program& program);

}  // namespace bittrue
