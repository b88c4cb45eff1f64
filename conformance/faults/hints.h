// What the errors look like, for a layer that no fault explains.
#pragma once

#include <string>

#include "conformance/faults/discrepancy.h"

namespace bittrue {

// How large the errors are, what rule they roughly follow, and where they lie.
std::vector<std::string> DescribeErrors(const Discrepancy& discrepancy);

// "channel 3", "rows 0-1, 7", or "212 of the 512 channels" where the list would be long.
std::string NameSlices(const Axis& axis, const std::vector<int>& slices);

}  // namespace bittrue
