// The causes that two models show by their parameters, where a device shows only values.
#pragma once

#include "conformance/verify/prover.h"
#include "conformance/verify/verify.h"

namespace bittrue::verify {

// The indices of the layers whose weights the other lacks, if those are most that have any.
std::vector<int> FindOtherWeights(const Program& source, const Program& compiled,
                                  const Proofs& proofs);

// For each witness. A named parameter takes the place of what diagnosis has guessed for its layers.
// `as_compiled` gives the source in the arithmetic of the compiled model's CPU, or null.
void AddCauses(const std::map<TensorId, Group>& refuted, const std::function<Side*()>& as_compiled,
               Verification& result);

}  // namespace bittrue::verify
