// What lowering infers, refuses and warns of. The vectors cover the arithmetic.
#include <gmock/gmock.h>

#include <random>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "sim/load/load.h"
#include "sim/session.h"

namespace bittrue {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::OneOperatorModel;
using ::testing::StartsWith;
using testing::TfliteFromText;

std::string Int8(const std::string& shape, const std::string& scale = "1") {
  return fmt::format("type: INT8, shape: [{}], quantization: {{scales: [{}], zero_points: [0]}}",
                     shape, scale);
}

std::shared_ptr<const Program> Compile(const Bytes& file,
                                       const std::vector<Bytes>& first_frame = {}) {
  return ParseModel(file, "m.tflite")->Compile({.first_frame = first_frame});
}

Bytes RunOn(const std::shared_ptr<const Program>& program, const std::vector<Bytes>& inputs) {
  Session session(program);
  for (size_t k = 0; k < inputs.size(); ++k)
    std::copy(inputs[k].begin(), inputs[k].end(), session.Input(k).begin());
  session.Run();
  return ToBytes(session.Output(0));
}

std::string ErrorCompiling(const Bytes& file) {
  return testing::ErrorOf([&] { Compile(file); });
}

TEST(Lowering, InfersShapesInsteadOfTrustingThem) {
  const auto program = Compile(OneOperatorModel("RELU", {Int8("2, 3"), Int8("99")}));
  EXPECT_THAT(program->info(program->outputs[0]).shape, ElementsAre(2, 3));
}

TEST(Lowering, OpenSizesCanBeChosen) {
  const Bytes file =
      OneOperatorModel("RELU", {Int8("1, 3") + ", signature: [-1, 3]", Int8("1, 3")});
  const auto program = ParseModel(file, "m", {.input_shapes = {{5, 3}}})->Compile({});
  EXPECT_THAT(program->info(program->outputs[0]).shape, ElementsAre(5, 3));
  EXPECT_THAT(testing::ErrorOf([&] {
                ParseModel(file, "m", {.input_shapes = {{5, 4}}});
              }),
              HasSubstr("expected a shape like ?x3, found 5x4"));
}

TEST(Lowering, AShapeMayComeFromAnInputButMayNotChange) {
  const Bytes file = TfliteFromText(R"(codes: [{builtin: RESHAPE}], subgraphs: [{
      tensors: [{type: INT8, shape: [6]}, {type: INT32, shape: [2]}, {type: INT8}],
      inputs: [0, 1], outputs: [2], operators: [{inputs: [0, 1], outputs: [2]}]}])");
  const std::vector<Bytes> frame = {Bytes(6), {3, 0, 0, 0, 2, 0, 0, 0}};
  const auto program = Compile(file, frame);
  EXPECT_THAT(program->info(2).shape, ElementsAre(3, 2));
  EXPECT_EQ(RunOn(program, frame), Bytes(6));
  EXPECT_THAT(testing::ErrorOf([&] {
                RunOn(program, {Bytes(6), {2, 0, 0, 0, 3, 0, 0, 0}});
              }),
              StartsWith("unsupported: m.tflite: layer 0 (RESHAPE): input 1 decides a shape; "
                         "expected [3, 2], found [2, 3]"));
}

TEST(Lowering, RefusesByName) {
  EXPECT_EQ(ErrorCompiling(OneOperatorModel("RFFT2D", {Int8("2"), Int8("2")})),
            "unsupported: m.tflite: unsupported: RFFT2D (operator 0)");
  EXPECT_THAT(
      ErrorCompiling(OneOperatorModel(
          "BATCH_MATMUL", {"shape: [1, 1]", Int8("1, 1") + ", buffer: 1", ""}, "", "{data: [1]}")),
      AllOf(StartsWith("unsupported"),
            HasSubstr("operator 0 (BATCH_MATMUL): dynamic-range (hybrid)")));
  EXPECT_THAT(ErrorCompiling(OneOperatorModel("ADD", {"", "type: FLOAT16, buffer: 1", ""}, "",
                                              "{data: [0, 0]}")),
              AllOf(StartsWith("unsupported"), HasSubstr("type float16")));
  EXPECT_THAT(ErrorCompiling(OneOperatorModel("SQRT", {Int8("2"), Int8("2")})),
              HasSubstr("(SQRT): the types (int8) to int8 are not supported"));
}

