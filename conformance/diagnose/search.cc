#include "conformance/diagnose/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {
namespace {

using Kind = Fault::Kind;
using enum NodeRun::Outcome;

// The budget is this many frames' work, within limits of about half a second and four.
constexpr int64_t kBudgetFrames = 500, kLeastBudget = 12'000'000'000,
                  kLargestBudget = 100'000'000'000;

const Fault*& SlotOf(LayerFaults& faults, const Fault& fault) {
  return fault.kind == Kind::kRounding ? faults.rounding : faults.lasting;
}

int Disagrees(const NodeRun& run) { return run.outcome == kDisagrees ? 1 : 0; }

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

void Search::Restart() {
  std::erase_if(hypotheses_,
                [](const Hypothesis& hypothesis) { return hypothesis.bits_needed == 0; });
  for (Hypothesis& hypothesis : hypotheses_) hypothesis.nodes.clear();
  std::iota(adopted_.begin(), adopted_.end(), 0);
  unexplained_.clear();
  state_reliable_ = true;
}

bool Search::Verified(size_t node) const {
  const auto covers = [](const Observation& o) { return o.whole() || o.crc32; };
  return std::ranges::all_of(replay_.nodes()[node].outputs, [&](TensorId id) {
    return std::ranges::any_of(replay_.Observed(id), covers);
  });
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
      if (observed.Against(tensor, *run.computed[k], tolerance).differ())
        return Discrepancy{tensor, *run.computed[k], observed,
                           replay_.program().tensors[id].channel_axis, k};
    }
  }
  return std::nullopt;
}

// The node, then the unverified ones that lead to it, nearest first.
std::vector<size_t> Search::Suspects(size_t node) const {
  std::set<size_t, std::greater<>> found = {node};
  for (const size_t next : found) {
    for (const size_t producer : replay_.nodes()[next].producers) {
      if (!Verified(producer)) found.insert(producer);
    }
  }
  return {found.begin(), found.end()};
}

bool Search::Applies(const Fault& fault, size_t node) {
  const auto [entry, is_new] = applies_.try_emplace({&fault, node});
  if (is_new) entry->second = replay_.Applies(fault, node);
  return entry->second;
}

void Search::AddLocal(size_t node, std::vector<Candidate>& list) {
  for (const Fault& fault : Faults()) {
    // Where values show a fill, its signature tells its extent too.
    const std::optional<Discrepancy> seen =
        fault.kind == Kind::kMemory ? DiscrepancyAt(trace_, node) : std::nullopt;
    if (seen && seen->observed.whole() && seen->expected.size() >= 16) continue;
    if (fault.kind != Kind::kInput && Applies(fault, node))
      list.push_back({&fault, std::span(all_nodes_).subspan(node, 1)});
  }
}

// A kernel's fault shows in all its layers: those of every operator, of one, or of all but one.
const std::vector<std::vector<size_t>>& Search::Reaches(const Fault& fault) {
  const auto [entry, is_new] = reaches_.try_emplace(&fault);
  std::vector<std::vector<size_t>>& reaches = entry->second;
  if (!is_new) return reaches;
  std::vector<size_t> all;
  std::map<std::string, std::vector<size_t>> by_op;
  for (const size_t node : all_nodes_) {
    if (!Applies(fault, node)) continue;
    all.push_back(node);
    const Layer* layer = replay_.nodes()[node].layer;
    by_op[layer == nullptr ? std::to_string(node) : layer->op].push_back(node);
  }
  reaches = {all};
  for (const auto& [op, nodes] : by_op) {
    if (by_op.size() > 1) reaches.push_back(nodes);
    if (by_op.size() > 2 && fault.kind == Kind::kRounding)
      std::ranges::set_difference(all, nodes, std::back_inserter(reaches.emplace_back()));
  }
  return reaches;
}

void Search::AddWide(Kind kind, const std::vector<size_t>& suspects, std::vector<Candidate>& list) {
  for (const Fault& fault : Faults()) {
    const auto could = [&](size_t node) { return Applies(fault, node); };
    if (fault.kind != kind || std::ranges::none_of(suspects, could)) continue;
    for (const std::vector<size_t>& nodes : Reaches(fault)) {
      const auto is_reached = [&](size_t node) { return std::ranges::binary_search(nodes, node); };
      if (std::ranges::any_of(suspects, is_reached)) list.push_back({&fault, nodes, true});
    }
  }
}

