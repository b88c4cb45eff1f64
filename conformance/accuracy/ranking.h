// A report's rows, which of them lose most, and whose fault that is.
#pragma once

#include "conformance/accuracy/pairing.h"
#include "conformance/accuracy/sums.h"

namespace bittrue::accuracy {

// Ranks by isolated SQNR. A layer that goes wrong because it expects its input at another scale
// charges that loss to the input's row. `uncompiled` is the quantised model, or its source.
void AddRankedRows(const Pairing& pairing, const Sums& sums, const Program& uncompiled,
                   AccuracyReport& report);

}  // namespace bittrue::accuracy
