#include "conformance/diagnose/attribution.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "conformance/compare/uninitialised.h"
#include "conformance/diagnose/replay.h"

namespace bittrue {
namespace {

// Sound runtimes stay within a 64th of a tensor's range, which is 4 steps of a byte. Plain integers
// leave no room for rounding.
double RoundingAllowance(const TensorInfo& tensor, ByteSpan values) {
  constexpr double kShare = 1.0 / 64;
  if (IsNarrow(tensor.type)) {
    const Range range = RangeOf(tensor.type);
    return kShare * static_cast<double>(range.max - range.min + 1);
  }
  if (tensor.type != ElementType::kFloat32) return 0;
  double largest = 0;
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const double value = LoadReal(tensor.type, values.data(), i);
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return 2 * kShare * largest;
}

// All that `trace` computed, as evidence for the same model in `replay`.
Replay::Observations AsEvidenceFor(const Replay& replay, const Trace& trace) {
  Replay::Observations observations;
  for (size_t node = 0; node < trace.nodes.size(); ++node) {
    const std::vector<TensorId>& outputs = replay.nodes()[node].outputs;
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (const Value& value = trace.nodes[node]->outputs.at(k))
        observations[outputs[k]].push_back({*value});
    }
  }
  return observations;
}

bool IsBeyondRounding(const Replay& replay, size_t node, const NodeRun& run) {
  const std::vector<TensorId>& outputs = replay.nodes()[node].outputs;
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!run.computed[k] || !run.outputs[k]) continue;
    const TensorInfo& tensor = replay.program().info(outputs[k]);
    const double allowance = RoundingAllowance(tensor, *run.computed[k]);
    if (FindDifferences(tensor, *run.computed[k], *run.outputs[k], allowance).differ()) return true;
  }
  return false;
}

}  // namespace

Attribution::Attribution(const ComparisonReport& report, const Inputs& inputs, int64_t frames,
                         Programs runtimes)
    : report_(report), runtimes_(std::move(runtimes)) {
  Measure(inputs, frames);
  std::ranges::stable_sort(runtimes_, {},
                           [&](const auto& program) { return SoundnessOf(*program); });
}

// By simulation, since the evidence may be checksums, or only the last layer.
void Attribution::Measure(const Inputs& inputs, int64_t frames) {
  Replay own(report_.program), other(runtimes_[0]);
  const Theory faultless(own.nodes().size());
  Trace ours, theirs;
  for (int64_t frame = 0; frame < frames; ++frame) {
    other.StartFrame(inputs, frame, {}, frame == 0 ? nullptr : &theirs);
    theirs = other.Run(faultless);
    own.StartFrame(inputs, frame, AsEvidenceFor(own, theirs), frame == 0 ? nullptr : &ours);
    ours = own.Run(faultless);
    for (size_t node = 0; node < ours.nodes.size(); ++node) {
      const Layer* layer = own.nodes()[node].layer;
      if (layer == nullptr || ours.nodes[node]->outcome != NodeRun::Outcome::kDisagrees) continue;
      deviating_.insert(layer - report_.program->layers.data());
      if (gross_ == nullptr && IsBeyondRounding(own, node, *ours.nodes[node])) gross_ = layer;
    }
  }
}

const Layer* Attribution::DefectOf(const Program& program) const {
  const auto found = std::ranges::find_if(
      deviating_, [&](size_t position) { return !program.layers[position].defect.empty(); });
  return found == deviating_.end() ? nullptr : &program.layers[*found];
}

Attribution::Soundness Attribution::SoundnessOf(const Program& program) const {
  if (DefectOf(program) != nullptr) return Soundness::kDefective;
  if (FirstToLeaveUninitialised(program) != nullptr) return Soundness::kUninitialised;
  const bool confirmed = std::ranges::all_of(deviating_, [&](size_t position) {
    return program.layers[position].basis == Basis::kConfirmed;
  });
  if (!confirmed) return Soundness::kUnconfirmed;
  const std::string_view own = report_.program->runs_on;
  const bool foreign = !own.empty() && !program.runs_on.empty() && program.runs_on != own;
  return foreign ? Soundness::kForeign : Soundness::kSound;
}

bool Attribution::is_far_fetched() const {
  const Soundness soundness = SoundnessOf(*best());
  return gross_ != nullptr &&
         (soundness == Soundness::kForeign || soundness == Soundness::kUnconfirmed);
}

std::string Attribution::Judgement(Soundness soundness, bool confirmed) const {
  if (soundness == Soundness::kUninitialised) {
    return fmt::format("That runtime leaves cells of layer {} uninitialised, which is a defect.",
                       FirstToLeaveUninitialised(*best())->index);
  }
  if (gross_ != nullptr) {
    return fmt::format(
        "In layer {} it differs from {} by more than rounding, so one of the two may not compute "
        "what the model says. See `bittrue check`.",
        gross_->index, report_.program->arithmetic);
  }
  if (soundness == Soundness::kForeign) {
    return fmt::format("That runtime is for {}, and {} for {}, so check which is in use.",
                       best()->runs_on, report_.program->arithmetic, report_.program->runs_on);
  }
  if (soundness == Soundness::kUnconfirmed)
    return "No run of that runtime has confirmed its rule for these layers.";
  return confirmed ? "Nothing is broken in these layers."
                   : "If that runtime is the one in use, nothing is broken in these layers.";
}

void Attribution::Complete(Cause& cause) const {
  // A search stops at the frames that convince it, and later ones may show more layers.
  std::set<int> layers(cause.layers.begin(), cause.layers.end()), deviating;
  for (const size_t position : deviating_) deviating.insert(best()->layers[position].index);
  for (const int layer : report_.faulty_layers()) {
    if (deviating.contains(layer)) layers.insert(layer);
  }
  cause.layers.assign(layers.begin(), layers.end());

  const std::string& name = best()->arithmetic;
  if (const Layer* layer = DefectOf(*best())) {
    if (cause.summary.empty()) {
      cause.id = "runtime-defect";
      cause.summary = fmt::format("this is the arithmetic of {}, which has a known defect", name);
    }
    cause.advice = fmt::format(
        "This is a known defect: in layer {}, {}. `bittrue check` says how to avoid it, and "
        "--arithmetic {} reproduces it.",
        layer->index, layer->defect, name);
    return;
  }
  for (const auto& program : runtimes_) {
    if (DefectOf(*program) == nullptr) cause.runtimes.push_back(program->arithmetic);
  }
  if (cause.summary.empty())
    cause.summary = "this is the arithmetic of " + Join(cause.runtimes, ", ");
  const Soundness soundness = SoundnessOf(*best());
  cause.healthy = soundness == Soundness::kSound && gross_ == nullptr && cause.confirmed;
  cause.advice = fmt::format("{} To compare with that runtime, add --arithmetic {}.",
                             Judgement(soundness, cause.confirmed), name);
}

}  // namespace bittrue
