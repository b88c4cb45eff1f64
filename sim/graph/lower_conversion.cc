// The operators that change a tensor's type or scale.
#include "sim/arithmetics/optimized.h"
#include "sim/arithmetics/xnnpack.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

void EmitFloatConversion(Op& op, FloatConversion::Kind kind, const TensorInfo& integers) {
  if (!IsNarrow(integers.type)) op.RefuseTypes();
  FloatConversion layer{kind, integers.type, integers.elements(), {}, integers.elements()};
  if (integers.quantization.channels.size() > 1) {
    const int axis = integers.quantization.axis;
    layer.channels = PerChannel(integers, axis);
    layer.inner = Strides(integers.shape)[axis];
  } else {
    layer.channels = {PerTensor(integers)};
  }
  if (op.Uses(Kernels::kOptimized)) return optimized::EmitFloatConversion(op, layer);
  if (op.Uses(Kernels::kXnnpack) && kind == FloatConversion::Kind::kQuantize) {
    layer.kind = FloatConversion::Kind::kQuantizeByReciprocal;
  }
  op.Emit(layer);
}

void KeepShape(Op& op) {
  op.RequireInputCount(1, 1);
  op.SetShape(op.In().shape);
}

void LowerQuantize(Op& op) {
  KeepShape(op);
  if (op.In().type == kFloat32)
    return EmitFloatConversion(op, FloatConversion::Kind::kQuantize, op.Out());
  op.SupportTypes({kInt8, kUint8, kInt16, kInt32});
  if (!IsNarrow(op.Out().type)) op.SupportType(op.Out(), kInt32);
  const Affine input = PerTensor(op.In());
  if (op.Uses(Kernels::kXnnpack)) {
    return op.Emit(Tabulate(op.In().type, op.In().elements(),
                            xnnpack::PiecewiseLinear({input, PerTensor(op.Out())}, 1)));
  }
  const Rule rule = op.profile().quantize;
  const Multiplier ratio =
      DeriveMultiplier(input.scale, 1, PerTensor(op.Out()).scale, rule.derivation);
  const Requantization layer{op.In().type, input.zero_point, op.In().elements(),
                             MakeStage(op.Out(), {ratio}, rule.rounding)};
  if (op.Uses(Kernels::kOptimized)) return optimized::EmitRequantization(op, layer);
  op.Emit(layer);
}

void LowerDequantize(Op& op) {
  KeepShape(op);
  op.SupportType(op.Out(), kFloat32);
  EmitFloatConversion(op, FloatConversion::Kind::kDequantize, op.In());
}

void LowerCast(Op& op) {
  KeepShape(op);
  op.Emit(Cast{op.In().type, op.Out().type, op.In().elements()});
}

}  // namespace

OperatorTable ConversionOperators() {
  return {{"CAST", LowerCast}, {"DEQUANTIZE", LowerDequantize}, {"QUANTIZE", LowerQuantize}};
}

}  // namespace bittrue::graph
