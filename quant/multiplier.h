// Quantised numbers. This folder takes real scales and integers, and gives the integers that a
// device makes of them. layers/ computes with it, and the lowerings in sim/ derive multipliers.
// Beside this header are element types and tensors, which all readers use too, the elementary
// functions (fixed_point.h), and the one form of every rule that SIMD needs (fixed_scale.h).
//
// Here is multiplying an integer by a real number: each rounding rule under one name.
#pragma once

#include <algorithm>
#include <cstdint>

#include "quant/element_type.h"

namespace bittrue {

// The real number fraction * 2^(exponent - 31), with exponent in [-31, 30]. It carries the scales
// of floating-point rules too: a float32 fits the fraction exactly, and a double needs the residue.
struct Multiplier {
  int32_t fraction = 1 << 30;
  int exponent = 1;
  int32_t residue = 0;  // 23 more bits of fraction, signed. Fixed-point rules ignore it.

  double real() const;
  bool operator==(const Multiplier&) const = default;
};

// The nearest multiplier with 2^30 <= |fraction| < 2^31; zero below 2^-32. Fails from 2^30 up,
// where runtimes shift by more than a word and their results are undefined.
Multiplier QuantizeMultiplier(double real);
// The same with the residue, so that real() gives `real` back.
Multiplier ExactMultiplier(double real);

// The precision in which a runtime works out a * b / c from three float32 scales.
enum class Derivation {
  kDouble,
  kFloatProduct,  // a * b in float32, the division in double.
  kFloat,
};

double DeriveScale(float a, float b, float c, Derivation derivation);
Multiplier DeriveMultiplier(float a, float b, float c, Derivation derivation);

// With M the fraction, e the exponent, and >> rounding down:
enum class Rounding {
  // h = (x * 2^max(e, 0) * M + 2^30) >> 31, then h / 2^max(-e, 0) with ties away from zero. Both
  // x and its left shift wrap at 32 bits. TFLite's default; not the same as rounding once.
  kDouble,
  // As kDouble, with the second tie going up. Arm's SQRDMULH followed by SRSHL.
  kDoubleTiesUp,
  // As kDouble, with the second step rounding down. SQRDMULH followed by a plain shift.
  kDoubleTruncate,
  // (x * M + 2^(30 - e)) >> (31 - e)
  kSingle,
  // kSingle with M rounded to 15 bits. TFLite's rule for 64-bit sums.
  kQ15,
  // The shift first, with ties up and saturated to 16 bits; then the product with M rounded to 15
  // bits, with ties up. XNNPACK's rule for uint8 on Arm's small cores.
  kShiftFirst,
  // (x * M) >> (31 - e)
  kTruncate,
  // float32(x) * float32(real()) in float32, with ties to even. XNNPACK's rule, whose scale comes
  // from Derivation::kFloat.
  kFloat32,
  // x * real() in double, with ties away from zero. Its scale comes from ExactMultiplier().
  kFloat64,
};

constexpr bool IsFloatingPoint(Rounding rounding) {
  return rounding == Rounding::kFloat32 || rounding == Rounding::kFloat64;
}

// value / 2^shift to the nearest integer, for shift in [0, 62].
constexpr int64_t ShiftRightTiesUp(int64_t value, int shift) {
  return shift == 0 ? value : ((value >> (shift - 1)) + 1) >> 1;
}

constexpr int64_t ShiftRightTiesAway(int64_t value, int shift) {
  return value < 0 ? -ShiftRightTiesUp(-value, shift) : ShiftRightTiesUp(value, shift);
}

// value / divisor to the nearest integer, for a positive divisor.
constexpr int64_t DivideTiesAway(int64_t value, int64_t divisor) {
  return (value < 0 ? value - divisor / 2 : value + divisor / 2) / divisor;
}

// Keeps the top 15 bits of a fraction.
constexpr int32_t RoundToQ15(int32_t fraction) {
  return static_cast<int32_t>(std::min<int64_t>(ShiftRightTiesUp(fraction, 16), INT16_MAX) << 16);
}

// kShiftFirst's multiplier. A fraction that rounds up to 1 carries into the exponent.
constexpr Multiplier RoundedWithCarry(Multiplier multiplier) {
  const int64_t top = ShiftRightTiesUp(multiplier.fraction, 16);
  if (top > INT16_MAX) return {1 << 30, multiplier.exponent + 1};
  return {static_cast<int32_t>(top << 16), multiplier.exponent};
}

int32_t RescaleShiftingFirst(int64_t value, Multiplier multiplier);
int32_t RescaleInFloatingPoint(int64_t value, Multiplier multiplier, Rounding rounding);

// value * multiplier. At 32 bits a fixed-point result wraps, as it does in the runtimes, and a
// floating-point one saturates.
constexpr int32_t Rescale(int64_t value, Multiplier multiplier,
                          Rounding rounding = Rounding::kDouble) {
  if (IsFloatingPoint(rounding)) return RescaleInFloatingPoint(value, multiplier, rounding);
  if (rounding == Rounding::kShiftFirst) return RescaleShiftingFirst(value, multiplier);
  const int exponent = multiplier.exponent;
  if (rounding == Rounding::kTruncate) {
    return static_cast<int32_t>(static_cast<__int128_t>(value) * multiplier.fraction >>
                                (31 - exponent));
  }
  if (rounding == Rounding::kSingle || rounding == Rounding::kQ15) {
    const int32_t fraction =
        rounding == Rounding::kQ15 ? RoundToQ15(multiplier.fraction) : multiplier.fraction;
    const __int128_t product = static_cast<__int128_t>(value) * fraction;
    return static_cast<int32_t>(((product >> (30 - exponent)) + 1) >> 1);
  }
  const auto shifted = static_cast<int32_t>(value << std::max(exponent, 0));
  const int64_t high = ShiftRightTiesUp(int64_t{shifted} * multiplier.fraction, 31);
  const int right = std::max(-exponent, 0);
  if (rounding == Rounding::kDoubleTruncate) return static_cast<int32_t>(high >> right);
  return static_cast<int32_t>(rounding == Rounding::kDouble ? ShiftRightTiesAway(high, right)
                                                            : ShiftRightTiesUp(high, right));
}

// Float to integer towards zero, saturating where C++ leaves it undefined. NaN gives 0.
int64_t TruncateSaturating(double value, Range range);

}  // namespace bittrue
