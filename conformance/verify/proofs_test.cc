// Each test changes one thing in a source, and compares the unchanged one's build with it.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/testing/dice.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "conformance/verify/reach.h"
#include "conformance/verify/staircase.h"
#include "conformance/verify/verify.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer.h"
#include "sim/load/load.h"
#include "sim/sample_inputs.h"

namespace bittrue {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Proof::Standing;

Bytes Vision(const char* name) {
  return ReadFile(testing::SourcePath("vectors/accuracy/vision") / name);
}

Verification VerifyBytes(const Bytes& source, const Bytes& compiled,
                         const CompareOptions& options = {}, const std::string& arithmetic = "") {
  return Verify(
      ParseModel(source, "source.tflite")->Compile({}),
      ParseModel(compiled, "model.tflite")
          ->Compile(
              {.arithmetic = arithmetic, .all_intermediates = true, .drops_lost_outputs = true}),
      {.frames = 8, .compare = options, .diagnose = Recompile()});
}

// The source of the vision model, with changes.
class Edited {
 public:
  graph::Subgraph& graph() { return model_->subgraphs[0]; }
  graph::Tensor& Operand(int layer, int input) {
    return graph().tensors.at(graph().operators.at(layer).inputs.at(input));
  }
  // Returns the value before.
  int64_t Add(int layer, int input, size_t element, int64_t more) {
    graph::Tensor& tensor = Operand(layer, input);
    Bytes& data = model_->storage.emplace_back(ToBytes(tensor.data));
    const int64_t before = LoadInteger(tensor.info.type, data.data(), element);
    StoreInteger(tensor.info.type, data.data(), element, before + more);
    tensor.data = data;
    return before;
  }
  Verification Run(const CompareOptions& options = {}) const {
    return VerifyBytes(tflite::WriteModel(*model_), Vision("int8_vela.tflite"), options);
  }

