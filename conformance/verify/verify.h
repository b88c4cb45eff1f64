// Comparing one model with another, with no device. It takes the programs of a source and of what
// it was compiled to, and gives a comparison of their layers, with causes. The command `verify`
// calls it, and then asks the target for its compiler's known faults.
#pragma once

#include "conformance/diagnose/diagnose.h"

namespace bittrue {

// `compiled` plays the device; it should be compiled with all its intermediates. The report's
// layers are the source's. Without `inputs`, it makes its own from `seed`. With `diagnose`,
// which may be empty as for Diagnose(), the report has causes.
DiagnosedComparison Verify(const std::shared_ptr<const Program>& source,
                           const std::shared_ptr<const Program>& compiled,
                           const std::optional<Inputs>& inputs, uint32_t seed = 1,
                           const CompareOptions& options = {},
                           const std::optional<Recompile>& diagnose = std::nullopt);

}  // namespace bittrue
