// What the optimised kernels do on every processor, and share with older reference kernels.
#pragma once

#include "sim/graph/reference.h"

namespace bittrue::graph {

// Settles which of the layer's channels a vector loop rounds, and which the reference's rule.
Products DescribeOptimizedProducts(Op& op);
// An int16 FULLY_CONNECTED of LiteRT 2.4.
Products DescribeFullyConnected16(Op& op);

// Whether a MEAN is over the height and the width, and keeps those axes.
bool IsMeanOfImage(Op& op);
// Such a mean's MappedSum::finish. It rescales the sum of the stored values, and rounds the zero
// point's share apart from it. The first `vector_channels` round with ties up.
std::function<int64_t(int64_t, int64_t)> MeanOfStoredValues(const Op& op, int64_t terms,
                                                            int vector_channels);

}  // namespace bittrue::graph
