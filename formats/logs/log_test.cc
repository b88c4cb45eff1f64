#include "formats/logs/log.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/testing/errors.h"
#include "base/text.h"
#include "formats/logs/failures.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Log ReadWithNames(std::string_view text, const std::string& pattern = "") {
  return ReadLog(text, {[](std::string_view word) {
                          return word == "CONV_2D" || word == "ADD" || word == "net/a:0";
                        },
                        pattern});
}

// Each block as "subject | checksum | label=values; ...", in the reader's own terms.
std::vector<std::string> BlocksOf(std::string_view text, const std::string& pattern = "") {
  constexpr std::array kCaveats = {"",          " remark", " summary", " constant",
                                   " expected", " stale",  " column"};
  const Log log = ReadWithNames(text, pattern);
  std::vector<std::string> blocks;
  for (const LogBlock& block : log.blocks) {
    const Heading& heading = log.HeadingOf(block);
    std::string said;
    const auto add = [&](const char* word, std::optional<int64_t> number) {
      if (number) said += fmt::format(" {} {}", word, *number);
    };
    add("layer", heading.layer);
    add("tensor", heading.tensor);
    add("after", heading.file_operator);
    add("number", heading.number);
    for (const std::string& name : heading.names) said += " " + name;
    if (heading.role != Heading::Role::kUnstated)
      said += heading.role == Heading::Role::kInput ? " input" : " output";
    add("slot", heading.slot);
    add("size", heading.size);
    add("first", heading.first);
    said += kCaveats.at(static_cast<size_t>(heading.caveat));
    said += block.crc_bytes > 0 ? fmt::format(" crc {} |", log.ChecksumOf(block)) : " |";
    log.RowsOf(block).ForEach([&](LogRow row) {
      if (!row.label.empty()) said += fmt::format(" @{}", row.label);
      for (std::string_view number; !(number = TakeNumber(row.values)).empty();)
        said += fmt::format(" {}", number);
    });
    blocks.push_back(said.substr(1));
  }
  return blocks;
}

TEST(GeneralRule, ReadsWhichTensorAndThenItsValues) {
  for (const auto& [text, block] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Layer 3:\n1 -2\n3 4", "layer 3 | 1 -2 3 4"},
           {"op[3] CONV_2D output size=4: 1, 2, 3, 4", "layer 3 CONV_2D output size 4 | 1 2 3 4"},
           {"[03] ADD\nff 0a 80", "number 3 ADD | ff 0a 80"},
           {"net/a:0 = [1, 2]", "net/a:0 | 1 2"},
           {"TENSOR[34] (2 elements)\n5 6", "tensor 34 size 2 | 5 6"},
           {"layer 3 (2 of 80): 7,8", "layer 3 size 80 first 2 | 7 8"},
           {"CRC-32 of tensor 9: 0x1a2b3c4d", "tensor 9 crc 0x1a2b3c4d |"},
           {"layer 3 +16: 1 2\nlayer 3 +18: 3 4", "layer 3 | @16 1 2 @18 3 4"},
           {"const int8_t kLayer7Output[2] = {\n  1, // first\n  (int8_t)2\n};",
            "layer 7 output | 1 2"},
           {"{\"layer\": 2, \"shape\": [1, 2], \"data\": [5, 6]}", "layer 2 | 5 6"},
           {"clip 4: in[-3..9] out=[1,2] [1,2] (22 ms)", "output | 1 2 1 2"},
           {"output:\n-nan(ind) ovf 0.5", "output | -nan ovf 0.5"}})
    EXPECT_THAT(BlocksOf(text), ElementsAre(block)) << text;
}

TEST(GeneralRule, KeepsAValueThatHasARemarkAfterIt) {
  EXPECT_THAT(BlocksOf("out[0] = 5\nout[1] = 17 (expected 103)\nout[2] = 9 <-- max"),
              ElementsAre("output | @0 5 @1 17 @2 9"));
  EXPECT_THAT(BlocksOf("out[0]: cpu=5 npu=6\nout[1]: cpu=7 npu=8"),
              ElementsAre("output | @0 5 @1 7", "output column | @0 6 @1 8"));
}

TEST(GeneralRule, TellsWordsOfTheValuesFromWordsOfSomethingElse) {
  EXPECT_THAT(BlocksOf("expected output: 1 2 3 4 5"), ElementsAre("output expected | 1 2 3 4 5"));
  EXPECT_THAT(BlocksOf("layer 6 bias:\n1 2"), ElementsAre("layer 6 constant | 1 2"));
  EXPECT_THAT(BlocksOf("layer 6 conv_bias_relu\n1 2"), ElementsAre("layer 6 remark | 1 2"));
  EXPECT_THAT(BlocksOf("layer 6 crc32=0x11111111 MISMATCH, expected 0x22222222"),
              ElementsAre("layer 6 crc 0x11111111 |"));
  EXPECT_THAT(BlocksOf("layer 6 crc expected 0x22222222 got 0x11111111"),
              ElementsAre("layer 6 crc 0x11111111 |"));
  EXPECT_THAT(BlocksOf("Top 3 results: 8 9 7"), ElementsAre("output summary | 8 9 7"));
}

