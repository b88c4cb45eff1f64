#include "layers/simd/packing.h"

#include <bit>
#include <cstring>

namespace bittrue::simd {
namespace {

ScaleForm FormOf(Rounding rounding) {
  if (!IsFloatingPoint(rounding)) return ScaleForm::kFixedPoint;
  return rounding == Rounding::kFloat32 ? ScaleForm::kFloat32 : ScaleForm::kFloat64;
}

bool FitsShifted(int64_t largest, int left) { return largest <= INT32_MAX >> left; }

}  // namespace

std::optional<PackedScale> PackedScale::Pack(std::span<const Channel> channels, int64_t largest,
                                             int block, bool keeps_negatives) {
  PackedScale scale;
  scale.lanes_.resize(kScaleFields * block);
  const Rounding first = channels.front().rounding;
  scale.form_ = FormOf(first);
  scale.nudge_ = WrapsSums(first) ? 1 << 30 : 0;
  for (int index = 0; index < std::ssize(channels); ++index) {
    const Channel channel = channels[index];
    const bool wraps = WrapsSums(channel.rounding);
    if (FormOf(channel.rounding) != scale.form_ || wraps != WrapsSums(first) ||
        (!wraps && largest > INT32_MAX)) {
      return std::nullopt;
    }
    const ptrdiff_t lane = LaneOfChannel(index, block);
    if (scale.form_ == ScaleForm::kFloat32) {
      scale.lanes_[lane] = std::bit_cast<int32_t>(static_cast<float>(channel.multiplier.real()));
    } else if (scale.form_ == ScaleForm::kFloat64) {
      const double real = channel.multiplier.real();
      std::memcpy(&scale.lanes_[2 * lane], &real, sizeof(real));
    } else if (!scale.PackFixedPoint(channel, largest, keeps_negatives, &scale.lanes_[lane],
                                     block)) {
      return std::nullopt;
    }
  }
  return scale;
}

bool PackedScale::PackFixedPoint(Channel channel, int64_t largest, bool keeps_negatives,
                                 int32_t* lane, int block) {
  const Rounding rounding = channel.rounding;
  const int exponent = channel.multiplier.exponent;
  int32_t fraction = channel.multiplier.fraction;
  if (rounding == Rounding::kQ15) fraction = RoundToQ15(fraction);
  if (fraction == INT32_MIN || exponent < -31) return false;
  // Rounding once is flooring first, then rounding on a shift of at least one bit.
  const bool once = rounding == Rounding::kSingle || rounding == Rounding::kQ15;
  const int right = std::max(-exponent, once && fraction != 0 ? 1 : 0);
  const int left = exponent + right;
  if (left > 30 || (!WrapsSums(rounding) && !FitsShifted(largest, left))) return false;
  const bool truncates = rounding == Rounding::kTruncate || rounding == Rounding::kDoubleTruncate;
  const int round = right > 0 && !truncates ? 1 : 0;
  const bool away = rounding == Rounding::kDouble && right > 0 && keeps_negatives;
  lane[kFraction * block] = fraction;
  lane[kLeft * block] = left;
  lane[kRight * block] = right - round;
  lane[kRound * block] = round;
  lane[kTie * block] = away ? -1 : 0;
  shifts_left_ |= left > 0;
  ties_away_ |= away;
  return true;
}

std::optional<PackedScale> PackedScale::Uniform(Channel channel, int64_t largest, int block) {
  // With no right shift the two rules agree, and rounding twice needs one bit less of room.
  const int exponent = channel.multiplier.exponent;
  if (channel.rounding == Rounding::kSingle && exponent >= 0 && FitsShifted(largest, exponent)) {
    channel.rounding = Rounding::kDouble;
  }
  return Pack(std::vector(block, channel), largest, block, true);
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
