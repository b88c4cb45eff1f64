// A layer whose values are the float layer's, but for a gain, or an offset in each channel.
#pragma once

#include "conformance/accuracy/value_sample.h"

namespace bittrue::accuracy {

struct Distortion {
  std::optional<double> gain;
  std::optional<Extremes> offsets;  // The lowest and the highest channel's.
  double noise = 0;                 // What is left over all frames once it is undone.
};

// The simplest that explains the layer's error, if one explains nearly all of it. `whole` and
// `coding` are those of the sample.
std::optional<Distortion> FitDistortion(const ValueSample& sample, const LossSums& whole,
                                        const Coding& coding);

}  // namespace bittrue::accuracy
