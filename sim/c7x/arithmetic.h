// The C7x's rules for scales and biases. Scale arithmetic is float32, as in TI's code.
#pragma once

#include "layers/elementwise.h"

namespace bittrue::c7x {

// The hardware's multiplier: value * scale / 2^shift, rounded once with ties going up.
struct ShortMultiplier {
  int scale = 1;  // 8 bits.
  int shift = 0;

  // Fails on a shift that no sum could have.
  void Check() const;
  // The same number, for Rounding::kSingle.
  Multiplier Widened() const;
  bool operator==(const ShortMultiplier&) const = default;
};

// The largest shift, up to 40, that keeps ratio * 2^shift within 255, and the nearest scale.
ShortMultiplier Shorten(float ratio);

// With one multiplier for all channels, or one each. It saturates to `type`.
OutputStage ShortStage(ElementType type, const std::vector<ShortMultiplier>& multipliers);

// What a symmetric layer adds to its sums for a stored bias, where
// ratio = weight scale * input scale / bias scale. The accelerator forms it as one more product of
// an input and a weight, so it is coarse. Refuses one on which TI's host code and device disagree.
int64_t SymmetricBias(int stored, float ratio, int largest_input, bool wide);

// The shift of one channel of a depthwise layer, from the scale of its products.
int ChannelShift(float product_scale, float output_scale);

// A PReLU's slope, times 2^8; in a wide layer times 2^16.
int32_t SlopeFactor(int stored, float scale, bool wide);

// What a concatenation or a sum multiplies one input by, before its shift.
int32_t JoiningWeight(float input_scale, float output_scale, int shift);

// Fills in a sum or a product of two inputs as a pre-quantised net has it, from TFLite's scales.
void SetPrequantizedRule(Affine a, Affine b, Affine y, ElementType type, WeightedFold& fold);

// (sum of a plane + bias) * multiplier, likewise.
struct PrequantizedMean {
  PrequantizedMean(Affine x, Affine y, int height, int width);

  int64_t bias = 0;
  ShortMultiplier multiplier;
};

// To the nearest integer, with ties away from zero, saturating at 32 bits.
int64_t RoundToWord(float value);

}  // namespace bittrue::c7x
