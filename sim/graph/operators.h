// The operators that bittrue runs, by name. Each family's file adds its own.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace bittrue::graph {

class Op;

// A lowering checks the operands, sets the output shapes and emits the steps.
using OperatorTable = std::map<std::string, std::function<void(Op&)>>;

const OperatorTable& Operators();

// Makes a DEQUANTIZE of float16 weights a float32 constant. Returns false for any other operator.
bool WidenHalfWeights(Op& op);

OperatorTable ActivationOperators();
OperatorTable BinaryOperators();
OperatorTable ControlFlowOperators();
OperatorTable ConversionOperators();
OperatorTable ConvolutionOperators();
OperatorTable DetectionOperators();
OperatorTable IndexingOperators();
OperatorTable JoiningOperators();
OperatorTable RecurrentOperators();
OperatorTable ReductionOperators();
OperatorTable ShapeOperators();
OperatorTable SlicingOperators();
OperatorTable SpatialOperators();
OperatorTable ExecuTorchOperators();  // In sim/graph/executorch/.
OperatorTable OnnxOperators();        // In sim/graph/onnx/.
OperatorTable TosaOperators();        // In sim/graph/tosa/.

}  // namespace bittrue::graph
