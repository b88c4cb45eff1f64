// A kernel for each layer. Its inputs are the layer's, then the ScaleRecord of each. Its outputs
// are the layer's, then, if it requantises, its own ScaleRecord and a Range per execution object.
#pragma once

#include "formats/tidl/parameters.h"
#include "layers/instruction_set.h"
#include "layers/kernel.h"
#include "sim/description.h"
#include "sim/tidl/range_history.h"

namespace bittrue::tidl {

enum class SoftmaxRule {
  kCurrent,
  kVersion10,  // Before API 1.2: it ignores the input's scale and does not normalise.
};

// For a layer that Requantizes().
Kernel RequantizingKernel(const Layer& layer, const LayerParameters& parameters,
                          const HistoryRule& history, InstructionSet set);

// For a layer with weights in the shared core, with the scales of one frame.
LayerDescription DescribeConvolution(const Layer& layer, const LayerParameters& parameters,
                                     int64_t input_q, const ScaleRecord& record);

// For any other.
Kernel PlainKernel(const Layer& layer, const LayerParameters& parameters, SoftmaxRule softmax);

}  // namespace bittrue::tidl
