// The simulation's values, for reading evidence that leaves its layout or its gaps unsaid.
#pragma once

#include <map>

#include "sim/inputs.h"

namespace bittrue {

// Simulates only when asked, and keeps one frame. Asking in the order of frames is cheapest.
class Expectation {
 public:
  Expectation(std::shared_ptr<const Program> program, const Inputs& inputs)
      : program_(std::move(program)), inputs_(inputs) {}

  // Of a layer's output, a model input or a constant; otherwise empty. Valid until the next call.
  ByteSpan Of(TensorId id, int64_t frame);

 private:
  std::shared_ptr<const Program> program_;
  const Inputs& inputs_;
  std::optional<Session> session_;
  int64_t frame_ = -1;
  std::map<TensorId, Bytes> values_;
};

}  // namespace bittrue
