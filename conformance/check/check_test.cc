#include "conformance/check/check.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "base/text.h"
#include "conformance/check/check_testing.h"
#include "conformance/check/report.h"
#include "conformance/report/writers.h"
#include "conformance/targets/table/table.h"

namespace bittrue::checks_testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using testing::OneOperatorModel;
using testing::SourcePath;
using testing::TfliteFromText;

constexpr const char* kConvolution = "options_type: Conv, options: {stride_x: 1, stride_y: 1}";

Bytes Concatenation(const std::string& second, const std::string& output, int axis) {
  return Graph(
      {"CONCATENATION"}, {Float("1, 2"), second + ", is_variable: true", output},
      {fmt::format(
          "inputs: [0, 1], outputs: [2], options_type: Concatenation, options: {{axis: {}}}",
          axis)});
}

Bytes Dense(int depth, int weight, const std::string& bias_scale = "1",
            const std::string& output_scale = "2") {
  return OneOperatorModel(
      "FULLY_CONNECTED",
      {Quantized(fmt::format("1, {}", depth), "1", -128),
       Quantized(fmt::format("1, {}", depth)) + ", buffer: 1",
       Quantized("1", bias_scale, 0, "INT32") + ", buffer: 2", Quantized("1, 1", output_scale)},
      "", Buffer(depth, weight) + ", {data: [7, 0, 0, 0]}");
}

// Sorted, as Vela may change the order.
Strings OnCpu(const CheckReport& report) {
  Strings operators;
  for (const Placement& place : report.placement) {
    if (place.unit == "CPU") operators.push_back(place.op);
  }
  std::sort(operators.begin(), operators.end());
  return operators;
}

void ExpectPlacedAsCompiled(const Path& folder) {
  CheckRequest request;
  // These leave types on the CPU that only LiteRT has kernels for.
  const std::string name = folder.filename();
  if (name.starts_with("arg_min_bool") || name.starts_with("cast_int8"))
    request.host_runtime = "tflite";
  const CheckReport compiled = CheckFile(folder / "model.tflite", "", request);
  const CheckReport source = CheckFile(folder / "source.tflite", compiled.target, request);
  EXPECT_THAT(Found(compiled), IsEmpty()) << folder;
  EXPECT_THAT(Found(source), IsEmpty()) << folder;
  EXPECT_EQ(OnCpu(source), OnCpu(compiled)) << folder;
  EXPECT_EQ(source.subgraphs, compiled.subgraphs) << folder;
}

TEST(Check, ExplainsEachInvalidConcatenationOnce) {
  EXPECT_THAT(Errors(Concatenation(Float("1, 3"), Float("1, 5"), -1)), IsEmpty());
  EXPECT_THAT(Errors(Concatenation(Float("1, 3"), Float("1, 5"), 2)),
              ElementsAre("concatenation-axis@0"));
  EXPECT_THAT(Errors(Concatenation(Float("3"), Float("1, 5"), 1)),
              ElementsAre("concatenation-rank@0"));
  EXPECT_THAT(Errors(Concatenation(Float("2, 3"), Float("1, 5"), 1)),
              ElementsAre("concatenation-dimension@0"));
  EXPECT_THAT(Errors(Concatenation(Float("1, 3"), Float("1, 6"), 1), "tflm"),
              ElementsAre("output-shape@0"));
  EXPECT_THAT(Errors(Concatenation(Quantized("1, 3"), Float("1, 5"), 1)),
              ElementsAre("type-mismatch@0"));
}

