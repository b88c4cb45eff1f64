// Handing a node to the solvers: in the first frame that it fails in, and then in all together.
#include <algorithm>

#include "base/lists.h"
#include "conformance/diagnose/search.h"

namespace bittrue {
namespace {

constexpr int64_t kSolverWork = 1000;  // For each value, beside a multiplication.
// Solving takes about 40 bytes a value.
constexpr int64_t kMostValuesOfNode = 1 << 21, kMostValuesOfModel = 1 << 23;

}  // namespace

// Does nothing for a node that the solvers cannot take.
void Search::Examine(size_t node, const LayerFaults& sound, bool reads_model_input,
                     std::span<const Memory> frames,
                     const std::function<void(const Symptom&)>& action) {
  const Replay::Node& own = replay_.nodes()[node];
  const TensorInfo& tensor = replay_.program().info(own.outputs[0]);
  if (own.layer == nullptr || !own.layer->not_simulated.empty() || SizeOf(tensor.type) > 4) return;
  const AlteredLayer layer = replay_.Altered(node, sound);
  Symptom symptom{.layer = layer, .reads_model_input = reads_model_input};
  std::vector<Value> kept;
  for (const Memory& frame : frames) {
    const Value right = kept.emplace_back(replay_.RunAlone(node, sound, frame.inputs).computed[0]);
    if (!right || frame.observed.values.empty()) return;
    symptom.sightings.emplace_back(tensor, replay_.Operands(node, frame.inputs), *right,
                                   frame.observed);
    replay_.CountWork(kSolverWork * tensor.elements());
  }
  if (symptom.WrongCount() == 0) return;
  const auto errors = [](const Sighting& sighting) { return sighting.wrong.size(); };
  std::swap(*std::ranges::max_element(symptom.sightings, {}, errors), symptom.sightings.back());

  const TensorInfo* input =
      own.inputs.size() == 1 ? &replay_.program().info(own.inputs[0]) : nullptr;
  if (input != nullptr && (own.layer->formula.period == 1 || own.layer->maps_values) &&
      input->elements() == tensor.elements() && SizeOf(input->type) <= 2 &&
      (!layer.description || layer.description->inputs[0] == own.inputs[0])) {
    symptom.argument_type = input->type;
    symptom.function = [&](ByteSpan values) {
      const Value argument = std::make_shared<const Bytes>(ToBytes(values));
      const Value output =
          replay_.RunAlone(node, sound, {argument, frames[0].inputs[1]}).computed[0];
      return output ? *output : Bytes(tensor.bytes());
    };
  }
  action(symptom);
}

void Search::Examine(const Problem& problem, const std::function<void(const Symptom&)>& action) {
  if (problem.discrepancy.output > 0 || problem.wrong.empty()) return;
  const Memory now{trace_.nodes[problem.node]->inputs, problem.discrepancy.observed};
  Examine(problem.node, {trace_.theory[problem.node].rounding}, ReadsModelInput(problem), {&now, 1},
          action);
}

// A layer that only passes the input on has no arithmetic to get wrong.
void Search::BlameInput(const Symptom& symptom, size_t node, Fault& fault) const {
  if (!symptom.reads_model_input || !replay_.nodes()[node].layer->reshapes) return;
  fault.id = "input-differs";
  fault.summary = "the first layer only passes the input on, and there " + fault.summary;
}

void Search::TrySolved(Problem& problem) {
  const bool has_listed = !problem.best.empty();
  Examine(problem, [&](const Symptom& symptom) {
    for (Fault& fault : Solve(symptom, has_listed)) {
      BlameInput(symptom, problem.node, fault);
      const auto same_part = [&](const Candidate& other) {
        return other.fault->part() == fault.part();
      };
      const bool contrived = fault.parameters > 1 && fault.predicted_bits < kBitsForSwept;
      if (has_listed && (std::ranges::any_of(problem.best, same_part) || contrived)) continue;
      if (fault.predicted_bits < kBitsForUsual && problem.best.empty()) {
        problem.thin.push_back(std::move(fault));
      } else {
        const Fault& kept = found_.emplace_back(std::move(fault));
        Try({.fault = &kept, .nodes = Only(problem.node), .passing = kept.of_one_frame}, problem);
      }
    }
  });
}

// Frames in which the node is right tell less, so they get only half of the room.
void Search::Remember(size_t node) {
  const Replay::Node& own = replay_.nodes()[node];
  if (own.layer == nullptr || own.layer->stateful || !own.layer->isolable ||
      own.outputs.size() != 1 || !assessments_[node].inputs_reliable ||
      !replay_.program().scales.tensors.empty())
    return;
  const std::vector<Observation>& observed = replay_.Observed(own.outputs[0]);
  if (observed.empty() || observed[0].values.empty()) return;
  const NodeRun& run = *trace_.nodes[node];
  const int64_t elements = std::max<int64_t>(replay_.program().info(own.outputs[0]).elements(), 1);
  const int64_t room =
      std::min(kMostValuesOfNode, kMostValuesOfModel / std::ssize(failed_)) / elements;
  const bool telling = run.outcome == NodeRun::Outcome::kDisagrees || run.faults != LayerFaults{};
  std::vector<Memory>& memories = memories_[node];
  if (std::ssize(memories) < (telling ? room : room / 2)) {
    memories.push_back({run.inputs, observed[0]});
  } else {
    partly_remembered_.insert(node);
  }
}

std::vector<Fault> Search::FitAllFrames(size_t node, const LayerFaults& sound) {
  std::vector<Fault> fitting;
  Examine(node, sound, failed_.at(node), memories_[node], [&](const Symptom& symptom) {
    for (const Fault& fault : Faults()) {
      if (fault.kind != Fault::Kind::kInput &&
          (symptom.layer.works_by_value() || fault.rarity != Fault::Rarity::kSwept) &&
          std::ranges::count(fitting, fault.id, &Fault::id) == 0 && symptom.Fits(fault))
        fitting.push_back(fault);
    }
    if (!fitting.empty()) return;
    for (Fault& fault : Solve(symptom, false)) {
      BlameInput(symptom, node, fault);
      if (fault.predicted_bits >= kBitsForUsual) fitting.push_back(std::move(fault));
    }
  });
  return fitting;
}

bool Search::SolveAcrossFrames() {
  for (const auto& [node, memories] : memories_) {
    LayerFaults& faults = trace_.theory[node];
    if (memories.size() < 2) continue;
    std::vector<Fault> fitting = FitAllFrames(node, {faults.rounding});
    // A few errors in the first frame may have been taken for a rounding.
    if (fitting.empty() && faults.rounding != nullptr) {
      fitting = FitAllFrames(node, {});
      if (!fitting.empty()) faults.rounding = nullptr;
    }
    if (!fitting.empty()) faults.lasting = nullptr;
    for (Fault& fault : fitting)
      across_frames_[node].push_back(&found_.emplace_back(std::move(fault)));
  }
  memories_.clear();
  return !across_frames_.empty();
}

}  // namespace bittrue
