#include "conformance/compare/resumption.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "conformance/compare/compare.h"
#include "conformance/evidence/files/read.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

// An unknown operator, whose output is `middle`, and then REVERSE_V2 of the last axis.
ComparisonReport CompareResumed(const std::string& middle,
                                const std::map<std::string, std::vector<int>>& files) {
  const Bytes model = testing::TfliteFromText(fmt::format(
      R"(codes: [{{builtin: CUSTOM, custom: "Mystery"}}, {{builtin: REVERSE_V2}}],
      buffers: [{{}}, {{data: [3, 0, 0, 0]}}], subgraphs: [{{
      tensors: [{{{0}}}, {{{1}}}, {{{0}}}, {{type: INT32, shape: [1], buffer: 1}}],
      inputs: [0], outputs: [2],
      operators: [{{code: 0, inputs: [0], outputs: [1]}}, {{code: 1, inputs: [1, 3], outputs: [2]}}]}}])",
      "type: INT32, shape: [1, 1, 3, 2]", middle));
  const testing::ScratchFolder folder;
  for (const auto& [name, values] : files) folder.Write(name, AsBytes(values));
  const ObservedRun run = ReadPastUnsupported(
      ParseModel(model, "m")->Compile({.marks_unsupported = true}),
      Inputs({Frames::InMemory(Bytes(24), 24)}), [&](const auto& program, const Inputs& inputs) {
        return ReadEvidence(program, inputs, {folder.path()}, {});
      });
  return Compare(run.program, run.inputs, run.evidence, {.partial = true});
}

TEST(Resumption, GoesOnFromADumpInEitherOrderOfAxes) {
  const auto compare = [](const std::vector<int>& first, const std::vector<int>& second) {
    return CompareResumed("type: INT32, shape: [1, 1, 3, 2]",
                          {{"layer_0.bin", first}, {"layer_1.bin", second}});
  };
  for (const ComparisonReport& right : {compare({1, 2, 3, 4, 5, 6}, {2, 1, 4, 3, 6, 5}),
                                        compare({1, 3, 5, 2, 4, 6}, {2, 4, 6, 1, 3, 5})}) {
    EXPECT_EQ(right.verdict(), Verdict::kInconclusive);
    EXPECT_EQ(right.coverage().elements, 6);
  }
  EXPECT_EQ(compare({1, 2, 3, 4, 5, 6}, {2, 1, 4, 3, 6, 7}).verdict(), Verdict::kMismatch);
  EXPECT_EQ(compare({1, 3, 5, 2, 4, 6}, {2, 4, 6, 1, 3, 7}).verdict(), Verdict::kMismatch);
}

TEST(Resumption, ADumpOfUnknownTypeOrShapeIsUnread) {
  for (const char* middle :
       {"type: FLOAT16, shape: [2]", "type: INT32, shape: [1], signature: [-1]",
        "type: INT32, shape: [1, 1, 3, 2]"}) {
    for (const std::vector<int>& values : {std::vector{1}, std::vector{1, 2, 3, 4, 5}}) {
      const ComparisonReport report = CompareResumed(middle, {{"layer_0.bin", values}});
      EXPECT_EQ(report.account.With(Account::Use::kUnread).size(), 1U) << middle;
      EXPECT_EQ(report.coverage().of_layers, 2) << middle;
    }
  }
}

}  // namespace
}  // namespace bittrue
