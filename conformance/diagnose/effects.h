#pragma once

#include "conformance/diagnose/diagnosis.h"
#include "conformance/diagnose/search.h"

namespace bittrue {

// Adds up, frame by frame, how the device's outputs differ from the simulation's.
class EffectTally {
 public:
  explicit EffectTally(const Replay& replay) : replay_(replay) {}

  void Clear() { effects_.clear(); }
  // For the frame that `search` has just explained.
  void AddFrame(const Search& search);
  const std::vector<OutputEffect>& effects() const { return effects_; }

 private:
  const Replay& replay_;
  std::vector<OutputEffect> effects_;
};

}  // namespace bittrue
