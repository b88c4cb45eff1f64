#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

std::shared_ptr<const Program> ShippedCase(const Path& name, const std::string& arithmetic) {
  return LoadModel(testing::SourcePath("vectors/tflite" / name / "model.tflite"))
      ->Compile({.arithmetic = arithmetic});
}

ErrorBound BoundOfFirstLayer(const Program& program) {
  return program.layers[0].unmodelled.value_or(ErrorBound{-1, -1});
}

// The expected values are TensorFlow's.
TEST(Unmodelled, OnlyLayersWithABoundDifferAndOnlyWithinIt) {
  int differing = 0;
  for (const Path& folder : testing::Subfolders(testing::SourcePath("vectors/tflite"))) {
    if (folder.filename().string().find("float32") == std::string::npos) continue;
    const auto model = LoadModel(folder / "model.tflite");
    const Inputs inputs = Inputs::Open(testing::NumberedFiles(folder, "input"), model->inputs());
    const auto program = model->Compile({.first_frame = inputs.Read(0, 1)});
    Session session(program);
    inputs.Feed(0, session);
    session.Run();
    const ByteSpan ours = session.Output(0);
    const Bytes theirs = ReadFile(folder / "expected_0.bin");
    if (std::equal(ours.begin(), ours.end(), theirs.begin())) continue;
    ++differing;
    double largest = 0, error = 0;
    for (size_t i = 0; i < ours.size() / sizeof(float); ++i) {
      const double value = LoadAt<float>(ours.data(), i);
      largest = std::max(largest, std::abs(value));
      error = std::max(error, std::abs(value - LoadAt<float>(theirs.data(), i)));
    }
    const ErrorBound bound = BoundOfFirstLayer(*program);
    EXPECT_LE(error, bound.absolute + bound.relative * largest) << folder;
    EXPECT_LT(bound.absolute + bound.relative, 1e-4) << folder;
  }
  EXPECT_GE(differing, 3);
}

TEST(Unmodelled, ExactLayersHaveNoBound) {
  for (const char* name : {"tanh_float32", "conv_2d_float32", "gelu_int8"})
    EXPECT_FALSE(ShippedCase(name, "tflite")->layers[0].unmodelled) << name;
  for (const char* name : {"add_float32", "conv_2d_int8", "sin_float32"})
    EXPECT_FALSE(ShippedCase(name, "xnnpack")->layers[0].unmodelled) << name;
}

TEST(DynamicRange, IsExactExceptInTheOptimisedInt4KernelAndTfliteMicro) {
  for (const char* arithmetic : {"tflite", "tflite-optimized", "xnnpack", "litert-2.4-xnnpack"}) {
    EXPECT_FALSE(ShippedCase("conv_2d_hybrid_float32_grouped", arithmetic)->layers[0].unmodelled)
        << arithmetic;
  }
  const char* int4 = "fully_connected_hybrid_float32_int4";
  EXPECT_FALSE(ShippedCase(int4, "tflite")->layers[0].unmodelled);
  EXPECT_GT(BoundOfFirstLayer(*ShippedCase(int4, "tflite-optimized")).relative, 0);
  EXPECT_THAT(testing::ErrorOf([&] { ShippedCase(int4, "tflm"); }),
              HasSubstr("TFLite Micro has no dynamic-range"));
}

// As TensorFlow 2.19.1 and TFLite Micro give it.
TEST(Unmodelled, TheSignOfASumOfNegativeZerosIsModelled) {
  const auto model = ParseModel(
      testing::OneOperatorModel(
          "ADD_N",
          {"type: FLOAT32, shape: [1]", "type: FLOAT32, shape: [1], buffer: 1", "type: FLOAT32"},
          "", "{data: [0, 0, 0, 128]}"),
      "m.tflite");
  for (const std::string arithmetic : {"tflite", "tflm"}) {
    Session session(model->Compile({.arithmetic = arithmetic}));
    std::ranges::copy(AsBytes(std::vector{-0.0F}), session.Input(0).begin());
    session.Run();
    EXPECT_EQ(std::signbit(LoadAt<float>(session.Output(0).data())), arithmetic == "tflite");
  }
}

// As TensorFlow 2.19.1 gives it.
TEST(Unmodelled, AQuotientByZeroIsModelled) {
  const auto model = ParseModel(
      testing::OneOperatorModel(
          "DIV",
          {"type: FLOAT32, shape: [1]", "type: FLOAT32, shape: [1], buffer: 1", "type: FLOAT32"},
          "", "{data: [0, 0, 0, 0]}"),
      "m.tflite");
  for (const std::string arithmetic : {"tflite", "xnnpack"}) {
    Session session(model->Compile({.arithmetic = arithmetic}));
    std::ranges::copy(AsBytes(std::vector{1.0F}), session.Input(0).begin());
    session.Run();
    EXPECT_EQ(LoadAt<float>(session.Output(0).data()), arithmetic == "tflite" ? FLT_MAX : INFINITY);
  }
}

