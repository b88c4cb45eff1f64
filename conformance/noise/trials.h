// Runs the compiled layers of one pair beside the source's, on the same values.
#pragma once

#include "conformance/accuracy/pairing.h"
#include "conformance/differences/difference_map.h"
#include "conformance/noise/allowance.h"
#include "conformance/noise/real_model.h"
#include "conformance/steering/random.h"

namespace bittrue::noise {

// What a layer is given.
enum class Stimulus {
  kOwn,     // The source's own inputs of that layer, in each frame.
  kQuiet,   // A few small random values, on which only a bias matters.
  kSparse,  // A few random values over the whole range, which single out weights.
  kDense,   // All values random, which drives the results to both ends of their range.
};

// What is known of a pair so far.
struct Findings {
  std::array<Tally, 4> by_stimulus;
  std::map<size_t, Tally> misread;  // Against the source as each misreading would have it.
  std::shared_ptr<DifferenceMap> map;
  bool weights_cut_off = false;

  const Tally& of(Stimulus stimulus) const { return by_stimulus[static_cast<size_t>(stimulus)]; }
  Tally total() const;
};

struct TrialOptions {
  uint32_t seed = 1;
  int threads = 1;
  bool maps = false, misreadings = true;
};

class Trials {
 public:
  Trials(const RealModel& source, const accuracy::Pairing& pairing, const CompilerFacts& facts,
         const TrialOptions& options);

  // `exact` is a frame of the source; the random inputs go with frame 0. `tolerance` is in steps.
  void Run(TensorId id, const accuracy::Values& exact, int64_t frame, double tolerance,
           Findings& findings);
  // Calibration moves the biases of all layers, so it is no excuse for one layer among many that
  // stay. Returns whether it is allowed for from now on, as the layers among `ids` suggest.
  bool FindCalibration(const std::vector<TensorId>& ids, const accuracy::Values& exact);

 private:
  enum class Nudge { kNone, kUp, kEitherWay };

  const Precision& PrecisionAt(size_t position) const;
  void Stimulate(const accuracy::Pair& pair, Stimulus stimulus, const accuracy::Values& exact);
  int64_t RoundsFor(TensorId id) const;
  void Try(TensorId id, const accuracy::Values& exact, int64_t frame, double tolerance,
           const std::vector<Stimulus>& stimuli, Findings& findings);
  Reals ExplainedAt(size_t position, TensorId output, const std::vector<double>& cut_off) const;
  bool RunLayers(const accuracy::Pair& pair, Nudge nudge);
  std::optional<double> RunWithCarried(TensorId id, const Affine& affine);
  std::vector<double> CutOff(const accuracy::Pair& pair) const;
  Affine StepOf(TensorId id) const;

  const RealModel& source_;
  const accuracy::Pairing& pairing_;
  const CompilerFacts& facts_;
  TrialOptions options_;
  Session compiled_, real_;
  std::map<size_t, Session> misread_;
  accuracy::Values given_;
  Random random_;
  bool calibrated_ = false;
};

}  // namespace bittrue::noise
