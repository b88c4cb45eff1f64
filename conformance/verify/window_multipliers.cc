#include "conformance/verify/window_multipliers.h"

#include <algorithm>
#include <cmath>

namespace bittrue::verify {

void AllowLastBits(WindowForm& ours, const WindowForm& theirs) {
  const OutputStage& stage = theirs.formula.core.stage;
  if (ours.formula.own_stage || theirs.formula.own_stage) return;
  std::vector<Multiplier>& allowed = ours.formula.derivations.emplace_back();
  for (int channel = 0; channel < ours.geometry().output_channels; ++channel) {
    const bool is_near = std::abs(theirs.Multiplier(channel) - ours.Multiplier(channel)) <=
                         std::ldexp(ours.Multiplier(channel), -22);
    allowed.push_back((is_near ? stage : ours.formula.core.stage).multiplier(channel));
  }
}

int64_t AdoptDerivations(Judge& judge, WindowForm& ours,
                         const std::function<bool(int channel, double multiplier)>& is_theirs) {
  std::optional<WindowForm> original;
  Convolution& core = ours.formula.core;
  const int channels = core.geometry.output_channels;
  int64_t bound = 0;
  for (int channel = 0; channel < channels; ++channel) {
    for (const std::vector<Multiplier>& derived : ours.formula.derivations) {
      const Multiplier multiplier = derived[derived.size() == 1 ? 0 : channel];
      if (is_theirs(channel, ours.Multiplier(channel)) ||
          !is_theirs(channel, EffectiveMultiplier(multiplier, core.stage.rounding_of(channel))))
        continue;
      if (!original) original = ours;
      core.stage.multipliers.resize(channels, core.stage.multipliers[0]);
      core.stage.multipliers[channel] = multiplier;
      const int64_t depth = core.geometry.depth();
      const int64_t reach =
          LargestMagnitude(core.input_type, core.input_zero_point) *
          SumOfMagnitudes(std::span(core.weights).subspan(channel * depth, depth));
      const Range defined = Shifted(DefinedSums(core, channel), -core.bias[channel]);
      bound = std::max(
          bound, FindGaps(original->StaircaseOf(channel, 0, 0), ours.StaircaseOf(channel, 0, 0),
                          {defined.Clamp(-reach), defined.Clamp(reach)}, 1, INFINITY)
                     .tolerated);
    }
  }
  if (bound > 0) judge.Rederive({ours.layer, core, bound});
  return bound;
}

}  // namespace bittrue::verify
