#include "conformance/diagnose/search.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/faults/hints.h"
#include "conformance/faults/signatures.h"

namespace bittrue {
namespace {

using enum NodeRun::Outcome;

// The budget is this many frames' work, within limits of about half a second and four.
constexpr int64_t kBudgetFrames = 500, kLeastBudget = 12'000'000'000,
                  kLargestBudget = 100'000'000'000;

}  // namespace

Search::Search(Replay& replay, std::map<TensorId, double> tolerances)
    : replay_(replay),
      tolerances_(std::move(tolerances)),
      budget_(std::clamp(kBudgetFrames * replay.program().macs(), kLeastBudget, kLargestBudget)),
      trace_{Theory(replay.nodes().size())},
      assessments_(replay.nodes().size()),
      all_nodes_(replay.nodes().size()) {
  std::iota(all_nodes_.begin(), all_nodes_.end(), 0);
}

const Fault*& Search::SlotOf(LayerFaults& faults, const Fault& fault, bool passing) {
  return passing                                ? faults.passing
         : fault.kind == Fault::Kind::kRounding ? faults.rounding
                                                : faults.lasting;
}

void Search::Restart() {
  for (Hypothesis& hypothesis : lasting_) hypothesis.nodes.clear();
  passing_.clear();
  unexplained_.clear();
  state_reliable_ = true;
}

std::vector<Hypothesis> Search::hypotheses() const {
  std::vector<Hypothesis> all(lasting_.begin(), lasting_.end());
  Append(all, passing_);
  return all;
}

bool Search::has_slight_errors() const {
  return std::ranges::any_of(unexplained_, [](const auto& entry) { return entry.second.slight; });
}

bool Search::Verified(size_t node) const {
  const auto covers = [](const Observation& o) { return o.whole() || o.crc32; };
  return std::ranges::all_of(replay_.nodes()[node].outputs, [&](TensorId id) {
    return std::ranges::any_of(replay_.Observed(id), covers);
  });
}

// The model's input is taken to be the one given.
bool Search::InputsVerified(const Problem& problem) const {
  return std::all_of(problem.suspects.begin() + 1, problem.suspects.end(), [&](size_t suspect) {
    const Layer* layer = replay_.nodes()[suspect].layer;
    return layer == nullptr || layer->reshapes;
  });
}

bool Search::ReadsModelInput(const Problem& problem) const {
  return InputsVerified(problem) && replay_.nodes()[problem.suspects.back()].layer == nullptr;
}

// The nodes before it must have been assessed.
void Search::Assess(size_t node) {
  const Replay::Node& own = replay_.nodes()[node];
  const NodeRun& run = *trace_.nodes[node];
  const bool clean_before = node == 0 || assessments_[node - 1].clean;
  // Anything wrong before it may reach a layer that reads more than its inputs.
  const bool exposed = own.layer != nullptr && ((own.layer->stateful && !state_reliable_) ||
                                                (!own.layer->isolable && !clean_before));
  const bool inputs_reliable = !exposed && std::ranges::all_of(own.producers, [&](size_t producer) {
    return assessments_[producer].outputs_reliable;
  });
  const bool dumped =
      std::ranges::all_of(own.outputs, [&](TensorId id) { return replay_.IsDumpedWhole(id); });
  const bool computed = std::count(run.computed.begin(), run.computed.end(), nullptr) == 0;
  assessments_[node] = {
      .clean = clean_before && run.outcome != kDisagrees && run.faults == LayerFaults{},
      .inputs_reliable = inputs_reliable,
      .outputs_reliable =
          dumped || (computed && run.outcome != kDisagrees && (Verified(node) || inputs_reliable))};
}

Value Search::ReliableValue(TensorId id) const {
  const std::optional<size_t> node = replay_.NodeOf(id);
  return node && assessments_[*node].outputs_reliable ? replay_.Read(trace_, id) : nullptr;
}

std::optional<Discrepancy> Search::DiscrepancyAt(const Trace& trace, size_t node) const {
  const NodeRun& run = *trace.nodes[node];
  for (size_t k = 0; run.outcome == kDisagrees && k < run.computed.size(); ++k) {
    const TensorId id = replay_.nodes()[node].outputs[k];
    const TensorInfo& tensor = replay_.program().info(id);
    const double tolerance = tolerances_.contains(id) ? tolerances_.at(id) : 0;
    for (const Observation& observed : replay_.Observed(id)) {
      if (tolerance == 0 ? !observed.Agrees(tensor, *run.computed[k])
                         : observed.Against(tensor, *run.computed[k], tolerance).differ())
        return Discrepancy{tensor, *run.computed[k], observed,
                           replay_.program().tensors[id].channel_axis, k};
    }
  }
  return std::nullopt;
}

Search::Problem Search::ProblemAt(size_t node) const {
  // The node, then the unverified ones that lead to it, nearest first.
  std::set<size_t, std::greater<>> suspects = {node};
  for (const size_t next : suspects) {
    for (const size_t producer : replay_.nodes()[next].producers) {
      if (!Verified(producer)) suspects.insert(producer);
    }
  }
  const Discrepancy d = DiscrepancyAt(trace_, node).value();
  Problem problem{node, {suspects.begin(), suspects.end()}, d, d.WrongElements()};
  if (!d.observed.values.empty())
    problem.sample = SampleOf(problem.wrong, d.observed.known, d.tensor.elements(), 12, 12);
  problem.one_value = d.HoldOneValue(problem.wrong);
  problem.could_be_permutation = d.CouldBePermutation();
  problem.disagreements = disagreements_;
  return problem;
}

void Search::Apply(const Variation& variation) {
  for (const auto& [node, run] : variation)
    disagreements_ += (run->outcome == kDisagrees) - (trace_.nodes[node]->outcome == kDisagrees);
  trace_.Apply(variation);
}

// Whether it is right for the inputs that the nodes before it should have given, though their dumps
// are others. Then those dumps are not what it read, and any fault that fitted would be made up.
bool Search::IgnoredItsDumpedInput(size_t node) {
  const Replay::Node& own = replay_.nodes()[node];
  const NodeRun& run = *trace_.nodes[node];
  std::vector<Value> inputs = run.inputs;
  for (size_t k = 0; k < own.inputs.size(); ++k) {
    const std::optional<size_t> producer = replay_.NodeOf(own.inputs[k]);
    if (!producer || !replay_.IsDumpedWhole(own.inputs[k])) continue;
    const NodeRun& before = *trace_.nodes[*producer];
    const LayerFaults sound{before.faults.rounding};
    const std::vector<TensorId>& outputs = replay_.nodes()[*producer].outputs;
    const Value right =
        (before.faults == sound ? before : replay_.RunAlone(*producer, sound, before.inputs))
            .computed[std::ranges::find(outputs, own.inputs[k]) - outputs.begin()];
    if (right && inputs[k] && *right != *inputs[k]) inputs[k] = right;
  }
  return inputs != run.inputs && replay_.RunAlone(node, run.faults, inputs).outcome == kAgrees;
}

std::optional<Fault> Search::Signature(const Problem& problem) const {
  if (replay_.nodes()[problem.node].layer == nullptr) return std::nullopt;
  return MemorySignature(problem.discrepancy, InputsVerified(problem));
}

// Arithmetic that gave a fill pattern in every place would be a coincidence.
bool Search::IsPainted(const Problem& problem) const {
  const Observation& observed = problem.discrepancy.observed;
  const Bytes& values = observed.values;
  return observed.whole() &&
         std::ranges::adjacent_find(values, std::not_equal_to()) == values.end() &&
         IsPaint(values[0]) && Signature(problem);
}

// What memory held before: the input or this output of the last frame, or another tensor.
void Search::TryOlderValues(Problem& problem) {
  constexpr size_t kLayersBack = 8;
  TryOlderInput(problem);
  const std::vector<Replay::Node>& nodes = replay_.nodes();
  const Discrepancy& d = problem.discrepancy;
  if (nodes[problem.node].layer == nullptr) return;
  std::vector<std::pair<Value, std::string>> older;
  for (const Value& value : replay_.Earlier(nodes[problem.node].outputs[d.output]))
    older.emplace_back(value, "the values of the frame before");
  for (size_t node = problem.node; node-- > 0 && node + kLayersBack >= problem.node;) {
    for (const Value& value : trace_.nodes[node]->outputs) {
      older.emplace_back(value, nodes[node].layer == nullptr
                                    ? "the model's input"
                                    : "the output of " + Describe(*nodes[node].layer));
    }
  }
  for (const auto& [value, whose] : older) {
    std::optional<Fault> fault = value ? StaleOutput(d, *value, whose) : std::nullopt;
    if (!fault) continue;
    const std::optional<Fault> signature = Signature(problem);
    if (signature && signature->id == "stale-cache-lines" && signature->doubt.empty()) return;
    return TryPassing(std::move(*fault), problem);
  }
}

void Search::TryPassing(Fault fault, Problem& problem) {
  fault.output = problem.discrepancy.output;
  Try({.fault = &found_.emplace_back(std::move(fault)),
       .nodes = Only(problem.node),
       .passing = true},
      problem);
}

// Looks for a fault of this frame alone.
void Search::Recognise(Problem& problem) {
  std::optional<Fault> signature = Signature(problem);
  if (signature && problem.thin.empty() && !IsPainted(problem))
    Examine(problem, [&](const Symptom& symptom) {
      problem.thin = Solve(symptom, problem.wrong.size() > 1);
    });
  std::vector<Fault> faults = std::move(problem.thin);
  // Only a clamp or a region is as simple as a fault of memory.
  const auto is_less_simple = [](const Fault& fault) {
    return fault.part() != FaultPart::kClamp && fault.part() != FaultPart::kRegion;
  };
  if (signature) faults.insert(std::ranges::find_if(faults, is_less_simple), std::move(*signature));
  for (Fault& fault : faults) TryPassing(std::move(fault), problem);
}

// Whether any further fault that fitted this node would be made up.
bool Search::IsBeyondHelp(size_t node) {
  const NodeRun& run = *trace_.nodes[node];
  const Fault* lasting = run.faults.lasting;
  // Solved numbers may be a little off, and another fault may be missing in this frame.
  return (lasting != nullptr &&
          (lasting->rarity == Fault::Rarity::kSolved ||
           replay_.RunAlone(node, {run.faults.rounding}, run.inputs).outcome == kAgrees)) ||
         IgnoredItsDumpedInput(node);
}

void Search::Seek(Problem& problem, Scope scope) {
  const size_t node = problem.node;
  if (const auto found = across_frames_.find(node); found != across_frames_.end()) {
    for (const Fault* fault : found->second) Try({fault, Only(node)}, problem);
  }
  // Values of an earlier time come first, since a solver would only restate them.
  if (problem.best.empty() && scope != Scope::kRounding) TryOlderValues(problem);
  if (!problem.best.empty()) return;
  if (scope <= Scope::kRounding && !unexplained_.contains(node) && !IsPainted(problem)) {
    TryListed(problem, scope);
    if (scope == Scope::kAll && !failed_.contains(node)) TrySolved(problem);
    if (scope == Scope::kAll) TryUnseen(problem);
  }
  if (!problem.complete) cut_short_.insert(node);
  if (!problem.best.empty() && !problem.best[0].passing) return;
  failed_.emplace(node, ReadsModelInput(problem));
  if (problem.best.empty() && scope != Scope::kRounding) Recognise(problem);
}

void Search::GiveUp(size_t node) {
  if (!DiscrepancyAt(trace_, node) || unexplained_.contains(node)) return;
  if (IgnoredItsDumpedInput(node)) {
    unexplained_[node] = {.nodes = {node},
                          .hints = {"it is right for the input that it should have had, so the "
                                    "dump of that input is not what it read"},
                          .ignored_its_input = true};
    return;
  }
  const Problem problem = ProblemAt(node);
  const Discrepancy& d = problem.discrepancy;
  failed_.emplace(node, ReadsModelInput(problem));
  // Numbers that were solved from other frames can tip a near tie in this one.
  const Fault* lasting = trace_.theory[node].lasting;
  if (partly_remembered_.contains(node) && lasting != nullptr &&
      lasting->rarity == Fault::Rarity::kSolved && d.LargestError(problem.wrong) == 1 &&
      100 * std::ssize(problem.wrong) <= d.KnownCount()) {
    std::vector<std::string>& hints =
        std::ranges::find(lasting_, lasting, &Hypothesis::fault)->hints;
    if (hints.empty())
      hints.emplace_back(
          "the numbers are from the first frames; in later ones they miss a few values by one "
          "step");
    return;
  }
  DoubtBefore(problem);
  Hypothesis& hypothesis = unexplained_[node] = {.nodes = {node},
                                                 .hints = DescribeErrors(d),
                                                 .doubtful = !d.observed.whole(),
                                                 .slight = d.LargestError(problem.wrong) <= 1};
  Examine(problem, [&](const Symptom& symptom) {
    if (std::optional<std::string> hint = DescribeOtherInput(symptom))
      hypothesis.hints.push_back(std::move(*hint));
  });
  const auto layers =
      std::count_if(problem.suspects.begin() + 1, problem.suspects.end(),
                    [&](size_t suspect) { return replay_.nodes()[suspect].layer != nullptr; });
  if (layers > 0) {
    hypothesis.hints.push_back(fmt::format("the fault may lie earlier, in {} not wholly compared",
                                           Counted(layers, "layer")));
  }
  if (cut_short_.contains(node))
    hypothesis.hints.emplace_back("not every fault was tried in every such layer");
}

const Trace& Search::ExplainFrame(Scope scope) {
  for (LayerFaults& faults : trace_.theory) faults.passing = nullptr;
  trace_ = replay_.Run(trace_.theory);
  disagreements_ = 0;
  for (const auto& run : trace_.nodes) disagreements_ += run->outcome == kDisagrees;
  std::set<size_t> settled;
  for (size_t node = 0; node < all_nodes_.size();) {
    Assess(node);
    if (settled.contains(node) || !assessments_[node].inputs_reliable ||
        !DiscrepancyAt(trace_, node)) {
      ++node;
      continue;
    }
    Problem problem = ProblemAt(node);
    if (!IsBeyondHelp(node)) Seek(problem, scope);
    if (problem.best.empty()) {
      settled.insert(node);
      continue;
    }
    Adopt(problem);
    node = problem.variation.begin()->first;
    // An earlier layer may have had this fault and one of its own.
    if (problem.best[0].wide) settled.erase(settled.lower_bound(node), settled.end());
  }
  for (const size_t node : settled) GiveUp(node);

  for (Hypothesis& hypothesis : lasting_) {
    if (hypothesis.nodes.empty() || hypothesis.bits < hypothesis.bits_needed ||
        replay_.work() < budget_)
      Weigh(hypothesis);
  }

  for (const size_t node : all_nodes_) {
    if (scope == Scope::kRemembering && failed_.contains(node)) Remember(node);
    const Layer* layer = replay_.nodes()[node].layer;
    if (layer == nullptr || !layer->stateful) continue;
    state_reliable_ &= assessments_[node].inputs_reliable &&
                       trace_.nodes[node]->outcome != kDisagrees &&
                       trace_.theory[node] == LayerFaults{};
  }
  for (const size_t node : all_nodes_) Assess(node);  // With what is now known of the state.
  return trace_;
}

}  // namespace bittrue
