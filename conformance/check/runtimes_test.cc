// `check` on the targets that stand for a runtime. What is expected is what LiteRT 2.4.1 and the
// tflite-micro package do with such a model.
#include <gmock/gmock.h>

#include "base/lists.h"
#include "base/testing/errors.h"
#include "conformance/check/check_testing.h"

namespace bittrue::checks_testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::OneOperatorModel;

TEST(CheckRuntimes, AgreesWithTheRuntimesOnSpoiledModels) {
  const Path folder = testing::SourcePath("vectors/spoiled");
  const std::string answers = testing::ReadText(folder / "answers.tsv");
  int count = 0;
  for (const std::string_view line : SplitAt(answers, "\n")) {
    const std::vector<std::string> row = SplitCsv(line, '\t');
    EXPECT_EQ(Found(CheckFile(folder / row.at(0), row.at(1))).empty(), row.at(2) == "runs") << line;
    ++count;
  }
  EXPECT_GT(count, 100);
}

TEST(CheckRuntimes, EachRuntimeRefusesByItsOwnRules) {
  const auto expect = [](const Bytes& file, const Strings& on_lite, const Strings& on_micro) {
    EXPECT_EQ(Errors(file, "tflite"), on_lite);
    EXPECT_EQ(Errors(file, "tflm"), on_micro);
  };
  const auto unary = [](const char* name, const std::string& scale, int zero_point) {
    return OneOperatorModel(name, {Quantized("1, 4", "0.1"), Quantized("1, 4", scale, zero_point)});
  };
  const Strings lite = {"litert-quantization@0"}, micro = {"tflm-quantization@0"};
  expect(unary("LOG_SOFTMAX", "0.0625", 127), {}, {});
  expect(unary("LOG_SOFTMAX", "0.1", 0), lite, micro);
  expect(unary("HARD_SWISH", "0.0005", 0), lite, micro);
  expect(unary("SOFTMAX", "0.00390625", -128), lite, micro);  // It has no options.
  expect(unary("LOGISTIC", "0.1", -128), lite, {});
  expect(unary("L2_NORMALIZATION", "0.1", 0), lite, {});
  expect(OneOperatorModel("ADD_N",
                          {Quantized("2"), Quantized("2", "2") + ", buffer: 1", Quantized("2")}, "",
                          Buffer(2, 1)),
         {"litert-type@0"}, micro);
  const std::string wide = "type: INT64, shape: [1], buffer: ";
  expect(OneOperatorModel("STRIDED_SLICE",
                          {Float("4"), wide + "1", wide + "2", wide + "2", Float("1")}, "",
                          Buffer(8, 0) + ", {data: [1, 0, 0, 0, 0, 0, 0, 0]}"),
         {"litert-type@0"}, {"tflm-type@0"});
  expect(OneOperatorModel("STABLEHLO_CBRT", {Float("2"), Float("2")}), {"litert-operator@0"},
         {"tflm-operator@0"});
}

TEST(CheckRuntimes, AWrongStoredShapeStopsLiteRtOnlyIfTheRightOneDoesNotFit) {
  const auto sum = [](const std::string& input) {
    return Graph(
        {"RELU", "ADD"}, {Float(input), Float("3"), Float("3") + ", buffer: 1", Float("3")},
        {"inputs: [0], outputs: [1]", "code: 1, inputs: [1, 2], outputs: [3]"}, Buffer(12, 0));
  };
  EXPECT_THAT(Errors(sum("1"), "tflite"), IsEmpty());
  EXPECT_THAT(Errors(sum("2"), "tflite"), ElementsAre("operand-shapes@1"));
  EXPECT_THAT(Errors(sum("1"), "tflm"), ElementsAre("output-shape@0"));
}

TEST(CheckRuntimes, BuffersAreReadAsTheRuntimesReadThem) {
  const Bytes longer = OneOperatorModel("ADD", {Float("1"), Float("1") + ", buffer: 1", Float("1")},
                                        "", Buffer(9, 0));
  for (const char* target : {"tflite", "tflm"}) {
    EXPECT_THAT(Errors(longer, target), IsEmpty());
    EXPECT_THAT(Found(CheckBytes(longer, target), Severity::kWarning),
                ElementsAre("buffer-size@0"));
  }
  const auto in_buffer_zero = [](const std::string& output_buffer) {
    return testing::TfliteFromText(
        fmt::format("codes: [{{builtin: ADD}}], buffers: [{1}, {{}}], subgraphs: [{{inputs: [0], "
                    "outputs: [2], tensors: "
                    "[{{{0}, buffer: 1}}, {{{0}}}, {{{0}, buffer: {2}}}], operators: [{{inputs: "
                    "[0, 1], outputs: [2]}}]}}]",
                    Float("1"), Buffer(4, 0), output_buffer));
  };
  EXPECT_THAT(Errors(in_buffer_zero("1"), "tflm"), IsEmpty());
  EXPECT_THAT(Errors(in_buffer_zero("1"), "tflite"), ElementsAre("litert-tensor@0"));
  EXPECT_THAT(Errors(in_buffer_zero("0"), "tflm"), ElementsAre("tflm-buffer-zero@0"));
}

