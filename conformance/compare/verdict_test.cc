#include <gmock/gmock.h>

#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "conformance/compare/compare.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Values = std::vector<int32_t>;

// Tensor 1 is the input negated, and the output, tensor 2, is the input again.
class Verdicts : public ::testing::Test {
 protected:
  void Show(TensorId id, const Values& values) {
    const ByteSpan bytes = AsBytes(values);
    evidence.dumps[id] = {{"dump", Frames::InMemory(Bytes(bytes.begin(), bytes.end()), 8)}};
  }
  ComparisonReport Report(const CompareOptions& options = {}) const {
    const ByteSpan bytes = AsBytes(input);
    const Path file = folder.Write("input.bin", Bytes(bytes.begin(), bytes.end()));
    return Compare(program, Inputs::Open({file}, model->inputs()), evidence, options);
  }

  testing::ScratchFolder folder;
  std::unique_ptr<Model> model = ParseModel(testing::TfliteFromText(R"(
      codes: [{builtin: NEG}],
      subgraphs: [{
        tensors: [{shape: [2], type: INT32}, {type: INT32}, {type: INT32}], inputs: [0], outputs: [2],
        operators: [{inputs: [0], outputs: [1]}, {inputs: [1], outputs: [2]}]}])"),
                                            "m");
  std::shared_ptr<Program> program = std::make_shared<Program>(*model->Compile({}));
  Values input = {1000000, -2000000, 3000000, -4000000};
  Evidence evidence;
};

TEST_F(Verdicts, EveryOutputMustBeSeenInEveryFrame) {
  Show(1, {-1000000, 2000000, -3000000, 4000000});
  EXPECT_THAT(Report().WhyInconclusive(), HasSubstr("was not seen"));
  Show(2, {1000000, -2000000});
  EXPECT_THAT(Report().WhyInconclusive(), HasSubstr("seen in 1 of 2 frames"));
  EXPECT_EQ(Report({.partial = true}).verdict(), Verdict::kMatch);
  Show(2, input);
  EXPECT_EQ(Report().verdict(), Verdict::kMatch);
}

TEST_F(Verdicts, PartialExcusesNothingUnreadAndNoFailure) {
  Show(2, input);
  evidence.account.AddNoise({"README"}, "prose");
  EXPECT_EQ(Report().verdict(), Verdict::kMatch);
  evidence.account.AddUnread({"uart.log", 7}, "it fits no tensor");
  EXPECT_THAT(Report({.partial = true}).WhyInconclusive(), HasSubstr("uart.log:7: it fits no"));
  evidence.account.failures.push_back({{"uart.log", 9}, "HardFault"});
  EXPECT_THAT(Report({.partial = true}).WhyInconclusive(), HasSubstr("uart.log:9, 'HardFault'"));
}

TEST_F(Verdicts, AWrongValueOutweighsEveryDoubt) {
  Show(1, {-1000000, 2000001});
  evidence.account.AddUnread({"uart.log", 7}, "it fits no tensor");
  evidence.account.failures.push_back({{"uart.log", 9}, "HardFault"});
  EXPECT_EQ(Report().verdict(), Verdict::kMismatch);
  EXPECT_EQ(Report().WhyInconclusive(), "");
}

class UnmodelledLayer : public Verdicts {
 protected:
  UnmodelledLayer() { program->layers[0].unmodelled = {2}; }
};

TEST_F(UnmodelledLayer, GivesNoVerdictWithinItsBound) {
  Show(1, {-1000000, 2000000, -3000000, 4000000});
  Show(2, input);
  EXPECT_EQ(Report().verdict(), Verdict::kMatch);
  Show(1, {-1000002, 2000000, -3000000, 4000000});
  Show(2, {1000002, -2000000, 3000000, -4000000});
  EXPECT_THAT(Report().WhyInconclusive(), HasSubstr("values differ in layer 0,"));
  EXPECT_EQ(Report({{"2"}}).verdict(), Verdict::kMatch);
  Show(1, {-1000003, 2000000, -3000000, 4000000});
  Show(2, {1000003, -2000000, 3000000, -4000000});
  EXPECT_THAT(Report().faulty_layers(), ElementsAre(0));
}

TEST_F(UnmodelledLayer, ExcusesNoFaultOfALaterLayer) {
  Show(1, {-1000002, 2000000, -3000000, 4000000});
  Show(2, input);
  const ComparisonReport report = Report();
  ASSERT_EQ(report.verdict(), Verdict::kMismatch);
  EXPECT_EQ(report.first_mismatch()->layer->index, 1);
}

TEST_F(UnmodelledLayer, MayHaveCausedASmallErrorIfItWasNotDumped) {
  Show(2, {1000002, -2000000, 3000000, -4000000});
  EXPECT_EQ(Report().verdict(), Verdict::kInconclusive);
  Show(2, {1000500, -2000000, 3000000, -4000000});
  EXPECT_EQ(Report().verdict(), Verdict::kMismatch);
}

}  // namespace
}  // namespace bittrue
