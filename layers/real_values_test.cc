#include "layers/real_values.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>

namespace bittrue {
namespace {

TEST(RealValues, EverySetEncodesAndDecodesAsTheReference) {
  for (const ElementType type : {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16}) {
    for (const Affine affine :
         {Affine{1, 0}, {0.0235F, -128}, {3e-41F, 7}, {1e35F, 32767}, {0.5F, 1 << 30}}) {
      // Each tie and its neighbours, beyond both ends.
      std::vector<float> reals = {NAN, -NAN, INFINITY, -INFINITY, -0.0F, 3e38F, -3e38F};
      for (int halves = -140'000; halves <= 140'000; halves += std::abs(halves) < 1000 ? 1 : 37) {
        const float value = static_cast<float>(halves) / 2 * affine.scale;
        reals.insert(reals.end(),
                     {std::nextafter(value, -INFINITY), value, std::nextafter(value, INFINITY)});
      }
      const auto round_trip = [&](InstructionSet set) {
        Bytes stored(reals.size() * SizeOf(type));
        std::vector<float> decoded(reals.size());
        EncodeReals(type, affine, reals, stored, set);
        DecodeReals(type, affine, stored, decoded, set);
        return std::pair(stored, ToBytes(AsBytes(decoded)));
      };
      const auto expected = round_trip(InstructionSet::kReference);
      for (const InstructionSet set : AvailableInstructionSets())
        EXPECT_TRUE(round_trip(set) == expected)
            << Name(set) << ", " << Name(type) << ", scale " << affine.scale;
    }
  }
}

std::vector<int64_t> BitsOf(const ErrorSums& sums) {
  std::vector<int64_t> bits = {sums.saturated, sums.skipped};
  for (const double value : std::initializer_list<double>{
           sums.total(ErrorSums::kSignal), sums.total(ErrorSums::kPower),
           sums.total(ErrorSums::kProduct), sums.total(ErrorSums::kNoise), sums.max_error,
           sums.lowest_expected, sums.highest_expected, sums.lowest_found, sums.highest_found})
    bits.push_back(std::bit_cast<int64_t>(value));
  return bits;
}

TEST(RealValues, EverySetSumsErrorsAsTheReference) {
  std::mt19937 random(1);
  constexpr float kStep = 0.125F;
  for (int trial = 0; trial < 400; ++trial) {
    // A ReLU's floor, an ordinary lowest end, and zero as the highest value.
    const float lowest = trial % 3 == 0 ? 0 : -1, highest = trial % 3 == 2 ? 0 : 2;
    std::vector<float> expected(1 + random() % 5000), found;
    for (float& value : expected) {
      value = std::normal_distribution<float>()(random);
      if (trial % 2 == 0 && (value < lowest || value > highest))
        value = random() % 2 == 0 ? 0.0F : -0.0F;
      found.push_back(std::clamp(std::round(value / kStep) * kStep, lowest, highest));
    }
    const size_t odd = random() % expected.size();
    const float strange = std::array{NAN, INFINITY, -INFINITY, 3e38F}[random() % 4];
    if (trial % 7 == 1) expected[odd] = strange;
    if (trial % 7 == 2) found[odd] = strange;
    if (trial % 7 == 3) {
      // An error that is just over half a step, or just under, and that a float rounds to it.
      expected[odd] = random() % 2 == 0 ? 1e-9F : -1e-9F;
      found[odd] = highest;
    }
    const auto sum = [&](InstructionSet set) {
      ErrorSums sums{lowest, highest, trial % 7 == 3 ? highest : kStep / 2};
      sums.Add(expected, found, set);
      return BitsOf(sums);
    };
    for (const InstructionSet set : AvailableInstructionSets())
      ASSERT_EQ(sum(set), sum(InstructionSet::kReference)) << Name(set) << ", trial " << trial;
  }
}

}  // namespace
}  // namespace bittrue