TEST(Lowering, ADynamicRangeWeightThatKernelsCannotNegateIsNotModelled) {
  const auto bound = [](const char* weights) {
    const Bytes model = OneOperatorModel(
        "FULLY_CONNECTED", {"shape: [1, 1]", Int8("1, 1") + ", buffer: 1", ""}, "", weights);
    return ParseModel(model, "m.tflite")->Compile({})->layers[0].unmodelled;
  };
  EXPECT_TRUE(bound("{data: [128]}"));
  EXPECT_FALSE(bound("{data: [129]}"));
}

TEST(Lowering, RefusesTheGroupedDynamicRangeLayersThatRuntimesLeaveUndefined) {
  const auto error = [](const char* scales) {
    const std::string weights =
        fmt::format("type: INT8, shape: [2, 1, 1, 1], buffer: 1, quantization: {{{}}}", scales);
    return ErrorCompiling(OneOperatorModel(
        "CONV_2D", {"shape: [1, 1, 1, 2]", weights, ""},
        "options_type: Conv, options: {stride_x: 1, stride_y: 1}", "{data: [1, 1]}"));
  };
  EXPECT_THAT(error("scales: [1], zero_points: [0]"), HasSubstr("a scale for each channel"));
  EXPECT_THAT(error("scales: [1, 1], zero_points: [0, 0]"), HasSubstr("scales are all equal"));
  EXPECT_EQ(error("scales: [1, 2], zero_points: [0, 0]"), "no error");
}

TEST(Lowering, ReportsInvalidGraphs) {
  EXPECT_THAT(ErrorCompiling(OneOperatorModel("RELU", {Int8("2"), Int8("2", "1e-35")})),
              AllOf(StartsWith("unsupported"), HasSubstr("multiplier of 1e+35")));
  EXPECT_THAT(ErrorCompiling(OneOperatorModel("RELU", {Int8("2"), "type: INT8"})),
              HasSubstr("expected one scale"));
  EXPECT_THAT(ErrorCompiling(OneOperatorModel("ADD", {Int8("2"), Int8("2"), Int8("2")})),
              HasSubstr("reads tensor 1, which has no data"));
  EXPECT_THAT(
      ErrorCompiling(OneOperatorModel("ADD", {Int8("2"), Int8("3") + ", buffer: 1", Int8("2")}, "",
                                      "{data: [1, 2, 3]}")),
      HasSubstr("expected shapes that broadcast, found 2 and 3"));
}

TEST(Lowering, AnInt32BiasThatTheOptionsDenyIsFlagged) {
  const std::string int16 = "type: INT16, shape: [1, 1], quantization: {scales: [1]}";
  const auto program = Compile(OneOperatorModel(
      "FULLY_CONNECTED",
      {int16, Int8("1, 1") + ", buffer: 1", "type: INT32, shape: [1], buffer: 2", int16}, "",
      "{data: [2]}, {data: [5, 0, 0, 0]}"));
  EXPECT_EQ(program->layers[0].basis, Basis::kAssumed);
  EXPECT_THAT(program->warnings, ElementsAre(HasSubstr("quantized_bias_type")));
  EXPECT_THAT(RunOn(program, {{3, 0}}), ElementsAre(11, 0));
}

// TensorFlow 2.19 gives the cell's value in 64 of 66 columns, and other memory in the last two.
TEST(Lowering, WarnsWhereTheRuntimeResizesFromOutsideTheImage) {
  const auto resize = [](int width) {
    return Compile(OneOperatorModel("RESIZE_BILINEAR",
                                    {Int8("1, 1, 1, 1"), "type: INT32, shape: [2], buffer: 1",
                                     Int8(fmt::format("1, 1, {}, 1", width))},
                                    "", fmt::format("{{data: [1, 0, 0, 0, {}, 0, 0, 0]}}", width)));
  };
  EXPECT_TRUE(resize(64)->warnings.empty());
  EXPECT_THAT(resize(66)->warnings, ElementsAre(HasSubstr("reads past the image")));
  EXPECT_THAT(RunOn(resize(66), {{7}}), ::testing::Each(7));
}

