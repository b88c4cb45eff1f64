// How scales pass through a network. A tensor's scale Q means real = 256 * stored / Q. A computing
// layer forms exact sums with a scale A, then requantises them by their expected range.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "formats/tidl/network.h"

namespace bittrue::tidl {

// The scale of a softmax, of an argmax and of detections.
inline constexpr int64_t kUnknownScale = 0;

// value / divisor to the nearest integer, with ties going up. The divisor is positive.
constexpr int64_t DivideTiesUp(int64_t value, int64_t divisor) {
  const int64_t shifted = 2 * value + divisor;
  return shifted / (2 * divisor) - (shifted % (2 * divisor) < 0 ? 1 : 0);
}

// Whether the layer forms sums, measures their range and chooses a scale from it.
bool Requantizes(const Layer& layer);

// Of a layer that does not requantise. Null if it passes on the scale of its first input.
std::optional<int64_t> FixedScale(const Layer& layer);

// Refuses an unknown or zero scale, on which the library's behaviour is unknown.
void RequireUsableScale(int64_t q);

struct SumScale {
  int64_t scale = 0;  // A
  // With weights, the one factor that takes 256 times a bias to A. Otherwise one for each input.
  std::vector<int64_t> factors;
};

SumScale ScaleOfSums(const Layer& layer, std::span<const int64_t> input_q);

// What the fused ReLU or ReLU6 lets through.
Range ActivationRange(const Activation& activation, int64_t sum_scale);

// The range of a Concat is computed, not measured.
Range ConcatRange(const Layer& layer, const SumScale& sums);

// The larger magnitude of a range's ends, widened by `margin` percent.
int64_t Magnitude(Range range, int margin);

// For MeasuredStage: takes `magnitude` to the largest value of `type`.
int32_t StageMultiplier(int64_t magnitude, ElementType type);
int64_t OutputScale(int64_t sum_scale, int64_t magnitude, ElementType type);

// By dataId. These follow from the stored ranges alone; kUnknownScale where they break down.
std::map<int, int64_t> FirstFrameScales(const Network& network, int margin);

}  // namespace bittrue::tidl
