#include "conformance/suite/make/make.h"

#include <gmock/gmock.h>

#include <set>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/diagnose/mutants.h"
#include "conformance/steering/steering.h"
#include "conformance/suite/score.h"
#include "conformance/targets/table/table.h"
#include "formats/tflite/reader.h"
#include "formats/tidl/parameters.h"
#include "sim/description.h"
#include "sim/load/load.h"

namespace bittrue::suite {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Standing = MutantScore::Standing;

std::vector<std::string> Ids(const SuiteScore& score, Standing standing) {
  std::vector<std::string> ids;
  for (const MutantScore& mutant : score.mutants) {
    if (mutant.standing() == standing) ids.push_back(mutant.id);
  }
  return ids;
}

TEST(Steering, HitsWhatItAimsAt) {
  Random random("steering");
  Convolution layer{MatrixGeometry(200, 40, 1), ElementType::kInt8, -9, {}, {1234}};
  for (int i = 0; i < 40; ++i) layer.weights.push_back(static_cast<int16_t>(random.Int(-127, 127)));
  layer.stage = {.multipliers = {QuantizeMultiplier(0.0007)}, .zero_point = 5, .range = {-100, 90}};
  const auto count = [&](Aim aim, const auto& holds) {
    const std::vector<int32_t> input = Steer(layer, {aim}, random).input;
    const Bytes bytes(input.begin(), input.end());
    const std::vector<int64_t> sums = SumsOf({layer}, bytes, InstructionSet::kReference);
    return std::count_if(sums.begin(), sums.end(), holds);
  };
  const auto value = [&](int64_t sum) { return Rescale(sum, layer.stage.multipliers[0]) + 5; };
  // A uniform input lies this near an edge once in 350 times.
  const auto at_edge = [&](int64_t sum) { return value(sum - 2) != value(sum + 2); };
  EXPECT_GE(count(Aim::kTie, at_edge), 195);
  EXPECT_GE(count(Aim::kLimit,
                  [&](int64_t sum) {
                    return at_edge(sum) && std::abs(std::abs(value(sum) + 5) - 95) <= 1;
                  }),
            195);
  EXPECT_EQ(count(Aim::kLargeSum, [](int64_t sum) { return std::abs(sum) > 250'000; }), 200);
}

TEST(Drafts, CrossTheOptionsOfConvolutions) {
  std::set<std::array<bool, 5>> seen;
  for (const Draft& draft : FindSuiteTarget("tflm").drafts(1)) {
    if (!draft.name.starts_with("conv_2d_int8") &&
        !draft.name.starts_with("depthwise_conv_2d_int8"))
      continue;
    const auto model = tflite::ReadModel(draft.draw().files.at("model.tflite"));
    const graph::Operator& op = model->subgraphs[0].operators[0];
    const int channels = model->subgraphs[0].tensors[op.outputs[0]].info.shape[3];
    seen.insert({op.name == "CONV_2D", op.options.valid_padding,
                 op.options.stride != std::array{1, 1}, op.options.dilation != std::array{1, 1},
                 channels % 4 == 0});
  }
  EXPECT_GE(seen.size(), 30);
}

TEST(Make, WideCasesHaveSumsThat32BitsCannotHold) {
  const testing::ScratchFolder scratch;
  MakeSuite({.target = FindSuiteTarget("tflm"), .filters = {"*_wide_*"}}, scratch.path());
  for (const Path& folder : FindCases(scratch.path())) {
    const LoadedCase test = LoadCase(folder, ReadCaseInfo(folder));
    Session session(test.program);
    test.inputs.Feed(test.inputs.frames() - 1, session);
    const std::vector<int64_t> sums =
        SumsOf(test.program->layers[0].describe(session), session.Read(test.program->inputs[0]),
               InstructionSet::kReference);
    EXPECT_THAT(sums,
                Contains(::testing::AnyOf(::testing::Gt(INT32_MAX), ::testing::Lt(INT32_MIN))))
        << folder;
  }
}

// As CMSIS-NN once did, this device adds the products in 32 bits and the bias in 64.
TEST(Make, AWideCaseDoesNotTakeAWrappedSumForARounding) {
  const testing::ScratchFolder scratch;
  MakeSuite({.target = FindSuiteTarget("tflm"), .filters = {"fully_connected_wide_int16_001"}},
            scratch.path());
  const Path folder = FindCases(scratch.path()).at(0);
  const LoadedCase test = LoadCase(folder, ReadCaseInfo(folder));
  Session session(test.program);
  const LayerDescription layer = test.program->layers[0].describe(session);
  std::vector<int16_t> wrapped;
  for (int64_t frame = 0; frame < test.inputs.frames(); ++frame) {
    const Convolution& core = *layer.convolution();
    size_t channel = 0;
    for (const int64_t sum :
         SumsOf(layer, test.inputs.Read(frame, 1)[0], InstructionSet::kReference)) {
      const int64_t bias = core.bias[channel];
      wrapped.push_back(static_cast<int16_t>(
          core.stage.Apply(static_cast<int32_t>(sum - bias) + bias, channel++)));
    }
  }
  const std::vector<Bytes> device = {ToBytes(AsBytes(wrapped))};
  EXPECT_NE(device, ReadCase(folder).expected);
  EXPECT_THAT(RunMutants(test.program, test.inputs), ::testing::Not(Contains(device)));
}

TEST(Drafts, LeaveTfliteMicroNoCellToPad) {
  for (const std::string target : {"tflm", "tflite"}) {
    int padded = 0;
    for (const Draft& draft : FindSuiteTarget(target).drafts(1)) {
      if (!draft.name.starts_with("space_to_batch_nd")) continue;
      const auto program =
          ParseModel(draft.draw().files.at("model.tflite"), "m.tflite")->Compile({});
      const auto size = [&](TensorId id) { return program->info(id).elements(); };
      padded += size(program->outputs[0]) > size(program->inputs[0]) ? 1 : 0;
    }
    EXPECT_EQ(padded > 0, target == "tflite");
  }
}

// A digest changes only together with kSuiteVersion. The same must come from every compiler.
TEST(Make, GivesTheSameSuiteEverywhere) {
  const testing::ScratchFolder scratch;
  const MadeSuite micro = MakeSuite({.target = FindSuiteTarget("tflm"), .jobs = 2}, scratch.path());
  EXPECT_GE(micro.cases.size(), 500);
  EXPECT_THAT(micro.skipped, IsEmpty());
  EXPECT_THAT(micro.assumed, IsEmpty());
  EXPECT_EQ(micro.sha256, "9a7f687860b29af8f4b0dee6fb7a9c55c6d3ca1c4596b0e1a7a0a8dec3f0b2cd");

  const SuiteScore score = ScoreSuite(scratch.path(), {.filters = {"*_00[0-5]"}, .jobs = 2});
  EXPECT_THAT(score.skipped, IsEmpty());
  EXPECT_THAT(Ids(score, Standing::kMissed), IsEmpty());
  EXPECT_THAT(Ids(score, Standing::kCannotDiffer), IsEmpty());
  EXPECT_GT(score.Total(&MutantScore::caught).cases, score.Total(&MutantScore::uniform).cases);
}

TEST(Make, ACaseDependsOnItsNameAndSeedAlone) {
  const testing::ScratchFolder scratch;
  const auto make = [&](const char* filter, uint32_t seed) {
    MakeSuite({.target = FindSuiteTarget("tflite"), .seed = seed, .filters = {filter}},
              scratch.path());
    return ReadCase(scratch.path() / "conv_2d_uint8_003").inputs;
  };
  EXPECT_EQ(make("conv_2d_uint8_00", 1), make("conv_2d_uint8_003", 1));
  EXPECT_NE(make("conv_2d_uint8_003", 2), make("conv_2d_uint8_003", 1));
}

TEST(Make, ReplacesOnlyItsOwnFiles) {
  const testing::ScratchFolder scratch;
  const MakeOptions options{
      .target = FindSuiteTarget("tflm"), .filters = {"reshape_int8_000"}, .c_arrays = true};
  MakeSuite({.target = FindSuiteTarget("tflm"), .filters = {"pad_int8"}, .c_arrays = true},
            scratch.path());
  MakeSuite(options, scratch.path());
  EXPECT_EQ(FindCases(scratch.path()).size(), 1);
  const Path result = scratch.Write("reshape_int8_000/output_0.bin", AsBytes("result"));
  EXPECT_THAT(testing::ErrorOf([&] { MakeSuite(options, scratch.path()); }),
              HasSubstr("'reshape_int8_000' is or holds something else"));
  EXPECT_TRUE(exists(result));
}

TEST(Make, GivesEachLayerOfAModelACase) {
  const testing::ScratchFolder scratch;
  const auto model = LoadModel(testing::SourcePath("examples/xnnpack_divergence/model.tflite"));
  const MadeSuite suite =
      MakeSuite({.target = FindSuiteTarget("tflite"), .from = model.get()}, scratch.path());
  EXPECT_EQ(suite.cases.size(), model->Compile({})->layers.size());
  const SuiteScore score = ScoreSuite(scratch.path(), {});
  EXPECT_THAT(Ids(score, Standing::kCaught), Contains("rounding-single"));
  EXPECT_THAT(testing::ErrorOf([&] {
                MakeSuite({.target = FindSuiteTarget("tidl"), .from = model.get()}, scratch.path());
              }),
              HasSubstr("a model for tflite gives no cases for tidl"));
}

TEST(Make, TidlCasesCatchRoundingFaults) {
  const testing::ScratchFolder scratch;
  const MadeSuite suite =
      MakeSuite({.target = FindSuiteTarget("tidl"), .filters = {"*_00[01]"}}, scratch.path());
  EXPECT_THAT(suite.skipped, IsEmpty());
  EXPECT_EQ(suite.sha256, "97723eb738e6d5e59f6cf2885ce746f591e8dc2ff882dcb0f08741100e52b79b");
  const SuiteScore score = ScoreSuite(scratch.path(), {});
  EXPECT_THAT(Ids(score, Standing::kCaught), Contains("rounding-float"));
  EXPECT_THAT(Ids(score, Standing::kCannotDiffer), Contains("zero-point-ignored"));
}

TEST(TidlWriter, RewrittenVectorsGiveTheSameOutputs) {
  for (const Path& folder : FindCases(testing::SourcePath("vectors/tidl"))) {
    Case test = ReadCase(folder);
    const tidl::Network network = tidl::ReadNetwork(test.files["net.bin"]);
    test.files["net.bin"] = WriteNetwork(network);
    EXPECT_EQ(WriteParameters(network, ReadParameters(network, test.files["params.bin"])),
              test.files["params.bin"]);
    const testing::ScratchFolder scratch;
    WriteCase(test, scratch.path());
    const LoadedCase loaded = LoadCase(scratch.path(), ReadCaseInfo(scratch.path()));
    EXPECT_EQ(Simulate(loaded.program, loaded.inputs), test.expected);
  }
}

// In place of Vela, a script hands over what Vela once made of the same source.
TEST(Make, RefusesACompilerThatWouldNotRun) {
  const TemporaryFolder folder;
  const auto compiled =
      LoadModel(testing::SourcePath("vectors/ethosu/leaky_relu_int8_u55-64/model.tflite"));
  for (MakeOptions options :
       {MakeOptions{.target = FindSuiteTarget("tflm")},
        MakeOptions{.target = FindSuiteTarget("ethos-u55-64"), .from = compiled.get()}}) {
    options.compiler = "vela";
    EXPECT_THAT(testing::ErrorOf([&] { MakeSuite(options, folder.path()); }),
                HasSubstr("--vela has no effect"));
  }
}

TEST(Make, CompilesThroughVela) {
  const testing::ScratchFolder scratch;
  const Path vector = testing::SourcePath("vectors/ethosu/leaky_relu_int8_u55-64");
  const Path script = scratch.Write("a vela", AsBytes(R"(
    [ "$2" = --version ] && echo 5.2.0 && exit
    [ "$3" = ethos-u55-64 ] || { echo Error: no such NPU; exit 1; }
    cp "$1" "$5/source_vela.tflite")"));
  const auto model = LoadModel(vector / "source.tflite");
  const auto make = [&](const char* target, const std::string& vela) {
    return testing::ErrorOf([&] {
      MakeSuite({.target = FindSuiteTarget(target), .compiler = vela, .from = model.get()},
                scratch.path() / "suite");
    });
  };
  const auto vela = [&](const char* file) {
    return fmt::format("sh '{}' '{}'", script.string(), (vector / file).string());
  };
  EXPECT_THAT(make("ethos-u55-64", (scratch.path() / "absent").string()),
              HasSubstr("pip install ethos-u-vela"));
  EXPECT_THAT(make("ethos-u55-32", vela("model.tflite")),
              HasSubstr("Vela failed: Error: no such NPU"));
  EXPECT_THAT(make("ethos-u55-64", vela("source.tflite")), HasSubstr("leaves it on the CPU"));
  EXPECT_FALSE(exists(scratch.path() / "suite"));
  ASSERT_EQ(make("ethos-u55-64", vela("model.tflite")), "no error");
  const Case test = ReadCase(FindCases(scratch.path() / "suite").at(0));
  EXPECT_EQ(test.info.compiler, "Vela 5.2.0 --accelerator-config ethos-u55-64");
  EXPECT_EQ(test.files.at("model.tflite"), ReadFile(vector / "model.tflite"));
}

TEST(Score, AnOptionThatNoCaseHasIsAMiss) {
  const SuiteScore score =
      ScoreSuite(testing::SourcePath("vectors/tflite/conv_2d_int8_pointwise"), {});
  EXPECT_THAT(Ids(score, Standing::kMissed), Contains("dilation-ignored"));
  const SuiteScore moves = ScoreSuite(testing::SourcePath("vectors/tflite/transpose_int8"), {});
  EXPECT_THAT(Ids(moves, Standing::kCannotDiffer), Contains("dilation-ignored"));
}

}  // namespace
}  // namespace bittrue::suite
