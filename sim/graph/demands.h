// What a graph asks for, checked against the limits.
#pragma once

#include "sim/graph/op.h"

namespace bittrue::graph {

// Each call of a subgraph is lowered in place, so a small file can stand for a huge program. This
// finds that out before any of it is made.
void CheckCalls(const Model& model);

// Of an operator that has been lowered, apart from its sums of products and its subgraphs.
double WorkOf(const Op& op);

}  // namespace bittrue::graph
