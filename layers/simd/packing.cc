#include "layers/simd/packing.h"

#include <bit>
#include <cstring>

namespace bittrue::simd {
namespace {

// The shift left after which the low word of a product holds only bits that neither an addend nor
// the result has. Null if values would overflow, or the high word with its addend might.
std::optional<int> ShiftForHighWord(std::span<const FixedScale> channels, int64_t largest) {
  uint64_t bits = uint64_t{1} << 32;
  int longest_shift = 0;
  for (const FixedScale& scale : channels) {
    bits |= scale.addend | scale.negative_addend | int64_t{1} << scale.shift;
    longest_shift = std::max(longest_shift, scale.shift);
  }
  const int dropped = std::countr_zero(bits);
  if (dropped == 0 || largest > INT32_MAX >> (32 - dropped) || longest_shift - dropped > 30)
    return std::nullopt;
  return 32 - dropped;
}

constexpr int kTailBits = 7;

int64_t HalfOf(const FixedScale& scale) { return int64_t{1} << scale.shift >> 1; }

// A factor is head * 2^7 + tail, and both fit a float. As x * head * 2^7 and the half are multiples
// of 2^7, the result depends on x * tail + nudge only in steps of 2^7. Rounding down keeps those
// while that sum is within 2^31, and so for x up to 2^23. Rounding the whole sum down keeps its
// halves up to 2^22. Beyond either, floats are still close, so it is enough that results there are
// clamped.
bool FitsSplit(const FixedScale& scale, ScaleBounds bounds) {
  constexpr double kExactValue = 0x1p23, kExactResult = 0x1p22;
  const int64_t nudge = scale.addend - HalfOf(scale);
  if (scale.shift <= kTailBits || scale.factor < 0 || std::abs(nudge) > 1 << 30 ||
      nudge % (1 << kTailBits) != 0)
    return false;
  if (scale.negative_addend != scale.addend && scale.negative_addend != HalfOf(scale) - nudge)
    return false;
  const double real = scale.factor / static_cast<double>(int64_t{1} << scale.shift);
  const auto largest = static_cast<double>(bounds.largest);
  const double needed = std::min(largest * real, static_cast<double>(bounds.clamped)) + 2;
  return largest <= INT32_MAX && largest * real < 0x1p29 && needed < kExactResult &&
         (largest <= kExactValue || needed <= kExactValue * real);
}

bool IsBySign(const FixedScale& scale) { return scale.addend != scale.negative_addend; }

}  // namespace

ScaleBounds ScaleBounds::Before(const Narrowing& narrowing, int64_t largest) {
  return {largest,
          std::max(std::abs(narrowing.min - narrowing.zero_point),
                   std::abs(narrowing.max - narrowing.zero_point)),
          narrowing.min < narrowing.zero_point};
}

PackedScale::PackedScale(ScaleForm form, int block, int left_shift)
    : fields_(FieldsOf(form) * block), form_(form), left_shift_(left_shift), lanes_(block / 2) {}

template <class Set>
void PackedScale::ForEachLane(size_t channels, Set set) {
  for (ptrdiff_t channel = 0; channel < static_cast<ptrdiff_t>(channels); ++channel) {
    const bool high = channel >= lanes_;
    set(fields_.data() + (high ? fields_.size() / 2 : 0), high ? channel - lanes_ : channel,
        channel);
  }
}

PackedScale::PackedScale(std::vector<FixedScale> channels, ScaleBounds bounds,
                         const Microkernels& microkernels, int left_shift)
    : left_shift_(left_shift) {
  using enum ScaleForm;
  if (std::ranges::all_of(channels, &FixedScale::is_one)) return;
  // With either addend, a negative product gives at most 0.
  if (!bounds.keeps_negatives) {
    for (FixedScale& scale : channels) scale.negative_addend = scale.addend;
  }
  const size_t by_sign = std::ranges::count_if(channels, IsBySign);
  const auto splits = [&](const FixedScale& scale) {
    return FitsSplit(scale, bounds) &&
           (by_sign == 0 || IsBySign(scale) || scale.addend == HalfOf(scale));
  };
  if (microkernels.splits && left_shift == 0 && std::ranges::all_of(channels, splits)) {
    *this = PackedScale(by_sign > 0 ? kSplitBySign : kSplit, microkernels.block, 0);
    SetSplit(channels);
  } else if (const std::optional<int> more = ShiftForHighWord(channels, bounds.largest)) {
    *this = PackedScale(by_sign > 0 ? kHighBySign : kHigh, microkernels.block, left_shift + *more);
    SetHigh(channels, 32 - *more);
  } else {
    *this = PackedScale(kFixed, microkernels.block, left_shift);
    SetFixed(channels);
  }
}

void PackedScale::SetSplit(std::span<const FixedScale> channels) {
  ForEachLane(channels.size(), [&](int32_t* fields, ptrdiff_t lane, ptrdiff_t channel) {
    const FixedScale& scale = channels[channel];
    const float unit = 2 / static_cast<float>(int64_t{1} << scale.shift);
    const auto set = [&](SplitField field, int64_t value) {
      fields[field * lanes_ + lane] = std::bit_cast<int32_t>(static_cast<float>(value) * unit);
    };
    const int32_t tail = scale.factor % (1 << kTailBits);
    set(kHead, scale.factor - tail);
    set(kTail, tail);
    set(kNudge, scale.addend - HalfOf(scale));
  });
}

void PackedScale::SetHigh(std::span<const FixedScale> channels, int dropped) {
  ForEachLane(channels.size(), [&](int32_t* fields, ptrdiff_t lane, ptrdiff_t channel) {
    const FixedScale& scale = channels[channel];
    fields[kFactor * lanes_ + lane] = fields[kOddFactor * lanes_ + (lane ^ 1)] = scale.factor;
    fields[kAddend * lanes_ + lane] = static_cast<int32_t>(scale.addend >> dropped);
    fields[kNegativeAddend * lanes_ + lane] =
        static_cast<int32_t>(scale.negative_addend >> dropped);
    fields[kRight * lanes_ + lane] = scale.shift - dropped;
  });
}

void PackedScale::SetFixed(std::span<const FixedScale> channels) {
  ForEachLane(channels.size(), [&](int32_t* fields, ptrdiff_t lane, ptrdiff_t channel) {
    const FixedScale& scale = channels[channel];
    const ptrdiff_t odd = lane % 2;
    const auto set_long = [&](FixedField even_field, int64_t value) {
      std::memcpy(fields + (even_field + odd) * lanes_ + lane - odd, &value, sizeof(value));
    };
    const int first_shift = std::min(scale.shift, 32);
    set_long(kEvenFactor, scale.factor);
    set_long(kEvenAddend, scale.addend);
    set_long(kEvenNegativeAddend, scale.negative_addend);
    set_long(kEvenRight, odd != 0 ? 32 - first_shift : first_shift);
    fields[kLastRight * lanes_ + lane] = scale.shift - first_shift;
  });
}

std::optional<PackedScale> PackedScale::PackShiftFirst(std::span<const Channel> channels,
                                                       int64_t largest, int block, int left_shift) {
  std::vector<FixedScale> shifts;
  for (const Channel& channel : channels) {
    const int exponent = RoundedWithCarry(channel.multiplier).exponent;
    const std::optional<FixedScale> shift =
        ToFixedScale({1 << 30, exponent + 1}, Rounding::kSingle, largest);
    if (channel.rounding != Rounding::kShiftFirst || !shift ||
        largest > INT32_MAX >> std::max(exponent, 0))
      return std::nullopt;
    shifts.push_back(*shift);
  }
  PackedScale packed(ScaleForm::kShiftFirst, block, left_shift);
  packed.SetFixed(shifts);
  packed.ForEachLane(channels.size(), [&](int32_t* fields, ptrdiff_t lane, ptrdiff_t channel) {
    fields[kLastFraction * packed.lanes_ + lane] =
        RoundedWithCarry(channels[channel].multiplier).fraction >> 16;
  });
  return packed;
}

std::optional<PackedScale> PackedScale::Pack(std::span<const Channel> channels, ScaleBounds bounds,
                                             const Microkernels& microkernels, int left_shift) {
  const int64_t largest = bounds.largest;
  const int block = microkernels.block;
  const Rounding first = channels.front().rounding;
  if (first == Rounding::kShiftFirst) return PackShiftFirst(channels, largest, block, left_shift);
  if (!IsFloatingPoint(first)) {
    std::vector<FixedScale> scales;
    scales.reserve(channels.size());
    for (const auto& [multiplier, rounding] : channels) {
      const std::optional<FixedScale> scale = ToFixedScale(multiplier, rounding, largest);
      if (!scale) return std::nullopt;
      scales.push_back(*scale);
    }
    return PackedScale(std::move(scales), bounds, microkernels, left_shift);
  }
  const auto differs = [&](const Channel& channel) { return channel.rounding != first; };
  if (largest > INT32_MAX || std::ranges::any_of(channels, differs)) return std::nullopt;
  PackedScale packed(first == Rounding::kFloat32 ? ScaleForm::kFloat32 : ScaleForm::kFloat64, block,
                     left_shift);
  packed.ForEachLane(channels.size(), [&](int32_t* fields, ptrdiff_t lane, ptrdiff_t channel) {
    const double real = channels[channel].multiplier.real();
    if (first == Rounding::kFloat32) {
      fields[lane] = std::bit_cast<int32_t>(static_cast<float>(real));
    } else {
      std::memcpy(fields + 2 * lane, &real, sizeof(real));
    }
  });
  return packed;
}

std::optional<Narrowing> PackNarrowing(ElementType type, int32_t zero_point, Range range) {
  const Range word = RangeOf(ElementType::kInt16);
  if (!IsNarrow(type) || !word.Contains(zero_point) || !word.Contains(range.min - zero_point) ||
      !word.Contains(range.max - zero_point)) {
    return std::nullopt;
  }
  // Bytes are counted from the least value, and may be counted in halves.
  if (SizeOf(type) == 1 && (!word.Contains(4 * (zero_point - range.min)) ||
                            !RangeOf(ElementType::kUint8).Contains(range.max - range.min))) {
    return std::nullopt;
  }
  return Narrowing{static_cast<int16_t>(zero_point), static_cast<int16_t>(range.min),
                   static_cast<int16_t>(range.max), static_cast<int16_t>(SizeOf(type))};
}

bool MaySaturate(int64_t largest, Multiplier multiplier) {
  return std::abs(multiplier.real()) * static_cast<double>(largest) >= OutputStage::kSaturation;
}

bool CentresInWord(ElementType type, int32_t zero_point) {
  return PackNarrowing(type, zero_point, RangeOf(type)).has_value();
}

}  // namespace bittrue::simd
