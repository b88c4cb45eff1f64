// TFLite's optimised kernels on x86. Many round one way in a vector loop and as
// the reference does in the scalar loop that finishes it, so a result depends on its position.
#pragma once

#include "layers/reduction.h"
#include "sim/graph/op.h"

namespace bittrue::graph::optimized {

// Settles which of the layer's channels a vector loop rounds, and which the reference's rule.
void AdaptConvolution(const Op& op, Convolution& layer);
// Prepare() for TRANSPOSE_CONV, which rescales a uint8 output as one long vector.
Kernel PrepareTransposed(Convolution layer, InstructionSet set);

// Each takes the reference's description, which is that of the scalar end.
void EmitSum(Op& op, const QuantizedBinary& reference);
void EmitRequantization(Op& op, const Requantization& reference);
void EmitFloatConversion(Op& op, const FloatConversion& reference);
// `stage` has the multiplier of the positive side, then that of the negative.
void EmitLeakyRelu16(Op& op, const TableLookup& reference, const OutputStage& stage);

// int16 LOGISTIC and TANH use gemmlowp's functions on inputs in Q3, and TANH on Q4 too. Empty at
// any other scale.
IntegerFunction Sigmoidal16(const Op& op);

// SUM, and MEAN over the height and width of an image. Null where the reference kernel runs.
std::optional<MappedSum> Reduce(Op& op, const ReductionGeometry& geometry, bool mean);

}  // namespace bittrue::graph::optimized
