// TIDL on C7x, as it runs a pre-quantised model. Its multipliers have 8 bits and its biases hold
// the zero points. These rules are TI's for release 11.2, and no real output has been held to them.
#pragma once

#include "sim/graph/op.h"

namespace bittrue::graph::c7x {

// Lowers ADD, MUL and MEAN. For any other operator it says how well its rule is known, and returns
// false.
bool Lower(Op& op);

// Gives a whole convolution or fully connected layer TIDL's bias and output stage. Null for a
// transposed one, whose rule is not known.
std::function<void(Convolution&)> ConvolutionAdapter(const Op& op,
                                                     const std::vector<Affine>& weights);

}  // namespace bittrue::graph::c7x
