#include "conformance/compare/uninitialised.h"

#include <gmock/gmock.h>

#include "base/hash.h"
#include "base/testing/tflite_text.h"
#include "conformance/compare/compare.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;

// SPACE_TO_BATCH_ND gives the three inputs and a cell of padding, and REVERSE_V2 turns them round.
class PaddedBatch : public ::testing::Test {
 protected:
  static constexpr uint8_t kJunk = 0xA5;

  static std::shared_ptr<const Program> Compile(const std::string& arithmetic) {
    const Bytes model = testing::TfliteFromText(
        R"(codes: [{builtin: SPACE_TO_BATCH_ND}, {builtin: REVERSE_V2}],
        buffers: [{}, {data: [1, 0, 0, 0]}, {data: [0, 0, 0, 0, 1, 0, 0, 0]}], subgraphs: [{
        tensors: [{type: INT8, shape: [1, 3, 1]}, {type: INT8, shape: [1, 4, 1]},
                  {type: INT8, shape: [1, 4, 1]}, {type: INT32, shape: [1], buffer: 1},
                  {type: INT32, shape: [1, 2], buffer: 2}],
        inputs: [0], outputs: [2],
        operators: [{code: 0, inputs: [0, 3, 4], outputs: [1]},
                    {code: 1, inputs: [1, 3], outputs: [2]}]}])");
    return ParseModel(model, "m")->Compile({.arithmetic = arithmetic});
  }

  // An empty observation stands for a layer that was not dumped.
  Evidence Dumps(const Observation& padded, const Observation& reversed) const {
    Evidence evidence;
    for (const Observation* seen : {&padded, &reversed}) {
      if (seen->values.empty() && !seen->crc32) continue;
      const TensorId id = program_->layers[seen == &padded ? 0 : 1].outputs[0];
      const auto series = std::make_shared<ObservationSeries>(program_->info(id));
      series->Append(*seen);
      evidence.dumps[id].push_back({.source = "dump", .observations = series});
    }
    return evidence;
  }

  ComparisonReport Judge(const Observation& padded, const Observation& reversed) const {
    return Compare(program_, Inputs({Frames::InMemory(Bytes{1, 2, 3}, 3)}), Dumps(padded, reversed),
                   {.require_all = !padded.values.empty()});
  }

  std::shared_ptr<const Program> program_ = Compile("tflm");
};

TEST_F(PaddedBatch, ThePaddingIsNeitherWrongNorCompared) {
  const ComparisonReport report = Judge({{1, 2, 3, kJunk}}, {{kJunk, 3, 2, 1}});
  EXPECT_EQ(report.verdict(), Verdict::kMatch);
  EXPECT_EQ(report.layers[0].cumulative.compared, 3);
  EXPECT_THAT(program_->warnings, ::testing::ElementsAre(HasSubstr("1 of its 4 values uninit")));
}

TEST_F(PaddedBatch, TheOtherCellsAndLaterLayersAreHeldExactly) {
  EXPECT_EQ(Judge({{1, 9, 3, kJunk}}, {{kJunk, 3, 9, 1}}).faulty_layers(), std::vector{0});
  EXPECT_EQ(Judge({{1, 2, 3, kJunk}}, {{kJunk, 3, 9, 1}}).faulty_layers(), std::vector{1});
  // The simulation's own stand-in is wrong for a device that has shown another value.
  EXPECT_EQ(Judge({{1, 2, 3, kJunk}}, {{0, 3, 2, 1}}).verdict(), Verdict::kMismatch);
}

TEST_F(PaddedBatch, WithoutItsValuesALaterDifferenceProvesNothing) {
  const Observation junk_checksum{.crc32 = Crc32(Bytes{1, 2, 3, kJunk})};
  for (const Observation& padded : {Observation(), junk_checksum}) {
    EXPECT_THAT(Judge(padded, {{kJunk, 3, 2, 1}}).WhyInconclusive(),
                HasSubstr("layer 0 (SPACE_TO_BATCH_ND) leaves uninitialised"));
  }
  const Observation zero_checksum{.crc32 = Crc32(Bytes{1, 2, 3, 0})};
  EXPECT_EQ(Judge(zero_checksum, {{0, 3, 2, 1}}).verdict(), Verdict::kMatch);
  EXPECT_EQ(Judge(zero_checksum, {{0, 3, 9, 1}}).verdict(), Verdict::kMismatch);
}

TEST_F(PaddedBatch, TwoSetsOfDumpsMayDifferThere) {
  const auto verdict = [&](const Observation& padded, const Observation& reversed) {
    Recording expected(program_, 1, Dumps({{1, 2, 3, 7}}, {{7, 3, 2, 1}}));
    return Compare(expected, Dumps(padded, reversed)).verdict();
  };
  EXPECT_EQ(verdict({{1, 2, 3, kJunk}}, {{kJunk, 3, 2, 1}}), Verdict::kInconclusive);
  EXPECT_EQ(verdict({{1, 9, 3, kJunk}}, {{kJunk, 3, 9, 1}}), Verdict::kMismatch);
  EXPECT_EQ(verdict({{1, 2, 3, 7}}, {{7, 3, 9, 1}}), Verdict::kMismatch);
}

TEST_F(PaddedBatch, ARuntimeThatPadsHasItsPaddingCompared) {
  program_ = Compile("tflite");
  EXPECT_EQ(Judge({{1, 2, 3, kJunk}}, {{kJunk, 3, 2, 1}}).verdict(), Verdict::kMismatch);
}

}  // namespace
}  // namespace bittrue
