#include "conformance/verify/prover.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/verify/trials.h"
#include "layers/prepare.h"

namespace bittrue::verify {
namespace {

// In the units of Side::Cost: for one group without a proof, and for all of them.
constexpr int64_t kTrialsOfGroup = 150'000'000, kTrialsOfModel = 1'500'000'000;
// A proved group is run too, which tests its addresses.
constexpr int64_t kFewestTrials = 2, kFewestWithoutProof = 8, kMostTrials = 20'000;
constexpr int64_t kTrialsOfProved = 2'000'000, kMostOfProved = 16;

std::shared_ptr<const Program> WithRederived(const std::shared_ptr<const Program>& source,
                                             const std::vector<Finding>& findings) {
  std::shared_ptr<Program> copy;
  for (const Finding& finding : findings) {
    if (!finding.rederivation) continue;
    if (!copy) {
      copy = std::make_shared<Program>(*source);
      copy->owners.push_back(source);
    }
    Layer& layer = copy->layers[finding.rederivation->layer];
    Kernel& kernel = copy->steps[layer.alone ? layer.alone->first : layer.first_step].kernel;
    kernel = Prepare(finding.rederivation->core, source->kernels);
    copy->scratch_bytes = std::max(copy->scratch_bytes, kernel.scratch_bytes);
  }
  return copy ? copy : source;
}

// A layer that reads memory which it was not given computes something else alone than in a frame.
bool RepeatsItsFrame(const Part& part, Side& side) {
  try {
    const Values inputs = InputsInFrame(part, side);
    return std::ranges::equal(side.Run(part, inputs), side.InFrame(part.output));
  } catch (const Error&) {
    return false;
  }
}

class Prover {
 public:
  Prover(Sides sides, const Partners& partners, const Tolerances& tolerances, uint32_t seed)
      : sides_(std::move(sides)),
        groups_(FindGroups(partners, sides_)),
        paired_(partners),
        tolerances_(tolerances),
        random_(std::to_string(seed)) {}

  Proofs Run(const std::shared_ptr<const Program>& source) {
    for (const Group& group : groups_) findings_.push_back(Prove(group));
    Proofs proofs{.source = WithRederived(source, findings_)};
    sides_.source = Side(proofs.source, std::move(sides_.source));
    const int64_t unproved = std::ranges::count_if(findings_, [](const Finding& finding) {
      return finding.proof.standing == Proof::Standing::kTested;
    });
    for (size_t i = 0; i < groups_.size(); ++i) {
      Proof& proof = findings_[i].proof;
      Test(groups_[i], proof, std::min(kTrialsOfGroup, kTrialsOfModel / std::max<int64_t>(unproved, 1)));
      Record(groups_[i], findings_[i], proofs);
    }
    return proofs;
  }

 private:
  Judge JudgeOf(const Group& group) {
    const Side& source = sides_.source;
    return {group, sides_, tolerances_.Of(source.program(), &source.layer(group.source.layers.back()))};
  }

  Finding Prove(const Group& group) {
    const auto reshapes = [&](size_t position) { return sides_.source.layer(position).reshapes; };
    if (group.compiled.layers.empty() && group.source.inputs.size() == 1 &&
        group.compiled.inputs == std::vector{group.compiled.output} &&
        std::ranges::all_of(group.source.layers, reshapes))
      return {{Proof::Standing::kProved, "as the same bytes"}};
    if (!group.runs_alone) return {};
    Judge judge = JudgeOf(group);
    std::optional<Finding> finding = ProveCopies(judge);
    if (!finding) finding = ProveElementwise(judge);
    if (!finding) finding = ProveWindows(judge, random_);
    return finding.value_or(Finding());
  }

  void Test(const Group& group, Proof& proof, int64_t budget) {
    const bool proved = proof.standing == Proof::Standing::kProved;
    if (group.runs_alone && !proof.witness && !(proved && group.compiled.layers.empty())) {
      Judge judge = JudgeOf(group);
      const int64_t cost = sides_.source.Cost(group.source) + sides_.compiled.Cost(group.compiled);
      Trials trials = RunTrials(
          judge,
          proved ? std::clamp(kTrialsOfProved / cost, kFewestTrials, kMostOfProved)
                 : std::clamp(budget / cost, kFewestWithoutProof, kMostTrials),
          !proved, random_);
      if (trials.witness || trials.compared == 0) proof = {.witness = std::move(trials.witness)};
      if (proof.standing == Proof::Standing::kTested && trials.compared > 0)
        proof.how = "on " + Counted(trials.compared, "constructed input");
    }
    // An earlier layer that the group had to take in may be what is wrong.
    const auto is_wrong = [&](size_t position) { return wrong_.contains(position); };
    if (proof.witness && (std::ranges::any_of(group.source.layers, is_wrong) ||
                          !RepeatsItsFrame(group.source, sides_.source) ||
                          !RepeatsItsFrame(group.compiled, sides_.compiled)))
      proof = {};
    if (proof.witness) wrong_.insert(group.own_layers.begin(), group.own_layers.end());
  }

  void Record(const Group& group, Finding& finding, Proofs& proofs) const {
    const Side& source = sides_.source;
    const Layer& last = source.layer(group.own_layers.back());
    if (finding.rederivation) {
      proofs.notes.push_back(fmt::format(
          "The multipliers of {} are derived in another precision than the source's. That changes "
          "a result by at most {:g}, and is not counted as a difference",
          Describe(source.layer(finding.rederivation->layer)), finding.proof.bound));
    }
    if (finding.proof.how.empty()) {
      finding.proof.how = "in whole frames only";
    } else {
      proofs.run_alone.insert(group.source.output);
    }
    Proof fused{finding.proof.standing, finding.proof.how, last.index, finding.proof.bound};
    for (const size_t position : group.own_layers) {
      for (const TensorId id : source.InputsOf(position)) {
        if (std::ranges::count(group.own_layers, source.Producer(id)) == 0 || paired_.contains(id)) continue;
        // Several groups may have fused it, and the weakest counts.
        const auto [at, is_new] = proofs.of.emplace(id, fused);
        if (at->second.judged_with && fused.standing < at->second.standing) at->second = fused;
      }
    }
    if (finding.proof.witness) proofs.refuted[group.source.output] = group;
    proofs.of[group.source.output] = std::move(finding.proof);
  }

  Sides sides_;
  std::vector<Group> groups_;
  const Partners& paired_;
  const Tolerances& tolerances_;
  Random random_;
  std::vector<Finding> findings_;
  std::set<size_t> wrong_;
};

}  // namespace

Proofs ProveGroups(const std::shared_ptr<const Program>& source, Sides sides,
                   const Partners& partners, const Tolerances& tolerances, uint32_t seed) {
  return Prover(std::move(sides), partners, tolerances, seed).Run(source);
}

}  // namespace bittrue::verify
