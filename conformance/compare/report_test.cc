#include "conformance/compare/report.h"

#include <gmock/gmock.h>

#include "conformance/report/writers.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

report::Document DocumentOf(const Account& account) {
  Program program;
  program.AddTensor({.index = 34});
  report::Document document;
  AddTranscripts(account, document);
  AddAccount(program, account, document);
  return document;
}

TEST(AccountReport, ListsTenOfEachKindInEveryFormat) {
  Account account;
  for (int64_t line = 1; line <= 13; ++line) {
    account.AddUnread({"uart.log", line}, "it fits no tensor");
    account.gaps.push_back({0, 0, 16, 8, "cut.log", line});
    account.failures.push_back({{"crash.log", line}, "HardFault"});
  }
  const report::Document document = DocumentOf(account);
  for (const std::string& text :
       {Terminal(document), Html(document), Junit(document), Csv(document)}) {
    for (const char* words : {"Not used: uart.log:10: it fits no tensor", "3 more unread items",
                              "Gap at cut.log:10: elements 16 to 23 of tensor 34", "3 more gaps",
                              "crash.log:10: HardFault", "3 more lines"})
      EXPECT_THAT(text, HasSubstr(words));
    EXPECT_THAT(text, Not(HasSubstr(".log:11")));
  }
  for (const char* words : {"it fits no tensor", "elements 16 to 23", "HardFault"})
    EXPECT_THAT(Markdown(document), HasSubstr(words));
}

TEST(AccountReport, OnlyCountsNoise) {
  Account account{.noise_lines = 7};
  for (int i = 0; i < 5000; ++i) account.AddNoise({"notes.md"}, "it is no dump");
  account.AddNoise({"uart.log", 3}, "it is another sensor's");
  const report::Document document = DocumentOf(account);
  EXPECT_EQ(Terminal(document), "Skipped as noise: 5000 files, 1 log block, 7 log lines\n");
  EXPECT_TRUE(document.rows.empty());
  EXPECT_EQ(Terminal(DocumentOf({})), "");
}

TEST(AccountReport, ShowsEveryLineOfATranscriptAsText) {
  Account account{.failures = {{{"uart.log", 2}, "HardFault"}}, .transcripts = {{"uart.log"}}};
  for (int64_t line = 1; line <= 100; ++line)
    account.transcripts[0].lines.push_back({line, line == 1 ? "noise" : "16 values", "<b>\x1b"});
  const report::Document document = DocumentOf(account);
  EXPECT_THAT(Terminal(document),
              ::testing::StartsWith("How uart.log was read\n    1  noise     | <b>\\x1b\n"));
  for (const std::string& text : {Terminal(document), Html(document), Junit(document)})
    EXPECT_LT(text.find("100  16 values | "), text.find("uart.log:2: HardFault"));
  for (const std::string& text : {Html(document), Junit(document), Markdown(document)})
    EXPECT_THAT(text, Not(HasSubstr("<b>")));
}

}  // namespace
}  // namespace bittrue
