// The faults that fit the first node that disagrees.
#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "conformance/diagnose/search.h"

namespace bittrue {
namespace {

using Kind = Fault::Kind;
using Rarity = Fault::Rarity;
using enum NodeRun::Outcome;

// Of trying a fault on a few values, beside a multiplication.
constexpr int64_t kSampleWork = 100'000;
constexpr size_t kMostSwappedInputs = 8;

// Each of the model's inputs that is among `values` holds that instead.
Fault InputFault(std::string id, std::string summary,
                 std::map<const TensorInfo*, std::function<ByteSpan()>> values) {
  return {std::move(id), std::move(summary), Kind::kInput,
          [values = std::move(values)](AlteredLayer& input) {
            const auto found = values.find(&input.output);
            if (found == values.end()) return false;
            input.alter_output = [read = found->second](const LayerFrame&, Bytes& bytes) {
              bytes = ToBytes(read());
            };
            return true;
          },
          Rarity::kUsual};
}

}  // namespace

bool Search::Applies(const Fault& fault, size_t node) {
  const auto [entry, is_new] = applies_.try_emplace({&fault, node});
  if (is_new) entry->second = replay_.Applies(fault, node);
  return entry->second;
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
  // Where the evidence does not tell, a fault of one kernel is likelier than one of all.
  if (fault.kind == Kind::kLayer) std::rotate(reaches.begin(), reaches.begin() + 1, reaches.end());
  return reaches;
}

// True if these faults cannot give the values seen. False means nothing.
bool Search::Refutes(const Problem& problem, const LayerFaults& faults) {
  const Discrepancy& d = problem.discrepancy;
  for (const Fault* fault : {faults.lasting, faults.passing}) {
    if (fault != nullptr && !fault->needs_description()) return false;
  }
  if (d.output > 0 || problem.sample.empty()) return false;
  const AlteredLayer layer = replay_.Altered(problem.node, faults);
  replay_.CountWork(kSampleWork);
  return layer.description &&
         Contradicts(layer, replay_.Operands(problem.node, trace_.nodes[problem.node]->inputs)[0],
                     problem.sample, [&](int64_t i) { return static_cast<int64_t>(d.Actual(i)); });
}

void Search::Try(const Candidate& candidate, Problem& problem) {
  const size_t node = problem.node;
  const auto faults_of = [&](size_t at) {
    LayerFaults faults = trace_.theory[at];
    if (std::ranges::binary_search(candidate.nodes, at))
      SlotOf(faults, *candidate.fault, candidate.passing) = candidate.fault;
    if (candidate.drops_rounding && at == node) faults.rounding = nullptr;
    return faults;
  };
  const bool same_inputs =
      candidate.fault->kind != Kind::kInput &&
      std::all_of(problem.suspects.begin() + 1, problem.suspects.end(),
                  [&](size_t at) { return faults_of(at) == trace_.theory[at]; });
  if (same_inputs && Refutes(problem, faults_of(node))) return;
  // Most fail in this layer, which spares those before it.
  if (same_inputs && candidate.nodes[0] < node &&
      replay_.RunAlone(node, faults_of(node), trace_.nodes[node]->inputs).outcome != kAgrees)
    return;
  // To survive at all, it must do better than no change.
  const int allowed = problem.disagreements - (problem.best.empty() ? 1 : 0);
  int wrong = 0, were_wrong = 0;  // Of the nodes that it reaches.
  bool solved = false, failed = false;
  Variation variation =
      replay_.Vary(trace_, candidate.nodes, faults_of, [&](size_t at, const NodeRun& run) {
        const NodeRun::Outcome before = trace_.nodes[at]->outcome;
        wrong += run.outcome == kDisagrees || (run.outcome == kUnobserved && before != kUnobserved);
        were_wrong += before == kDisagrees;
        solved |= at == node && run.outcome == kAgrees;
        failed =
            wrong > allowed || (at < node ? before == kAgrees && run.outcome != kAgrees : !solved);
        return failed;
      });
  if (solved && !candidate.wide && candidate.nodes[0] == node)
    problem.fitting.push_back(candidate.fault);
  const int disagreements = disagreements_ - were_wrong + wrong;
  if (failed || !solved || disagreements > allowed) return;
  if (disagreements < problem.disagreements) {
    problem.best.clear();
    problem.variation = std::move(variation);
    problem.disagreements = disagreements;
  }
  problem.best.push_back(candidate);
}

bool Search::CanAfford(Problem& problem) const {
  return problem.complete &= replay_.work() < budget_;
}

// A layer's own faults are all tried if a few of its values can refute them. The others take a
// whole layer each, so the rarer ones come out of the budget.
void Search::TryInLayer(Rarity rarity, size_t node, Problem& problem, bool drops_rounding) {
  if (replay_.nodes()[node].outputs.empty()) return;
  const Discrepancy& d = problem.discrepancy;
  const bool own = node == problem.node, has_values = own && !problem.sample.empty();
  const AlteredLayer plain = replay_.Altered(node, {});
  const bool cheap = has_values && (plain.works_by_value() || plain.convolution() == nullptr);
  for (const Fault& fault : Faults()) {
    if (fault.rarity != rarity || fault.kind == Kind::kInput) continue;
    const FaultPart part = fault.part();
    const bool fills = part == FaultPart::kMemory || part == FaultPart::kRegion;
    if (has_values && (fills ? !problem.one_value && d.output == 0
                             : part == FaultPart::kOrder && !problem.could_be_permutation))
      continue;
    // Beside a fault that fits, a sweep only looks for rivals with other ids.
    const auto same_id = [&](const Candidate& other) { return other.fault->id == fault.id; };
    if (rarity == Rarity::kSwept && fault.kind != Kind::kRounding &&
        std::ranges::any_of(problem.best, same_id))
      continue;
    if (rarity == Rarity::kSwept && fault.kind == Kind::kRounding && problem.disagreements == 0)
      continue;
    // Where values show a fill, its signature tells its extent too.
    if (own && part == FaultPart::kMemory && d.observed.whole() && d.expected.size() >= 16)
      continue;
    if (!cheap && (!own || rarity != Rarity::kUsual) && !CanAfford(problem)) return;
    if (Applies(fault, node)) Try({&fault, Only(node), false, drops_rounding}, problem);
  }
}

void Search::TryWide(Kind kind, Rarity rarity, Problem& problem) {
  const std::vector<size_t>& suspects = problem.suspects;
  const bool always = kind == Kind::kInput || (kind == Kind::kRounding && rarity == Rarity::kUsual);
  for (const Fault& fault : Faults()) {
    const auto could = [&](size_t node) { return Applies(fault, node); };
    if (fault.kind != kind || fault.rarity != rarity || std::ranges::none_of(suspects, could))
      continue;
    for (const std::vector<size_t>& nodes : Reaches(fault)) {
      const auto is_reached = [&](size_t node) { return std::ranges::binary_search(nodes, node); };
      if (!always && !CanAfford(problem)) return;
      if (std::ranges::any_of(suspects, is_reached)) Try({&fault, nodes, true}, problem);
      if (!always && kind == Kind::kRounding) break;  // A rare one is tried in all layers only.
    }
  }
}

// Inputs that are swapped, and state that is lost.
void Search::TryMisfeeding(Problem& problem) {
  const Program& program = replay_.program();
  const size_t inputs = program.inputs.size();
  const bool is_first = misfeedings_.empty();
  for (size_t a = 0; is_first && a < std::min(inputs, kMostSwappedInputs); ++a) {
    for (size_t b = a + 1; b < std::min(inputs, kMostSwappedInputs); ++b) {
      const TensorId first = program.inputs[a], second = program.inputs[b];
      if (program.info(first).bytes() != program.info(second).bytes()) continue;
      Replay& replay = replay_;
      misfeedings_.push_back(
          {InputFault(
               "inputs-swapped", fmt::format("inputs {} and {} are swapped", a, b),
               {{&program.info(first), [&replay, second] { return replay.Reference(second); }},
                {&program.info(second), [&replay, first] { return replay.Reference(first); }}}),
           {a, b}});
    }
  }
  if (is_first && inputs > 0 && program.state_bytes > 0) {
    misfeedings_.push_back(
        {{"state-reset", "the model's state is reset before every frame", Kind::kInput,
          [](AlteredLayer& input) { return input.resets_state = true; }, Rarity::kUsual},
         {0}});
  }
  const bool exposed = std::ranges::any_of(problem.suspects, [&](size_t node) {
    return node < inputs || replay_.nodes()[node].layer->stateful;
  });
  for (const auto& [fault, nodes] : misfeedings_) {
    if (exposed) Try({&fault, nodes, true}, problem);
  }
}

// The input of the frame before, or the one that the device had then.
void Search::TryOlderInput(Problem& problem) {
  const Program& program = replay_.program();
  if (problem.suspects.back() >= program.inputs.size()) return;
  for (size_t which = 0; which < 2 && problem.best.empty(); ++which) {
    std::map<const TensorInfo*, std::function<ByteSpan()>> values;
    for (const TensorId id : program.inputs) {
      const Value older = replay_.Earlier(id)[which];
      if (older && !std::ranges::equal(*older, replay_.Reference(id)))
        values[&program.info(id)] = [older] { return ByteSpan(*older); };
    }
    if (values.empty()) continue;
    found_.push_back(
        InputFault("input-stale", "the model ran on an earlier frame's input", values));
    Try({&found_.back(), std::span(all_nodes_).first(program.inputs.size()), true, false, true},
        problem);
    if (problem.best.empty()) found_.pop_back();
  }
}

// One fault of a kernel is likelier than another in each layer, so it wins where it explains more.
void Search::Widen(Problem& problem) {
  const auto wrong_later = [&](size_t node) {
    return node > problem.node && trace_.nodes[node]->outcome == kDisagrees;
  };
  for (const Fault* fault : std::vector(problem.fitting)) {
    const bool was_tried = fault->kind == Kind::kRounding && fault->rarity == Rarity::kUsual;
    if (problem.disagreements == 0 && problem.best[0].fault->rarity < fault->rarity) return;
    if (was_tried || !fault->needs_description() ||
        (problem.disagreements == 0 && !problem.best[0].wide))
      continue;
    for (const std::vector<size_t>& nodes : Reaches(*fault)) {
      if (std::ranges::binary_search(nodes, problem.node) &&
          std::ranges::any_of(nodes, wrong_later))
        Try({fault, nodes, true}, problem);
    }
  }
}

void Search::TryListed(Problem& problem, Scope scope) {
  const size_t node = problem.node;
  TryWide(Kind::kRounding, Rarity::kUsual, problem);
  if (scope != Scope::kAll) return;
  TryWide(Kind::kInput, Rarity::kUsual, problem);
  TryMisfeeding(problem);
  TryWide(Kind::kInput, Rarity::kRare, problem);
  // A long row would fit a few values by chance, which only matters as a rival to a signature.
  const bool sweeps =
      !problem.sample.empty() &&
      (SurpriseOf(problem.discrepancy, true).predicted() >= kBitsForSwept || Signature(problem));
  for (const bool drops_rounding : {false, true}) {
    if (drops_rounding && (!problem.best.empty() || trace_.theory[node].rounding == nullptr)) break;
    TryInLayer(Rarity::kUsual, node, problem, drops_rounding);
    TryInLayer(Rarity::kRare, node, problem, drops_rounding);
    if (sweeps) TryInLayer(Rarity::kSwept, node, problem, drops_rounding);
  }
  Widen(problem);
}

// A layer's own fault is still open to doubt: an unseen layer before it may give the same values.
void Search::TryUnseen(Problem& problem) {
  const std::vector<size_t>& suspects = problem.suspects;
  const bool explained =
      !problem.best.empty() && (problem.disagreements == 0 || Verified(problem.node));
  if (explained && problem.best[0].wide) return;
  for (size_t k = 1; k < suspects.size(); ++k) {
    if (!explained || !replay_.IsSeen(suspects[k]))
      TryInLayer(Rarity::kUsual, suspects[k], problem);
  }
  if (explained || suspects.size() <= 2) return;
  TryWide(Kind::kLayer, Rarity::kUsual, problem);
  TryWide(Kind::kRounding, Rarity::kRare, problem);
}

}  // namespace bittrue