// LiteRT 2.4 refuses each call that is an error here, or crashes on it.
TEST(Check, FindsCallsThatDoNotFitTheirSubgraphOrGoRoundInACircle) {
  const auto subgraph = [](const std::string& ends, const std::string& op) {
    return fmt::format(
        "{{tensors: [{{{0}}}, {{{0}}}, {{type: BOOL, is_variable: true}}], {1}, "
        "operators: [{{outputs: [1], {2}}}]}}",
        Float("2"), ends, op);
  };
  const auto errors = [](const Strings& subgraphs) {
    return Errors(TfliteFromText(
        "codes: [{builtin: RELU}, {builtin: STABLEHLO_COMPOSITE}, {builtin: IF}, {builtin: WHILE}],"
        "buffers: [{}], subgraphs: [" +
        Join(subgraphs, ", ") + "]"));
  };
  const std::string ends = "inputs: [0], outputs: [1]";
  const auto composite = [&](int callee) {
    return subgraph(ends, fmt::format("code: 1, inputs: [0], later_options_type: Composite, "
                                      "later_options: {{subgraph: {}}}",
                                      callee));
  };
  const std::string callees = "options: {first: 1, second: 2}";
  const std::string branch =
      subgraph(ends, "code: 2, inputs: [2, 0], options_type: If, " + callees);
  const std::string loop = subgraph(ends, "code: 3, inputs: [0], options_type: While, " + callees);
  const std::string relu = subgraph(ends, "inputs: [0]");
  const std::string condition = subgraph("inputs: [0], outputs: [2]", "inputs: [0]");
  const std::string two_inputs = subgraph("inputs: [0, 2], outputs: [1]", "inputs: [0]");
  const std::string two_outputs = subgraph("inputs: [0], outputs: [1, 0]", "inputs: [0]");

  EXPECT_THAT(errors({composite(1), relu}), IsEmpty());
  EXPECT_THAT(errors({branch, composite(2), relu}), IsEmpty());
  EXPECT_THAT(errors({loop, condition, relu}), IsEmpty());
  EXPECT_THAT(errors({relu, composite(1)}), IsEmpty());  // Nothing calls the circle.
  for (const Strings& invalid : std::vector<Strings>{{composite(0)},
                                                     {composite(1), composite(1)},
                                                     {composite(1), composite(2), composite(1)},
                                                     {composite(1), two_inputs},
                                                     {composite(1), two_outputs},
                                                     {branch, relu, two_inputs},
                                                     {loop, two_outputs, relu},
                                                     {loop, condition, two_outputs}})
    EXPECT_THAT(errors(invalid), ElementsAre("invalid-call@0")) << Join(invalid, "\n");
}

TEST(Check, GoesOnAfterEachFault) {
  const Bytes file = Graph({"ADD", "RELU", "CONV_3D"},
                           {Float("4"), Float("4") + ", buffer: 1", Float("4"), Float("4"),
                            Float("3"), Float("4"), Float("4"), Float("5")},
                           {"inputs: [0, 1], outputs: [2]", "code: 2, inputs: [2], outputs: [3]",
                            "inputs: [3, 4], outputs: [5]", "code: 1, inputs: [3], outputs: [6]",
                            "code: 1, inputs: [6], outputs: [7]", "code: 9"},
                           Buffer(3, 0));
  const CheckReport report = CheckBytes(file);
  EXPECT_THAT(Found(report),
              ElementsAre("invalid-tensor@0", "litert-operand@1", "unwritten-tensor@2",
                          "operand-shapes@2", "invalid-operator@5"));
  EXPECT_THAT(Found(report, Severity::kWarning), ElementsAre("output-shape@4"));
  EXPECT_THAT(Found(report, Severity::kNote), Contains("not-simulated@1"));
}

TEST(Check, BlamesOneLayerWhicheverShapeIsWrong) {
  const auto chain = [](const std::string& middle, const std::string& last) {
    return Errors(Graph({"RELU"}, {Float("4"), Float(middle), Float(last)},
                        {"inputs: [0], outputs: [1]", "inputs: [1], outputs: [2]"}),
                  "tflm");
  };
  EXPECT_THAT(chain("5", "4"), ElementsAre("output-shape@0"));
  EXPECT_THAT(chain("5", "5"), ElementsAre("output-shape@0"));
}

