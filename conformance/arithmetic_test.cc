// Each arithmetic against its runtime's values, and what it says where it has none.
#include <gmock/gmock.h>

#include <set>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "conformance/case/case.h"
#include "conformance/compare/compare.h"
#include "conformance/evidence/files/read.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::SourcePath;

std::vector<Bytes> Outputs(const Path& folder, const CompileOptions& options) {
  const suite::LoadedCase loaded = suite::LoadCase(folder, suite::ReadCaseInfo(folder), options);
  return Simulate(loaded.program, loaded.inputs);
}

std::shared_ptr<const Program> Compile(const Path& vector, const std::string& arithmetic) {
  return LoadModel(SourcePath("vectors/tflite" / vector / "model.tflite"))
      ->Compile({.arithmetic = arithmetic});
}

TEST(Arithmetic, EachReproducesItsRuntimeWhereANearRelativeDoesNot) {
  std::set<std::string> seen;
  for (const Path& folder : suite::FindCases(SourcePath("vectors/runtimes"))) {
    SCOPED_TRACE(folder);
    const suite::Case test = suite::ReadCase(folder);
    seen.insert(test.info.profile);
    for (const InstructionSet kernels : AvailableInstructionSets()) {
      EXPECT_TRUE(Outputs(folder, {.kernels = kernels}) == test.expected) << Name(kernels);
    }
    // "The tflite arithmetic gives other values."
    const std::string& note = test.info.note;
    if (note == "TensorFlow does not run this form.") {
      const auto program = LoadModel(folder / "model.tflite")->Compile({.marks_unsupported = true});
      EXPECT_TRUE(program->stops_at || program->layers[0].basis != Basis::kConfirmed);
      continue;
    }
    const size_t start = note.find(' ') + 1;
    const std::string relative = note.substr(start, note.find(' ', start) - start);
    EXPECT_FALSE(Outputs(folder, {.arithmetic = relative}) == test.expected) << relative;
  }
  // Any other must admit that no runtime has confirmed it.
  const std::vector<std::string> names = Compile("add_int8", "")->arithmetics;
  for (const std::string& name : names) {
    const auto program = Compile("add_int8", name);
    const bool confirmed = name == "tflite" || seen.contains(name);
    EXPECT_EQ(program->arithmetic, name);
    EXPECT_EQ(program->layers[0].basis, confirmed ? Basis::kConfirmed : Basis::kDocumented) << name;
    EXPECT_EQ(program->warnings.empty(), confirmed) << name;
  }
}

TEST(Arithmetic, AnUnknownNameListsTheKnown) {
  EXPECT_THAT(testing::ErrorOf([] { Compile("add_int8", "micro"); }),
              HasSubstr("(tflite, tflm, tflm-2025, cmsis-nn, xnnpack, "));
}

TEST(Arithmetic, FastFloatKernelsAreNotModelled) {
  for (const std::string name : {"xnnpack", "tflite-optimized", "litert-2.4-xnnpack"}) {
    const auto program = Compile("conv_2d_float32", name);
    EXPECT_EQ(program->layers[0].basis, Basis::kAssumed);
    EXPECT_THAT(program->warnings,
                ElementsAre(HasSubstr("the " + name + " arithmetic does not model")));
    EXPECT_THAT(Compile("add_float32", name)->warnings, IsEmpty());
  }
}

TEST(Arithmetic, WarnsWhereReleasesOfARuntimeDiffer) {
  EXPECT_THAT(Compile("relu6_float32", "tflm")->warnings, ElementsAre(HasSubstr("does not model")));
  EXPECT_THAT(Compile("relu6_float32", "tflite")->warnings, IsEmpty());
  EXPECT_THAT(Compile("equal_int16", "litert")->warnings, ElementsAre(HasSubstr("2.3 rescales")));
  EXPECT_THAT(Compile("equal_int16", "litert-2.4")->warnings, IsEmpty());
}

