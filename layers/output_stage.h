#pragma once

#include <limits>
#include <vector>

#include "quant/multiplier.h"

namespace bittrue {

// From an exact sum to a stored value: rescale, add the zero point, clamp. An int64 output is the
// sum itself.
struct OutputStage {
  static constexpr int64_t kSaturation = 1 << 30;

  ElementType type = ElementType::kInt8;
  std::vector<Multiplier> multipliers = {Multiplier()};  // One for all channels, or one each.
  Rounding rounding = Rounding::kDouble;
  int32_t zero_point = 0;
  Range range;
  // Channels from this one on round by kDouble instead, as the scalar end of a vector loop may.
  size_t first_tail_channel = SIZE_MAX;
  // A result past 32 bits saturates, where it would wrap. Only such a stage has the rest.
  bool saturates = false;
  int dropped_bits = 0;  // It rounds to so many more bits than it keeps, and cuts those off.
  // For each channel, or empty: a negative sum first becomes floor(sum * slope / 2^slope_shift).
  std::vector<int32_t> slopes;
  int slope_shift = 0;

  Rounding rounding_of(size_t channel) const {
    return channel < first_tail_channel ? rounding : Rounding::kDouble;
  }
  // Leaves int32 sums as they are. Rounding twice would shift left first, which wraps.
  static OutputStage Sums() {
    return {.type = ElementType::kInt32,
            .rounding = Rounding::kSingle,
            .range = RangeOf(ElementType::kInt32)};
  }

  Multiplier multiplier(size_t channel) const {
    return multipliers[multipliers.size() == 1 ? 0 : channel];
  }
  int64_t Sloped(int64_t sum, size_t channel) const {
    return sum >= 0 || slopes.empty() ? sum : sum * slopes[channel] >> slope_shift;
  }
  int64_t Rescaled(int64_t sum, size_t channel) const {
    Multiplier factor = multiplier(channel);
    if (!saturates) return Rescale(sum, factor, rounding_of(channel));
    sum = Sloped(sum, channel);
    factor.exponent += dropped_bits;
    const __int128_t whole =
        static_cast<__int128_t>(sum) * factor.fraction >> (31 - factor.exponent);
    if (whole > kSaturation || whole < -kSaturation) return whole < 0 ? -kSaturation : kSaturation;
    return Rescale(sum, factor, rounding_of(channel)) >> dropped_bits;
  }
  int64_t Apply(int64_t sum, size_t channel = 0) const {
    if (type == ElementType::kInt64) return sum;
    return range.Clamp(Rescaled(sum, channel) + zero_point);
  }
};

// The largest |value - zero point|.
inline int64_t LargestMagnitude(ElementType type, int32_t zero_point) {
  const Range range = RangeOf(type);
  return std::max(range.max - zero_point, zero_point - range.min);
}

// The fused activation of an unquantised layer.
struct RealRange {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  float Clamp(float value) const { return std::min(std::max(value, min), max); }
};

}  // namespace bittrue
