// XNNPACK on x86, as TensorFlow 2.19 and LiteRT 2.4 delegate to it: which operators it takes, and
// its algorithms where they are more than a rounding rule.
#pragma once

#include "layers/activations.h"
#include "layers/reduction.h"
#include "sim/graph/op.h"

namespace bittrue::graph::xnnpack {

// Whether it takes this quantised operator. Float operators are left to QualifyByProfile().
bool Accepts(const Op& op);

// The stored values that the fused activation lets through. A bound's ties go to even.
Range FusedRange(const Op& op);

// Gives a convolution's stage that range, and warns of the layers that XNNPACK gets wrong.
void AdaptConvolution(const Op& op, Convolution& layer);

// Turns the reference's ADD or SUB into one sum of products with 21-bit weights, rounded once.
void UseIntegerWeights(const Op& op, QuantizedBinary& layer);

// QUANTIZE between equal types and LEAKY_RELU, whose multipliers have 8 fraction bits.
IntegerFunction PiecewiseLinear(UnaryScales scales, float negative_slope);

// LOGISTIC, TANH or ELU. The zero point is added before the rounding.
IntegerFunction Sampled(const Op& op, const std::function<float(float)>& function);

// MEAN or SUM, in float32.
MappedSum Reduce(const Op& op, const ReductionGeometry& geometry, bool mean);

}  // namespace bittrue::graph::xnnpack
