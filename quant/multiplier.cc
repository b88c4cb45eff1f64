#include "quant/multiplier.h"

#include <cmath>

#include "base/error.h"

namespace bittrue {

Multiplier QuantizeMultiplier(double real) {
  Require(std::abs(real) < 0x1p30 - 1,
          "the scales give a multiplier of {:g}; expected less than 2^30, past which the result "
          "is undefined",
          real);
  int exponent = 0;
  int64_t fraction = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (fraction > INT32_MAX) {
    fraction /= 2;
    ++exponent;
  }
  if (exponent < -31) return {0, 0};
  return {static_cast<int32_t>(fraction), exponent};
}

Multiplier DeriveMultiplier(float a, float b, float c, Derivation derivation) {
  if (derivation == Derivation::kFloat) return QuantizeMultiplier(a * b / c);
  const float rounded_product = a * b;
  const double product = derivation == Derivation::kDouble ? double{a} * b : rounded_product;
  return QuantizeMultiplier(product / c);
}

int64_t TruncateSaturating(double value, Range range) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(range.min)) return range.min;
  if (value >= static_cast<double>(range.max)) return range.max;
  return static_cast<int64_t>(value);
}

}  // namespace bittrue
