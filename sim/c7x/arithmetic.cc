#include "sim/c7x/arithmetic.h"

#include <cmath>
#include <numeric>

#include "base/error.h"

namespace bittrue::c7x {
namespace {

int64_t Truncate(float value) { return TruncateSaturating(value, RangeOf(ElementType::kInt32)); }

}  // namespace

Multiplier ShortMultiplier::Widened() const {
  // An exponent is at least -31, so the largest shifts take bits from the fraction.
  const int left = std::min(23, 62 - shift);
  return {scale << left, 31 - left - shift};
}

ShortMultiplier Shorten(float ratio) {
  if (!(ratio >= 0 && ratio <= UINT8_MAX))
    Refuse("a ratio of scales of {} does not fit the C7x's 8-bit multiplier", ratio);
  int shift = ShortMultiplier::kMaxShift;
  while (std::ldexp(ratio, shift) > UINT8_MAX) --shift;
  return {static_cast<int>(Truncate(std::ldexp(ratio, shift) + 0.5F)), shift};
}

int64_t SymmetricBias(int stored, float ratio, bool signed_input) {
  const int largest_input = signed_input ? INT8_MAX : UINT8_MAX;
  const int64_t product = Truncate(static_cast<float>(stored) * ratio);
  if (ratio <= 1) return product;
  if (ratio <= static_cast<float>(largest_input)) return stored * Truncate(ratio);
  const int64_t weight = RangeOf(ElementType::kInt16).Clamp(product) / largest_input;
  return largest_input * RangeOf(ElementType::kInt8).Clamp(weight);
}

int32_t JoiningWeight(float input_scale, float output_scale, int shift) {
  return static_cast<int32_t>(Truncate(std::ldexp(output_scale, shift) / input_scale));
}

int64_t WeightSum(const Convolution& layer, int channel) {
  const auto first = layer.weights.begin() + channel * layer.geometry.depth();
  return std::accumulate(first, first + layer.geometry.depth(), int64_t{0});
}

int64_t RoundToWord(float value) { return Truncate(std::round(value)); }

}  // namespace bittrue::c7x
