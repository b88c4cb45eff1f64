// The causes that two models show by their parameters, where a device shows only values.
#pragma once

#include "conformance/verify/verify.h"

namespace bittrue::verify {

// Whether most layers of the source have weights that no layer of the other has.
bool HaveOtherWeights(const Program& source, const Program& compiled);

// For each witness. A named parameter takes the place of what diagnosis has guessed for its layers.
void AddCauses(const Program& compiled, Verification& result);

}  // namespace bittrue::verify