TEST(Arithmetic, XnnpackIsNotModelledWhereItMisplacesSamePadding) {
  const auto compile = [](int height, const std::string& arithmetic) {
    const std::string scaled = ", quantization: {scales: [1], zero_points: [0]}";
    const Bytes file = testing::OneOperatorModel(
        "CONV_2D",
        {fmt::format("type: INT8, shape: [1, {}, 4, 1]{}", height, scaled),
         "type: INT8, shape: [1, 1, 2, 1], buffer: 1" + scaled,
         "type: INT32, shape: [1], buffer: 2" + scaled, "type: INT8" + scaled},
        "options_type: Conv, options: {stride_x: 1, stride_y: 2}",
        "{data: [1, 1]}, {data: [0, 0, 0, 0]}");
    return ParseModel(file, "m.tflite")->Compile({.arithmetic = arithmetic});
  };
  EXPECT_THAT(compile(4, "xnnpack")->warnings, ElementsAre(HasSubstr("SAME padding")));
  EXPECT_THAT(compile(3, "xnnpack")->warnings, IsEmpty());
  EXPECT_THAT(compile(4, "litert-2.4-xnnpack")->warnings, IsEmpty());
}

TEST(Arithmetic, MicroIsNotModelledWhereAStoredShapeIsWrong) {
  const auto model = ParseModel(testing::OneOperatorModel("RELU", {"type: FLOAT32, shape: [4, 3]",
                                                                   "type: FLOAT32, shape: [1, 3]"}),
                                "m.tflite");
  EXPECT_THAT(model->Compile({.arithmetic = "tflm"})->warnings,
              ElementsAre(HasSubstr("stored shape")));
  EXPECT_THAT(model->Compile({})->warnings, IsEmpty());
}

using RealModels = testing::DataTest;

TEST_F(RealModels, DumpsOfOtherRuntimesMatchInTheirArithmetic) {
  for (const auto& [model, suffix, arithmetic] :
       {std::tuple{"mlperf_vww_i8", "_xnnpack", "xnnpack"},
        std::tuple{"mlperf_resnet8_i8", "_optimised", "tflite-optimized"},
        std::tuple{"dtln_lstm_i8", "_tflm", "tflm"}}) {
    const Path dumps = DataPath("tflite/divergent") / (std::string(model) + suffix) / "device";
    for (const InstructionSet kernels : AvailableInstructionSets()) {
      SCOPED_TRACE(fmt::format("{} on {}", model, Name(kernels)));
      const suite::LoadedCase loaded = suite::LoadCase(
          DataPath("tflite/corpus") / model, {.inputs = {"input_0.bin"}}, {arithmetic, kernels});
      const ComparisonReport report =
          Compare(loaded.program, loaded.inputs, GatherEvidence(*loaded.program, {dumps}, 1));
      EXPECT_EQ(report.verdict(), Verdict::kMatch);
      EXPECT_EQ(report.coverage().elements, report.coverage().of_elements);
    }
  }
}

// No wheel has the AVX2 loops, but a build with them was seen to differ in so many values.
TEST_F(RealModels, Avx2LoopsDifferFromTheReferenceAsOftenAsMeasured) {
  const auto rows = testing::ReadTable(DataPath("tflite/disagree_models.tsv"));
  int models = 0;
  for (const std::vector<std::string>& row : rows) {
    if (row[0] != "seanet_leaky_relu_16x8" && row[0] != "synth_unet_16x8") continue;
    ++models;
    const Path folder = DataPath("tflite/corpus") / row[0];
    const suite::LoadedCase loaded =
        suite::LoadCase(folder, {.inputs = {"input_0.bin"}}, {"tflite-optimized-avx2"});
    const std::vector<Bytes> outputs = Simulate(loaded.program, loaded.inputs);
    const std::vector<Path> references = testing::NumberedFiles(folder, "expected");
    int differing = 0;
    for (size_t k = 0; k < outputs.size(); ++k) {
      const Bytes reference = ReadFile(references[k]);
      for (size_t i = 0; i < reference.size() / sizeof(int16_t); ++i) {
        differing +=
            LoadAt<int16_t>(reference.data(), i) != LoadAt<int16_t>(outputs[k].data(), i) ? 1 : 0;
      }
    }
    EXPECT_EQ(differing, std::stoi(row[1])) << row[0];
  }
  EXPECT_EQ(models, 2);
}

}  // namespace
}  // namespace bittrue
