#include "layers/simd/packing.h"

#include <bit>
#include <cstring>

namespace bittrue::simd {

PackedScale::PackedScale(const FixedScale& scale, int block) {
  if (scale.is_one()) return;
  fields_.resize(kScaleFields * block);
  form_ = ScaleForm::kHigh;
  for (int lane = 0; lane < block; ++lane) SetLane(lane, scale, block);
}

void PackedScale::SetLane(int lane, const FixedScale& scale, int block) {
  const ptrdiff_t half = block / 2;
  int32_t* vectors = &fields_[lane / half * kScaleFields * half];
  const int odd = lane % 2;
  const auto set_long = [&](ScaleField even_field, int64_t value) {
    std::memcpy(vectors + (even_field + odd) * half + lane % half - odd, &value, sizeof(value));
  };
  const int first_shift = std::min(scale.shift, 32);
  set_long(kEvenFactor, scale.factor);
  set_long(kEvenAddend, scale.addend);
  set_long(kEvenNegativeAddend, scale.negative_addend);
  set_long(kEvenRight, odd != 0 ? 32 - first_shift : first_shift);
  vectors[kLastRight * half + lane % half] = scale.shift - first_shift;
  const bool by_sign = IsBySign(form_) || scale.addend != scale.negative_addend;
  using enum ScaleForm;
  form_ = IsHigh(form_) && scale.shift >= 32 ? (by_sign ? kHighBySign : kHigh)
                                             : (by_sign ? kFixedBySign : kFixed);
}

// The fractions follow the fields, as one more block.
std::optional<PackedScale> PackedScale::PackShiftFirst(std::span<const Channel> channels,
                                                       int64_t largest, int block) {
  PackedScale packed;
  packed.fields_.resize((kScaleFields + 1) * block);
  for (int index = 0; index < std::ssize(channels); ++index) {
    const Multiplier rounded = RoundedWithCarry(channels[index].multiplier);
    const std::optional<FixedScale> shift =
        ToFixedScale({1 << 30, rounded.exponent + 1}, Rounding::kSingle, largest);
    if (channels[index].rounding != Rounding::kShiftFirst || !shift ||
        largest > INT32_MAX >> std::max(rounded.exponent, 0))
      return std::nullopt;
    const int lane = LaneOfChannel(index, block);
    packed.SetLane(lane, *shift, block);
    packed.fields_[kScaleFields * block + lane] = rounded.fraction >> 16;
  }
  packed.form_ = ScaleForm::kShiftFirst;
  return packed;
}

std::optional<PackedScale> PackedScale::Pack(std::span<const Channel> channels, int64_t largest,
                                             int block, bool keeps_negatives) {
  const Rounding first = channels.front().rounding;
  if (first == Rounding::kShiftFirst) return PackShiftFirst(channels, largest, block);
  PackedScale packed;
  packed.fields_.resize(kScaleFields * block);
  packed.form_ = first == Rounding::kFloat32   ? ScaleForm::kFloat32
                 : first == Rounding::kFloat64 ? ScaleForm::kFloat64
                                               : ScaleForm::kHigh;
  for (int index = 0; index < std::ssize(channels); ++index) {
    const auto [multiplier, rounding] = channels[index];
    const int lane = LaneOfChannel(index, block);
    if (!IsFloatingPoint(first)) {
      std::optional<FixedScale> scale = ToFixedScale(multiplier, rounding, largest);
      if (!scale) return std::nullopt;
      // With either addend, a negative product gives at most 0.
      if (!keeps_negatives) scale->negative_addend = scale->addend;
      packed.SetLane(lane, *scale, block);
    } else if (rounding != first || largest > INT32_MAX) {
      return std::nullopt;
    } else if (first == Rounding::kFloat32) {
      packed.fields_[lane] = std::bit_cast<int32_t>(static_cast<float>(multiplier.real()));
    } else {
      const double real = multiplier.real();
      std::memcpy(&packed.fields_[2 * lane], &real, sizeof(real));
    }
  }
  return packed;
}

std::optional<PackedScale> PackedScale::Uniform(Channel channel, int64_t largest, int block) {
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

bool MaySaturate(int64_t largest, Multiplier multiplier) {
  return std::abs(multiplier.real()) * static_cast<double>(largest) >= OutputStage::kSaturation;
}

bool CentresInWord(ElementType type, int32_t zero_point) {
  return PackNarrowing(type, zero_point, RangeOf(type)).has_value();
}

}  // namespace bittrue::simd
