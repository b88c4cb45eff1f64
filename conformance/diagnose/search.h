// Finding faults under which a replay agrees with the evidence. It takes the first layer that
// disagrees, tries the listed faults there and in the unverified layers before it, solves for
// others where the layer has values, keeps the one that leaves the fewest disagreements, and goes
// on. A step costs only the layers that it reaches, so a frame in which every layer is wrong takes
// time in proportion to their number.
//
// search.cc walks the layers, candidates.cc and solving.cc find the faults that fit one, and
// standing.cc weighs the evidence for those that were kept.
#pragma once

#include <deque>
#include <set>

#include "conformance/diagnose/replay.h"
#include "conformance/faults/solve.h"

namespace bittrue {

// The bits that a fault must predict to be confirmed. They grow with the number that competed: a
// dozen runtimes, a few faults of the whole model, dozens or hundreds for one layer, and most for a
// layer that was not seen.
inline constexpr double kBitsForRuntime = 4, kBitsForModel = 7, kBitsForUsual = 12,
                        kBitsForRare = 16, kBitsForSwept = 24, kBitsWhenUnseen = 24;
// For a rounding or a runtime that only later layers show. Any slight fault moves a few logits by a
// step, and so gives one of a few sets of scores.
inline constexpr double kBitsOfLaterLayers = 14;
// For a fault of one step, while errors of one step elsewhere show that some slight fault is not
// understood.
inline constexpr double kBitsBesideSlightErrors = 100;

inline constexpr std::string_view kSomeFrames = "it reproduces only some of the frames";

// What is known of a fault that was adopted, or of a node that none explains.
struct Hypothesis {
  const Fault* fault = nullptr;
  std::set<size_t> nodes;  // Where it changes something.
  bool passing = false;    // It is of one frame.
  // A chance fit gets rarer with each bit of evidence predicted.
  double bits = 0, bits_needed = 0;  // A signature needs none.
  std::set<size_t> counted;  // Hashes of the evidence behind `bits`: a repeated frame adds none.
  std::vector<std::string> hints, alternatives;
  bool doubtful = false;
  bool one_step = false;  // It moves no value that was seen by more.
  bool slight = false;    // Of a flipped bit or an unexplained node: a rounding could have done it.
  bool ignored_its_input =
      false;  // An unexplained node is right for the input that it should have.
};

class Search {
 public:
  enum class Scope {
    kAll,
    kRounding,
    kRemembering,  // As the next, and it keeps the frames of nodes that have failed.
    kNoNewFaults,  // But for those of one frame, and those that were solved across frames.
  };

  // `tolerances` has the largest difference to pass over, for each tensor that has one.
  Search(Replay& replay, std::map<TensorId, double> tolerances);

  // Explains the replay's current frame, given the faults found in earlier ones.
  const Trace& ExplainFrame(Scope scope);
  // Forgets all but the lasting faults, to check those against every frame again.
  void Restart();
  // Whether the lasting faults of some node have not fitted every frame.
  bool has_failures() const { return !failed_.empty(); }
  // After a pass that remembered. False if that found nothing for the next pass to adopt.
  bool SolveAcrossFrames();

  const Trace& trace() const { return trace_; }
  // The device's value of a tensor, as far as the evidence and the faults found show it.
  Value ReliableValue(TensorId id) const;
  // Of lasting faults.
  int adoptions() const { return adoptions_; }
  // The work past which only a layer's own hypotheses are still tried.
  int64_t budget() const { return budget_; }
  std::vector<Hypothesis> hypotheses() const;
  const std::map<size_t, Hypothesis>& unexplained() const { return unexplained_; }
  bool has_slight_errors() const;  // Among those.

  // The bits of evidence that `with` predicts and `without` does not. `direct` are the nodes at
  // fault that have the same inputs in both. Later layers count for less if the fault is `slight`.
  double Gain(const Trace& with, const Trace& without, const std::set<size_t>& direct,
              double bits_needed, bool slight) const;

 private:
  struct Candidate {
    const Fault* fault;
    std::span<const size_t> nodes;  // In order.
    bool wide = false;              // It holds throughout the model.
    bool drops_rounding = false;    // The layer is outside the rounding that was adopted for it.
    bool passing = false;
  };
  // The first node that disagrees, and what fits it.
  struct Problem {
    size_t node = 0;
    std::vector<size_t> suspects;
    Discrepancy discrepancy;
    std::vector<int64_t> wrong, sample;
    bool one_value = false, could_be_permutation = false;

