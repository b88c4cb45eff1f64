#include "conformance/evidence/expectation.h"

namespace bittrue {

Expectation::Expectation(std::shared_ptr<const Program> program, const Inputs& inputs)
    : program_(std::move(program)), inputs_(inputs) {
  for (size_t layer = 0; layer < program_->layers.size(); ++layer) {
    for (const TensorId id : program_->layers[layer].outputs) end_of_writer_[id] = layer + 1;
  }
}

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
  const auto run_until = [&](size_t end) {
    if (end <= next_layer_) return;
    session_->RunPart(next_layer_, end,
                      [&](size_t layer) { keep(program_->layers[layer].outputs); });
    next_layer_ = end;
  };
  const bool stateful = program_->state_bytes > 0;
  while (frame_ < frame) {
    if (stateful && frame_ >= 0) run_until(program_->layers.size());
    frame_ = stateful ? frame_ + 1 : frame;
    next_layer_ = 0;
    inputs_.Feed(frame_, *session_);
    keep(program_->inputs);
  }
  run_until(end_of_writer_[id]);
  return values_[id];
}

}  // namespace bittrue
