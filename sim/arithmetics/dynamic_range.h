// How the faster kernels run dynamic-range layers.
#pragma once

#include "sim/graph/reference.h"

namespace bittrue::graph {

DynamicRange DescribeOptimizedDynamicRange(Op& op);
bool XnnpackTakesDynamicRange(const Op& op);

// Each gives `base` with those overrides.
Arithmetic WithOptimizedDynamicRange(const Arithmetic& base);
// `is_older` chooses the XNNPACK of TensorFlow 2.19, and not that of LiteRT 2.4.
Arithmetic WithXnnpackDynamicRange(const Arithmetic& base, bool is_older);

}  // namespace bittrue::graph
