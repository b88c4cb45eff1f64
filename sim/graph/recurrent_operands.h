// What the integer and the float forms of SVDF and LSTM share.
#pragma once

#include "sim/graph/op.h"

namespace bittrue::graph {

// Positions among the LSTM's inputs. Where there are four, they follow the order of the gates.
enum LstmInput {
  kInputWeights = 1,
  kRecurrentWeights = 5,
  kPeepholes = 9,  // Three: the cell gate has none.
  kBiases = 12,
  kProjectionWeights = 16,
  kProjectionBias = 17,
  kOutputState = 18,
  kCellState = 19,
  kNormWeights = 20,
};
inline constexpr int kInputGate = 0, kForgetGate = 1, kCellGate = 2, kOutputGate = 3, kHidden = 4;

inline void RequireSize(const Op& op, int input, ElementType type, int64_t count) {
  op.SupportType(op.In(input), type);
  Require(op.In(input).elements() == count, "expected {} values in input {}, found {}", count,
          input, ToString(op.In(input).shape));
}

inline void RequireVariable(const Op& op, int input, ElementType type, int64_t count) {
  RequireSize(op, input, type, count);
  Require(op.program().tensors[op.InId(input)].storage == Storage::kState,
          "expected input {} to be a variable", input);
}

}  // namespace bittrue::graph