void Search::Try(const Candidate& candidate, const Problem& problem, Survivors& best) {
  const size_t node = problem.node;
  const auto faults_of = [&](size_t at) {
    LayerFaults faults = trace_.theory[at];
    if (std::ranges::binary_search(candidate.nodes, at))
      SlotOf(faults, *candidate.fault) = candidate.fault;
    if (candidate.drops_rounding && at == node) faults.rounding = nullptr;
    return faults;
  };
  const bool same_inputs =
      std::all_of(problem.suspects.begin() + 1, problem.suspects.end(),
                  [&](size_t at) { return faults_of(at) == trace_.theory[at]; });
  if (same_inputs &&
      replay_.Refutes(node, *trace_.nodes[node], faults_of(node), problem.observed, problem.wrong))
    return;
  if (same_inputs && candidate.nodes[0] < node) {
    // Most fail in this layer, which spares those before it.
    const Variation alone =
        replay_.Vary(trace_, {&node, 1}, faults_of, [](size_t, const NodeRun&) { return true; });
    if (alone.empty() || alone.at(node)->outcome != kAgrees) return;
  }
  // To survive at all, it must do better than no change.
  const int allowed = best.disagreements - (best.candidates.empty() ? 1 : 0);
  int wrong = 0, were_wrong = 0;  // Of the nodes that it reaches.
  bool solved = false, failed = false;
  Variation variation =
      replay_.Vary(trace_, candidate.nodes, faults_of, [&](size_t at, const NodeRun& run) {
        const NodeRun::Outcome before = trace_.nodes[at]->outcome;
        wrong += run.outcome == kUnobserved && before != kUnobserved ? 1 : Disagrees(run);
        were_wrong += Disagrees(*trace_.nodes[at]);
        solved |= at == node && run.outcome == kAgrees;
        failed =
            wrong > allowed || (at < node ? before == kAgrees && run.outcome != kAgrees : !solved);
        return failed;
      });
  const int disagreements = disagreements_ - were_wrong + wrong;
  if (failed || !solved || disagreements > allowed) return;
  if (disagreements < best.disagreements) best = {{}, std::move(variation), disagreements};
  best.candidates.push_back(candidate);
}

Search::Survivors Search::Simulate(size_t node, Scope scope) {
  const std::vector<size_t> suspects = Suspects(node);
  const Discrepancy discrepancy = DiscrepancyAt(trace_, node).value();
  const Problem problem{node, suspects, discrepancy.observed, WrongElements(discrepancy)};
  Survivors best{.disagreements = disagreements_};
  std::vector<Candidate> candidates;
  AddWide(Kind::kRounding, suspects, candidates);
  if (scope == Scope::kAll) {
    AddWide(Kind::kInput, suspects, candidates);
    AddLocal(node, candidates);
  }
  for (const Candidate& candidate : candidates) Try(candidate, problem, best);

  if (best.candidates.empty() && trace_.theory[node].rounding != nullptr) {
    for (const Candidate& candidate : candidates) {
      if (!candidate.wide) Try({candidate.fault, candidate.nodes, false, true}, problem, best);
    }
  }

  bool complete = true;
  const auto try_within_budget = [&](const std::vector<Candidate>& list) {
    for (const Candidate& candidate : list) {
      complete &= replay_.work() < budget_;
      if (complete) Try(candidate, problem, best);
    }
  };
  const bool explained = !best.candidates.empty() && (best.disagreements == 0 || Verified(node));
  // A layer's own fault is still open to doubt: an unseen layer before it may give the same values.
  if (scope == Scope::kAll && !(explained && best.candidates[0].wide)) {
    for (size_t k = 1; complete && k < suspects.size(); ++k) {
      candidates.clear();
      if (!explained || !replay_.IsSeen(suspects[k])) AddLocal(suspects[k], candidates);
      try_within_budget(candidates);
    }
    candidates.clear();
    if (complete && !explained && suspects.size() > 2) AddWide(Kind::kLayer, suspects, candidates);
    try_within_budget(candidates);
  }
  if (!complete) cut_short_.insert(node);
  best.complete = complete;
  return best;
}

void Search::Apply(const Variation& variation) {
  for (const auto& [node, run] : variation)
    disagreements_ += Disagrees(*run) - Disagrees(*trace_.nodes[node]);
  trace_.Apply(variation);
}

