#include "conformance/compare/expectation.h"

namespace bittrue {

ByteSpan Expectation::Of(TensorId id, int64_t frame) {
  if (program_->tensors[id].storage == Storage::kConstant) return program_->tensors[id].data;
  if (!session_ || frame < frame_) {
    inputs_.RequireFit(*program_);
    session_.emplace(program_);
    frame_ = -1;
  }
  const auto keep = [&](const std::vector<TensorId>& ids) {
    for (const TensorId each : ids) values_[each] = ToBytes(session_->Read(each));
  };
  while (frame_ < frame) {
    frame_ = program_->state_bytes == 0 ? frame : frame_ + 1;
    inputs_.Feed(frame_, *session_);
    keep(program_->inputs);
    session_->Run([&](size_t layer) { keep(program_->layers[layer].outputs); });
  }
  return values_[id];
}

}  // namespace bittrue
