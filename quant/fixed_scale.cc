#include "quant/fixed_scale.h"

namespace bittrue {

std::optional<FixedScale> ToFixedScale(Multiplier multiplier, Rounding rounding, int64_t largest) {
  using enum Rounding;
  const int exponent = multiplier.exponent;
  if (IsFloatingPoint(rounding) || rounding == kShiftFirst || exponent < -31 || exponent > 30)
    return std::nullopt;
  const int shift = 31 - exponent;
  const int64_t half = int64_t{1} << (shift - 1);
  if (rounding == kSingle || rounding == kQ15 || rounding == kTruncate) {
    if (largest > INT32_MAX) return std::nullopt;
    const int64_t addend = rounding == kTruncate ? 0 : half;
    return FixedScale{rounding == kQ15 ? RoundToQ15(multiplier.fraction) : multiplier.fraction,
                      shift, addend, addend};
  }
  // The rules that round twice wrap their argument, and again as they shift it left.
  if (multiplier.fraction == INT32_MIN || (exponent > 0 && largest > INT32_MAX >> exponent)) {
    return std::nullopt;
  }
  if (exponent >= 0) return FixedScale{multiplier.fraction, shift, half, half};
  constexpr int64_t kFirstHalf = int64_t{1} << 30;
  const int64_t addend = (rounding == kDoubleTruncate ? 0 : half) + kFirstHalf;
  return FixedScale{multiplier.fraction, shift, addend,
                    rounding == kDouble ? half - kFirstHalf : addend};
}

}  // namespace bittrue
