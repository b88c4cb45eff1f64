// What XNNPACK does on every processor.
#pragma once

#include "sim/graph/reference.h"

namespace bittrue::graph {

Arithmetic Xnnpack24(const Arithmetic& base);

// Whether LiteRT 2.4 delegates a convolution of any kind or a FULLY_CONNECTED; and a MUL.
bool XnnpackTakesProducts(const Op& op);
bool XnnpackTakesMultiply(const Op& op);

// Each works out its multipliers in float32, and applies them by `rounding`.
Products DescribeXnnpackProducts(Op& op, Rounding rounding);
void XnnpackMultiply(Op& op, Rounding rounding);

}  // namespace bittrue::graph
