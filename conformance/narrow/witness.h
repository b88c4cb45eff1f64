// The input on which `verify` found a layer wrong, as a case.
#pragma once

#include "conformance/case/case.h"
#include "conformance/verify/verify.h"
#include "sim/model_editor.h"

namespace bittrue {

// The compiled model's layers with the witness as their input, and the source's result as the
// expected one. The editor's program is compiled as the verified one was. There must be a witness.
suite::Case CaseOfWitness(const Verification& verification, const ModelEditor& compiled);

}  // namespace bittrue
