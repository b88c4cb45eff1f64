#include "conformance/diagnose/search.h"

#include <algorithm>
#include <cmath>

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

int Disagreements(const Trace& trace) {
  return static_cast<int>(
      std::count_if(trace.nodes.begin(), trace.nodes.end(),
                    [](const auto& run) { return run->outcome == kDisagrees; }));
}

}  // namespace

Search::Search(Replay& replay, std::map<TensorId, double> tolerances)
    : replay_(replay),
      tolerances_(std::move(tolerances)),
      budget_(std::clamp(kBudgetFrames * replay.program().macs(), kLeastBudget, kLargestBudget)),
      trace_{Theory(replay.nodes().size())} {}

void Search::Restart() {
  std::erase_if(leads_, [](const Lead& lead) { return lead.bits_needed == 0; });
  for (Lead& lead : leads_) lead.nodes.clear();
  unexplained_.clear();
  state_reliable_ = true;
}

bool Search::Verified(size_t node) const {
  const std::vector<TensorId>& outputs = replay_.nodes()[node].outputs;
  return std::all_of(outputs.begin(), outputs.end(), [&](TensorId id) {
    const std::vector<Observation>& all = replay_.Observed(id);
    return std::any_of(all.begin(), all.end(),
                       [](const Observation& o) { return o.whole() || o.crc32; });
  });
}

bool Search::InputsReliable(size_t node, const Trace& trace,
                            const std::vector<bool>& reliable) const {
  const Replay::Node& own = replay_.nodes()[node];
  if (own.layer != nullptr && own.layer->stateful && !state_reliable_) return false;
  // It reads more than its inputs, so anything wrong before it may reach it.
  for (size_t before = 0; own.layer != nullptr && !own.layer->isolable && before < node; ++before) {
    if (trace.nodes[before]->outcome == kDisagrees || trace.theory[before] != LayerFaults{})
      return false;
  }
  return std::all_of(own.producers.begin(), own.producers.end(),
                     [&](size_t producer) { return reliable[producer]; });
}

std::vector<bool> Search::Reliability(const Trace& trace) const {
  std::vector<bool> reliable(trace.nodes.size());
  for (size_t node = 0; node < reliable.size(); ++node) {
    const NodeRun& run = *trace.nodes[node];
    const std::vector<TensorId>& outputs = replay_.nodes()[node].outputs;
    const bool dumped = std::all_of(outputs.begin(), outputs.end(),
                                    [&](TensorId id) { return replay_.IsDumpedWhole(id); });
    const bool computed = std::count(run.computed.begin(), run.computed.end(), nullptr) == 0;
    reliable[node] = dumped || (computed && run.outcome != kDisagrees &&
                                (Verified(node) || InputsReliable(node, trace, reliable)));
  }
  return reliable;
}

Value Search::ReliableValue(TensorId id) const {
  const std::optional<size_t> node = replay_.NodeOf(id);
  return node && Reliability(trace_)[*node] ? replay_.Read(trace_, id) : nullptr;
}

std::optional<Discrepancy> Search::DiscrepancyAt(const Trace& trace, size_t node) const {
  const NodeRun& run = *trace.nodes[node];
  for (size_t k = 0; run.outcome == kDisagrees && k < run.computed.size(); ++k) {
    const TensorId id = replay_.nodes()[node].outputs[k];
    const TensorInfo& tensor = replay_.program().info(id);
    const double tolerance = tolerances_.contains(id) ? tolerances_.at(id) : 0;
    for (const Observation& observed : replay_.Observed(id)) {
      if (observed.Against(tensor, *run.computed[k], tolerance).differ())
        return Discrepancy{tensor, *run.computed[k], observed, IsPlanar(replay_.program()), k};
    }
  }
  return std::nullopt;
}

std::optional<size_t> Search::FirstOpen(const std::set<size_t>& settled) const {
  const std::vector<bool> reliable = Reliability(trace_);
  for (size_t node = 0; node < reliable.size(); ++node) {
    if (!settled.contains(node) && InputsReliable(node, trace_, reliable) &&
        DiscrepancyAt(trace_, node))
      return node;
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
    if (fault.kind != Kind::kInput && Applies(fault, node)) list.push_back({&fault, {node}});
  }
}

