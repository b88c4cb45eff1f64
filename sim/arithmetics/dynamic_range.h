// How the faster kernels run dynamic-range layers. Each function gives `base` with those overrides.
#pragma once

#include "sim/graph/arithmetic.h"

namespace bittrue::graph {

Arithmetic WithOptimizedDynamicRange(const Arithmetic& base);
// `is_older` chooses the XNNPACK of TensorFlow 2.19, and not that of LiteRT 2.4.
Arithmetic WithXnnpackDynamicRange(const Arithmetic& base, bool is_older);

}  // namespace bittrue::graph