 private:
  std::shared_ptr<graph::Model> model_ =
      graph::EditableCopy(tflite::ReadModel(Vision("int8.tflite")));
};

std::vector<std::string> Summaries(const Verification& result) {
  std::vector<std::string> summaries;
  for (const Cause& cause : result.diagnosis.causes)
    summaries.push_back(fmt::format("{}: {}", fmt::join(cause.layers, " "), cause.summary));
  return summaries;
}

TEST(Proofs, FloatsThatNothingQuantisesGoBeyondOne) {
  const auto model = [](const char* op) {
    const std::string tensor = "type: FLOAT32, shape: [1, 8]";
    return ParseModel(testing::OneOperatorModel(op, {tensor, tensor}), "m.tflite")
        ->Compile({.all_intermediates = true});
  };
  EXPECT_EQ(Verify(model("RELU"), model("RELU"), {}).comparison.verdict(), Verdict::kMatch);
  EXPECT_EQ(Verify(model("RELU"), model("RELU6"), {}).comparison.verdict(), Verdict::kMismatch);
}

TEST(Proofs, CoverAllButTheLayersThatHaveNoFormula) {
  const Verification result = Edited().Run();
  EXPECT_EQ(result.comparison.verdict(), Verdict::kMatch);
  std::vector<int> tested;
  for (const TensorComparison& row : result.comparison.layers) {
    if (row.proof.value().standing != kProved) tested.push_back(row.layer->index);
  }
  // MEAN, two convolutions that the compiler has merged with their concatenation, SOFTMAX and a
  // resize.
  EXPECT_THAT(tested, ElementsAre(4, 12, 13, 14, 18, 22));
}

// Plain, fused with a table, merged with another, and before a softmax.
TEST(Proofs, NameABiasThatIsOffByOne) {
  for (const int layer : {0, 2, 13, 17}) {
    Edited source;
    const int64_t bias = source.Add(layer, 2, 3, 1);
    const Verification result = source.Run();
    EXPECT_EQ(result.comparison.verdict(), Verdict::kMismatch);
    EXPECT_THAT(result.comparison.faulty_layers(), ElementsAre(layer));
    EXPECT_THAT(Summaries(result),
                ElementsAre(fmt::format("{}: the bias of channel 3 is {} and should be {}", layer,
                                        bias, bias + 1)));
  }
}

TEST(Proofs, NameAWeightAndAShift) {
  Edited weights;
  const int64_t depth =
      weights.Operand(10, 1).info.elements() / weights.Operand(10, 1).info.shape[0];
  const int64_t weight = weights.Add(10, 1, 2 * depth + 5, 1);
  EXPECT_THAT(Summaries(weights.Run()),
              ElementsAre(fmt::format("10: weight 5 of channel 2 is {} and should be {}", weight,
                                      weight + 1)));
  Edited scales;
  for (const int input : {1, 2}) scales.Operand(8, input).info.quantization.channels[1].scale *= 4;
  EXPECT_THAT(Summaries(scales.Run()),
              ElementsAre("8: the shift of channel 1 is 2 bits too large"));
}

TEST(Proofs, HoldWithinATolerance) {
  Edited source;
  source.Add(21, 2, 0, 1);
  const Verification result = source.Run({.tolerances = {"1"}});
  EXPECT_EQ(result.comparison.verdict(), Verdict::kMatch);
  EXPECT_EQ(result.comparison.layers[21].proof.value().standing, kProved);
  EXPECT_EQ(result.comparison.layers[21].proof.value().bound, 1);
}

TEST(Proofs, TellAnotherModelFromOneWrongLayer) {
  Edited source;
  source.Add(1, 1, 0, 1);
  EXPECT_EQ(source.Run().diagnosis.causes.at(0).id, "parameter-differs");
  for (const int layer : {0, 2, 5, 8, 10, 12, 13, 15, 17, 19, 21}) source.Add(layer, 1, 0, 1);
  EXPECT_THAT(Summaries(source.Run()), ElementsAre(HasSubstr("built from another model")));
}

TEST(Proofs, AskForTheSameEnds) {
  const auto hazard_after = [](const std::function<void(graph::Subgraph&)>& change) {
    const auto model = graph::EditableCopy(tflite::ReadModel(Vision("int8_vela.tflite")));
    change(model->subgraphs[0]);
    const Verification result = VerifyBytes(Vision("int8.tflite"), tflite::WriteModel(*model));
    EXPECT_EQ(result.comparison.verdict(), Verdict::kMismatch);
    return result.comparison.hazards.at(0).message;
  };
  EXPECT_THAT(hazard_after([](graph::Subgraph& g) {
                std::swap(g.tensors[g.inputs[0]].info.shape[1],
                          g.tensors[g.inputs[0]].info.shape[3]);
              }),
              HasSubstr("input 0 has the type and shape"));
  EXPECT_THAT(
      hazard_after([](graph::Subgraph& g) { g.tensors[g.outputs[0]].info.quantization = {}; }),
      HasSubstr("output 0 is int8, but"));
  EXPECT_THAT(hazard_after([](graph::Subgraph& g) { g.outputs.erase(g.outputs.begin()); }),
              HasSubstr("the source's output 0"));
}

std::string ByteTensor(const std::string& shape, double scale) {
  return fmt::format("type: INT8, shape: [{}], quantization: {{scales: [{}], zero_points: [0]}}",
                     shape, scale);
}

Bytes LeakyAfter(const char* first, double alpha) {
  return testing::TfliteFromText(fmt::format(
      "codes: [{{builtin: {0}}}, {{builtin: LEAKY_RELU}}], buffers: [{{}}], "
      "subgraphs: [{{tensors: [{{{t}}}, {{{t}}}, {{{t}}}], inputs: [0], outputs: [2], operators: ["
      "{{code: 0, inputs: [0], outputs: [1]}}, {{code: 1, inputs: [1], outputs: [2], "
      "options_type: LeakyRelu, options: {{value: {1}}}}}]}}]",
      first, alpha, fmt::arg("t", ByteTensor("1, 5", 0.5))));
}

TEST(Proofs, LeaveOutValuesThatCannotOccur) {
  const Verification clamped = VerifyBytes(LeakyAfter("RELU", 0.1), LeakyAfter("RELU", 0.2));
  EXPECT_EQ(clamped.comparison.verdict(), Verdict::kMatch);
  EXPECT_THAT(clamped.comparison.notes,
              Contains(HasSubstr("differ in layer 1, but only on values")));
  const Verification open =
      VerifyBytes(LeakyAfter("RELU_N1_TO_1", 0.1), LeakyAfter("RELU_N1_TO_1", 0.5));
  EXPECT_THAT(Summaries(open), ElementsAre(HasSubstr("1: the result for the value -")));
}

// The reference multiplies two scales in float32 for this operator, and TFLite Micro in double.
TEST(Proofs, BoundAMultiplierThatIsDerivedOtherwise) {
  std::vector<int> weights(512, 127);
  weights[0] = 1;
  int bounded = 0;
  for (const double scale : {0.0011, 0.0013, 0.0017, 0.0019}) {
    const Bytes model = testing::OneOperatorModel(
        "FULLY_CONNECTED",
        {ByteTensor("1, 512", 0.023), ByteTensor("1, 512", scale) + ", buffer: 1",
         ByteTensor("1, 1", 1.7)},
        "", fmt::format("{{data: [{}]}}", fmt::join(weights, ", ")));
    const Verification result = VerifyBytes(model, model, {}, "tflm");
    EXPECT_EQ(result.comparison.verdict(), Verdict::kMatch);
    EXPECT_EQ(result.comparison.layers[0].proof.value().standing, kProved);
    if (result.comparison.layers[0].proof.value().bound == 0) continue;
    ++bounded;
    EXPECT_THAT(result.comparison.notes, Contains(HasSubstr("by at most 1")));
  }
  EXPECT_GT(bounded, 0);
}

Verification VerifyFolder(const Path& folder) {
  return VerifyBytes(ReadFile(folder / "source.tflite"), ReadFile(folder / "model.tflite"));
}

// In these the tensor with the same weights, or the same values, is not the counterpart.
TEST(Proofs, AreNotMisledByRightBuilds) {
  for (const Path& folder : testing::Subfolders(testing::SourcePath("vectors/ethosu_pairs/right")))
    EXPECT_EQ(VerifyFolder(folder).comparison.verdict(), Verdict::kMatch) << folder;
}

// Each differs from LiteRT's reference kernels, but on so few inputs that hardly any frame shows
// it.
TEST(Proofs, FindWhatIsRarelyWrong) {
  const Path root = testing::SourcePath("vectors/ethosu_pairs/wrong");
  for (const Path& folder : testing::Subfolders(root))
    EXPECT_TRUE(VerifyFolder(folder).refuted) << folder;
  EXPECT_THAT(VerifyFolder(root / "after_quiet_layers").comparison.faulty_layers(), ElementsAre(2));
  EXPECT_THAT(Summaries(VerifyFolder(root / "bias_of_a_group")),
              ElementsAre("0: the bias of channel 1 is 1 and should be 0"));
}

TEST(Proofs, CoverLayersBesideStateThatTheNpuKeeps) {
  const Verification result =
      VerifyFolder(testing::SourcePath("vectors/ethosu_releases/streaming_int8_5.2_u85-512_size"));
  for (const TensorComparison& row : result.comparison.layers)
    EXPECT_EQ(row.proof.value().standing, row.layer->op == "READ_VARIABLE" ? kTested : kProved);
}

TEST(Reach, HoldsTheValuesOfRealFrames) {
  int narrowed = 0;
  for (const Path& folder : testing::Subfolders(testing::SourcePath("vectors/ethosu"))) {
    const auto program = LoadModel(folder / "source.tflite")->Compile({});
    const Inputs frames = SampleInputs(program);
    verify::Side side(program, frames);
    Session session(program);
    std::map<TensorId, Range> ranges;
    for (int64_t frame = 0; frame < frames.frames(); ++frame) {
      frames.Feed(frame, session);
      session.Run([&](size_t layer) {
        for (const TensorId id : program->layers[layer].outputs) {
          const TensorInfo& info = program->info(id);
          if (!IsNarrow(info.type)) continue;
          if (frame == 0) ranges[id] = verify::ValuesOf(id, side);
          narrowed += frame == 0 && ranges[id].min > RangeOf(info.type).min ? 1 : 0;
          for (int64_t i = 0, count = info.elements(); i < count; ++i)
            ASSERT_TRUE(ranges[id].Contains(LoadInteger(info.type, session.Read(id).data(), i)))
                << folder;
        }
      });
    }
  }
  EXPECT_GT(narrowed, 10);
}

TEST(Staircases, HaveTheGapsThatTryingEverySumFinds) {
  testing::Dice dice(1);
  for (int trial = 0; trial < 300; ++trial) {
    const auto staircase = [](int64_t width, int64_t offset, int64_t top) {
      return verify::Staircase{
          [=](int64_t sum) {
            return Range{-20, top}.Clamp(DivideTiesAway(7 * sum + offset, width));
          },
          [](int64_t step) { return step * step / 9; }};
    };
    const int64_t width = dice.Between(1, 400), offset = dice.Between(-50, 50),
                  spacing = dice.Between(1, 3);
    const verify::Staircase a = staircase(width, offset, 30);
    const verify::Staircase b =
        staircase(width + dice.Int(0, 1), offset + dice.Int(0, 1), 30 - dice.Int(0, 1));
    const Range sums{dice.Between(-3000, 0), dice.Between(0, 3000)};
    const std::vector<Range> gaps = verify::FindGaps(a, b, sums, spacing, 0).sums;
    auto gap = gaps.begin();
    for (int64_t sum = sums.min; sum <= sums.max; sum += spacing) {
      if (gap != gaps.end() && gap->max < sum) ++gap;
      ASSERT_EQ(gap != gaps.end() && gap->Contains(sum),
                a.value(a.step(sum)) != b.value(b.step(sum)))
          << trial;
    }
  }
}

using ProofsData = testing::DataTest;

TEST_F(ProofsData, CoverAllOfRealNetworksButTheirSoftmax) {
  for (const char* name : {"net_kws_u55-128_size", "net_kws_u65-256_legacy",
                           "net_person_detect_u55-128_size", "net_person_detect_u85-1024"}) {
    const Path folder = DataPath("ethosu") / name;
    const Verification result =
        VerifyBytes(ReadFile(folder / "source.tflite"), ReadFile(folder / "model.tflite"));
    for (const TensorComparison& row : result.comparison.layers)
      EXPECT_EQ(row.proof.value().standing, row.layer->op == "SOFTMAX" ? kTested : kProved)
          << name << Describe(*row.layer);
  }
}

}  // namespace
}  // namespace bittrue
