#include "conformance/verify/prover.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/verify/trials.h"
#include "layers/prepare.h"

namespace bittrue::verify {
namespace {

using enum Proof::Standing;

// In the units of Side::Cost: for one group without a proof, and for all of them.
constexpr int64_t kTrialsOfGroup = 150'000'000, kTrialsOfModel = 1'500'000'000;
constexpr int64_t kFewestWithoutProof = 8, kMostTrials = 20'000;
// A proved group is run too, which tests its addresses.
constexpr int64_t kTrialsOfProved = 2'000'000, kFewestOfProved = 2, kMostOfProved = 16;

// A layer that reads memory which it was not given computes something else alone than in a frame.
bool RepeatsItsFrame(const Part& part, Side& side) {
  try {
    const Values inputs = InputsInFrame(part, side);
    return std::ranges::equal(side.Run(part, inputs), side.InFrame(part.output));
  } catch (const Error&) {
    return false;
  }
}

// The other tensors that happen to have this one's values in the frame, but for its reshapes.
std::vector<TensorId> TwinsOf(TensorId id, const Side& side) {
  constexpr size_t kMostTwins = 6;
  std::vector<TensorId> twins;
  for (const Layer& layer : side.program().layers) {
    for (const TensorId other : layer.outputs) {
      if (other != id && !layer.reshapes && twins.size() < kMostTwins &&
          side.InFrame(other) == side.InFrame(id))
        twins.push_back(other);
    }
  }
  return twins;
}

// The first paired tensors that are computed from this one.
std::vector<TensorId> NextPaired(TensorId id, const Partners& partners, const Side& side) {
  std::set<TensorId> reached = {id};
  std::vector<TensorId> next;
  for (const Layer& layer : side.program().layers) {
    if (std::ranges::find_first_of(layer.inputs, reached) == layer.inputs.end()) continue;
    for (const TensorId output : layer.outputs) {
      partners.contains(output) ? next.push_back(output)
                                : static_cast<void>(reached.insert(output));
    }
  }
  return next;
}

class Prover {
 public:
  Prover(const std::shared_ptr<const Program>& source, Sides sides, Partners partners,
         const Tolerances& tolerances, uint32_t seed)
      : sides_(std::move(sides)),
        tolerances_(tolerances),
        random_(std::to_string(seed)),
        proofs_{.partners = std::move(partners), .source = source},
        original_(source) {}

  Proofs Run() {
    const auto has_no_formula = [](const Layer& layer) {
      return !layer.formula.copies && layer.formula.period == 0 && !layer.formula.window;
    };
    budget_ =
        std::min(kTrialsOfGroup,
                 kTrialsOfModel / (1 + std::ranges::count_if(original_->layers, has_no_formula)));
    for (const Layer& layer : original_->layers) {
      for (const TensorId id : layer.outputs) JudgeTensor(id);
    }
    return std::move(proofs_);
  }

 private:
  void JudgeTensor(TensorId id) {
    if (!proofs_.partners.contains(id)) return;
    Group group = GroupOf(id, proofs_.partners, sides_);
    Proof proof = Examine(group);
    if (proof.witness && Mend(group, *proof.witness)) return JudgeTensor(id);
    // An earlier layer that the group had to take in may be what is wrong.
    const auto is_wrong = [&](size_t position) { return wrong_.contains(position); };
    const auto is_rederived = [&](size_t position) {
      return proofs_.rederived.contains(sides_.source.layer(position).index);
    };
    if (proof.witness && (std::ranges::any_of(group.source.layers, is_wrong) ||
                          (std::ranges::none_of(group.source.layers, is_rederived) &&
                           !RepeatsItsFrame(group.source, sides_.source)) ||
                          !RepeatsItsFrame(group.compiled, sides_.compiled)))
      proof = {};
    Record(group, std::move(proof));
  }

  Judge JudgeOf(const Group& group) {
    return {group, sides_, tolerances_.layers[group.source.layers.back()],
            [this](const Rederivation& rederivation) { Adopt(rederivation); }};
  }

  // On all values and, if those show a difference, on the ones that can reach it.
  Proof Examine(const Group& group) {
    const auto reshapes = [&](size_t position) { return sides_.source.layer(position).reshapes; };
    if (group.compiled.inputs == std::vector{group.compiled.output} &&
        std::ranges::all_of(group.source.layers, reshapes))
      return {kProved, "as the same bytes"};
    if (!group.runs_alone) return {};
    Judge judge = JudgeOf(group);
    Proof proof = ProveAndTest(judge);
    if (!proof.witness || !judge.KeepToReachableValues()) return proof;
    const Values shown = std::move(proof.witness->values);
    proof = ProveAndTest(judge);
    // Trials need not hit on a rare difference twice.
    if (std::optional<Witness> again = proof.witness ? std::nullopt : judge.Try(shown))
      return {.witness = std::move(again)};
    if (proof.witness || proof.how.empty()) return proof;
    proof.how += ", as far as earlier layers can give them";
    proofs_.out_of_reach.insert(sides_.source.layer(group.source.layers.back()).index);
    return proof;
  }

