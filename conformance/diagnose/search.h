// Finding faults under which a replay agrees with the evidence. It takes the first layer that
// disagrees, tries each hypothesis there and in the unverified layers before it, keeps the one that
// leaves the fewest disagreements, and goes on. A step costs only the layers that it reaches, so
// a frame in which every layer is wrong takes time in proportion to their number.
#pragma once

#include <deque>
#include <set>

#include "conformance/diagnose/patterns.h"
#include "conformance/diagnose/replay.h"

namespace bittrue {

// More hypotheses compete for a layer that was never seen than for the model or a dumped layer.
inline constexpr double kBitsWhenSeen = 7, kBitsWhenUnseen = 20;

// What is known of a fault that was adopted, or of a node that none explains.
struct Hypothesis {
  const Fault* fault = nullptr;
  std::set<size_t> nodes;  // Where it changes something.
  // A chance fit gets rarer with each bit of evidence reproduced.
  double bits = 0, bits_needed = 0;  // A signature needs none.
  std::set<size_t> counted;  // Hashes of the evidence behind `bits`: a repeated frame adds none.
  std::vector<std::string> hints, alternatives;
  bool doubtful = false;
  bool could_be_rounding = false;  // A flipped bit that moves a value by one, across a near tie.
};

class Search {
 public:
  enum class Scope { kAll, kRounding, kNoNewFaults };

  // `tolerances` has the largest difference to pass over, for each tensor that has one.
  Search(Replay& replay, std::map<TensorId, double> tolerances);

  // Explains the replay's current frame, given the faults found in earlier ones.
  const Trace& ExplainFrame(Scope scope);
  // Forgets all but the lasting faults, to hold those against every frame again.
  void Restart();

  const Trace& trace() const { return trace_; }
  // The device's value of a tensor, as far as the evidence and the faults found show it.
  Value ReliableValue(TensorId id) const;
  int adoptions() const { return adoptions_; }
  // The work past which only a layer's own hypotheses are still tried.
  int64_t budget() const { return budget_; }
  const std::deque<Hypothesis>& hypotheses() const { return hypotheses_; }
  const std::map<size_t, Hypothesis>& unexplained() const { return unexplained_; }

  // The bits of evidence that `with` reproduces and `without` does not. `direct` are the nodes at
  // fault.
  double Gain(const Trace& with, const Trace& without, const std::set<size_t>& direct) const;

 private:
  struct Candidate {
    const Fault* fault;
    std::span<const size_t> nodes;  // In order.
    bool wide = false;              // It holds throughout the model.
    bool drops_rounding = false;    // The layer is outside the rounding that was adopted for it.
  };
  // The first node that disagrees.
  struct Problem {
    size_t node = 0;
    std::vector<size_t> suspects;
    const Observation& observed;
    std::vector<int64_t> wrong;
  };
  struct Survivors {
    std::vector<Candidate> candidates;  // Equally good.
    Variation variation;                // Of the first.
    int disagreements = 0;
    bool complete = true;  // Every hypothesis was tried.
  };

  // What the nodes up to one make of it.
  struct Assessment {
    bool clean = true;  // None of them disagrees or has a fault.
    bool inputs_reliable = true, outputs_reliable = true;
  };

  bool Verified(size_t node) const;
  void Assess(size_t node);
  std::optional<Discrepancy> DiscrepancyAt(const Trace& trace, size_t node) const;
  std::vector<size_t> Suspects(size_t node) const;

  bool Applies(const Fault& fault, size_t node);
  void AddLocal(size_t node, std::vector<Candidate>& list);
  const std::vector<std::vector<size_t>>& Reaches(const Fault& fault);
  void AddWide(Fault::Kind kind, const std::vector<size_t>& suspects, std::vector<Candidate>& list);
  void Try(const Candidate& candidate, const Problem& problem, Survivors& best);
  Survivors Simulate(size_t node, Scope scope);
  void Apply(const Variation& variation);
  void Adopt(const Survivors& best, size_t node);
  std::optional<Fault> Signature(size_t node) const;
  bool CouldBeRounding(size_t node, const NodeRun& flipped, size_t output);
  bool Recognise(size_t node);
  void GiveUp(size_t node);
  void Weigh(Hypothesis& hypothesis);

  Replay& replay_;
  std::map<TensorId, double> tolerances_;
  int64_t budget_ = 0;
  Trace trace_;
  int disagreements_ = 0;                // In trace_.
  std::vector<Assessment> assessments_;  // Of trace_, as far as the search has come.
  std::vector<size_t> all_nodes_;
  std::map<const Fault*, std::vector<std::vector<size_t>>> reaches_;
  std::map<std::pair<const Fault*, size_t>, bool> applies_;
  std::deque<Fault> signatures_;
  std::deque<Hypothesis> hypotheses_;
  std::vector<size_t> adopted_;  // The positions of those that are no signatures.
  std::map<size_t, Hypothesis> unexplained_;
  std::set<size_t> cut_short_;
  bool state_reliable_ = true;
  int adoptions_ = 0;
};

}  // namespace bittrue
