#include "conformance/compare/compare.h"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/compare/unseen_errors.h"
#include "conformance/evidence/files/read.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A case folder, and a healthy device's dump of it to tamper with.
class Bench {
 public:
  explicit Bench(const Path& folder)
      : model_(LoadModel(folder / "model.tflite")),
        program_(model_->Compile({})),
        inputs_(Inputs::Open(testing::NumberedFiles(folder, "input"), model_->inputs())) {
    Session session(program_);
    for (int64_t frame = 0; frame < inputs_.frames(); ++frame) {
      inputs_.Feed(frame, session);
      session.Run([&](size_t layer) {
        for (const TensorId id : program_->layers[layer].outputs) {
          device[id].insert(device[id].end(), session.Read(id).begin(), session.Read(id).end());
        }
      });
    }
  }

  const Program& program() const { return *program_; }
  TensorId OutputOf(size_t layer) const { return program_->layers[layer].outputs[0]; }

  ComparisonReport Report(const CompareOptions& options = {}, Evidence evidence = {}) const {
    for (const auto& [id, data] : device)
      evidence.dumps[id].push_back({"dump", Frames::InMemory(data, program_->info(id).bytes())});
    return Compare(program_, inputs_, evidence, options);
  }
  ComparisonReport ReportOn(const Path& dumps) const {
    return Compare(program_, inputs_, GatherEvidence(*program_, {dumps}, inputs_.frames()));
  }

  std::map<TensorId, Bytes> device;

 private:
  std::unique_ptr<Model> model_;
  std::shared_ptr<const Program> program_;
  Inputs inputs_;
};

class Comparing : public ::testing::Test {
 protected:
  Path folder = testing::SourcePath("examples/xnnpack_divergence");
  Bench bench{folder};
};

TEST_F(Comparing, CountsAgreeWithTheOracleOnRealXnnpack) {
  const auto truth = nlohmann::json::parse(testing::ReadText(folder / "truth.json"))["layers"];
  const ComparisonReport report = bench.ReportOn(folder / "device");
  EXPECT_EQ(report.verdict(), Verdict::kMismatch);
  ASSERT_EQ(report.layers.size(), truth.size());
  for (size_t i = 0; i < truth.size(); ++i) {
    EXPECT_EQ(report.layers[i].cumulative.errors, truth[i]["errors"]);
    EXPECT_EQ(report.layers[i].isolated.value_or(Differences{.errors = -1}).errors,
              truth[i]["isolated_errors"]);
  }
}

TEST_F(Comparing, OneWrongBitAnywhereIsFound) {
  EXPECT_EQ(bench.Report({.require_all = true}).verdict(), Verdict::kMatch);
  for (size_t layer = 0; layer < bench.program().layers.size(); ++layer) {
    bench.device[bench.OutputOf(layer)].back() ^= 1;
    const ComparisonReport report = bench.Report();
    ASSERT_EQ(report.verdict(), Verdict::kMismatch);
    EXPECT_EQ(report.first_mismatch()->layer->index, layer);
    EXPECT_EQ(report.first_mismatch()->cumulative.errors, 1);
    EXPECT_EQ(report.faulty_layers().at(0), layer);
    bench.device[bench.OutputOf(layer)].back() ^= 1;
  }
}

TEST_F(Comparing, PartialEvidenceStatesItsCoverage) {
  bench.device.erase(bench.OutputOf(0));
  const ComparisonReport report = bench.Report();
  EXPECT_EQ(report.verdict(), Verdict::kMatch);
  EXPECT_EQ(report.coverage().layers, report.coverage().of_layers - 1);
  EXPECT_FALSE(report.layers[1].isolated.has_value());
  EXPECT_TRUE(report.layers[2].isolated.has_value());
  EXPECT_EQ(bench.Report({.require_all = true}).verdict(), Verdict::kInconclusive);
}

TEST_F(Comparing, NoLayerIsNoMatch) {
  bench.device.clear();
  EXPECT_EQ(bench.Report().verdict(), Verdict::kInconclusive);
  bench.device[bench.program().inputs[0]] = ReadFile(folder / "input_0.bin");
  EXPECT_EQ(bench.Report().verdict(), Verdict::kInconclusive);
}

TEST_F(Comparing, ADifferentInputIsAMismatch) {
  (bench.device[bench.program().inputs[0]] = ReadFile(folder / "input_0.bin"))[0] ^= 1;
  EXPECT_EQ(bench.Report().verdict(), Verdict::kMismatch);
}

TEST_F(Comparing, AGoodCopyDoesNotHideABadOne) {
  const TensorId id = bench.OutputOf(3);
  Evidence other;
  other.dumps[id].push_back({"other", Frames::InMemory(bench.device[id], bench.device[id].size())});
  bench.device[id][0] ^= 1;
  EXPECT_EQ(bench.Report({}, other).verdict(), Verdict::kMismatch);
}

