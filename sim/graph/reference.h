// The reference lowerings in halves, for overrides. A function that takes the operator as `Op&`
// checks its operands and sets its output's shape, so an override calls one of those, once. It then
// alters the description, and gives it to Op::Emit() or to the emitting half that is named here.
#pragma once

#include "layers/activations.h"
#include "layers/detection.h"
#include "layers/dynamic_range.h"
#include "layers/movement.h"
#include "layers/normalization.h"
#include "layers/reduction.h"
#include "layers/resize.h"
#include "sim/graph/op.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {

// Both halves, past every override.
void LowerAsReference(Op& op);

// For When(): whether input 0 has one of the types, and whether it is 8-bit or int16 with a scale.
template <ElementType... kTypes>
bool IsOn(const Op& op) {
  return ((op.In().type == kTypes) || ...);
}
bool IsQuantized(const Op& op);

// CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV or FULLY_CONNECTED, on integers.
struct Products {
  Convolution layer;  // Without its weights and bias, which may be known only when a frame runs.
  int input = 0, weights = 1, bias = 2;  // Positions among the operator's inputs.
  bool channels_last = false;            // The weights' output channel is their last axis.
  bool flipped = false;                  // Taps are stored in the opposite order.
  std::vector<Affine> channels;          // The weights' quantisation, by output channel.
  std::function<void(Convolution&)> adapt = [](Convolution&) {};  // Alters the whole layer.
  Kernel (*prepare)(Convolution, InstructionSet) = Prepare;
  bool has_scales = true;  // Otherwise the file has only the multipliers.
};
// What every type of data shares: the geometry, and the places of the operands.
Products DescribeOperands(Op& op);
void CountProducts(const Op& op, const ConvolutionGeometry& geometry, int64_t times = 1);
// In the order of Convolution::weights.
std::vector<int16_t> ArrangeWeights(const Products& form, ElementType type, const void* data,
                                    int32_t zero_point);
// `rule` takes the place of the arithmetic's.
Products DescribeProducts(Op& op, std::optional<Rule> rule = {});
void EmitProducts(Op& op, const Products& products);
void LowerBatchMatMul(Op& op, Rule rule);
// `left` is [batches][rows][depth], and `right` [batches][columns][depth]. `layer` has no weights.
void EmitMatrixProducts(const Op& op, int64_t batches, const Convolution& layer, TensorId left,
                        TensorId right, int32_t right_zero_point);

// CONV_2D, DEPTHWISE_CONV_2D or FULLY_CONNECTED, with float32 data and integer weights.
struct DynamicRange {
  DynamicQuantization input;
  Convolution core;
  DynamicScaling output;
};
bool IsDynamicRange(const Op& op);
DynamicRange DescribeDynamicRange(Op& op);
void EmitDynamicRange(Op& op, DynamicRange layer);

// Functions of one value. Those on integers are tables.
void KeepTypeAndShape(Op& op);
UnaryScales ScalesOf(const Op& op);
TableLookup TableOf(const Op& op, const IntegerFunction& function);
// It has the multiplier of the positive side, then that of the negative.
OutputStage DescribeLeakyRelu(Op& op);
TableLookup LeakyReluTable(const Op& op, const OutputStage& stage);
// RSQRT in fixed point, on int16 too.
void LowerFixedInverseSqrt(Op& op, bool derive_in_double);
FloatConversion DescribeFloatConversion(Op& op);  // QUANTIZE from float32, or DEQUANTIZE.
Requantization DescribeRequantization(Op& op);    // Any other QUANTIZE.

// Whether an ADD or SUB asks only to shift its int16 operands, whose scales are powers of two.
bool IsShiftedSum(const Op& op);
Walk BroadcastPair(Op& op);
QuantizedBinary DescribeSum(Op& op);  // A quantised ADD or SUB, by rescaling both operands.
QuantizedBinary DescribeMultiply(Op& op, Rule rule);
PlainBinary DescribePlain(Op& op, PlainBinary::Kind kind);  // With no activation.
Comparison DescribeComparison(Op& op, Comparison::Kind kind, bool rescales);
Summation DescribeAddN(Op& op);

// A reduction that is `rescaled` must have something to reduce.
ReductionGeometry FoldAxes(Op& op, bool rescaled);
QuantizedReduction RescaledReduction(const Op& op, const ReductionGeometry& geometry);

// SOFTMAX or LOG_SOFTMAX, before its tables are filled.
struct SoftmaxForm {
  Rows rows;
  bool logarithmic = false;
  float beta = 1, input_scale = 1;
};
SoftmaxForm DescribeSoftmax(Op& op);

// The window of `taps` (y, x) over an NHWC input. With SAME padding the odd cell goes at the end.
Window MakeWindow(const Shape& input, std::array<int, 2> taps, const Options& options);
Pooling DescribePool(Op& op, Pooling::Kind kind);
BilinearResize DescribeBilinearResize(Op& op);
Rearrangement DescribeConcatenation(Op& op);    // With no rescaling and no activation.
Rearrangement DescribeBlocksAsBatches(Op& op);  // SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND.
Detection DescribeDetection(Op& op);

// An int8 SVDF with a state of either type, whose zero point it leaves at 0.
inline constexpr int kSvdfState = 4;  // The position among its inputs.
Svdf DescribeSvdf(Op& op);
void EmitSvdf(Op& op, Svdf layer);

// Positions among the LSTM's inputs. Where there are four, they follow the order of the gates.
enum LstmInput {
  kInputWeights = 1,
  kRecurrentWeights = 5,
  kPeepholes = 9,  // Three: the cell gate has none.
  kBiases = 12,
  kProjectionWeights = 16,
  kProjectionBias = 17,
  kOutputState = 18,
  kCellState = 19,
  kNormWeights = 20,
};

// An integer LSTM up to its cell, without the hidden state's quantisation and the projection.
// `derivation` is that of its gates' multipliers.
Lstm DescribeLstmCell(Op& op, Derivation derivation = Derivation::kFloat);
void EmitLstm(Op& op, Lstm layer);

}  // namespace bittrue::graph
