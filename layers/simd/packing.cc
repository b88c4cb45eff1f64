#include "layers/simd/packing.h"

namespace bittrue::simd {

std::optional<PackedScale> PackedScale::Pack(std::span<const Multiplier> multipliers,
                                             Rounding rounding, int block, bool keeps_negatives) {
  if (IsFloatingPoint(rounding) || rounding == Rounding::kTruncate ||
      rounding == Rounding::kDoubleTruncate)
    return std::nullopt;
  PackedScale scale;
  scale.lanes_.resize(kScaleFields * block);
  scale.nudge_ = WrapsSums(rounding) ? 1 << 30 : 0;
  for (int channel = 0; channel < std::ssize(multipliers); ++channel) {
    auto [fraction, exponent, residue] = multipliers[channel];
    if (rounding == Rounding::kQ15) fraction = RoundToQ15(fraction);
    if (fraction == INT32_MIN || exponent < -31) return std::nullopt;
    // Rounding once is flooring first, then rounding on a shift of at least one bit.
    if (!WrapsSums(rounding) && exponent >= 0 && fraction != 0) return std::nullopt;
    const int right = std::max(-exponent, 0);
    const bool away = rounding == Rounding::kDouble && right > 0 && keeps_negatives;
    int32_t* lane = scale.lanes_.data() + LaneOfChannel(channel, block);
    lane[kFraction * block] = fraction;
    lane[kLeft * block] = std::max(exponent, 0);
    lane[kRight * block] = std::max(right - 1, 0);
    lane[kRound * block] = right > 0 ? 1 : 0;
    lane[kTie * block] = away ? -1 : 0;
    scale.shifts_left_ |= exponent > 0;
    scale.ties_away_ |= away;
  }
  return scale;
}

std::optional<PackedScale> PackedScale::Uniform(Multiplier multiplier, Rounding rounding,
                                                int block) {
  return Pack(std::vector(block, multiplier), rounding, block, true);
}

std::optional<Narrowing> PackNarrowing(ElementType type, int32_t zero_point, Range range) {
  const Range word = RangeOf(ElementType::kInt16);
  if (!IsNarrow(type) || !word.Contains(zero_point) || !word.Contains(range.min - zero_point) ||
      !word.Contains(range.max - zero_point)) {
    return std::nullopt;
  }
  return Narrowing{static_cast<int16_t>(zero_point), static_cast<int16_t>(range.min),
                   static_cast<int16_t>(range.max), SizeOf(type) == 1};
}

int64_t LargestMagnitude(ElementType type, int32_t zero_point) {
  const Range range = RangeOf(type);
  return std::max(range.max - zero_point, zero_point - range.min);
}

bool CentresInWord(ElementType type, int32_t zero_point) {
  return PackNarrowing(type, zero_point, RangeOf(type)).has_value();
}

}  // namespace bittrue::simd
