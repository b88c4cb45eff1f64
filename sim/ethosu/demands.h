// What command streams ask for, checked against the limits.
#pragma once

#include "sim/ethosu/layout.h"
#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

double WorkOf(const Operation& op);

// A command of four bytes repeats an operation of any size, and calls may share a stream. This
// adds them up before any is followed through memory.
void CheckDemands(const Layout& layout);

// "operator 3 of subgraph 1"
std::string DescribeCall(Id id);

}  // namespace bittrue::ethosu
