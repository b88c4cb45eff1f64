// A second pass, over a bounded number of frames, for the few rows that lose most or fell most. It
// gives each its cause, and what the outputs would gain if it were exact.
#pragma once

#include "conformance/accuracy/dataset.h"
#include "conformance/accuracy/pairing.h"
#include "conformance/accuracy/sums.h"

namespace bittrue::accuracy {

// `report` is ranked and judged. With `in_order`, state lasts for a file.
void ExamineSuspects(const Pairing& pairing, const Dataset& data, bool in_order, const Sums& sums,
                     AccuracyReport& report);

}  // namespace bittrue::accuracy
