// Comparing past layers that cannot be simulated, on the device's own values of them.
#pragma once

#include "conformance/evidence/evidence.h"

namespace bittrue {

using EvidenceReader =
    std::function<Evidence(const std::shared_ptr<const Program>&, const Inputs&)>;

// `marked` may have unsupported layers. In the result, the inputs also supply those of their
// outputs that the device reported in full, and the layers that depend on any other do not run.
ObservedRun ReadPastUnsupported(const std::shared_ptr<const Program>& marked, Inputs inputs,
                                const EvidenceReader& read);

// The same layers of `marked`, which is the run's model in another arithmetic. Fails if others
// of them cannot run.
std::shared_ptr<const Program> ResumeAs(const std::shared_ptr<const Program>& marked,
                                        const ObservedRun& run);

}  // namespace bittrue