    std::vector<Candidate> best;  // Equally good.
    Variation variation;          // Of the first.
    int disagreements = 0;
    bool complete = true;               // Every hypothesis was tried.
    std::vector<const Fault*> fitting;  // Each reproduces this node, as a fault of it alone.
    std::vector<Fault> thin;            // Solved, but from too few values to predict any.
  };
  // What the nodes up to one make of it.
  struct Assessment {
    bool clean = true;  // None of them disagrees or has a fault.
    bool inputs_reliable = true, outputs_reliable = true;
  };
  // A node in one frame.
  struct Memory {
    std::vector<Value> inputs;
    Observation observed;
  };

  static const Fault*& SlotOf(LayerFaults& faults, const Fault& fault, bool passing);

  // search.cc
  bool Verified(size_t node) const;
  bool InputsVerified(const Problem& problem) const;
  bool ReadsModelInput(const Problem& problem) const;
  void Assess(size_t node);
  std::optional<Discrepancy> DiscrepancyAt(const Trace& trace, size_t node) const;
  Problem ProblemAt(size_t node) const;
  void Apply(const Variation& variation);
  bool IgnoredItsDumpedInput(size_t node);
  std::optional<Fault> Signature(const Problem& problem) const;
  void TryOlderValues(Problem& problem);
  bool IsPainted(const Problem& problem) const;
  void TryPassing(Fault fault, Problem& problem);
  void Recognise(Problem& problem);
  bool IsBeyondHelp(size_t node);
  void Seek(Problem& problem, Scope scope);
  void GiveUp(size_t node);

  // candidates.cc
  bool Applies(const Fault& fault, size_t node);
  std::span<const size_t> Only(size_t node) const { return {&all_nodes_[node], 1}; }
  const std::vector<std::vector<size_t>>& Reaches(const Fault& fault);
  bool Refutes(const Problem& problem, const LayerFaults& faults);
  void Try(const Candidate& candidate, Problem& problem);
  bool CanAfford(Problem& problem) const;
  void TryInLayer(Fault::Rarity rarity, size_t node, Problem& problem, bool drops_rounding = false);
  void TryWide(Fault::Kind kind, Fault::Rarity rarity, Problem& problem);
  void TryMisfeeding(Problem& problem);
  void TryOlderInput(Problem& problem);
  void Widen(Problem& problem);
  void TryListed(Problem& problem, Scope scope);
  void TryUnseen(Problem& problem);

  // solving.cc
  void Examine(size_t node, const LayerFaults& sound, bool reads_model_input,
               std::span<const Memory> frames, const std::function<void(const Symptom&)>& action);
  void Examine(const Problem& problem, const std::function<void(const Symptom&)>& action);
  void BlameInput(const Symptom& symptom, size_t node, Fault& fault) const;
  void TrySolved(Problem& problem);
  void Remember(size_t node);
  std::vector<Fault> FitAllFrames(size_t node, const LayerFaults& sound);

  // standing.cc
  void Adopt(const Problem& problem);
  void DoubtBefore(const Problem& problem);
  void NameRivals(const Problem& problem, Hypothesis& hypothesis) const;
  bool CouldBeRounding(const Problem& problem, const NodeRun& flipped);
  double BitsOnTheWay(const Trace& with, const Trace& without, size_t node) const;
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
  std::deque<std::pair<Fault, std::vector<size_t>>>
      misfeedings_;          // Of this model, with their nodes.
  std::deque<Fault> found_;  // Those that are not listed.
  std::deque<Hypothesis> lasting_, passing_;
  std::map<size_t, Hypothesis> unexplained_;
  std::map<size_t, std::vector<Memory>> memories_;
  // Those that no lasting fault explained in some frame, and whether each reads the model's input.
  std::map<size_t, bool> failed_;
  std::set<size_t> partly_remembered_;
  std::map<size_t, std::vector<const Fault*>> across_frames_;
  std::set<size_t> cut_short_;
  bool state_reliable_ = true;
  int adoptions_ = 0;
};

}  // namespace bittrue