TEST(CheckRuntimes, AScaleNeedsItsZeroPoint) {
  const Bytes file = OneOperatorModel(
      "DEQUANTIZE", {"type: INT8, shape: [2], quantization: {scales: [1]}", Float("2")});
  EXPECT_THAT(Errors(file, "tflite"), ElementsAre("litert-tensor@0"));
  EXPECT_THAT(Errors(file, "tflm"), ElementsAre("tflm-zero-point@0"));
}

TEST(CheckRuntimes, ACustomOperatorIsAnErrorUnlessTheRuntimeIsSaidToHaveIt) {
  const auto errors = [](const std::string& name, const char* target, const Strings& registered) {
    CheckRequest request;
    request.custom_ops = registered;
    return Found(
        CheckBytes(OneOperatorModel("CUSTOM, custom: \"" + name + "\"", {Float("2"), Float("2")}),
                   target, request));
  };
  EXPECT_THAT(errors("Mine", "tflite", {"Other"}), ElementsAre("custom-operator@0"));
  EXPECT_THAT(errors("Mine", "tflm", {}), ElementsAre("tflm-operator@0"));
  EXPECT_THAT(errors("FlexErf", "tflite", {}), ElementsAre("flex-operator@0"));
  EXPECT_THAT(errors("Mine", "tflite", {"Mine"}), IsEmpty());
  EXPECT_THAT(errors("Mine", "tflm", {"Mine"}), IsEmpty());
  EXPECT_THAT(errors("FlexErf", "tflite", {"Flex"}), IsEmpty());
  EXPECT_THAT(errors("Mine", "tflm", {"Other,Mine"}), IsEmpty());
  EXPECT_THAT(errors("FlexErf", "tflite", {"Mine, Flex"}), IsEmpty());
}

TEST(CheckRuntimes, ATypeCanAskForALaterRuntimeThanTheVersion) {
  const auto on_release = [](const char* release) {
    CheckRequest request;
    request.runtime = release;
    const std::string wide = Quantized("2", "1", 0, "INT16");
    return Found(CheckBytes(OneOperatorModel("LEAKY_RELU", {wide, wide}), "", request));
  };
  EXPECT_THAT(on_release("1.14"), ElementsAre("runtime-too-old@0"));
  EXPECT_THAT(on_release("2.3"), IsEmpty());
}

TEST(CheckRuntimes, WhatTheHostOfAnNpuRefusesIsAnError) {
  const Bytes file =
      Graph({"RELU", "DEQUANTIZE", "POW"}, {Quantized("4"), Quantized("4"), Float("4"), Float("4")},
            {"inputs: [0], outputs: [1]", "code: 1, inputs: [1], outputs: [2]",
             "code: 2, inputs: [2, 2], outputs: [3]"});
  CheckRequest linux_host;
  linux_host.host_runtime = "TFLite";
  EXPECT_THAT(Errors(file, "ethos-u55-128"), ElementsAre("tflm-operator@2"));
  EXPECT_THAT(Errors(file, "ethos-u65-256"), ElementsAre("tflm-operator@2"));
  EXPECT_THAT(Found(CheckBytes(file, "ethos-u65-256", linux_host)), IsEmpty());
  EXPECT_THAT(testing::ErrorOf([&] { CheckBytes(file, "ethos-u55-128", linux_host); }),
              HasSubstr("U65 or U85"));
}

TEST(CheckRuntimes, NothingOnTheAcceleratorIsAnError) {
  const Bytes file = OneOperatorModel("SIN", {Float("2"), Float("2")});
  EXPECT_THAT(Errors(file, "ethos-u55-128"), ElementsAre("npu-subgraphs"));
  EXPECT_THAT(Errors(OneOperatorModel("ZEROS_LIKE", {Float("2"), Float("2")}), "am69a"),
              ElementsAre("c7x-offload"));
}

TEST(CheckRuntimes, VelasOutputWithNothingOnTheNpuIsStillCompiled) {
  const Bytes file = testing::TfliteFromText(fmt::format(
      "description: \"Vela Optimised\", codes: [{{builtin: SIN}}], buffers: [{{}}, {{data: [0, 0, "
      "0, 0, "
      "0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 16, 0, 0, 0]}}], metadata: [{{name: "
      "\"OfflineMemoryAllocation\", buffer: 1}}], subgraphs: [{{inputs: [0], outputs: [1], "
      "tensors: [{{{0}}}, {{{0}}}], operators: [{{inputs: [0], outputs: [1]}}]}}]",
      Float("2")));
  for (const char* target : {"", "ethos-u", "ethos-u55-128"})
    EXPECT_THAT(Errors(file, target), ElementsAre("npu-subgraphs"));
  EXPECT_THAT(Errors(file, "tflm"), IsEmpty());
}

