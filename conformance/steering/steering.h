// Inputs that give a convolution chosen sums. It takes a layer's description and gives an input.
// suite/ makes its cases with it, and verify/ its trials and witnesses.
//
// An output stage is a rising staircase. Two staircases that differ anywhere differ just before or
// just after a step of either. Sums at those edges therefore tell a stage from any other rounding,
// without knowing which the device uses.
#pragma once

#include "conformance/steering/random.h"
#include "layers/convolution.h"

namespace bittrue {

// One sum of products, and the cells of the input that may be changed to move it.
struct SteeredSum {
  struct Term {
    int64_t cell = 0, weight = 0;  // The weight is not 0.
  };

  std::span<int32_t> input;
  Range stored;  // What a cell may hold.
  int64_t sum = 0;
  std::vector<Term> free;

  // Moves each cell in turn as far as that brings the sum nearer.
  void Approach(int64_t wanted);
  // Makes up a small remainder with two cells. Returns whether the sum is as wanted.
  bool Settle(int64_t wanted);

 private:
  void Move(const Term& term, int64_t step);
};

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

}  // namespace bittrue
