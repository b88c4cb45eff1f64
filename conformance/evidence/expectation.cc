#include "conformance/evidence/expectation.h"

#include <algorithm>

#include "base/error.h"

namespace bittrue {

Expectation::Expectation(std::shared_ptr<const Program> program, Inputs inputs)
    : program_(std::move(program)), inputs_(std::move(inputs)) {
  for (size_t layer = 0; layer < program_->layers.size(); ++layer) {
    for (const TensorId id : program_->layers[layer].outputs) end_of_writer_[id] = layer + 1;
  }
}

ByteSpan Expectation::Recorded(TensorId id, int64_t frame) {
  for (const Dump* dump : cursors_.try_emplace(id, recorded_[id]).first->second.At(frame)) {
    Observation seen = dump->Observe(frame);
    if (seen.whole()) return values_[id] = std::move(seen.values);
  }
  return {};
}

ByteSpan Expectation::Of(TensorId id, int64_t frame) {
  if (!is_simulated()) return Recorded(id, frame);
  if (program_->tensors[id].storage == Storage::kConstant) return program_->tensors[id].data;
  if (frame > 0 || frame_ <= 0) return Simulate(id, frame);
  if (!first_) first_ = std::make_unique<Expectation>(program_, inputs_);
  return first_->Simulate(id, 0);
}

ByteSpan Expectation::OfZeros(TensorId id, bool real) {
  std::unique_ptr<Expectation>& zeros = zeros_[real ? 1 : 0];
  if (!zeros) {
    std::vector<Frames> frames;
    for (const TensorId input : program_->inputs) {
      const TensorInfo& tensor = program_->info(input);
      Bytes values(tensor.bytes());
      for (int64_t i = 0; real && tensor.quantized() && tensor.type != ElementType::kFloat32 &&
                          i < tensor.elements();
           ++i)
        StoreInteger(tensor.type, values.data(), i, tensor.quantization.channels[0].zero_point);
      frames.push_back(Frames::InMemory(std::move(values), tensor.bytes()));
    }
    zeros = std::make_unique<Expectation>(program_, Inputs(std::move(frames)));
  }
  try {
    return zeros->Of(id, 0);
  } catch (const Error&) {
    // The model cannot run on zeros, so no device did: the first frame's values stand in.
    zeros.reset();
    return Of(id, 0);
  }
}

TensorValues Expectation::GoingOnFrom(const TensorValues& given, int64_t frame) {
  Session session(program_);
  for (int64_t earlier = 0; earlier < frame && program_->state_bytes > 0; ++earlier) {
    inputs_.Feed(earlier, session);
    session.Run();
  }
  TensorValues results;
  const auto is_changed = [&](TensorId id) { return given.contains(id) || results.contains(id); };
  const auto read = [&](TensorId id) -> ByteSpan {
    if (!is_changed(id)) return Of(id, frame);
    return given.contains(id) ? given.at(id) : results.at(id);
  };
  for (size_t position = 0; position < program_->layers.size(); ++position) {
    const Layer& layer = program_->layers[position];
    const bool depends = std::ranges::any_of(layer.inputs, is_changed);
    if (!depends && !layer.stateful) continue;
    bool has_run = layer.not_simulated.empty();
    try {
      if (has_run) session.RunLayer(position, read);
    } catch (const Error&) {
      has_run = false;  // It does not run alone, or an input is unknown or impossible.
    }
    for (const TensorId id : layer.outputs) {
      if (depends) results[id] = has_run ? ToBytes(session.Read(id)) : Bytes();
    }
  }
  return results;
}

ByteSpan Expectation::Simulate(TensorId id, int64_t frame) {
  if (!session_) {
    inputs_.RequireFit(*program_);
    session_.emplace(program_);
  }
  if (frame < frame_) {
    session_->ResetState();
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