TEST_F(Comparing, ToleranceForAllOrPerLayer) {
  const size_t last = bench.program().layers.size() - 1;
  const std::string index = std::to_string(last);
  const std::string op = bench.program().layers[last].op;
  bench.device[bench.OutputOf(last)][0] ^= 2;
  const auto verdict = [&](std::vector<std::string> rules) {
    return bench.Report({std::move(rules)}).verdict();
  };
  EXPECT_EQ(verdict({"1"}), Verdict::kMismatch);
  EXPECT_EQ(verdict({"2"}), Verdict::kMatch);
  EXPECT_EQ(verdict({op + " = 2"}), Verdict::kMatch);
  EXPECT_EQ(verdict({"0=2"}), Verdict::kMismatch);
  EXPECT_EQ(verdict({index + "=0", op + "=2", "2"}), Verdict::kMismatch);
  EXPECT_EQ(bench.Report({{"2"}}).layers[last].cumulative.tolerated, 1);
  EXPECT_THAT(testing::ErrorOf([&] { verdict({"99=1"}); }), HasSubstr("fits no layer"));
  for (const char* rule : {"-1", "nan", "inf", "1,5", ""}) {
    EXPECT_THAT(testing::ErrorOf([&] { verdict({rule}); }), HasSubstr("expected a tolerance"));
  }
}

TEST(ComparingFrames, StateCarriesOverAndShortDumpsArePartial) {
  Bench bench(testing::SourcePath("vectors/tflite/unidirectional_sequence_lstm_int8"));
  EXPECT_THAT(bench.Report().faulty_layers(), IsEmpty());
  Bytes& dump = bench.device[bench.OutputOf(0)];
  dump.back() ^= 1;
  const ComparisonReport report = bench.Report();
  EXPECT_EQ(report.first_mismatch()->cumulative.first[0].frame, report.frames - 1);
  EXPECT_THAT(report.faulty_layers(), ElementsAre(0));

  dump.resize(dump.size() / report.frames);
  EXPECT_EQ(bench.Report().coverage().elements * report.frames, report.coverage().of_elements);
  EXPECT_EQ(bench.Report({.require_all = true}).verdict(), Verdict::kInconclusive);
}

TEST(Differences, FloatsMustHaveTheSameBitsButForNan) {
  const TensorInfo tensor{"", ElementType::kFloat32, {2, 2}};
  const std::vector<float> expected = {NAN, 0, 1, INFINITY};
  const std::vector<float> actual = {-NAN, -0.0F, NAN, INFINITY};
  EXPECT_EQ(FindDifferences(tensor, AsBytes(expected), AsBytes(actual)).errors, 2);
  const Differences tolerant = FindDifferences(tensor, AsBytes(expected), AsBytes(actual), 1e30);
  ASSERT_EQ(tolerant.errors, 1);
  EXPECT_THAT(tolerant.first[0].coordinates, ElementsAre(1, 0));
}

TEST(Differences, Int64KeepsItsLowBits) {
  const std::vector<int64_t> expected = {INT64_MAX};
  const std::vector<int64_t> actual = {INT64_MAX - 1};
  EXPECT_EQ(
      FindDifferences({"", ElementType::kInt64, {1}}, AsBytes(expected), AsBytes(actual)).max_abs,
      1);
}

TEST(UnseenErrors, MayTipAnIndexOfEitherWidthByAnyAmount) {
  for (const ElementType type : {ElementType::kInt8, ElementType::kInt32, ElementType::kInt64}) {
    Program program;
    Layer layer;
    layer.traits.classifies = true;
    layer.inputs = {program.AddTensor({{"scores", ElementType::kInt8, {100}}})};
    const TensorId output = program.AddTensor({{"result", type, {1}}});
    UnseenErrors unseen(program);
    unseen.Add(layer.inputs[0], false);
    EXPECT_EQ(std::isinf(unseen.Widened({}, layer, output).value_or(ErrorBound{}).absolute),
              type != ElementType::kInt8)
        << Name(type);
  }
}

using Divergent = testing::DataTest;

TEST_F(Divergent, EveryCountEqualsTheTruth) {
  const std::vector<Path> sets = testing::Subfolders(DataPath("tflite/divergent"));
  ASSERT_GE(sets.size(), 3);
  for (const Path& set : sets) {
    SCOPED_TRACE(set);
    const auto truth = nlohmann::json::parse(testing::ReadText(set / "truth.json"));
    const Bench bench(DataPath("tflite/corpus") / truth["corpus_case"].get<std::string>());
    const ComparisonReport healthy = bench.ReportOn(set / "reference");
    EXPECT_EQ(healthy.verdict(), Verdict::kMatch);
    EXPECT_EQ(healthy.coverage().elements, healthy.coverage().of_elements);

    const ComparisonReport report = bench.ReportOn(set / "device");
    ASSERT_NE(report.first_mismatch(), nullptr);
    EXPECT_EQ(report.first_mismatch()->layer->index, truth["first_differing_op"]["op_index"]);
    ASSERT_EQ(report.layers.size(), truth["ops"].size());
    for (size_t i = 0; i < report.layers.size(); ++i) {
      const Differences isolated = report.layers[i].isolated.value_or(Differences{.errors = -1});
      for (const auto& [key, found] :
           {std::pair{"cumulative", report.layers[i].cumulative}, std::pair{"local", isolated}}) {
        EXPECT_EQ(found.errors, truth["ops"][i][key]["mismatches"]) << key << " at layer " << i;
        EXPECT_EQ(found.max_abs, truth["ops"][i][key]["max_abs"]) << key << " at layer " << i;
      }
    }
  }
}

}  // namespace
}  // namespace bittrue
