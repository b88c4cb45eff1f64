// An output stage for dynamic quantisation: its multiplier changes from frame to frame, and it
// measures the range of the sums that pass through it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "quant/multiplier.h"

namespace bittrue {

inline constexpr Range kAnySum = {INT64_MIN, INT64_MAX};
inline constexpr Range kNothingMeasured = {INT64_MAX, INT64_MIN};

// output = clamp(activation(sum) * multiplier / 2^16), to the nearest integer with ties going up.
struct MeasuredStage {
  static constexpr int kShift = 16;

  ElementType type = ElementType::kUint8;  // int8 or uint8
  Range activation = kAnySum;
  int32_t multiplier = 0;  // From 0 to 2^24.

  // Larger sums saturate anyway. Clamping to this first keeps the product within 32 bits.
  int32_t saturating_sum() const { return (256 << kShift) / std::max(multiplier, 1) + 1; }

  // Fills `output` from sum(index), and returns the range of the sums after the activation.
  template <class Sum>
  Range Store(std::span<uint8_t> output, Sum sum) const {
    const MeasuredStage stage = *this;  // A store of bytes may alias anything but a local.
    const Range unsaturated{-saturating_sum(), saturating_sum()};
    const Range stored = RangeOf(type);
    Range measured = kNothingMeasured;
    for (size_t i = 0; i < output.size(); ++i) {
      const int64_t value = stage.activation.Clamp(sum(i));
      measured = Hull(measured, {value, value});
      output[i] = static_cast<uint8_t>(
          stored.Clamp(ShiftRightTiesUp(unsaturated.Clamp(value) * stage.multiplier, kShift)));
    }
    return measured;
  }
};

}  // namespace bittrue
