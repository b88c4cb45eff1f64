// Comparing one model with another, with no device. It takes the programs of a source and of what
// it was compiled to, and gives a comparison of their layers, with proofs and causes. The command
// `verify` calls it, and then asks the target for its compiler's known faults.
#pragma once

#include "conformance/diagnose/diagnose.h"
#include "conformance/verify/groups.h"

namespace bittrue {

struct VerifyOptions {
  std::optional<Inputs> inputs;   // Without them it makes frames of its own:
  std::optional<int64_t> frames;  // this many, or as many as are cheap.
  uint32_t seed = 1;
  CompareOptions compare;
  std::optional<Recompile> diagnose;  // If set, the report has causes. It may be empty.
};

struct Verification : DiagnosedComparison {
  // The first group with a witness, which is that of the row of its source's output.
  std::optional<verify::Group> refuted;
  // If it was built from another model: the indices of the layers whose weights it lacks.
  std::vector<int> other_weights;
};

// Fails unless so many frames can be made up.
int CheckedFrames(const Program& source, int64_t frames);

// `compiled` plays the device; it should be compiled with all its intermediates. The report's
// layers are the source's.
Verification Verify(const std::shared_ptr<const Program>& source,
                    const std::shared_ptr<const Program>& compiled,
                    const VerifyOptions& options = {});

}  // namespace bittrue
