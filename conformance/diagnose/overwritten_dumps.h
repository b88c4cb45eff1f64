// Dumps that were read after the inference, when later tensors had taken their memory.
#pragma once

#include "conformance/diagnose/diagnose.h"

namespace bittrue {

// Diagnose(), on all but such dumps, which get a cause of their own. `report` is the comparison of
// `run` with `options`.
Diagnosis DiagnosePastOverwrittenDumps(const ComparisonReport& report, const ObservedRun& run,
                                       const CompareOptions& options, const Recompile& recompile);

}  // namespace bittrue
