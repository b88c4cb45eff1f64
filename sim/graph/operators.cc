#include "sim/graph/operators.h"

namespace bittrue::graph {

const OperatorTable& Operators() {
  static const OperatorTable kAll = [] {
    OperatorTable all;
    for (const auto family :
         {ActivationOperators, BinaryOperators, ControlFlowOperators, ConversionOperators,
          ConvolutionOperators, DetectionOperators, IndexingOperators, JoiningOperators,
          RecurrentOperators, ReductionOperators, ShapeOperators, SlicingOperators,
          SpatialOperators}) {
      all.merge(family());
    }
    return all;
  }();
  return kAll;
}

}  // namespace bittrue::graph
