
#include <gmock/gmock.h>

#include <random>

#include "base/testing/errors.h"
#include "formats/ethosu/weight_order.h"

namespace bittrue::ethosu {
namespace {

// The streams in these tests are the output of Vela's encoder.
TEST(WeightStream, DecodesPlainWeights) {
  const Bytes stream = {0x3e, 0x00, 0x5c, 0x70, 0xfc, 0x8f, 0xec, 0x90,
                        0x60, 0x50, 0x20, 0x00, 0xe0, 0x72, 0xc1, 0xf5};
  EXPECT_THAT(DecodeWeights(stream, 100), ::testing::ElementsAre(1, -2, 3, -4, 100, -127, 0, 7));
}

TEST(WeightStream, DecodesZeroRunsAndSkipsPadding) {
  Bytes stream = {0x10, 0x00, 0x60, 0x21, 0xa4, 0x27, 0x02, 0x70, 0xf6,
                  0x02, 0x60, 0x00, 0x00, 0x14, 0x00, 0x03, 0xf5};
  stream.resize(32, 0xff);
  std::vector<int16_t> expected = {0, 0, 0, 5, -3, 0, 0, 5, 0, 0, 0, 0, 0, 1};
  expected.resize(32);
  EXPECT_EQ(DecodeWeights(stream, 100), expected);
}

TEST(WeightStream, NoiseGivesAnErrorOrBoundedWeights) {
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    Bytes stream(16 * (1 + random() % 8));
    std::generate(stream.begin(), stream.end(), std::ref(random));
    std::vector<int16_t> weights;
    testing::ErrorOf([&] {
      weights = round % 2 == 0 ? DecodeWeights(stream, 1000) : DecodeFastWeights(stream);
    });
    EXPECT_LT(weights.size(), 100'000);
    EXPECT_TRUE(std::ranges::all_of(weights, [](int w) { return std::abs(w) <= 256; }));
  }
}

}  // namespace
}  // namespace bittrue::ethosu
