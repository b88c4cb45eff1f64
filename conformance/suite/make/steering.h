// Inputs that give a convolution chosen sums.
//
// An output stage is a rising staircase. Two staircases that differ anywhere differ just before or
// just after a step of either. Sums at those edges therefore tell a stage from any other rounding,
// without knowing which the device uses.
#pragma once

#include "conformance/suite/make/random.h"
#include "layers/convolution.h"

namespace bittrue::suite {

enum class Aim {
  kTie,       // The edge of any step.
  kLimit,     // The edge of a step at, or just past, an end of the clamp.
  kLargeSum,  // Every product as large as it can be, and of one sign.
};

struct Steered {
  std::vector<int32_t> input;  // NHWC
  int hits = 0;                // The outputs whose sums are as aimed.
};

// Outputs take the aims in turn. Windows overlap, so each moves only the cells that no earlier one
// relies on. The other cells are random.
Steered Steer(const Convolution& layer, const std::vector<Aim>& aims, Random& random);

}  // namespace bittrue::suite