TEST(GeneralRule, KeepsOtherPrintersOutOfABlock) {
  EXPECT_THAT(BlocksOf("layer 1\n1 2\nimu: 7 8 9\nfree heap 1834\n3 4"),
              ElementsAre("layer 1 | 1 2 3 4", "| 7 8 9"));
  EXPECT_THAT(BlocksOf("layer 3 took 12 us\noutput ready\nModel has 10 operators"), IsEmpty());
}

TEST(GeneralRule, FindsAWordThatCountsUp) {
  EXPECT_THAT(BlocksOf("stage 1\n1 2\nstage 2\n3 4"),
              ElementsAre("number 1 | 1 2", "number 2 | 3 4"));
}

TEST(GeneralRule, TakesAUsersPattern) {
  EXPECT_THAT(BlocksOf("@@4@@\n1 2", "@@(\\d+)@@"), ElementsAre("number 4 | 1 2"));
}

TEST(Stamps, AreRemoved) {
  for (const char* stamp : {"I (12) tensor: ", "[00:00:01.123,456] <inf> ml: ", "INFO - ",
                            "INFO:root:", "2026-03-04 10:11:12,000 - uart - INFO - ",
                            "03-14 09:26:53.589  4711  4730 D tflite  : ",
                            "I0314 09:26:53.123456 4711 main.cc:88] ", "00> <info> app: "}) {
    EXPECT_THAT(BlocksOf(fmt::format("{0}layer 2\n{0}1 2 3\n{0}4 5 6\n", stamp)),
                ElementsAre("layer 2 | 1 2 3 4 5 6"))
        << stamp;
  }
  EXPECT_THAT(BlocksOf("b'layer 2\\r\\n'\nb'1 2\\r\\n'\n"), ElementsAre("layer 2 | 1 2"));
}

TEST(Producers, CaptureHeader) {
  EXPECT_THAT(
      BlocksOf("layer 7 output 1 bytes=80 crc32=0x1842d187 first 2 bytes hex\n00000000: 80 7f\n"),
      ElementsAre("layer 7 output slot 1 size 80 first 2 crc 0x1842d187 | @00000000 80 7f"));
  EXPECT_THAT(BlocksOf("file tensor 4 bytes=2 crc32=0x1842d187\n"
                       "core 1 says file tensor 9 from operator 3 bytes=8 crc32=0x0000d187\n"),
              ElementsAre("tensor 4 after -1 size 2 crc 0x1842d187 |",
                          "tensor 9 after 3 size 8 crc 0x0000d187 |"));
}

TEST(Producers, CoreSoftware) {
  const std::string list =
      "output_begin\n[\n{\n\"dims\": [2,1,3],\n\"crc32\": \"0a0b0c0d\",\n\"data\":\"gH8B\"\n}\n]\n";
  EXPECT_THAT(BlocksOf(list + "output_end\n"), ElementsAre("output crc 0x0a0b0c0d | 80 7f 01"));
  EXPECT_FALSE(ReadLog(list + "output_end\n").blocks[0].unclosed);
  EXPECT_TRUE(ReadLog(list).blocks[0].unclosed);
}

TEST(Producers, EvaluationKit) {
  EXPECT_THAT(
      BlocksOf("INFO - Model INPUT tensors: \nINFO - \ttensor occupies 6 bytes with "
               "dimensions\nINFO - \t\t0:   1\n"
               "INFO - \t\t1:   6\nINFO - Number of operators: 1\nINFO - \tOperator 0: ADD\n"
               "INFO - Initial output tensors values\n\n\t0x00, 0x00, \n"
               "INFO - output tensors post inference\n\n\t0x01, 0x02, \n"
               "INFO - 0) 19 (0.500000) -> hard fault\nINFO - 1) 4 (0.250000) -> cat\n"),
      ElementsAre("output stale | 0x00 0x00", "output | 0x01 0x02",
                  "output slot 0 | @19 0.500000 @4 0.250000"));
  EXPECT_THAT(ReadLog("INFO - 0) 19 (0.500000) -> hard fault\n").failures, IsEmpty());
}

TEST(Producers, ExecuTorchRunner) {
  EXPECT_THAT(
      BlocksOf(
          "Output[0][0]: (char) -5\nOutput[0][1]: (char) 6\nOutput[1][0]: (bool) true  (0x1)\n"),
      ElementsAre("output slot 0 | @0 -5 @1 6", "output slot 1 | @0 true"));
}