TEST(Unmodelled, TheWarningStatesTheBound) {
  const auto sum = ShippedCase("conv_2d_float32", "xnnpack");
  const ErrorBound bound = BoundOfFirstLayer(*sum);
  EXPECT_THAT(sum->warnings, Contains(HasSubstr(fmt::format("by {:g} plus {:g} of the largest",
                                                            bound.absolute, bound.relative))));
  const auto zero = ShippedCase("relu6_float32", "tflm");
  EXPECT_EQ(BoundOfFirstLayer(*zero).absolute, 0);
  EXPECT_THAT(zero->warnings, Contains(HasSubstr("by the sign of a zero")));
  const auto unknown = ShippedCase("softmax_int8", "tidl-c7x");
  EXPECT_EQ(BoundOfFirstLayer(*unknown).absolute, INFINITY);
  EXPECT_THAT(unknown->warnings, Contains(HasSubstr("by any amount")));
}

// LiteRT 2.4.1 gives its input back, and TensorFlow 2.19 other memory.
TEST(Unmodelled, AnOptimisedProductOfOneFactor) {
  const auto compile = [](int factors) {
    const std::string type = "type: INT16, quantization: {scales: [0.5]}, shape: ";
    return ParseModel(testing::OneOperatorModel("REDUCE_PROD",
                                                {fmt::format("{}[{}, 2]", type, factors),
                                                 "type: INT32, buffer: 1", type + "[2]"},
                                                "", "{data: [0, 0, 0, 0]}"),
                      "m")
        ->Compile({.arithmetic = "litert-2.4-xnnpack"});
  };
  EXPECT_EQ(BoundOfFirstLayer(*compile(1)).absolute, INFINITY);
  EXPECT_FALSE(compile(2)->layers[0].unmodelled);
}

TEST(Unmodelled, ABoundMayExceedEveryInteger) {
  EXPECT_EQ(Describe(ErrorBound{0x1p70}), "1180591620717411303424 steps");
}

// 1 x 1 x 0.5 is 0 where XNNPACK has it, and 1 in the optimised kernels.
TEST(Xnnpack, LeavesWeightsThatAreArgumentsOfACompositeToItsBase) {
  const auto result = [](int code) {
    const auto program =
        ParseModel(
            testing::TfliteFromText(fmt::format(
                R"(
        codes: [{{builtin: FULLY_CONNECTED}}, {{builtin: STABLEHLO_COMPOSITE}}],
        buffers: [{{}}, {{data: [1]}}],
        subgraphs: [{{tensors: [{{{1}[1]}}}}, {{buffer: 1, {1}[1]}}}}, {{{1}[2]}}}}], inputs: [0], outputs: [2],
                      operators: [{{code: {0}, inputs: [0, 1], outputs: [2],
                                    later_options_type: Composite, later_options: {{subgraph: 1}}}}]}},
                    {{tensors: [{{{1}[1]}}}}, {{{1}[1]}}}}, {{{1}[2]}}}}], inputs: [0, 1], outputs: [2],
                      operators: [{{code: 0, inputs: [0, 1], outputs: [2]}}]}}])",
                code, "type: INT8, shape: [1, 1], quantization: {zero_points: [0], scales: ")),
            "m")
            ->Compile({.arithmetic = "xnnpack"});
    Session session(program);
    Inputs({Frames::InMemory({1}, 1)}).Feed(0, session);
    session.Run();
    return session.Output(0)[0];
  };
  EXPECT_EQ(result(0), 0);
  EXPECT_EQ(result(1), 1);
}

// The tflite-micro package does so, and reports success.
TEST(Arithmetics, MicroDequantisesEveryChannelWithTheFirstScale) {
  const auto second_value = [](const char* arithmetic) {
    const auto program =
        ParseModel(
            testing::OneOperatorModel(
                "DEQUANTIZE",
                {"type: INT8, shape: [2], quantization: {scales: [0.5, 4], zero_points: [0, 0]}",
                 "type: FLOAT32, shape: [2]"}),
            "m")
            ->Compile({.arithmetic = arithmetic});
    Session session(program);
    Inputs({Frames::InMemory({3, 3}, 2)}).Feed(0, session);
    session.Run();
    return LoadAt<float>(session.Output(0).data(), 1);
  };
  EXPECT_EQ(second_value("tflite"), 12);
  EXPECT_EQ(second_value("tflm"), 1.5);
}

}  // namespace
}  // namespace bittrue
