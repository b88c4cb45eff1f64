#include "sim/session.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "sim/unsupported.h"

namespace bittrue {
namespace {

void CopyExactly(ByteSpan from, std::span<uint8_t> to) {
  Require(from.size() == to.size(), "expected {} bytes, found {}", to.size(), from.size());
  if (from.data() != to.data()) std::copy(from.begin(), from.end(), to.begin());
}

}  // namespace

Session::Session(std::shared_ptr<const Program> program, int threads)
    : program_(std::move(program)) {
  if (program_->stops_at) InFile(program_->file, [&] { Refuse("{}", DescribeStop(*program_)); });
  if (threads > 1) workers_ = std::make_unique<Workers>(threads);
  const size_t bytes = program_->arena_bytes + program_->state_bytes + program_->scratch_bytes;
  size_t space = bytes + kTensorAlignment;
  // Pages that no layer touches then cost nothing.
  memory_.reset(std::calloc(space, 1));
  if (!memory_) throw std::bad_alloc();
  void* start = memory_.get();
  const std::span all(static_cast<uint8_t*>(std::align(kTensorAlignment, bytes, start, space)),
                      bytes);
  arena_ = all.first(program_->arena_bytes);
  state_ = all.subspan(arena_.size(), program_->state_bytes);
  scratch_ = all.last(program_->scratch_bytes);

  // The steps of a skipped layer have no memory.
  operands_.resize(program_->steps.size());
  for (const Layer& layer : program_->layers) {
    BindOperands({layer.first_step, layer.end_step});
    if (layer.isolable && layer.alone) BindOperands(*layer.alone);
  }
  ResetState();
}

void Session::BindOperands(StepRange steps) {
  for (size_t k = steps.first; k < steps.end; ++k) {
    StepOperands& operands = operands_[k] = {};
    for (const TensorId id : program_->steps[k].inputs)
      operands.inputs.push_back(id == kNoTensor ? nullptr : Read(id).data());
    for (const TensorId id : program_->steps[k].outputs)
      operands.outputs.push_back(Writable(id).data());
  }
}

std::span<uint8_t> Session::Writable(TensorId id) const {
  const ProgramTensor& tensor = program_->tensors[id];
  if (tensor.storage == Storage::kNone || tensor.storage == Storage::kOpaque) return {};
  return (tensor.storage == Storage::kState ? state_ : arena_)
      .subspan(tensor.offset, tensor.info.bytes());
}

ByteSpan Session::Read(TensorId id) const {
  const ProgramTensor& tensor = program_->tensors.at(id);
  return tensor.storage == Storage::kConstant ? tensor.data : Writable(id);
}

std::vector<Hazard> Session::Hazards() const {
  std::vector<Hazard> hazards = program_->hazards;
  for (const WatchedHazard& watched : program_->watched_hazards) {
    if (Read(watched.tensor)[watched.byte] != 0) hazards.push_back(watched.hazard);
  }
  return hazards;
}

void Session::Execute(const Layer& layer, StepRange steps, bool observed) {
  try {
    for (size_t next = steps.first; next < steps.end;) {
      const Step& step = program_->steps[next];
      const StepOperands& operands = operands_[next++];
      if (step.only_when_observed && !observed) continue;
      if (!step.jump) {
        step.kernel.run({operands.inputs, operands.outputs, scratch_.data(), workers_.get()});
      } else if (operands.inputs.empty() || LoadAt<uint8_t>(operands.inputs[0]) == 0) {
        if (*step.jump < next) {
          limits::kLoopIterations.Check(++loop_iterations_, "the looping in a frame");
          limits::kLoopWork.Check(loop_work_ += step.loop_work, "the work of a frame's loops");
        }
        next = *step.jump;
      }
    }
  } catch (Error& error) {
    error.AddPlace(Describe(layer));
    error.SetFile(program_->file);
    throw;
  }
}

void Session::RunFrom(size_t first_layer, const Observer& observer) {
  loop_iterations_ = loop_work_ = 0;
  RunPart(first_layer, program_->layers.size(), observer);
}

void Session::RunPart(size_t first_layer, size_t end_layer, const Observer& observer) {
  if (first_layer == 0) loop_iterations_ = loop_work_ = 0;
  for (size_t layer = first_layer; layer < end_layer; ++layer) {
    const Layer& next = program_->layers[layer];
    Execute(next, {next.first_step, next.end_step}, static_cast<bool>(observer));
    if (observer) observer(layer);
  }
}

void Session::RunLayer(size_t layer, const std::function<ByteSpan(TensorId)>& input) {
  const Layer& chosen = program_->layers.at(layer);
  if (!chosen.isolable) Refuse("{} cannot run by itself", Describe(chosen));
  for (const TensorId id : chosen.inputs) {
    if (program_->tensors[id].storage == Storage::kArena) CopyExactly(input(id), Writable(id));
  }
  loop_iterations_ = loop_work_ = 0;
  Execute(chosen, chosen.alone.value_or(StepRange{chosen.first_step, chosen.end_step}), true);
}

void Session::RestoreState(ByteSpan state) { CopyExactly(state, state_); }

void Session::ResetState() {
  std::fill(state_.begin(), state_.end(), 0);
  for (const ProgramTensor& tensor : program_->tensors) {
    if (tensor.storage != Storage::kState) continue;
    std::copy(tensor.data.begin(), tensor.data.end(), state_.subspan(tensor.offset).begin());
  }
}

}  // namespace bittrue
