#pragma once

#include <string>
#include <vector>

#include "sim/program.h"

namespace bittrue {

// The largest difference that is no error, in stored steps, for each of the program's layers.
// A rule is "1" for all layers, "CONV_2D=1" for an operator, or "7=1" for a layer's index; the
// narrower one wins. Fails on a rule that fits no layer.
std::vector<double> LayerTolerances(const Program& program, const std::vector<std::string>& rules);

}  // namespace bittrue