void Search::Adopt(const Survivors& best, size_t node) {
  const Candidate& chosen = best.candidates[0];
  auto position =
      std::ranges::find(adopted_, chosen.fault, [&](size_t k) { return hypotheses_[k].fault; });
  if (position == adopted_.end()) {
    position = adopted_.insert(position, hypotheses_.size());
    hypotheses_.push_back({.fault = chosen.fault});
  }
  Hypothesis* hypothesis = &hypotheses_[*position];
  const bool unseen = !chosen.wide && !replay_.IsSeen(chosen.nodes[0]);
  hypothesis->bits_needed =
      std::max(hypothesis->bits_needed, unseen ? kBitsWhenUnseen : kBitsWhenSeen);
  const auto mention = [&](const std::string& name) {
    if (std::count(hypothesis->alternatives.begin(), hypothesis->alternatives.end(), name) == 0)
      hypothesis->alternatives.push_back(name);
  };
  bool rivals = false, rivals_elsewhere = false;
  for (const Candidate& other : best.candidates) {
    const bool elsewhere = !other.wide && !chosen.wide && other.nodes[0] != chosen.nodes[0];
    if (other.fault->id == chosen.fault->id && !elsewhere) continue;
    mention(other.fault->id +
            (elsewhere ? " in " + Describe(*replay_.nodes()[other.nodes[0]].layer) : ""));
    rivals_elsewhere |= elsewhere && other.fault->kind != Kind::kRounding;
    rivals |=
        elsewhere || other.fault->kind != Kind::kRounding || chosen.fault->kind != Kind::kRounding;
  }
  if (const std::optional<Fault> signature = Signature(node);
      signature && signature->id != chosen.fault->id)
    mention(signature->id);
  Apply(best.variation);
  // Whatever kills a layer gives the same later values, and not all such faults can be simulated.
  const Bytes& output = *trace_.nodes[chosen.nodes[0]]->computed[0];
  const bool dead = std::ranges::adjacent_find(output, std::not_equal_to()) == output.end();
  hypothesis->doubtful |= rivals_elsewhere || (rivals && !replay_.IsSeen(chosen.nodes[0])) ||
                          (unseen && (dead || !best.complete));
  ++adoptions_;
}

std::optional<Fault> Search::Signature(size_t node) const {
  if (replay_.nodes()[node].layer == nullptr) return std::nullopt;
  const std::vector<size_t> suspects = Suspects(node);
  const bool inputs_verified =
      std::all_of(suspects.begin() + 1, suspects.end(), [&](size_t suspect) {
        const Layer* layer = replay_.nodes()[suspect].layer;
        return layer == nullptr || layer->reshapes;
      });
  const Discrepancy discrepancy = DiscrepancyAt(trace_, node).value();
  std::optional<Fault> fault = MemorySignature(discrepancy, inputs_verified);
  if (fault) fault->output = discrepancy.output;
  return fault;
}

bool Search::CouldBeRounding(size_t node, const NodeRun& flipped, size_t output) {
  const TensorInfo& tensor = replay_.program().info(replay_.nodes()[node].outputs[output]);
  const Bytes& before = *trace_.nodes[node]->computed[output];
  const Observation after{*flipped.computed[output]};
  const std::vector<int64_t> wrong = WrongElements({tensor, before, after});
  const double value = LoadReal(tensor.type, after.values.data(), wrong.at(0));
  if (wrong.size() > 1 || std::abs(value - LoadReal(tensor.type, before.data(), wrong[0])) > 1)
    return false;
  // A multiplier of 15 bits can move a 16-bit value by a whole step.
  const std::optional<double> exact = replay_.Unrounded(node, *trace_.nodes[node], wrong[0]);
  return !exact || std::abs(*exact - value) < (SizeOf(tensor.type) == 1 ? 0.6 : 1.5);
}

bool Search::Recognise(size_t node) {
  std::optional<Fault> fault = Signature(node);
  if (!fault) return false;
  LayerFaults faults = trace_.theory[node];
  faults.passing = &signatures_.emplace_back(std::move(*fault));
  const Variation variation = replay_.Vary(trace_, {&node, 1}, [&](size_t) { return faults; });
  const NodeRun& run = *variation.at(node);
  if (run.outcome != kAgrees) return false;
  hypotheses_.push_back({faults.passing, {node}});
  hypotheses_.back().could_be_rounding = CouldBeRounding(node, run, faults.passing->output);
  Apply(variation);
  return true;
}

