#pragma once

#include <string>
#include <vector>

#include "sim/program.h"

namespace bittrue {

// Such values have no steps: one that is off by 1 is simply another.
bool IsIndexOrFlag(const Layer& layer, ElementType output);

// The largest difference that is no error, in stored steps.
struct Tolerances {
  std::vector<double> layers;
  double operands = 0;
  bool relative = false;  // They are shares of each tensor's largest magnitude.

  // `layer` is null for an input or a constant.
  double Of(const Program& program, const Layer* layer) const {
    return layer == nullptr ? operands : layers[layer - program.layers.data()];
  }
};

// A rule is "1" for all layers, "NAME=1" for an operator, or "7=1" for a layer's index; the
// narrower one wins. Fails on a rule that fits no layer.
// For dumps in real units the rules may all end in %, and the general one covers inputs too.
Tolerances ReadTolerances(const Program& program, std::vector<std::string> rules,
                          bool in_real_units);

}  // namespace bittrue