TEST(Check, JudgesOpenSizesOnlyOnceTheyAreGiven) {
  const Bytes file = OneOperatorModel(
      "ADD", {Float("1, 2") + ", signature: [1, -1]", Float("3") + ", buffer: 1", Float("1, 3")},
      "", Buffer(12, 0));
  EXPECT_THAT(Errors(file), IsEmpty());
  EXPECT_THAT(Found(CheckBytes(file), Severity::kNote), Contains("open-input-shape"));
  EXPECT_THAT(Found(CheckBytes(file, "", {{.input_shapes = {{1, 3}}}})), IsEmpty());
  EXPECT_THAT(Found(CheckBytes(file, "", {{.input_shapes = {{1, 4}}}})),
              ElementsAre("operand-shapes@0"));
}

TEST(Check, ChecksTheShapesOfLayersThatItCannotSimulate) {
  const Bytes hybrid = OneOperatorModel(
      "CONV_2D",
      {Float("1, 2, 2, 3"), Quantized("1, 1, 1, 2") + ", buffer: 1", Float("1, 2, 2, 1")},
      kConvolution, Buffer(2, 1));
  EXPECT_THAT(Errors(hybrid, "tflm"), ElementsAre("operand-shapes@0", "tflm-hybrid@0"));
}

TEST(Check, KnowsTheRecurrentFormsThatOnlyTfliteMicroRuns) {
  for (const char* name : {"lstm_16x8_int16", "svdf_8bit_state_int8"}) {
    const Path file = testing::SourcePath("vectors/runtimes/tflm") / name / "model.tflite";
    EXPECT_THAT(Found(CheckFile(file, "tflite")), ElementsAre("litert-type@0")) << name;
    const CheckReport micro = CheckFile(file, "tflm");
    EXPECT_THAT(Found(micro), IsEmpty()) << name;
    EXPECT_THAT(Found(micro, Severity::kNote), ::testing::Not(Contains("not-simulated@0"))) << name;
  }
}

TEST(Check, ATensorPastTheLimitsGivesNoVerdict) {
  const CheckReport report =
      CheckBytes(OneOperatorModel("RELU", {Float("65536, 65536"), Float("65536, 65536")}));
  EXPECT_THAT(Found(report), IsEmpty());
  EXPECT_EQ(report.unchecked.size(), 2);
}

TEST(Check, FindsMissingAndAbsurdQuantization) {
  const auto relu = [](const std::string& output) {
    // Both runtimes go on with most of them, so there they only warn.
    const CheckReport report =
        CheckBytes(OneOperatorModel("RELU", {Quantized("2"), output}), "tflm");
    return Found(report, Found(report).empty() ? Severity::kWarning : Severity::kError);
  };
  EXPECT_THAT(relu("type: INT8, shape: [2]"), ElementsAre("quantization-missing@0"));
  for (const char* scale : {"0", "-1", "nan", "inf"})
    EXPECT_THAT(relu(Quantized("2", scale)), ElementsAre("quantization-scale@0")) << scale;
  EXPECT_THAT(relu(Quantized("2", "1", 128)), ElementsAre("quantization-zero-point@0"));
  EXPECT_THAT(relu(Quantized("2", "1, 1, 1")), ElementsAre("quantization-channels@0"));
  EXPECT_THAT(relu(Quantized("2", "1e-35")), ElementsAre("quantization-multiplier@0"));
  EXPECT_THAT(Errors(OneOperatorModel("RELU", {Quantized("2"), Quantized("2", "nan")})),
              ElementsAre("quantization-scale@0"));
  EXPECT_THAT(
      Errors(OneOperatorModel("RELU", {Quantized("2"), Quantized("2", "0")}), "ethos-u55-128"),
      Contains("quantization-scale@0"));
  EXPECT_THAT(Errors(Dense(2, 1, "2")), Contains("bias-scale@0"));
  EXPECT_THAT(Found(CheckBytes(Dense(2, 1, "1.01")), Severity::kWarning),
              ElementsAre("bias-scale@0"));
}

