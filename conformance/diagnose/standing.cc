// How much the evidence says for a fault that fits it.
#include <algorithm>
#include <cmath>

#include "conformance/diagnose/search.h"

namespace bittrue {
namespace {

using enum NodeRun::Outcome;

// Two rules differ by one step. A multiplier of 15 bits adds one more to a 16-bit value.
constexpr double kMostStepsOfRounding = 4;
constexpr int64_t kFewValuesOfChannel = 64;

void Mention(const std::string& text, std::vector<std::string>& list) {
  if (std::ranges::count(list, text) == 0) list.push_back(text);
}

void Doubt(const std::string& why, Hypothesis& hypothesis) {
  hypothesis.doubtful = true;
  Mention(why, hypothesis.hints);
}

double BitsToConfirm(const Fault& fault, bool wide, bool inputs_verified) {
  using enum Fault::Rarity;
  if (fault.rarity == kSolved) return inputs_verified ? kBitsForUsual : kBitsWhenUnseen;
  if (fault.rarity != kUsual) return fault.rarity == kRare ? kBitsForRare : kBitsForSwept;
  return wide && fault.kind != Fault::Kind::kLayer ? kBitsForModel : kBitsForUsual;
}

bool IsConstant(const TensorInfo& tensor, const Bytes& values) {
  const size_t size = std::min(SizeOf(tensor.type), values.size());
  return std::equal(values.begin() + static_cast<ptrdiff_t>(size), values.end(), values.begin());
}

}  // namespace

void Search::NameRivals(const Problem& problem, Hypothesis& hypothesis) const {
  constexpr size_t kMostHints = 2;
  const Candidate& chosen = problem.best[0];
  const Fault& fault = *chosen.fault;
  // A first layer that was seen shows what the model was fed.
  const bool seen =
      (chosen.wide ? replay_.IsSeen(chosen.nodes[0]) : chosen.nodes[0] == problem.node) ||
      (fault.kind == Fault::Kind::kInput && InputsVerified(problem));
  bool other_part = false, could_be_fill = false;
  for (const Candidate& other : problem.best) {
    const bool elsewhere = !other.wide && !chosen.wide && other.nodes[0] != chosen.nodes[0];
    const bool rounds = other.fault->kind == Fault::Kind::kRounding;
    const bool both_round = rounds && fault.kind == Fault::Kind::kRounding;
    if (other.fault->id == fault.id && !elsewhere) {
      if (other.fault->summary != fault.summary && hypothesis.hints.size() < kMostHints)
        Mention("the same values would come if " + other.fault->summary, hypothesis.hints);
      continue;
    }
    Mention(other.fault->id +
                (elsewhere ? " in " + Describe(*replay_.nodes()[other.nodes[0]].layer) : ""),
            hypothesis.alternatives);
    const FaultPart part = other.fault->part();
    other_part |= part != fault.part();
    could_be_fill |= part == FaultPart::kMemory || part == FaultPart::kRegion;
    hypothesis.doubtful |= (elsewhere && !rounds) || (!seen && (elsewhere || !both_round));
  }
  const std::optional<Fault> signature = chosen.passing ? std::nullopt : Signature(problem);
  if (signature && signature->id != fault.id) Mention(signature->id, hypothesis.alternatives);
  // A fill and a clamp differ in where they strike, so these values cannot tell which it is.
  hypothesis.doubtful |= fault.part() == FaultPart::kMemory
                             ? other_part
                             : could_be_fill && fault.part() != FaultPart::kRegion &&
                                   fault.part() != FaultPart::kInput;
  for (const std::string& id : fault.kindred) Mention(id, hypothesis.alternatives);
  // A layer without weights hands many a fault of its input on, and one that moves values any.
  const Layer* layer = replay_.nodes()[problem.node].layer;
  const bool hands_on =
      layer != nullptr && !chosen.wide && chosen.nodes[0] == problem.node && layer->macs == 0 &&
      (layer->traits.moves_values || layer->reshapes ||
       (fault.rarity != Fault::Rarity::kUsual && fault.part() != FaultPart::kMemory));
  if (!fault.imitates_input() && !hands_on) return;
  if (!InputsVerified(problem)) {
    Doubt("a fault in an earlier layer, which was not wholly compared, could give the same values",
          hypothesis);
  } else if (ReadsModelInput(problem) && fault.part() == FaultPart::kZeroPoint) {
    Mention("input-differs", hypothesis.alternatives);
  }
}

bool Search::CouldBeRounding(const Problem& problem, const NodeRun& flipped) {
  const Discrepancy& d = problem.discrepancy;
  const Observation after{*flipped.computed[d.output]};
  const Discrepancy flip{d.tensor, d.expected, after};
  const std::vector<int64_t> wrong = flip.WrongElements();
  if (wrong.size() != 1 || flip.LargestError(wrong) > 1) return false;
  // A multiplier of 15 bits can move a 16-bit value by a whole step.
  const std::optional<double> exact =
      replay_.Unrounded(problem.node, *trace_.nodes[problem.node], wrong[0]);
  return !exact ||
         std::abs(*exact - flip.Actual(wrong[0])) < (SizeOf(d.tensor.type) == 1 ? 0.6 : 1.5);
}

void Search::Adopt(const Problem& problem) {
  const Candidate& chosen = problem.best[0];
  const Fault& fault = *chosen.fault;
  const size_t first = chosen.nodes[0];
  const auto earlier = std::ranges::find(lasting_, &fault, &Hypothesis::fault);
  Hypothesis& hypothesis =
      earlier != lasting_.end()
          ? *earlier
          : (chosen.passing ? passing_ : lasting_)
                .emplace_back(Hypothesis{.fault = &fault, .passing = chosen.passing});
  // Also where the values that were seen of its layer do not show it.
  const bool unseen = !chosen.wide && first != problem.node;
  const bool is_signature =
      chosen.passing && fault.part() == FaultPart::kMemory && fault.id != "output-stale";
  if (!is_signature) {
    hypothesis.bits_needed = std::max({hypothesis.bits_needed, unseen ? kBitsWhenUnseen : 0,
                                       BitsToConfirm(fault, chosen.wide, InputsVerified(problem))});
  }
  hypothesis.one_step = !is_signature && problem.discrepancy.LargestError(problem.wrong) == 1;
  NameRivals(problem, hypothesis);
  for (Hypothesis& other : lasting_) {
    if (chosen.passing && !is_signature && other.fault == trace_.theory[first].lasting)
      Doubt(std::string(kSomeFrames), other);
  }
  if (!fault.doubt.empty()) Doubt(fault.doubt, hypothesis);
  hypothesis.doubtful |= unseen && !problem.complete;
  if (is_signature && CouldBeRounding(problem, *problem.variation.at(problem.node))) {
    hypothesis.slight = true;
    Doubt("the value is off by one, which an unknown rounding could cause too", hypothesis);
  }
  // Elsewhere a solver has ruled that out, or a channel has so many values that others would show
  // it.
  const Axes axes = problem.discrepancy.axes();
  if (fault.id == "bit-flip" && replay_.nodes()[first].layer->macs > 0 &&
      axes.value.count < kFewValuesOfChannel * axes.channel.count &&
      !replay_.Altered(first, {}).works_by_value())
    Doubt("one wrong weight could change a single value too", hypothesis);
  // The problem points into the runs that are replaced here.
  Apply(problem.variation);
  const size_t struck = chosen.wide ? problem.node : first;
  const bool fills = fault.part() == FaultPart::kMemory && !unseen;
  if (!fills && fault.kind != Fault::Kind::kInput &&
      replay_.program().info(replay_.nodes()[struck].outputs[0]).elements() > 1 &&
      IsConstant(replay_.program().info(replay_.nodes()[struck].outputs[0]),
                 *trace_.nodes[struck]->computed[0]))
    Doubt("it gives every output the same value, as many other faults do", hypothesis);

  if (is_signature) hypothesis.nodes = {problem.node};
  if (chosen.passing && !is_signature) Weigh(hypothesis);
  adoptions_ += chosen.passing ? 0 : 1;
}

// A fault that fits the part of a layer that was seen says what the rest holds too. If a later
// layer has no cause, that may be why.
void Search::DoubtBefore(const Problem& problem) {
  for (size_t k = 1; k < problem.suspects.size(); ++k) {
    const LayerFaults& faults = trace_.theory[problem.suspects[k]];
    for (Hypothesis& hypothesis : lasting_) {
      if (hypothesis.fault == faults.lasting)
        Doubt(
            "later layers do not follow from it, so the values that were not dumped may be others",
            hypothesis);
    }
  }
}

// A node shows no more than the small tensors that lead to it: scores follow from a few logits, and
// spread a step of one over them all.
double Search::BitsOnTheWay(const Trace& with, const Trace& without, size_t node) const {
  constexpr int64_t kLargestBottleneck = 4096;
  const std::vector<Replay::Node>& nodes = replay_.nodes();
  double bits = INFINITY;

  while (with.theory[node] == without.theory[node] && nodes[node].producers.size() == 1 &&
         !nodes[node].layer->stateful) {
    const TensorInfo& tensor = replay_.program().info(nodes[node].inputs[0]);
    const Value &ours = with.nodes[node]->inputs[0], &theirs = without.nodes[node]->inputs[0];
    if (tensor.elements() > kLargestBottleneck || !ours || !theirs || *ours == *theirs) break;
    const Observation values{*ours};
    bits = std::min(bits, SurpriseOf({tensor, *theirs, values}, true).predicted());
    node = nodes[node].producers[0];
  }
  return bits;
}

double Search::Gain(const Trace& with, const Trace& without, const std::set<size_t>& direct,
                    double bits_needed, bool slight) const {
  // A later layer's errors follow from an earlier one's, so only those of `direct` add up.
  Surprise own;
  double downstream = 0;
  // Between two runtimes, any layer on the way may add errors of its own.
  const bool of_runtimes = with.theory == without.theory;
  for (size_t node = 0; node < with.nodes.size(); ++node) {
    if (with.nodes[node]->outcome != kAgrees) continue;
    const std::optional<Discrepancy> d = DiscrepancyAt(without, node);
    if (!d) continue;
    // A checksum is worth the values behind it.
    const Observation behind{d->observed.crc32 ? *with.nodes[node]->computed[d->output] : Bytes()};
    const Surprise bits = SurpriseOf(
        {d->tensor, d->expected, d->observed.crc32 ? behind : d->observed}, direct.contains(node));
    if (direct.contains(node)) own.Add(bits);
    downstream = std::max(
        downstream,
        std::min(bits.predicted(), of_runtimes ? INFINITY : BitsOnTheWay(with, without, node)));
  }
  return std::max(own.predicted(),
                  downstream * (slight ? std::min(bits_needed / kBitsOfLaterLayers, 1.0) : 1));
}

// Takes the fault out again, to see where it matters and how much evidence it accounts for.
void Search::Weigh(Hypothesis& hypothesis) {
  const Fault& fault = *hypothesis.fault;
  std::vector<size_t> nodes;
  std::ranges::copy_if(all_nodes_, std::back_inserter(nodes), [&](size_t node) {
    return SlotOf(trace_.theory[node], fault, hypothesis.passing) == &fault;
  });
  if (fault.rarity == Fault::Rarity::kSolved) {
    hypothesis.nodes.insert(nodes.begin(), nodes.end());
    hypothesis.bits = fault.predicted_bits;
    return;
  }
  Trace without = trace_;
  without.Apply(replay_.Vary(trace_, nodes, [&](size_t node) {
    LayerFaults faults = trace_.theory[node];
    SlotOf(faults, fault, hypothesis.passing) = nullptr;
    return faults;
  }));
  // A fault that was found later may have made this one needless.
  const auto is_needed = [&](size_t node) {
    return without.nodes[node]->outcome != trace_.nodes[node]->outcome;
  };
  if (!hypothesis.passing && std::ranges::none_of(all_nodes_, is_needed) && disagreements_ == 0)
    return;
  std::set<size_t> direct;
  std::string evidence;
  // Later layers can show no more of a fault than it did to its own.
  Surprise done{fault.kind == Fault::Kind::kInput ? INFINITY : 0};
  for (size_t node = 0; node < trace_.nodes.size(); ++node) {
    const NodeRun& run = *trace_.nodes[node];
    const NodeRun& other = *without.nodes[node];
    const Layer* layer = replay_.nodes()[node].layer;
    const bool changed = run.computed.size() > fault.output && run.computed[fault.output] &&
                         other.computed[fault.output] &&
                         *run.computed[fault.output] != *other.computed[fault.output];
    if (!changed) continue;
    if (run.outcome == kAgrees)
      evidence.assign(run.computed[fault.output]->begin(), run.computed[fault.output]->end());
    const bool lost_state = fault.id == "state-reset" && layer != nullptr && layer->stateful;
    if (!lost_state && !std::ranges::binary_search(nodes, node)) continue;
    hypothesis.nodes.insert(node);
    const TensorInfo& tensor = replay_.program().info(replay_.nodes()[node].outputs[fault.output]);
    const Observation values{*run.computed[fault.output]};
    const Discrepancy change{tensor, *other.computed[fault.output], values};
    done.Add(SurpriseOf(change, true));
    if (!std::equal(run.inputs.begin(), run.inputs.end() - 1, other.inputs.begin())) continue;
    direct.insert(node);
    if (fault.part() == FaultPart::kRounding &&
        change.LargestError(change.WrongElements()) > kMostStepsOfRounding)
      Doubt("values are off by many steps, which is an overflow and no rounding", hypothesis);
  }
  if (hypothesis.counted.insert(std::hash<std::string>()(evidence)).second)
    hypothesis.bits +=
        std::min(done.predicted(), Gain(trace_, without, direct, hypothesis.bits_needed,
                                        fault.kind == Fault::Kind::kRounding));
}

}  // namespace bittrue