TEST(Producers, MicroBenchmark) {
  EXPECT_THAT(
      BlocksOf("Input CRC32: 0x1A\n[[ Table ]]: Arena\nTotal | 12 | 100\nOutput CRC32: 0x2B\n"),
      ElementsAre("input crc 0x1A |", "output crc 0x2B |"));
}

TEST(Producers, MemoryDumps) {
  EXPECT_THAT(BlocksOf("output\n0x2000 <arena+0>:\t0x01\t0x02\n"),
              ElementsAre("output | @0x2000 0x01 0x02"));
  EXPECT_THAT(BlocksOf("output\n00000000: 3132 3334  1234\n"),
              ElementsAre("output | @00000000 3132 3334"));
  EXPECT_THAT(BlocksOf("output\n$1 = {7 <repeats 3 times>, 8}\n"),
              ElementsAre("output | @1 7 7 7 8"));
  const std::string row = "00 01 02 03 04 05 06 07  08 09 0a 0b 0c 0d 0e 0f  |................|\n";
  EXPECT_EQ(ReadLog("output\n00000000  " + row + "*\n00000040\n").blocks.at(0).numbers, 64);
  EXPECT_THAT(testing::ErrorOf([&] { ReadLog("00000000  " + row + "*\nfffffff0\n"); }),
              HasSubstr("repeats"));
}

TEST(Producers, Tables) {
  EXPECT_THAT(BlocksOf("Value;Index;Layer\n0,5;1;9\n-1,5;0;9\n"),
              ElementsAre("layer 9 | @1 0.5", "layer 9 | @0 -1.5"));
  EXPECT_THAT(BlocksOf("index,expected,device\n0,1,2\n1,3,4\n"), ElementsAre("| @0 2 @1 4"));
  EXPECT_THAT(BlocksOf("index,value,device\n0,1,2\n1,3,4\n"),
              ElementsAre("| @0 1 @1 3", "column | @0 2 @1 4"));
  EXPECT_THAT(BlocksOf("ch0,ch1\n1,2\n3,4\n"), ElementsAre("| 1 2 3 4"));
  EXPECT_THAT(BlocksOf("layer,op,cycles,macs\n0,ADD,100,55\n1,ADD,137,56\n"), IsEmpty());
}

TEST(Incidents, CrashesAndFailedCalls) {
  for (const char* line :
       {"HardFault_Handler", "Oops: 0002 [#1] SMP", "Invoke() returned 1", "layer 0 failed",
        "TfLite: could not allocate tensors", "Arena size is too small for all buffers",
        "BUS FAULT", "exception 0", "Process finished with exit code 139",
        "==12==ERROR: AddressSanitizer: heap-use-after-free", "ethosu: NPU timed out",
        "Test FAILED", "I [executorch:runner.cpp:612 run()] Model run: 0"})
    EXPECT_EQ(IncidentOn(line), Incident::kFailure) << line;
}

TEST(Incidents, OrdinaryMessagesAreNone) {
  for (const char* line :
       {"using the default kernel", "HardFault handler installed", "inference done, 0 errors",
        "model ok, errors: 0", "output max error 0.5", "wifi: connection failed",
        "watchdog timeout: 500 ms", "Invoke() returned 0", "No faults in the model",
        "error reporter of the interpreter is set", "Application exit code: 0",
        "I [executorch:runner.cpp:9 verify_result()] === Error stats for testset 0 ===",
        "I [executorch:runner.cpp:612 run()] Model run: 1",
        "Warning: layer 3: the runtime may differ by 1 step"})
    EXPECT_EQ(IncidentOn(line), Incident::kNone) << line;
}

TEST(Incidents, AForcedResetFailsOnlyARunThatHasBegun) {
  EXPECT_THAT(ReadLog("Reset cause: watchdog\noutput: 1 2\n").failures, IsEmpty());
  EXPECT_EQ(ReadLog("output: 1 2\nReset cause: watchdog\n").failures.at(0).line, 2);
}

TEST(Events, FramesResetsAndWarmUps) {
  using enum LogEvent::Kind;
  const Log log = ReadLog("warm-up\noutput: 1 2\nrst:0x1 (POWERON)\nframe 2\noutput: 3 4\n");
  std::vector<std::pair<LogEvent::Kind, int>> events;
  for (const LogEvent& event : log.events) events.emplace_back(event.kind, event.frame);
  EXPECT_THAT(events,
              ElementsAre(std::pair(kWarmUp, 0), std::pair(kReset, 0), std::pair(kFrame, 2)));
  EXPECT_EQ(log.blocks.size(), 2);
}

TEST(LogRows, ADigitOnALineTakesTwoBytes) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "7\n";
  EXPECT_LE(ReadLog(text).text.size(), text.size());
}

}  // namespace
}  // namespace bittrue
