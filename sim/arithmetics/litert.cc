// The reference kernels of TensorFlow Lite 2.19, and of its successor LiteRT.
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// The kernels take the width of 16x8 sums from an option, and ignore the bias's type.
void QualifyDeniedBias(const Op& op) {
  const bool transposed = op.name() == "TRANSPOSE_CONV";
  if (!transposed && !op.name().ends_with("CONV_2D") && op.name() != "FULLY_CONNECTED") return;
  const int input = transposed ? 2 : 0, bias = transposed ? 3 : 2;
  if (op.In(input).type == kInt16 && op.Has(bias) &&
      (op.In(bias).type == kInt64) == op.options().int32_bias) {
    op.Qualify(Basis::kAssumed,
               "the bias's type disagrees with quantized_bias_type, so TensorFlow's reference "
               "kernels misread it. This result follows the bias's type, as TFLite Micro does");
  }
}

void LowerMisreadSum(Op& op) {
  if (op.In().type != kUint8) {
    op.Qualify(Basis::kDocumented,
               fmt::format("the reference kernel misreads {} as uint8; this is the sum of the "
                           "signed values",
                           Name(op.In().type)));
  }
  LowerAsReference(op);
}

// It adds int16 as stored, unless the output has another scale.
bool TensorFlowSum(Op& op) {
  if (op.In().type == kInt8) {
    LowerMisreadSum(op);
    return true;
  }
  if (op.In().type != kInt16 || op.In().quantization.channels != op.Out().quantization.channels)
    return false;
  op.Emit(Reduction{Reduction::Kind::kSum, kInt16, FoldAxes(op, false)});
  return true;
}

void LowerLaterGelu(Op& op) {
  op.Qualify(Basis::kDocumented, "this runtime has no int16 GELU; this is LiteRT's table");
  LowerAsReference(op);
}

bool HasInt8State(const Op& op) { return op.Has(kSvdfState) && op.In(kSvdfState).type == kInt8; }

void RefuseFormOfMicro(Op& /*op*/) {
  Refuse(
      "its types are not supported here, since only TFLite Micro runs them. Try --arithmetic tflm");
}

bool IsOnScaledInt16(const Op& op) { return op.In().type == kInt16 && op.In().quantized(); }

void EquateAsStored(Op& op) {
  op.QualifyUnmodelled("int16 operands, which are compared as stored up to 2.0; 2.3 rescales them");
  LowerAsReference(op);
}

void EquateRescaled(Op& op) {
  using enum Comparison::Kind;
  op.Emit(DescribeComparison(op, op.name() == "EQUAL" ? kEqual : kNotEqual, true));
}

}  // namespace

Arithmetic TensorFlow(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.overrides = {{"GELU", When(IsOn<kInt16>, LowerLaterGelu)},
                          {"SUM", TensorFlowSum},
                          {"SVDF", When(HasInt8State, RefuseFormOfMicro)},
                          {"UNIDIRECTIONAL_SEQUENCE_LSTM", When(IsOn<kInt16>, RefuseFormOfMicro)}};
  arithmetic.AddFloatErrors(FloatError::kFunction, {"GELU"});
  arithmetic.AddFloatErrors(FloatError::kSum, {"SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"});
  arithmetic.review = [](const Op& op) {
    QualifyDeniedBias(op);
    QualifyFloats(op);
  };
  return arithmetic;
}

// From 1.3 on.
Arithmetic LiteRt(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.rules.fully_connected_per_tensor =
      arithmetic.rules.fully_connected_per_channel = {Rounding::kFloat64, Derivation::kDouble};
  arithmetic.overrides = {{"EQUAL", When(IsOnScaledInt16, EquateAsStored)},
                          {"GELU", When(IsOn<kInt16>, LowerAsReference)},
                          {"NOT_EQUAL", When(IsOnScaledInt16, EquateAsStored)},
                          {"SUM", When(IsQuantized, LowerMisreadSum)}};
  arithmetic.AddFloatErrors(FloatError::kZeroSign, {"RELU6"});
  return arithmetic;
}

Arithmetic LiteRt24(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  Rules& rules = arithmetic.rules;
  for (Rule* rule : {&rules.convolution_uint8, &rules.depthwise_uint8, &rules.batch_matmul,
                     &rules.multiply, &rules.prelu, &rules.relu}) {
    rule->derivation = Derivation::kDouble;
  }
  arithmetic.overrides = {{"EQUAL", When(IsOnScaledInt16, EquateRescaled)},
                          {"NOT_EQUAL", When(IsOnScaledInt16, EquateRescaled)},
                          {"SUM", When(IsQuantized, LowerAsReference)}};
  return arithmetic;
}

// A build with TFLITE_SINGLE_ROUNDING, in which the uint8 depthwise kernel still rounds twice.
Arithmetic RoundingOnce(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  Rules& rules = arithmetic.rules;
  for (Rule* rule :
       {&rules.convolution, &rules.convolution_uint8, &rules.fully_connected_per_tensor,
        &rules.fully_connected_per_channel, &rules.batch_matmul, &rules.svdf, &rules.add,
        &rules.multiply, &rules.prelu, &rules.relu, &rules.quantize, &rules.reduce}) {
    rule->rounding = Rounding::kSingle;
  }
  rules.rounding = Rounding::kSingle;
  return arithmetic;
}

}  // namespace bittrue::graph
