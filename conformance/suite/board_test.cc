// Compiles the board runner for this machine, and reads what it prints.
#include <gmock/gmock.h>

#include <cstdlib>

#include "base/hash.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/suite/board_log.h"
#include "conformance/suite/make/c_arrays.h"

namespace bittrue::suite {
namespace {

using ::testing::HasSubstr;

// A board that copies its input, unless the model's first byte tells it to fail.
constexpr std::string_view kBoard = R"(
#include <stdio.h>
#include "bittrue_suite.h"
static uint8_t memory[64];
int bittrue_board_load(const bittrue_case* test) { return -test->model[0]; }
int bittrue_board_invoke(void) { return 0; }
void* bittrue_board_input(uint32_t k) { return memory + k; }
const void* bittrue_board_output(uint32_t k) { return memory + k; }
void bittrue_board_print(const char* line) { printf("[  1.25] \033[32m%s", line); }
int main(void) { return bittrue_run_suite(0) == 2 ? 0 : 1; }
)";

Case CopyingCase(const std::string& name, uint8_t status) {
  Bytes data(3 * 40);
  for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<uint8_t>(i * 7);
  return {name, {.frames = 3}, {{"model.tflite", {status}}}, {data}, {data}};
}

const std::string& Log() {
  static const std::string kLog = [] {
    const testing::ScratchFolder scratch;
    BoardWriter writer(scratch.path());
    Case wrong = CopyingCase("wrong", 0);
    wrong.expected[0][50] ^= 1;
    for (const Case& test : {CopyingCase("right", 0), wrong, CopyingCase("refused", 3)})
      writer.Add(test);
    writer.Finish();
    scratch.Write("board.c", AsBytes(kBoard));
    scratch.Write("one.h", AsBytes(CaseAsCArrays(wrong, "7 */ x")));
    const std::string command = fmt::format(
        "cd '{}' && cc -std=c99 -pedantic -Wall -Wextra -Werror -include one.h *.c && ./a.out >log",
        scratch.path().string());
    EXPECT_EQ(std::system(command.c_str()), 0);
    return testing::ReadText(scratch.path() / "log");
  }();
  return kLog;
}

std::string Without(std::string text, std::string_view record) {
  const size_t at = text.find(record);
  return text.erase(at, text.find('\n', at) - at);
}

TEST(Board, PrintsChecksumsAndTheDataThatDiffers) {
  std::string wrapped;
  for (const char c : Log())
    wrapped += wrapped.size() % 31 == 0 ? std::string{'\r', '\n', c} : std::string{c};
  const Bytes data = CopyingCase("", 0).inputs[0];
  for (const std::string& text : {Log(), wrapped, Log() + Log()}) {
    const BoardLog log = ReadBoardLog(AsBytes(text));
    EXPECT_EQ(log.damaged_records, 0);
    EXPECT_EQ(log.cases.at("right").outputs.at(0).crc32, Crc32(data));
    EXPECT_EQ(log.cases.at("right").outputs.at(0).data, std::nullopt);
    EXPECT_EQ(log.cases.at("wrong").outputs.at(0).data, data);
    EXPECT_THAT(log.cases.at("refused").problem, HasSubstr("'load' with the status -3"));
    EXPECT_TRUE(log.cases.at("refused").unsupported);
  }
}

TEST(Board, LostLinesNeverReadAsResults) {
  const auto read = [](const std::string& text) { return ReadBoardLog(AsBytes(text)).cases; };
  EXPECT_EQ(read(Without(Log(), "@bt1,data,0,18")).at("wrong").outputs.at(0).data, std::nullopt);
  EXPECT_EQ(read(Without(Log(), "@bt1,begin,right")).at("right").problem, "");
  const std::string crashed = Without(Log(), "@bt1,output,right");
  EXPECT_THAT(read(crashed).at("right").problem, HasSubstr("crashed"));
  EXPECT_THAT(read(crashed + Log()).at("right").problem, HasSubstr("in 1 of 2 runs"));
  EXPECT_FALSE(read(Without(Log(), "@bt1,error,refused") + Log()).at("refused").unsupported);

  std::string garbled = Log();
  garbled.replace(garbled.find("output,right"), 12, "output,wrong");
  EXPECT_EQ(ReadBoardLog(AsBytes(garbled)).damaged_records, 1);
  EXPECT_THAT(testing::ErrorOf([&] { read("U-Boot 2020.01\n"); }), HasSubstr("found none"));
}

}  // namespace
}  // namespace bittrue::suite