  Proof ProveAndTest(Judge& judge) {
    std::optional<Proof> proof = ProveCopies(judge);
    if (!proof) proof = ProveElementwise(judge);
    if (!proof) proof = ProveWindows(judge, random_);
    if (!proof || (proof->witness && proof->witness->parameter.empty())) {
      for (const auto find : {FindWrongStage, FindWrongExponential}) {
        if (std::optional<Witness> witness = find(judge, random_))
          return {.witness = std::move(witness)};
      }
    }
    if (proof && proof->witness) return std::move(*proof);
    const Group& group = judge.group();
    const int64_t cost = sides_.source.Cost(group.source) + sides_.compiled.Cost(group.compiled);
    Trials trials =
        RunTrials(judge,
                  proof ? std::clamp(kTrialsOfProved / cost, kFewestOfProved, kMostOfProved)
                        : std::clamp(budget_ / cost, kFewestWithoutProof, kMostTrials),
                  !proof, random_);
    if (trials.witness || trials.compared == 0) return {.witness = std::move(trials.witness)};
    return proof ? std::move(*proof)
                 : Proof{kTested, "on " + Counted(trials.compared, "constructed input")};
  }

  // From here on the source computes with those multipliers, in whole frames too.
  void Adopt(const Rederivation& rederivation) {
    const Layer& own = original_->layers[rederivation.layer];
    proofs_.rederived[own.index] = rederivation.bound;
    // An NPU's layer is no one step that could be replaced.
    const StepRange steps = own.alone.value_or(StepRange{own.first_step, own.end_step});
    if (steps.end != steps.first + 1) return;
    const auto copy = std::make_shared<Program>(*proofs_.source);
    if (proofs_.source == original_) copy->owners.push_back(original_);
    Kernel& kernel = copy->steps[steps.first].kernel;
    kernel = Prepare(rederivation.core, copy->kernels);
    copy->scratch_bytes = std::max(copy->scratch_bytes, kernel.scratch_bytes);
    proofs_.source = copy;
    sides_.source = Side(copy, std::move(sides_.source));
  }

  // Values may have paired a tensor with a neighbour of its counterpart, as where a clamp has no
  // effect on any frame. If pairing it otherwise leaves no difference, that is done.
  bool Mend(const Group& group, const Witness& witness) {
    const TensorId ours = group.source.output;
    if (std::ranges::count(original_->outputs, ours) > 0 || !mended_.insert(ours).second)
      return false;
    const std::vector<TensorId> our_twins = TwinsOf(ours, sides_.source);
    // Without a proof, a later layer could be hiding a real difference.
    const auto holds = [&](const Partners& partners, TensorId output) {
      const Group other = GroupOf(output, partners, sides_);
      const bool replays = other.runs_alone && other.source.inputs == witness.inputs &&
                           (output == ours || std::ranges::count(our_twins, output) > 0);
      if (replays && JudgeOf(other).Try(witness.values)) return false;
      const Proof proof = Examine(other);
      return !proof.witness && (replays || proof.standing == kProved);
    };
    // It and its reshapes.
    const auto is_ours = [&](const Partners::value_type& pair) {
      const std::optional<size_t> producer = sides_.source.Producer(pair.first);
      return pair.first == ours || (pair.second == group.compiled.output && producer &&
                                    sides_.source.layer(*producer).reshapes &&
                                    std::ranges::count(original_->outputs, pair.first) == 0);
    };
    for (const TensorId twin : TwinsOf(group.compiled.output, sides_.compiled)) {
      Partners partners = proofs_.partners;
      for (auto& pair : partners) pair.second = is_ours(pair) ? twin : pair.second;
      if (!holds(partners, ours)) continue;
      proofs_.partners = std::move(partners);
      return true;
    }
    Partners partners = proofs_.partners;
    std::erase_if(partners, is_ours);
    const std::vector<TensorId> next = NextPaired(ours, partners, sides_.source);
    if (our_twins.empty() ||
        !std::ranges::all_of(next, [&](TensorId id) { return holds(partners, id); }))
      return false;
    proofs_.partners = std::move(partners);
    return true;
  }

  void Record(const Group& group, Proof proof) {
    const Side& source = sides_.source;
    const TensorId output = group.source.output;
    const bool passed_alone = !proof.witness && !proof.how.empty();
    if (proof.witness) {
      wrong_.insert(group.own_layers.begin(), group.own_layers.end());
      proofs_.refuted[output] = group;
    } else if (!passed_alone) {
      proof.how = "in whole frames only";
    } else {
      proofs_.run_alone.insert(output);
    }
    const Proof fused{proof.standing, proof.how, source.layer(group.own_layers.back()).index,
                      proof.bound};
    for (const size_t position : group.own_layers) {
      for (const TensorId id : source.InputsOf(position)) {
        if (!source.Producer(id) || proofs_.partners.contains(id)) continue;
        if (passed_alone) proofs_.run_alone.insert(id);
        // Several groups may have fused it, and the weakest counts.
        Proof& known = proofs_.of.emplace(id, fused).first->second;
        if (fused.standing < known.standing) known = fused;
      }
    }
    proofs_.of[output] = std::move(proof);
  }

  Sides sides_;
  const Tolerances& tolerances_;
  Random random_;
  Proofs proofs_;
  std::shared_ptr<const Program> original_;
  int64_t budget_ = 0;
  std::set<size_t> wrong_;
  std::set<TensorId> mended_;
};

}  // namespace

Proofs ProveGroups(const std::shared_ptr<const Program>& source, Sides sides, Partners partners,
                   const Tolerances& tolerances, uint32_t seed) {
  return Prover(source, std::move(sides), std::move(partners), tolerances, seed).Run();
}

}  // namespace bittrue::verify