TEST(CheckRuntimes, ASliceMustNotChangeItsShapeFromTurnToTurn) {
  const Path file = testing::SourcePath("vectors/spoiled/rnn_sequences.tflite");
  for (const char* target : {"tflm", "ethos-u55-128"}) {
    EXPECT_THAT(Found(CheckFile(file, target)),
                ::testing::IsSupersetOf({"tflm-varying-shape@9", "tflm-varying-shape@12"}));
  }
}

// Tensors 0 to 3 have 64 bytes each: b = RELU(a), c = op(b), d = a + c.
Bytes Planned(const std::vector<int32_t>& words, const std::string& op = "RELU") {
  const std::string tensor = Quantized("8, 8");
  return testing::TfliteFromText(fmt::format(
      "codes: [{{builtin: RELU}}, {{builtin: {1}}}, {{builtin: ADD}}], "
      "buffers: [{{}}, {{data: [{2}]}}, {{data: [1, 0, 0, 0, 0, 0, 0, 0]}}], {3} subgraphs: "
      "[{{inputs: [0], outputs: [3], "
      "tensors: [{{{0}}}, {{{0}}}, {{{0}}}, {{{0}}}, {{type: INT32, shape: [2], buffer: 2}}], "
      "operators: [{{inputs: [0], outputs: [1]}}, {{code: 1, inputs: [1{4}], outputs: [2]}}, "
      "{{code: 2, inputs: [0, 2], outputs: [3]}}]}}]",
      tensor, op,
      Join(Mapped(AsBytes(words), [](uint8_t byte) { return std::to_string(byte); }), ", "),
      words.empty() ? "" : "metadata: [{name: \"OfflineMemoryAllocation\", buffer: 1}],",
      op == "RELU" ? "" : ", 4"));
}

TEST(CheckMemoryPlan, FindsTensorsThatAreOverwrittenWhileNeeded) {
  const auto errors = [](int b, int c, int d, const char* op = "RELU") {
    return Errors(Planned({1, 0, 5, 0, b, c, d, -1}, op), "tflm");
  };
  EXPECT_THAT(errors(64, 128, 64), IsEmpty());
  EXPECT_THAT(errors(64, -1, -1), IsEmpty());
  EXPECT_THAT(errors(64, 64, 0), IsEmpty());  // Elementwise operators work in place.
  EXPECT_THAT(errors(64, 64, 0, "TRANSPOSE"), ElementsAre("memory-plan-overlap@1"));
  EXPECT_THAT(errors(64, 80, 256), ElementsAre("memory-plan-overlap@1"));
  EXPECT_THAT(errors(48, 128, 256), ElementsAre("memory-plan-overlap@0"));
  EXPECT_THAT(errors(64, -128, 256), ElementsAre("memory-plan-offset@1"));
}

TEST(CheckMemoryPlan, MustCountTheModelsTensors) {
  const Bytes stale = Planned({1, 0, 6, 0, 64, 128, 192, -1, -1});
  EXPECT_THAT(Errors(stale, "tflm"), ElementsAre("memory-plan-count"));
  EXPECT_THAT(Errors(Planned({1, 0, 5, 0, 64}), "tflm"), ElementsAre("memory-plan-count"));
  EXPECT_THAT(Errors(Planned({1}), "tflm"), ElementsAre("memory-plan-count"));
  EXPECT_THAT(Found(CheckBytes(stale, "tflite"), Severity::kWarning),
              ElementsAre("memory-plan-count"));
  EXPECT_THAT(Errors(Planned({1, 0, 5, 0, 64, 128, 192, -1}), "ethos-u55-128"),
              ElementsAre("vela-keeps-plan"));
}

TEST(CheckMemoryPlan, TheArenaMustHoldTheTensorsThatLiveTogether) {
  const auto with_arena = [](const Bytes& file, int64_t bytes) {
    CheckRequest request;
    request.arena = bytes;
    return CheckBytes(file, "tflm", request);
  };
  EXPECT_THAT(Found(with_arena(Planned({}), 191)), ElementsAre("arena-too-small"));
  EXPECT_THAT(Found(with_arena(Planned({}), 192)), IsEmpty());
  EXPECT_THAT(Found(with_arena(Planned({}), 192), Severity::kNote), Contains("arena-lower-bound"));
  const Bytes spread = Planned({1, 0, 5, 0, 64, 1024, 64, -1});
  EXPECT_THAT(Found(with_arena(spread, 1087)), ElementsAre("arena-too-small"));
  EXPECT_THAT(Found(with_arena(spread, 1088)), IsEmpty());
}

}  // namespace
}  // namespace bittrue::checks_testing
