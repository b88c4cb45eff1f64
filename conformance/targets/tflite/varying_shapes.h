// Shapes that follow from values which are known only while a model runs.
#pragma once

#include "conformance/check/node.h"

namespace bittrue::checks {

// The input whose values make the shape of the operator's output vary from one run, or one turn of
// a loop, to the next. What follows from constants and from other shapes does not vary.
std::optional<int> InputThatVariesShape(const Node& node);

}  // namespace bittrue::checks
