#include "sim/graph/operators.h"

#include "sim/graph/reference.h"

namespace bittrue::graph {

const OperatorTable& Operators() {
  static const OperatorTable kAll = [] {
    OperatorTable all;
    for (const auto family :
         {ActivationOperators, BinaryOperators, ControlFlowOperators, ConversionOperators,
          ConvolutionOperators, DetectionOperators, IndexingOperators, JoiningOperators,
          RecurrentOperators, ReductionOperators, ShapeOperators, SlicingOperators,
          SpatialOperators, ExecuTorchOperators, OnnxOperators, TosaOperators}) {
      all.merge(family());
    }
    return all;
  }();
  return kAll;
}

void LowerAsReference(Op& op) { Operators().at(op.name())(op); }

}  // namespace bittrue::graph
