// Finds inputs that lie on an operator's rounding ties, whatever its arithmetic. The operator is
// run with an input's scale a little higher and a little lower: the smaller the change that moves a
// result, the nearer that result is to a tie.
#pragma once

#include "conformance/suite/make/frames.h"

namespace bittrue::suite {

// The model is one operator on quantised inputs, whose results depend on their scales.
bool RoundsByScale(const graph::Model& model);
// The same, and each result comes from one value of each operand.
bool IsElementwise(const graph::Model& model);

class TieSearch {
 public:
  // For a model that RoundsByScale().
  TieSearch(const graph::Model& model, const std::string& arithmetic);

  // Tries values for the largest input, and keeps the best for each part of the output.
  Frame Find(const std::function<Frame()>& uniform, Random& random);

 private:
  void DivideIntoParts(const graph::Model& model);
  std::vector<int64_t> Scores(const Frame& frame);

  size_t varied_ = 0;
  TensorInfo input_, output_;
  std::vector<Session> sessions_;  // A higher and a lower scale for each size of change.
  // Parts of the input and of the output that depend only on each other, by element.
  std::vector<int64_t> input_parts_, output_parts_;
};

}  // namespace bittrue::suite
