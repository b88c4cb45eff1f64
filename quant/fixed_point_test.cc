// Closeness to the real functions. The vectors pin the last bit.
#include "quant/fixed_point.h"

#include <gtest/gtest.h>

#include <cmath>

namespace bittrue {
namespace {

double Real(Multiplier multiplier) {
  return std::ldexp(multiplier.fraction, multiplier.exponent - 31);
}

TEST(FixedPoint, Exp) {
  for (int64_t x = 0; x >= INT32_MIN; x -= 100003) {
    ASSERT_NEAR(FixedExp(static_cast<int32_t>(x)) * 0x1p-31,
                std::exp(static_cast<double>(x) * 0x1p-26), 3e-7)
        << x;
  }
}

TEST(FixedPoint, LogReciprocalAndInverseSqrt) {
  for (int64_t wide = 2; wide <= INT32_MAX; wide += wide / 97 + 1) {
    const auto x = static_cast<int32_t>(wide);
    ASSERT_NEAR(Real(FixedReciprocal(x, 31)) * x, 1, 1e-8) << x;
    ASSERT_NEAR(Real(FixedInverseSqrt(x)) * std::sqrt(x), 1, 1e-3) << x;
    if (x < 1 << 19) continue;
    ASSERT_NEAR(FixedLog(x) * 0x1p-26, std::log(x * 0x1p-19), 1e-6) << x;
  }
}

TEST(FixedPoint, LogisticAndTanh) {
  for (int x = INT16_MIN; x <= INT16_MAX; x += 3) {
    const auto word = static_cast<int16_t>(x);
    ASSERT_NEAR(FixedLogistic(word), 32768 / (1 + std::exp(-x * 0x1p-12)), 8) << x;
    for (int bits = 0; bits <= 6; ++bits) {
      ASSERT_NEAR(FixedTanh(word, bits), 32768 * std::tanh(std::ldexp(x, bits - 15)), 16) << x;
    }
  }
}

}  // namespace
}  // namespace bittrue
