#include <algorithm>

#include "base/error.h"
#include "base/first_fit.h"
#include "base/limits.h"
#include "sim/program.h"

namespace bittrue {
namespace {

size_t Footprint(const ProgramTensor& tensor) {
  return RoundUp(std::max<size_t>(tensor.info.bytes(), 1), kTensorAlignment);
}

// Counted in layers.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;
};

std::vector<Lifetime> FindLifetimes(Program& program) {
  std::vector<Lifetime> lifetimes(program.tensors.size());
  const auto use = [&](const std::vector<TensorId>& ids, size_t time) {
    bool touches_state = false;
    for (const TensorId id : ids) {
      if (id == kNoTensor) continue;
      lifetimes[id] = {std::min(lifetimes[id].first, time), std::max(lifetimes[id].last, time)};
      touches_state |= program.tensors[id].storage == Storage::kState;
    }
    return touches_state;
  };
  for (size_t time = 0; time < program.layers.size(); ++time) {
    Layer& layer = program.layers[time];
    use(layer.inputs, time);
    use(layer.outputs, time);
    for (size_t step = layer.first_step; step < layer.end_step; ++step) {
      layer.stateful |= use(program.steps[step].inputs, time);
      layer.stateful |= use(program.steps[step].outputs, time);
    }
    layer.stateful &= layer.isolable;
  }
  use(program.pinned, 0);
  use(program.pinned, program.layers.size());
  use(program.inputs, 0);
  use(program.inputs, program.layers.size());
  use(program.outputs, program.layers.size());
  return lifetimes;
}

}  // namespace

void PlanMemory(Program& program) {
  const std::vector<Lifetime> lifetimes = FindLifetimes(program);
  std::vector<std::vector<ProgramTensor*>> born(program.layers.size() + 1);
  std::vector<std::vector<ProgramTensor*>> dying(born.size());
  program.state_bytes = 0;
  for (size_t id = 0; id < program.tensors.size(); ++id) {
    ProgramTensor& tensor = program.tensors[id];
    if (tensor.storage == Storage::kState) {
      tensor.offset = program.state_bytes;
      program.state_bytes += Footprint(tensor);
    } else if (tensor.storage == Storage::kArena && lifetimes[id].first != SIZE_MAX) {
      born[lifetimes[id].first].push_back(&tensor);
      dying[lifetimes[id].last].push_back(&tensor);
    }
  }
  FirstFit arena;
  for (size_t time = 0; time < born.size(); ++time) {
    for (ProgramTensor* tensor : born[time]) tensor->offset = arena.Take(Footprint(*tensor));
    for (const ProgramTensor* tensor : dying[time]) arena.Free(tensor->offset, Footprint(*tensor));
  }
  program.arena_bytes = arena.peak();
  for (const Step& step : program.steps) {
    program.scratch_bytes = std::max(program.scratch_bytes, step.kernel.scratch_bytes);
  }
  const size_t total =
      program.arena_bytes + program.state_bytes + program.scratch_bytes + program.constant_bytes();
  limits::kMemory.Check(total, "a need for {} bytes of memory", total);
}

}  // namespace bittrue
