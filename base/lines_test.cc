#include "base/lines.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/testing/errors.h"
#include "base/unicode.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_view_literals;

std::vector<std::string> Numbered(std::string_view text) {
  std::vector<std::string> lines;
  for (const TextLine& line : ReadLines(AsBytes(text)))
    lines.push_back(fmt::format("{} {}", line.number, line.text));
  return lines;
}

TEST(Lines, EveryEndingCountsAsOne) {
  for (const std::string_view end : {"\n", "\r\n", "\r", "\r\r\n"}) {
    EXPECT_THAT(Numbered(fmt::format("\xEF\xBB\xBF one{0}{0} \t{0}two \t{0}three", end)),
                ElementsAre("1 one", "4 two", "5 three"));
  }
  EXPECT_THAT(Numbered("one\n\xEF\xBB\xBFjoined\n"), ElementsAre("1 one", "2 joined"));
  EXPECT_THAT(Numbered(""), ElementsAre());
  EXPECT_EQ(ReadLines(AsBytes("\tpath \r\n"sv))[0].untrimmed, "\tpath \r");
}

TEST(Lines, Utf16IsRefusedInAFileAndReadFromAConsole) {
  EXPECT_THAT(testing::ErrorOf([] { Numbered("\xFF\xFEo\0k\0"sv); }), HasSubstr("UTF-16"));
  EXPECT_EQ(ConsoleText("\xFF\xFEo\0k\0"sv), "ok");
  EXPECT_EQ(ConsoleText("\xFE\xFF\0o\0k"sv), "ok");
  EXPECT_EQ(ConsoleText("\xFF\xFE\xE9\0\x42\x5C\n\0"sv), "\u00e9\u5c42\n");
}

TEST(Lines, EightBitTextAfterUtf16IsNotLost) {
  EXPECT_EQ(ConsoleText("\xFF\xFEo\0k\0HardFault!"sv), "okHardFault!");
  EXPECT_EQ(ConsoleText("\xFF\xFEo\0k\0HardFault\no\0k\0"sv), "okHardFault\nok");
}

TEST(Lines, ASnippetShowsWhatIsInvisibleAndSplitsNoCharacter) {
  EXPECT_EQ(Snippet("x\u00a0=\t1"), "x<no-break space>=\\x091");
  const std::string start(79, 'a');
  EXPECT_EQ(Snippet(start + "\u00e9\u00e9"), start + "\u00e9...");
}

TEST(Folded, NamesThatReadAlikeAreEqual) {
  EXPECT_EQ(Folded("CAFE\u0301\u00a0Noir"), "caf\u00e9 noir");
  EXPECT_EQ(Folded("CAF\xC9"), "caf\xC9");
}

}  // namespace
}  // namespace bittrue
