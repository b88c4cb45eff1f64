// ExecuTorch on a CPU: what a program leaves to it, and what its runtime would fail on. It gives
// the table its row. A program's Ethos-U delegates are that target's to check.
#pragma once

#include "conformance/targets/target.h"

namespace bittrue {

Target ExecuTorchTarget();

}  // namespace bittrue
