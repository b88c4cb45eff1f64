// Arm's Ethos-U and its compiler, Vela: what Vela will leave on the CPU, what is wrong with a
// command stream, compiling a suite, and Vela's known faults. It gives the table its row.
#pragma once

#include "conformance/targets/target.h"

namespace bittrue {

Target EthosuTarget();

namespace checks {
inline constexpr char kAnyNpu[] = "ethos-u";  // The one that a compiled model names.
bool IsCompiledForNpu(const CheckSubject& subject);
void CheckOnNpu(const CheckSubject& subject, const CheckRequest& request, CheckReport& report);
}  // namespace checks

}  // namespace bittrue
