// Which nodes make a layer. A unit is a node with the DequantizeLinear nodes before it, and with
// all that leads straight from it to a QuantizeLinear. Its ends follow from the file alone, so the
// layers are the same in every arithmetic, whatever that makes of the nodes between them.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::onnx {

// Whether it is that operator of ONNX, or one of several with spaces between.
bool Is(const graph::Operator& op, std::string_view names);

// For each tensor, whether it follows from constants and shapes alone. Runtimes do not work out a
// DequantizeLinear at load, and `past_dequantize` says whether to count one.
std::vector<bool> FixedTensors(const graph::Subgraph& graph, bool past_dequantize);

// An operator for each unit of `stored`, and for each constant that those need, in an order that
// can run. `rewritten` has the same tensors and perhaps more, and says how each is computed: by
// the last operator that writes it. What lies inside a unit becomes a tensor without a name.
// With `unfolded`, a unit is only what `rewritten` has made into one operator.
graph::Subgraph FoldUnits(const graph::Subgraph& stored, graph::Subgraph rewritten, bool unfolded);

}  // namespace bittrue::onnx
