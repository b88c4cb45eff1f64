#include "base/text.h"

#include <gmock/gmock.h>

namespace bittrue {
namespace {

TEST(SplitCsv, KeepsEmptyCellsAndWhatQuotesProtect) {
  using ::testing::ElementsAre;
  EXPECT_THAT(SplitCsv(R"( a ,,"b,c",)"), ElementsAre("a", "", "b,c", ""));
  EXPECT_THAT(SplitCsv(R"( a  "b c" d)", ' '), ElementsAre("a", "b c", "d"));
  EXPECT_THAT(SplitCsv(""), ElementsAre(""));
}

TEST(ParseAmount, TakesUnitsAndNothingElse) {
  EXPECT_EQ(ParseAmount("0x20000"), 128 << 10);
  EXPECT_EQ(ParseAmount("128 kB"), 128 << 10);
  EXPECT_EQ(ParseAmount("8GiB"), int64_t{8} << 30);
  for (const char* wrong : {"", "K", "-1", "1.5M", "1KK", "1iB", "0x", "8388608T"})
    EXPECT_EQ(ParseAmount(wrong), std::nullopt) << wrong;
}

}  // namespace
}  // namespace bittrue
