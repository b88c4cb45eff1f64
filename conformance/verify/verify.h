// Holding one model against another, with no device.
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