// A kernel's fault shows in all its layers: those of every operator, of one, or of all but one.
void Search::AddWide(Kind kind, const std::vector<size_t>& suspects, std::vector<Candidate>& list) {
  for (const Fault& fault : Faults()) {
    if (fault.kind != kind) continue;
    const auto could = [&](size_t node) { return Applies(fault, node); };
    if (std::none_of(suspects.begin(), suspects.end(), could)) continue;
    std::vector<size_t> all;
    std::set<std::string> ops;
    const auto op_of = [&](size_t node) {
      return kind == Kind::kInput ? std::to_string(node) : replay_.nodes()[node].layer->op;
    };
    for (size_t node = 0; node < replay_.nodes().size(); ++node) {
      if (!could(node)) continue;
      all.push_back(node);
      ops.insert(op_of(node));
    }
    const auto add = [&](const std::string& op, bool only) {
      std::vector<size_t> nodes;
      std::copy_if(all.begin(), all.end(), std::back_inserter(nodes),
                   [&](size_t node) { return (op_of(node) == op) == only; });
      if (std::find_first_of(nodes.begin(), nodes.end(), suspects.begin(), suspects.end()) !=
          nodes.end())
        list.push_back({&fault, nodes, true});
    };
    add("", false);
    for (const std::string& op : ops) {
      if (ops.size() > 1) add(op, true);
      if (ops.size() > 2 && kind == Kind::kRounding) add(op, false);
    }
  }
}

void Search::Try(const Candidate& candidate, const Problem& problem, Survivors& best) {
  const size_t node = problem.node;
  Theory theory = trace_.theory;
  for (const size_t at : candidate.nodes) SlotOf(theory[at], *candidate.fault) = candidate.fault;
  if (candidate.drops_rounding) theory[node].rounding = nullptr;
  const bool same_inputs = std::all_of(problem.suspects.begin() + 1, problem.suspects.end(),
                                       [&](size_t at) { return theory[at] == trace_.theory[at]; });
  if (same_inputs &&
      replay_.Refutes(node, *trace_.nodes[node], theory[node], problem.observed, problem.wrong))
    return;
  // To survive at all, it must do better than no change.
  const int allowed = best.disagreements - (best.candidates.empty() ? 1 : 0);
  int disagreements = 0;
  bool failed = false;
  Trace trace = replay_.Run(std::move(theory), &trace_, [&](size_t at, const NodeRun& run) {
    const NodeRun::Outcome before = trace_.nodes[at]->outcome;
    disagreements +=
        run.outcome == kDisagrees || (run.outcome == kUnobserved && before != kUnobserved) ? 1 : 0;
    failed = disagreements > allowed ||
             (run.outcome != kAgrees && (at == node || (at < node && before == kAgrees)));
    return failed;
  });
  if (failed) return;
  if (disagreements < best.disagreements) best = {{}, std::move(trace), disagreements};
  best.candidates.push_back(candidate);
}

const Fault* Search::Simulate(size_t node, Scope scope) {
  const std::vector<size_t> suspects = Suspects(node);
  const Discrepancy discrepancy = DiscrepancyAt(trace_, node).value();
  const Problem problem{node, suspects, discrepancy.observed, WrongElements(discrepancy)};
  Survivors best{.disagreements = Disagreements(trace_)};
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
  if (best.candidates.empty()) return nullptr;
  const Fault* fault = best.candidates[0].fault;
  Adopt(std::move(best), node, complete);
  return fault;
}

