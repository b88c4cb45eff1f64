// The simulation's values, for reading evidence that leaves its layout or its gaps unsaid.
#pragma once

#include <map>

#include "sim/inputs.h"

namespace bittrue {

// Simulates only as far as it is asked, and keeps one frame. Asking in the order of frames is
// cheapest.
class Expectation {
 public:
  Expectation(std::shared_ptr<const Program> program, const Inputs& inputs);

  // Of a layer's output, a model input or a constant; otherwise empty. Valid until the next call.
  ByteSpan Of(TensorId id, int64_t frame);

 private:
  std::shared_ptr<const Program> program_;
  const Inputs& inputs_;
  std::optional<Session> session_;
  int64_t frame_ = -1;
  size_t next_layer_ = 0;  // Of that frame.
  std::map<TensorId, size_t> end_of_writer_;
  std::map<TensorId, Bytes> values_;
};

}  // namespace bittrue
