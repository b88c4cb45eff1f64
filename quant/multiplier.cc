#include "quant/multiplier.h"

#include <cmath>

#include "base/error.h"

namespace bittrue {

double Multiplier::real() const { return std::ldexp(fraction + residue * 0x1p-23, exponent - 31); }

Multiplier QuantizeMultiplier(double real) {
  if (!(std::abs(real) < 0x1p30 - 1)) {
    Refuse(
        "the scales give a multiplier of {:g}; expected less than 2^30, past which the result "
        "is undefined",
        real);
  }
  int exponent = 0;
  int64_t fraction = std::llround(std::frexp(real, &exponent) * 0x1p31);
  if (fraction > INT32_MAX) {
    fraction /= 2;
    ++exponent;
  }
  if (exponent < -31) return {0, 0};
  return {static_cast<int32_t>(fraction), exponent};
}

Multiplier ExactMultiplier(double real) {
  Multiplier multiplier = QuantizeMultiplier(real);
  if (multiplier.fraction == 0) return multiplier;
  const double rest = std::ldexp(real, 31 - multiplier.exponent) - multiplier.fraction;
  multiplier.residue = static_cast<int32_t>(rest * 0x1p23);
  return multiplier;
}

double DeriveScale(float a, float b, float c, Derivation derivation) {
  if (derivation == Derivation::kFloat) return a * b / c;
  const float rounded_product = a * b;
  const double product = derivation == Derivation::kDouble ? double{a} * b : rounded_product;
  return product / c;
}

Multiplier DeriveMultiplier(float a, float b, float c, Derivation derivation) {
  return QuantizeMultiplier(DeriveScale(a, b, c, derivation));
}

int32_t RescaleShiftingFirst(int64_t value, Multiplier multiplier) {
  const Multiplier rounded = RoundedWithCarry(multiplier);
  const int64_t word = static_cast<int32_t>(value);
  const int64_t shifted =
      rounded.exponent > 0 ? word << rounded.exponent : ShiftRightTiesUp(word, -rounded.exponent);
  return static_cast<int32_t>(
      ShiftRightTiesUp(RangeOf(ElementType::kInt16).Clamp(shifted) * rounded.fraction, 31));
}

int32_t RescaleInFloatingPoint(int64_t value, Multiplier multiplier, Rounding rounding) {
  const double scale = multiplier.real();
  const double rounded = rounding == Rounding::kFloat32
                             ? std::nearbyint(static_cast<float>(value) * static_cast<float>(scale))
                             : std::round(static_cast<double>(value) * scale);
  return static_cast<int32_t>(TruncateSaturating(rounded, RangeOf(ElementType::kInt32)));
}

int64_t TruncateSaturating(double value, Range range) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(range.min)) return range.min;
  if (value >= static_cast<double>(range.max)) return range.max;
  return static_cast<int64_t>(value);
}

}  // namespace bittrue
