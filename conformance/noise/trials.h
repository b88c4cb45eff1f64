// Runs the compiled layers of one pair beside the source's, on the same values.
#pragma once

#include "conformance/accuracy/pairing.h"
#include "conformance/differences/difference_map.h"
#include "conformance/noise/allowance.h"
#include "conformance/noise/real_model.h"
#include "conformance/steering/random.h"

namespace bittrue::noise {

// What a layer is given in each frame.
enum class Stimulus {
  kOwn,    // The source's own inputs of that layer.
  kQuiet,  // A sixteenth of them. The error of the weights shrinks alike, and that of a bias does not.
  kSparse,  // A few random values over the whole range, which single out weights.
};
inline constexpr std::array kStimuli = {Stimulus::kOwn, Stimulus::kQuiet, Stimulus::kSparse};

// What is known of a pair so far.
struct Findings {
  std::array<Tally, kStimuli.size()> by_stimulus;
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

  // `exact` is a frame of the source. `tolerance` is in steps.
  void Run(TensorId id, const accuracy::Values& exact, int64_t frame, double tolerance,
           Findings& findings, std::span<const Stimulus> stimuli = kStimuli);
  // Calibration moves nearly all biases, so it is no excuse for a few while the others stay. From
  // now on it is allowed for only as far as the typical layer among `ids` shows it. Returns that
  // share, from 0 to 1.
  double GaugeCalibration(const std::vector<TensorId>& ids, const accuracy::Values& exact);

 private:
  enum class Nudge { kNone, kUp, kEitherWay };

  const Precision& PrecisionAt(size_t position) const;
  void Stimulate(const accuracy::Pair& pair, Stimulus stimulus);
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
  std::map<TensorId, Bytes> own_;
  Random random_;
  double calibration_ = 1;
};

}  // namespace bittrue::noise
