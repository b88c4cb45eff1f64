// How the faster kernels run dynamic-range layers. Each function gives `base` with those overrides.
#pragma once

#include "sim/graph/arithmetic.h"

namespace bittrue::graph {

Arithmetic WithOptimizedDynamicRange(const Arithmetic& base);
// `misplaces_padding` is set for the releases that get SAME padding wrong in a convolution.
Arithmetic WithXnnpackDynamicRange(const Arithmetic& base, bool misplaces_padding);

}  // namespace bittrue::graph
