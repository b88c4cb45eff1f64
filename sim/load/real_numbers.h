// A source model of any format without its quantisation. conformance/noise/ calls it.
#pragma once

#include "formats/graph/model.h"
#include "sim/program.h"

namespace bittrue {

// `source` is the program of `graph`. The result has its layers, in its order, with their constants
// dequantised and their tensors in float32.
std::shared_ptr<const graph::Model> InRealNumbers(const std::shared_ptr<const graph::Model>& graph,
                                                  const Program& source);

// Compiles such a graph for the inputs of `source`.
std::shared_ptr<const Program> CompileReal(const std::shared_ptr<const graph::Model>& real,
                                           const Program& source);

}  // namespace bittrue
