// The expected values, for reading evidence that leaves its layout, its frames or its gaps unsaid.
#pragma once

#include <array>
#include <map>

#include "conformance/evidence/evidence.h"

namespace bittrue {

using TensorValues = std::map<TensorId, Bytes>;

// Simulates only as far as it is asked, and keeps one frame. Asking in the order of frames is
// cheapest.
class Expectation {
 public:
  Expectation(std::shared_ptr<const Program> program, Inputs inputs);
  // From a second set of dumps, where that has whole tensors.
  explicit Expectation(std::map<TensorId, std::vector<Dump>> recorded)
      : recorded_(std::move(recorded)) {}

  bool is_simulated() const { return program_ != nullptr; }
  // Of a layer's output, a model input or a constant; otherwise empty. Valid until another frame is
  // asked for.
  ByteSpan Of(TensorId id, int64_t frame);
  // The same for a first frame that is all zero: in its stored values, or in its `real` ones.
  ByteSpan OfZeros(TensorId id, bool real);
  // What the layers give in a frame if they read `given` in place of the expected values. It has
  // the outputs of those that depend on any, and they are empty where a layer cannot run so.
  TensorValues GoingOnFrom(const TensorValues& given, int64_t frame);

 private:
  ByteSpan Recorded(TensorId id, int64_t frame);
  ByteSpan Simulate(TensorId id, int64_t frame);

  std::shared_ptr<const Program> program_;
  Inputs inputs_{std::vector<Frames>()};
  std::map<TensorId, std::vector<Dump>> recorded_;
  std::map<TensorId, DumpCursor> cursors_;
  std::optional<Session> session_;
  int64_t frame_ = -1;
  size_t next_layer_ = 0;  // Of that frame.
  std::map<TensorId, size_t> end_of_writer_;
  TensorValues values_;
  // A log goes back to frame 0 at each reset, which would otherwise undo a model's state.
  std::unique_ptr<Expectation> first_;
  std::array<std::unique_ptr<Expectation>, 2> zeros_;
};

}  // namespace bittrue