TEST(Check, TheAccumulatorBoundIsExact) {
  // 66311 x 255 x 127 + 7 is the last such sum below 2^31.
  const CheckReport fits = CheckBytes(Dense(66311, 127));
  EXPECT_EQ(fits.accumulators.at(0).bound, int64_t{66311} * 255 * 127 + 7);
  EXPECT_THAT(Found(fits, Severity::kWarning), IsEmpty());
  EXPECT_THAT(Found(CheckBytes(Dense(66312, 127)), Severity::kWarning),
              ElementsAre("accumulator-overflow@0"));
  EXPECT_EQ(CheckBytes(Dense(3, 0xFE)).accumulators.at(0).bound, 3 * 255 * 2 - 7);
  // A multiplier of 4 is 0.5 after a shift of 3.
  EXPECT_EQ(CheckBytes(Dense(1, 1, "1", "0.25")).accumulators.at(0).bound, (255 + 7) * 8);
}

TEST(Check, ARankCanAskForALaterRuntimeThanTheVersion) {
  const Bytes pad = OneOperatorModel(
      "PAD",
      {Float("1, 1, 1, 1, 1"), "type: INT32, shape: [5, 2], buffer: 1", Float("1, 1, 1, 1, 1")}, "",
      Buffer(40, 0));
  EXPECT_THAT(Terminal(ToDocument(CheckBytes(pad))), HasSubstr("2.6 or later, for PAD of rank 5"));
  const auto on_release = [&](const char* release) {
    CheckRequest request;
    request.runtime = release;
    return Found(CheckBytes(pad, "", request));
  };
  EXPECT_THAT(on_release("2.5.3"), ElementsAre("runtime-too-old@0"));
  EXPECT_THAT(on_release("2.10"), IsEmpty());
  EXPECT_THAT(testing::ErrorOf([&] { on_release("new"); }), HasSubstr("such as 2.4"));
}

TEST(Check, NamesTheResolverCalls) {
  const auto calls = [](const std::string& name) {
    return Terminal(
        ToDocument(CheckFile(SourcePath("vectors/tflite") / name / "model.tflite", "tflm")));
  };
  EXPECT_THAT(calls("max_pool_2d_int8"),
              HasSubstr("MicroMutableOpResolver<1> with AddMaxPool2D()"));
  EXPECT_THAT(calls("l2_normalization_int8"), HasSubstr("AddL2Normalization()"));
  EXPECT_THAT(calls("batch_to_space_nd_int8"), HasSubstr("AddBatchToSpaceNd()"));
}

TEST(Check, ACpuOperatorInTheMiddleCutsTheModel) {
  const Bytes file = Graph(
      {"RELU", "L2_NORMALIZATION"},
      {Quantized("1, 4"), Quantized("1, 4"), Quantized("1, 4", "0.0078125"), Quantized("1, 4")},
      {"inputs: [0], outputs: [1]", "code: 1, inputs: [1], outputs: [2]",
       "inputs: [2], outputs: [3]"});
  const CheckReport report = CheckBytes(file, "Ethos-U55-128");
  EXPECT_EQ(report.subgraphs, 2);
  EXPECT_THAT(Found(report, Severity::kWarning), ElementsAre("npu-subgraphs", "cpu-fallback@1"));
}

TEST(Check, FindsErrorsOnlyInTheVectorsThatLiteRtRefuses) {
  const Strings refused = {"concatenation_int8_relu6", "conv_2d_int8_no_bias",
                           "depthwise_conv_2d_int8_no_bias", "pad_int8_rank6"};
  for (const Path& folder : testing::Subfolders(SourcePath("vectors/tflite"))) {
    EXPECT_EQ(Found(CheckFile(folder / "model.tflite")).empty(),
              std::ranges::count(refused, folder.filename().string()) == 0)
        << folder;
  }
}

TEST(Check, PlacesTheVectorsAsVelaDid) {
  for (const Path& folder : testing::Subfolders(SourcePath("vectors/ethosu"))) {
    if (!folder.string().ends_with("_legacy")) ExpectPlacedAsCompiled(folder);
  }
}

