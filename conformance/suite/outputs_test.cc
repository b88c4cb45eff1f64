#include "conformance/suite/outputs.h"

#include <gtest/gtest.h>

#include "base/testing/tflite_text.h"
#include "sim/load/load.h"

namespace bittrue::suite {
namespace {

TEST(ExpectedOutputs, DoNotCompareUninitialisedCells) {
  // The outputs are two values with a cell of padding, that reversed, and the input reversed.
  const Bytes model = testing::TfliteFromText(
      R"(codes: [{builtin: SPACE_TO_BATCH_ND}, {builtin: REVERSE_V2}],
      buffers: [{}, {data: [1, 0, 0, 0]}, {data: [0, 0, 0, 0, 1, 0, 0, 0]}], subgraphs: [{
      tensors: [{type: INT8, shape: [1, 2, 1]}, {type: INT32, shape: [1], buffer: 1},
                {type: INT32, shape: [1, 2], buffer: 2}, {type: INT8, shape: [1, 3, 1]},
                {type: INT8, shape: [1, 3, 1]}, {type: INT8, shape: [1, 2, 1]}],
      inputs: [0], outputs: [3, 4, 5],
      operators: [{code: 0, inputs: [0, 1, 2], outputs: [3]},
                  {code: 1, inputs: [3, 1], outputs: [4]},
                  {code: 1, inputs: [0, 1], outputs: [5]}]}])");
  const auto program = ParseModel(model, "m")->Compile({.arithmetic = "tflm"});
  const std::vector<Bytes> stored = {{1, 2, 0}, {0, 2, 1}, {2, 1}};
  const auto verdict = [&](const std::vector<Bytes>& device) {
    return ExpectedOutputs(program.get(), 1, stored).CompareValues(device, {}, {}).verdict();
  };
  EXPECT_EQ(verdict({{1, 2, 7}, {0, 2, 1}, {2, 1}}), Verdict::kMatch);
  EXPECT_EQ(verdict({{1, 2, 7}, {7, 2, 1}, {2, 1}}), Verdict::kInconclusive);
  EXPECT_EQ(verdict({{1, 9, 7}, {7, 9, 1}, {2, 1}}), Verdict::kMismatch);
  EXPECT_EQ(verdict({{1, 2, 7}, {7, 2, 1}, {2, 9}}), Verdict::kMismatch);
}

}  // namespace
}  // namespace bittrue::suite
