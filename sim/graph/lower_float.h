// The float32 forms of the operators with weights. Each is reached from its family's file.
#pragma once

#include "sim/graph/op.h"

namespace bittrue::graph {

// `flipped` says that the taps are stored in the opposite order. `bias` may be kNoTensor.
void EmitFloatConvolution(const Op& op, const FloatConvolution& layer, bool flipped, TensorId input,
                          TensorId weights, TensorId bias);
// `left` is [batches][rows][depth], and `right` [batches][columns][depth].
void EmitFloatMatrixProducts(const Op& op, int64_t batches, const ConvolutionGeometry& geometry,
                             TensorId left, TensorId right);
void LowerFloatSvdf(Op& op);
void LowerFloatLstm(Op& op);

// Makes a DEQUANTIZE of float16 weights a float32 constant. Returns false for any other operator.
bool WidenHalfWeights(Op& op);

}  // namespace bittrue::graph
