#include "sim/unsupported.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {
namespace {

bool IsUnsupported(const Layer& layer) { return layer.basis == Basis::kUnsupported; }

std::set<TensorId> StateOf(const Program& program, const Layer& layer) {
  std::set<TensorId> state;
  const auto add = [&](const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      if (id != kNoTensor && program.tensors[id].storage == Storage::kState) state.insert(id);
    }
  };
  add(layer.inputs);
  // The steps of an unsupported layer only hand its outputs to an accelerator.
  for (size_t step = layer.first_step; step < layer.end_step && !IsUnsupported(layer); ++step) {
    add(program.steps[step].inputs);
    add(program.steps[step].outputs);
  }
  return state;
}

// Follows unknown values forward, through tensors and through state.
class UnknownValues {
 public:
  UnknownValues(Program& program, const std::set<TensorId>& given)
      : program_(program), given_(given) {}

  // One frame. Returns whether it found another unknown layer.
  bool Spread() {
    bool found = false;
    const Layer* gap = nullptr;
    for (Layer& layer : program_.layers) {
      if (layer.not_simulated.empty()) {
        layer.not_simulated =
            gap == nullptr ? WhyUnknown(layer) : fmt::format("it follows {}", Describe(*gap));
        found |= !layer.not_simulated.empty();
      }
      if (layer.not_simulated.empty()) continue;
      if (!Record(layer) && program_.memory_map && gap == nullptr) gap = &layer;
    }
    return found;
  }

 private:
  std::string WhyUnknown(const Layer& layer) const {
    for (const TensorId id : layer.inputs) {
      if (tensors_.contains(id) && program_.tensors[id].storage != Storage::kState)
        return fmt::format("its input, tensor {}, was neither simulated nor dumped in full",
                           program_.tensors[id].index);
    }
    for (const TensorId id : StateOf(program_, layer)) {
      const Layer* writer = tensors_.contains(id) ? tensors_.at(id) : writes_any_state_;
      if (writer != nullptr) return fmt::format("its state depends on {}", Describe(*writer));
    }
    return "";
  }

  // Returns whether an accelerator can go on past the layer. Its layers share steps and memory,
  // which only an unsupported operator's given outputs are stored to.
  bool Record(const Layer& layer) {
    bool all_given = !layer.outputs.empty();
    for (const TensorId id : layer.outputs) {
      if (given_.contains(id)) continue;
      tensors_.emplace(id, &layer);
      all_given = false;
    }
    for (const TensorId id : StateOf(program_, layer)) tensors_.emplace(id, &layer);
    if (layer.may_write_any_state) writes_any_state_ = &layer;
    return all_given && IsUnsupported(layer);
  }

  Program& program_;
  const std::set<TensorId>& given_;
  std::map<TensorId, const Layer*> tensors_;  // With the layer that makes each unknown.
  const Layer* writes_any_state_ = nullptr;
};

}  // namespace

void MarkUnsupported(Program& program, std::string why) {
  Layer& layer = program.layers.back();
  layer.basis = Basis::kUnsupported;
  layer.not_simulated = std::move(why);
  if (!program.stops_at) program.stops_at = program.layers.size() - 1;
}

std::string DescribeStop(const Program& program) {
  const size_t stop = program.stops_at.value_or(0);
  std::map<std::string, int> counts;
  for (const Layer& layer : std::span(program.layers).subspan(stop + 1)) {
    if (IsUnsupported(layer)) ++counts[layer.op];
  }
  std::vector<std::string> later;
  later.reserve(counts.size());
  for (const auto& [op, count] : counts) later.push_back(fmt::format("{} {}", count, op));
  return fmt::format(
      "{}: {}{}{}", Describe(program.layers[stop]), program.layers[stop].not_simulated,
      later.empty() ? "" : ". Later layers that cannot run either: ", Join(later, ", "));
}

const Layer* FirstNotSimulated(const Program& program) {
  const auto found = std::ranges::find_if(
      program.layers, [](const Layer& layer) { return !layer.not_simulated.empty(); });
  return found == program.layers.end() ? nullptr : &*found;
}

std::shared_ptr<Program> SkipUnknownLayers(const std::shared_ptr<const Program>& marked,
                                           const std::set<TensorId>& given, int64_t frames) {
  auto program = std::make_shared<Program>(*marked);
  program->owners.push_back(marked);  // Kernels may point into it.
  program->stops_at.reset();
  UnknownValues unknown(*program, given);
  unknown.Spread();
  for (int64_t frame = 1; frame < frames && unknown.Spread();) ++frame;
  for (Layer& layer : program->layers) {
    if (layer.not_simulated.empty()) continue;
    if (!IsUnsupported(layer)) layer.end_step = layer.first_step;
    layer.isolable = false;
    layer.describe = nullptr;
    layer.formula = {};
    layer.unmodelled.reset();
    std::ranges::copy_if(layer.outputs, std::back_inserter(program->pinned),
                         [&](TensorId id) { return given.contains(id); });
  }
  PlanMemory(*program);
  return program;
}

std::shared_ptr<const Program> BeforeStop(const std::shared_ptr<const Program>& program,
                                          int64_t frames) {
  if (!program->stops_at) return program;
  const std::shared_ptr<Program> start = SkipUnknownLayers(program, {}, frames);
  start->layers.resize(FirstNotSimulated(*start) - start->layers.data());
  start->outputs.clear();
  start->warnings.push_back("the run stops at " + DescribeStop(*program));
  return start;
}

}  // namespace bittrue
