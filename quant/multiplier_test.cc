#include "quant/multiplier.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/testing/errors.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;

TEST(Multiplier, IsNormalised) {
  EXPECT_EQ(QuantizeMultiplier(1), (Multiplier{1 << 30, 1}));
  EXPECT_EQ(QuantizeMultiplier(0.375), (Multiplier{3 << 29, -1}));
  EXPECT_EQ(QuantizeMultiplier(-0.25), (Multiplier{-(1 << 30), -1}));
  EXPECT_EQ(QuantizeMultiplier(1 - 0x1p-40), (Multiplier{1 << 30, 1}));
  EXPECT_EQ(QuantizeMultiplier(0x1p-32), (Multiplier{1 << 30, -31}));
  EXPECT_EQ(QuantizeMultiplier(0x1p-33), (Multiplier{0, 0}));
}

TEST(Multiplier, AbsurdScalesAreRefused) {
  for (const double real : {1e30, 0x1p30, double{INFINITY}, double{NAN}}) {
    EXPECT_THAT(testing::ErrorOf([&] { QuantizeMultiplier(real); }),
                HasSubstr("unsupported: the scales give"));
  }
}

TEST(Multiplier, DependsOnThePrecisionOfItsDerivation) {
  const auto derive = [](Derivation how) {
    return DeriveMultiplier(0.1F, 0.3F, 0.7F, how).fraction;
  };
  EXPECT_NE(derive(Derivation::kDouble), derive(Derivation::kFloatProduct));
  EXPECT_NE(derive(Derivation::kFloatProduct), derive(Derivation::kFloat));
  EXPECT_EQ(derive(Derivation::kFloat) % 128, 0);
}

// Seen in DeepLab: 83 * 0.35282 is 29.28, and the reference kernels give 30.
TEST(Rescale, RoundingTwiceIsNotRoundingOnce) {
  EXPECT_EQ(Rescale(83, QuantizeMultiplier(0.35282), Rounding::kDouble), 30);
  EXPECT_EQ(Rescale(83, QuantizeMultiplier(0.35282), Rounding::kSingle), 29);
}

TEST(Rescale, RulesDifferOnNegativeTies) {
  const Multiplier quarter = QuantizeMultiplier(0.25);
  EXPECT_EQ(Rescale(-6, quarter, Rounding::kDouble), -2);
  for (const Rounding rule : {Rounding::kDoubleTiesUp, Rounding::kSingle, Rounding::kQ15}) {
    EXPECT_EQ(Rescale(-6, quarter, rule), -1);
    EXPECT_EQ(Rescale(6, quarter, rule), 2);
  }
}

TEST(Rescale, TruncatesAndRoundsInFloatingPoint) {
  const Multiplier quarter = QuantizeMultiplier(0.25);
  EXPECT_EQ(Rescale(7, quarter, Rounding::kTruncate), 1);
  EXPECT_EQ(Rescale(-5, quarter, Rounding::kTruncate), -2);
  EXPECT_EQ(Rescale(10, quarter, Rounding::kFloat32), 2);
  EXPECT_EQ(Rescale(-6, quarter, Rounding::kFloat32), -2);
  EXPECT_EQ(Rescale(-10, quarter, Rounding::kFloat64), -3);
  EXPECT_EQ(Rescale((1 << 24) + 1, Multiplier(), Rounding::kFloat32), 1 << 24);
  EXPECT_EQ(Rescale(INT32_MAX, QuantizeMultiplier(4), Rounding::kFloat32), INT32_MAX);
}

TEST(Multiplier, CarriesFloatsAndDoublesExactly) {
  EXPECT_EQ(QuantizeMultiplier(0.1F).real(), 0.1F);
  for (const double real : {0.1, -1e-7, 3.3, 1 - 0x1p-53, 0.5 + 0x1p-53}) {
    EXPECT_EQ(ExactMultiplier(real).real(), real);
  }
}

TEST(Rescale, StaysCloseToRealArithmetic) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const double real = std::exp2(std::uniform_real_distribution(-24.0, 0.0)(random));
    const int64_t value = static_cast<int32_t>(random()) >> (random() % 31);
    const double exact = static_cast<double>(value) * real;
    const Multiplier multiplier = QuantizeMultiplier(real);
    ASSERT_NEAR(Rescale(value, multiplier, Rounding::kSingle), exact,
                0.5 + std::abs(exact) * 0x1p-31);
    ASSERT_NEAR(Rescale(value, multiplier, Rounding::kDouble), exact,
                0.75 + std::abs(exact) * 0x1p-31);
    ASSERT_NEAR(Rescale(value, multiplier, Rounding::kQ15), exact, 0.5 + std::abs(exact) * 0x1p-15);
  }
}

TEST(TruncateSaturating, IsDefinedEverywhere) {
  const Range range = RangeOf(ElementType::kInt64);
  EXPECT_EQ(TruncateSaturating(-2.9, range), -2);
  EXPECT_EQ(TruncateSaturating(1e30, range), INT64_MAX);
  EXPECT_EQ(TruncateSaturating(-double{INFINITY}, range), INT64_MIN);
  EXPECT_EQ(TruncateSaturating(NAN, range), 0);
}

}  // namespace
}  // namespace bittrue
