#include "conformance/evidence/observation.h"

#include <gtest/gtest.h>

namespace bittrue {
namespace {

TEST(ObservationSeries, GivesBackWhatEachFrameShowed) {
  const TensorInfo tensor{"", ElementType::kInt16, {3}};
  const std::vector<Observation> frames = {
      {{1, 2, 3, 4, 5, 6}},
      {{0, 0, 3, 4, 0, 0}, {false, true, false}, 7},
      {{}, {}, 0xFFFFFFFF},
      {{1, 2, 0, 0, 0, 0}, {true, false, false}, std::nullopt, {{2, -0.5, 1.5, true}}},
  };
  ObservationSeries series(tensor);
  for (const Observation& seen : frames) series.Append(seen);
  ASSERT_EQ(series.size(), frames.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    const Observation seen = series.At(static_cast<int64_t>(i));
    EXPECT_EQ(seen.values, frames[i].values) << i;
    EXPECT_EQ(seen.known, frames[i].known) << i;
    EXPECT_EQ(seen.crc32, frames[i].crc32) << i;
    EXPECT_EQ(seen.bounds.size(), frames[i].bounds.size()) << i;
  }
  EXPECT_EQ(series.At(3).bounds.at(0).element, 2);
  EXPECT_EQ(series.At(3).bounds.at(0).high, 1.5);
}

}  // namespace
}  // namespace bittrue