TEST(Check, SurvivesDamagedModels) {
  std::mt19937 random(1);
  int explained = 0;
  for (const Path& folder : testing::Subfolders(SourcePath("vectors/tflite"))) {
    Bytes file = ReadFile(folder / "model.tflite");
    for (int i = 0; i < 3; ++i) file[random() % file.size() / 4 * 4] = random() % 8;
    for (const char* target : {"tflm", "ethos-u55-128", "ethos-u85-256"}) {
      const std::string error =
          testing::ErrorOf([&] { explained += CheckBytes(file, target).Count(Severity::kError); });
      EXPECT_THAT(error, ::testing::Not(::testing::StartsWith("unsupported"))) << folder;
    }
  }
  EXPECT_GT(explained, 100);
}

class CheckCorpus : public testing::DataTest {
 protected:
  static CheckReport Report(const std::string& name, const std::string& target) {
    return CheckFile(DataPath("tflite/corpus") / name / "model.tflite", target);
  }
};

TEST_F(CheckCorpus, HasErrorsOnlyWhereTfliteMicroFails) {
  // The package refuses the first twelve, and gives wrong values for the last two.
  const Strings failing = {"deeplabv3_mnv2_513_u8",
                           "mobilenet_v1_025_128_u8",
                           "mobilenet_v1_100_224_u8",
                           "mobilenet_v2_224_u8",
                           "movenet_lightning_i8",
                           "ssd_mobilenet_v1_u8",
                           "synth_concat_fused_relu6_i8",
                           "synth_int32_noquant",
                           "synth_int4_weights_i8",
                           "synth_rank5_i8",
                           "synth_unet_16x8",
                           "synth_vit_i8",
                           "synth_buffer_offset_i8",
                           "synth_dynamic_batch_i8"};
  for (const Path& folder : testing::Subfolders(DataPath("tflite/corpus"))) {
    const std::string name = folder.filename();
    const bool litert_refuses = name == "person_detect_i8" || name == "synth_concat_fused_relu6_i8";
    EXPECT_EQ(Found(Report(name, "")).empty(), !litert_refuses) << name;
    EXPECT_EQ(Found(Report(name, "tflm")).empty(),
              std::count(failing.begin(), failing.end(), name) == 0)
        << name;
  }
}

TEST_F(CheckCorpus, ExplainsTheKnownFailures) {
  const auto kinds = [](const CheckReport& report) {
    Strings lines;
    for (const Finding& finding : report.findings)
      lines.push_back(fmt::format("{} {} {}", Name(finding.severity), finding.id, finding.op));
    return lines;
  };
  EXPECT_THAT(kinds(Report("synth_pad_rank3_i8", "")), Contains("note pad-rank PAD"));
  EXPECT_THAT(kinds(Report("synth_rank5_i8", "tflm")),
              IsSupersetOf({"error tflm-rank STRIDED_SLICE", "warning cmsis-nn-rank PAD",
                            "warning cmsis-nn-rank TRANSPOSE"}));
  EXPECT_THAT(kinds(Report("synth_int32_noquant", "tflm")), Contains("error tflm-type FLOOR_DIV"));
  EXPECT_THAT(kinds(Report("synth_concat_fused_relu6_i8", "tflm")),
              Contains("error tflm-option CONCATENATION"));
  EXPECT_THAT(kinds(Report("synth_dynamic_batch_i8", "tflm")),
              Contains("error tflm-space-to-batch-padding SPACE_TO_BATCH_ND"));
}

TEST_F(CheckCorpus, FindsNoErrorInCompiledModelsThatWork) {
  for (const Path& folder : testing::Subfolders(DataPath("ethosu"))) {
    if (!exists(folder / "model.tflite")) continue;
    EXPECT_THAT(Found(CheckFile(folder / "model.tflite")), IsEmpty()) << folder;
  }
}

}  // namespace
}  // namespace bittrue::checks_testing
