// Which layers can be simulated, and how well their rules are known.
#pragma once

#include <string>
#include <vector>

#include "formats/tidl/network.h"
#include "sim/program.h"

namespace bittrue::tidl {

// Empty if the layer can be simulated.
std::string WhyUnsupported(const Layer& layer);

// The assumed rules on which the layer's first frame rests.
std::vector<std::string> Assumptions(const Network& network, const Layer& layer);

// In the first frame.
Basis BasisOf(const Network& network, const Layer& layer);

}  // namespace bittrue::tidl
