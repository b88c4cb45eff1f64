// Which layers lose most, and whose fault that is.
#pragma once

#include "conformance/accuracy/pairing.h"

namespace bittrue::accuracy {

// Ranks by isolated SQNR. A layer that goes wrong because it expects its input at another scale
// charges that loss to the input's layer. `uncompiled` is the quantised model, or its source.
void RankLayers(const Pairing& pairing, const std::map<TensorId, LossSums>& isolated,
                const Program& uncompiled, AccuracyReport& report);

}  // namespace bittrue::accuracy