void Search::GiveUp(size_t node) {
  const std::optional<Discrepancy> discrepancy = DiscrepancyAt(trace_, node);
  if (!discrepancy || unexplained_.contains(node)) return;
  Hypothesis& hypothesis = unexplained_[node] = {.nodes = {node},
                                                 .hints = DescribePattern(*discrepancy),
                                                 .doubtful = !discrepancy->observed.whole()};
  const std::vector<size_t> suspects = Suspects(node);
  const auto layers = std::count_if(suspects.begin() + 1, suspects.end(), [&](size_t suspect) {
    return replay_.nodes()[suspect].layer != nullptr;
  });
  if (layers > 0) {
    hypothesis.hints.push_back(fmt::format(
        "the fault may lie earlier, in {} not wholly compared; `bisect` narrows that down",
        Counted(layers, "layer")));
  }
  if (cut_short_.contains(node))
    hypothesis.hints.emplace_back("not every fault was tried in every such layer");
}

double Search::Gain(const Trace& with, const Trace& without, const std::set<size_t>& direct) const {
  // A later layer's errors follow from an earlier one's, so they do not add up.
  double bits = 0;
  for (size_t node = 0; node < with.nodes.size(); ++node) {
    if (with.nodes[node]->outcome != kAgrees) continue;
    if (const std::optional<Discrepancy> discrepancy = DiscrepancyAt(without, node))
      bits = std::max(bits, Surprise(*discrepancy, direct.contains(node)));
  }
  return bits;
}

// Takes the fault out again, to see where it matters and how much evidence it accounts for.
void Search::Weigh(Hypothesis& hypothesis) {
  std::vector<size_t> nodes;
  std::ranges::copy_if(all_nodes_, std::back_inserter(nodes), [&](size_t node) {
    return SlotOf(trace_.theory[node], *hypothesis.fault) == hypothesis.fault;
  });
  Trace without = trace_;
  without.Apply(replay_.Vary(trace_, nodes, [&](size_t node) {
    LayerFaults faults = trace_.theory[node];
    SlotOf(faults, *hypothesis.fault) = nullptr;
    return faults;
  }));
  std::set<size_t> direct;
  std::string evidence;
  for (size_t node = 0; node < trace_.nodes.size(); ++node) {
    const NodeRun& run = *trace_.nodes[node];
    const NodeRun& other = *without.nodes[node];
    const bool changed = !run.computed.empty() && run.computed[0] && other.computed[0] &&
                         *run.computed[0] != *other.computed[0];
    if (!changed) continue;
    const bool has_fault = std::ranges::binary_search(nodes, node);
    if (has_fault) hypothesis.nodes.insert(node);
    if (has_fault && run.inputs == other.inputs) direct.insert(node);
    if (run.outcome == kAgrees) evidence.assign(run.computed[0]->begin(), run.computed[0]->end());
  }
  if (hypothesis.counted.insert(std::hash<std::string>()(evidence)).second)
    hypothesis.bits += Gain(trace_, without, direct);
}

const Trace& Search::ExplainFrame(Scope scope) {
  for (LayerFaults& faults : trace_.theory) faults.passing = nullptr;
  trace_ = replay_.Run(trace_.theory);
  disagreements_ = 0;
  for (const auto& run : trace_.nodes) disagreements_ += Disagrees(*run);
  std::set<size_t> settled;
  for (size_t node = 0; node < all_nodes_.size();) {
    Assess(node);
    if (settled.contains(node) || !assessments_[node].inputs_reliable ||
        !DiscrepancyAt(trace_, node)) {
      ++node;
      continue;
    }
    const bool worth_trying = scope != Scope::kNoNewFaults && !unexplained_.contains(node);
    const Survivors best = worth_trying ? Simulate(node, scope) : Survivors();
    if (best.candidates.empty()) {
      if (scope == Scope::kRounding || !Recognise(node)) settled.insert(node);
      continue;
    }
    Adopt(best, node);
    node = best.variation.begin()->first;
    // An earlier layer may have had this fault and one of its own.
    const Kind kind = best.candidates[0].fault->kind;
    if (kind == Kind::kRounding || kind == Kind::kInput)
      settled.erase(settled.lower_bound(node), settled.end());
  }
  for (const size_t node : settled) GiveUp(node);
  for (const size_t position : adopted_) {
    Hypothesis& hypothesis = hypotheses_[position];
    if (hypothesis.nodes.empty() || hypothesis.bits < hypothesis.bits_needed ||
        replay_.work() < budget_)
      Weigh(hypothesis);
  }

  for (const size_t node : all_nodes_) {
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
