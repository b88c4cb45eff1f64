// The inverses of ReadNetwork and ReadParameters, for networks without a DetectionOutput.
#pragma once

#include "formats/tidl/parameters.h"

namespace bittrue::tidl {

// In the 1.3 layout.
Bytes WriteNetwork(const Network& network);
Bytes WriteParameters(const Network& network, const std::vector<LayerParameters>& parameters);

}  // namespace bittrue::tidl