void Search::Adopt(Survivors best, size_t node, bool complete) {
  const Candidate& chosen = best.candidates[0];
  auto lead = std::find_if(leads_.begin(), leads_.end(),
                           [&](const Lead& l) { return l.fault == chosen.fault; });
  if (lead == leads_.end()) lead = leads_.insert(lead, Lead{.fault = chosen.fault});
  const bool unseen = !chosen.wide && !replay_.IsSeen(chosen.nodes[0]);
  lead->bits_needed = std::max(lead->bits_needed, unseen ? kBitsWhenUnseen : kBitsWhenSeen);
  const auto mention = [&](const std::string& name) {
    if (std::count(lead->alternatives.begin(), lead->alternatives.end(), name) == 0)
      lead->alternatives.push_back(name);
  };
  bool rivals = false, rivals_elsewhere = false;
  for (const Candidate& other : best.candidates) {
    const bool elsewhere = !other.wide && !chosen.wide && other.nodes != chosen.nodes;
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
  // Whatever kills a layer gives the same later values, and not all such faults can be simulated.
  const Bytes& output = *best.trace.nodes[chosen.nodes[0]]->computed[0];
  const bool dead =
      std::adjacent_find(output.begin(), output.end(), std::not_equal_to()) == output.end();
  lead->doubtful |= rivals_elsewhere || (rivals && !replay_.IsSeen(chosen.nodes[0])) ||
                    (unseen && (dead || !complete));
  trace_ = std::move(best.trace);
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

bool Search::CouldBeRounding(size_t node, const Trace& flipped, size_t output) {
  const TensorInfo& tensor = replay_.program().info(replay_.nodes()[node].outputs[output]);
  const Bytes& before = *trace_.nodes[node]->computed[output];
  const Observation after{*flipped.nodes[node]->computed[output]};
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
  Theory theory = trace_.theory;
  theory[node].passing = &signatures_.emplace_back(std::move(*fault));
  Trace trace = replay_.Run(theory, &trace_);
  if (trace.nodes[node]->outcome != kAgrees) return false;
  leads_.push_back({theory[node].passing, {node}});
  leads_.back().could_be_rounding = CouldBeRounding(node, trace, theory[node].passing->output);
  trace_ = std::move(trace);
  return true;
}

void Search::GiveUp(size_t node) {
  const std::optional<Discrepancy> discrepancy = DiscrepancyAt(trace_, node);
  if (!discrepancy || unexplained_.contains(node)) return;
  Lead& lead = unexplained_[node] = {.nodes = {node}, .hints = DescribePattern(*discrepancy)};
  const std::vector<size_t> suspects = Suspects(node);
  const auto layers = std::count_if(suspects.begin() + 1, suspects.end(), [&](size_t suspect) {
    return replay_.nodes()[suspect].layer != nullptr;
  });
  if (layers > 0) {
    lead.hints.push_back(fmt::format(
        "the fault may lie earlier, in {} not wholly compared; `bisect` narrows that down",
        Counted(layers, "layer")));
  }
  if (cut_short_.contains(node))
    lead.hints.emplace_back("not every fault was tried in every such layer");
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
void Search::Weigh(Lead& lead) {
  Theory theory = trace_.theory;
  std::set<size_t> nodes, direct;
  for (size_t node = 0; node < theory.size(); ++node) {
    const Fault*& slot = SlotOf(theory[node], *lead.fault);
    if (slot != lead.fault) continue;
    slot = nullptr;
    nodes.insert(node);
  }
  const Trace without = replay_.Run(std::move(theory), &trace_);
  std::string evidence;
  for (size_t node = 0; node < trace_.nodes.size(); ++node) {
    const NodeRun& run = *trace_.nodes[node];
    const NodeRun& other = *without.nodes[node];
    const bool changed = !run.computed.empty() && run.computed[0] && other.computed[0] &&
                         *run.computed[0] != *other.computed[0];
    if (!changed) continue;
    if (nodes.contains(node)) lead.nodes.insert(node);
    if (nodes.contains(node) && run.inputs == other.inputs) direct.insert(node);
    if (run.outcome == kAgrees) evidence.assign(run.computed[0]->begin(), run.computed[0]->end());
  }
  if (lead.counted.insert(std::hash<std::string>()(evidence)).second)
    lead.bits += Gain(trace_, without, direct);
}

const Trace& Search::ExplainFrame(Scope scope) {
  for (LayerFaults& faults : trace_.theory) faults.passing = nullptr;
  trace_ = replay_.Run(trace_.theory);
  std::set<size_t> settled;
  while (const std::optional<size_t> node = FirstOpen(settled)) {
    const bool worth_trying = scope != Scope::kNoNewFaults && !unexplained_.contains(*node);
    const Fault* adopted = worth_trying ? Simulate(*node, scope) : nullptr;
    // An earlier layer may have had this fault and one of its own.
    if (adopted != nullptr && (adopted->kind == Kind::kRounding || adopted->kind == Kind::kInput))
      settled.clear();
    if (adopted == nullptr && (scope == Scope::kRounding || !Recognise(*node)))
      settled.insert(*node);
  }
  for (const size_t node : settled) GiveUp(node);
  for (Lead& lead : leads_) {
    if (lead.bits_needed > 0 &&
        (lead.nodes.empty() || lead.bits < lead.bits_needed || replay_.work() < budget_))
      Weigh(lead);
  }

  const std::vector<bool> reliable = Reliability(trace_);
  for (size_t node = 0; node < reliable.size(); ++node) {
    const Layer* layer = replay_.nodes()[node].layer;
    if (layer == nullptr || !layer->stateful) continue;
    state_reliable_ &= InputsReliable(node, trace_, reliable) &&
                       trace_.nodes[node]->outcome != kDisagrees &&
                       trace_.theory[node] == LayerFaults{};
  }
  return trace_;
}

}  // namespace bittrue
