// Where TFLite Micro with the kernels of CMSIS-NN gives wrong values, refuses a model or aborts.
// docs/cortex-m.md has the conditions, and docs/evidence.md what they were tested on.
#pragma once

#include <set>

#include "conformance/check/node.h"
#include "conformance/compare/compare.h"

namespace bittrue::checks {

// Of one operator whose types TFLite Micro takes. None is an error, since a build may lack
// CMSIS-NN.
std::vector<Finding> CmsisFindings(const Node& node);

// Adds a note for each such finding that could be why the device has stopped, or is wrong in one
// of the `suspects`.
void PointToCmsisFindings(const graph::Model& model, const std::set<int>& suspects,
                          ComparisonReport& report);

}  // namespace bittrue::checks
