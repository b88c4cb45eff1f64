// The C7x's rules for scales and biases. Scale arithmetic is float32, as in TI's code.
#pragma once

#include "layers/convolution.h"
#include "quant/multiplier.h"

namespace bittrue::c7x {

// The hardware's multiplier: value * scale / 2^shift, rounded once with ties going up.
struct ShortMultiplier {
  static constexpr int kMaxShift = 40;

  int scale = 1;  // 8 bits.
  int shift = 0;

  // The same number, for Rounding::kSingle.
  Multiplier Widened() const;
  bool operator==(const ShortMultiplier&) const = default;
};

// The largest shift that keeps ratio * 2^shift within 255, and the nearest scale.
ShortMultiplier Shorten(float ratio);

// What a symmetric convolution adds to its sums for a stored bias, where
// ratio = weight scale * input scale / bias scale. The accelerator forms it as one more product of
// an input and a weight, so it is coarse.
int64_t SymmetricBias(int stored, float ratio, bool signed_input);

// What a concatenation or a sum multiplies one input by, before its shift.
int32_t JoiningWeight(float input_scale, float output_scale, int shift);

// Of one output channel's weights.
int64_t WeightSum(const Convolution& layer, int channel);

// To the nearest integer, with ties away from zero, saturating at 32 bits.
int64_t RoundToWord(float value);

}  // namespace bittrue::c7x
