#include "conformance/narrow/captured_run.h"

#include "sim/session.h"

namespace bittrue {

CapturedRun::CapturedRun(std::shared_ptr<const Program> program, const Inputs& inputs,
                         const std::set<TensorId>& tensors)
    : program_(std::move(program)), frames_(inputs.frames()) {
  inputs.RequireFit(*program_);
  Session session(program_);
  const Path path = folder_.path() / "values";
  OutputFile file(path);
  size_t end = 0;
  for (int64_t frame = 0; frame < frames_; ++frame) {
    std::set<TensorId> open = tensors;
    const auto take = [&](const std::vector<TensorId>& ids) {
      for (const TensorId id : ids) {
        if (open.erase(id) == 0) continue;
        const ByteSpan value = session.Read(id);
        if (offsets_.emplace(id, end).second) end += value.size() * frames_;
        file.Write(offsets_[id] + frame * value.size(), value);
      }
    };
    inputs.Feed(frame, session);
    take(program_->inputs);
    session.Run([&](size_t layer) { take(program_->layers[layer].outputs); });
    take(program_->outputs);
  }
  file.Commit();
  file_.emplace(path);
}

std::set<TensorId> TensorsAround(const Program& program, std::span<const size_t> layers) {
  std::set<TensorId> tensors;
  for (const size_t position : layers) {
    const Layer& layer = program.layers.at(position);
    tensors.insert(layer.inputs.begin(), layer.inputs.end());
    tensors.insert(layer.outputs.begin(), layer.outputs.end());
  }
  return tensors;
}

Bytes CapturedRun::Read(TensorId id, int64_t frames) const {
  Bytes values(program_->info(id).bytes() * frames);
  file_->Read(offsets_.at(id), values);
  return values;
}

}  // namespace bittrue