TEST(Lowering, WarnsWhereTheRuntimeCannotShiftAWideSum) {
  const auto product = [](double multiplier) {
    const auto int16 = [](double scale) {
      return fmt::format("type: INT16, shape: [1, 1], quantization: {{scales: [{:f}]}}", scale);
    };
    return Compile(OneOperatorModel("FULLY_CONNECTED",
                                    {int16(multiplier), Int8("1, 1") + ", buffer: 1",
                                     "type: INT64, shape: [1], buffer: 2", int16(1)},
                                    "", "{data: [1]}, {data: [0, 0, 0, 0, 0, 0, 0, 0]}"));
  };
  EXPECT_TRUE(product(16000)->warnings.empty());
  EXPECT_THAT(product(16384)->warnings, ElementsAre(HasSubstr("shift is undefined")));
}

TEST(Lowering, WeightsMayBeComputedAtRunTime) {
  const auto program = Compile(TfliteFromText(
      "codes: [{builtin: FULLY_CONNECTED}], subgraphs: [{tensors: [{" + Int8("1, 2") + "}, {" +
      Int8("1, 1") +
      "}], inputs: [0], outputs: [1], operators: [{inputs: [0, 0, -1], outputs: [1]}]}]"));
  EXPECT_THAT(RunOn(program, {{3, 4}}), ElementsAre(25));
}

TEST(Lowering, EndlessLoopsAndRecursionStop) {
  const auto loop = [](int body) {
    return TfliteFromText(fmt::format(R"(codes: [{{builtin: WHILE}}], subgraphs: [
        {{tensors: [{{type: BOOL}}, {{type: BOOL}}], inputs: [0], outputs: [1], operators: [
          {{inputs: [0], outputs: [1], options_type: While, options: {{first: 1, second: {}}}}}]}},
        {{tensors: [{{type: BOOL}}], inputs: [0], outputs: [0]}}])",
                                      body));
  };
  EXPECT_THAT(RunOn(Compile(loop(1)), {{0}}), ElementsAre(0));
  EXPECT_THAT(testing::ErrorOf([&] { RunOn(Compile(loop(1)), {{1}}); }),
              HasSubstr("limit of 1000000 iterations"));
  EXPECT_THAT(ErrorCompiling(loop(0)), HasSubstr("nesting of subgraphs exceeds the limit"));
}

TEST(Lowering, ImpossibleDataFailsWhenItIsMet) {
  const auto program = Compile(OneOperatorModel(
      "EMBEDDING_LOOKUP",
      {"type: INT32, shape: [1]", "type: INT8, shape: [2, 1], buffer: 1", "type: INT8"}, "",
      "{data: [7, 8]}"));
  EXPECT_THAT(RunOn(program, {{1, 0, 0, 0}}), ElementsAre(8));
  EXPECT_THAT(testing::ErrorOf([&] {
                RunOn(program, {{2, 0, 0, 0}});
              }),
              HasSubstr("expected an index from 0 to 1, found 2"));
}

// A damaged model may still run, or fail with an Error, and nothing else.
TEST(Lowering, SurvivesDamagedModels) {
  std::mt19937 random(7);
  int refused = 0;
  int ran = 0;
  for (const Path& folder : testing::Subfolders(testing::SourcePath("vectors/tflite"))) {
    const Bytes original = ReadFile(folder / "model.tflite");
    for (int trial = 0; trial < 30; ++trial) {
      SCOPED_TRACE(folder.filename().string() + ", trial " + std::to_string(trial));
      Bytes file = original;
      const size_t at = random() % (file.size() / 4) * 4;
      if (trial % 3 == 0) {
        std::fill_n(&file[at], 4, trial % 2 == 0 ? 0 : 0xFF);
      } else {
        file[at + (trial % 3 == 1 ? 0 : random() % 4)] ^= 1 << (random() % 8);
      }
      const std::string error = testing::ErrorOf([&] {
        const auto program = Compile(file);
        if (program->arena_bytes < 1 << 20 && program->macs() < 1 << 24) Session(program).Run();
      });
      ++(error == "no error" ? ran : refused);
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(ran, 1000);
}

}  // namespace
}  // namespace bittrue
