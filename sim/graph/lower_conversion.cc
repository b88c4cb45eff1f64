// The operators that change a tensor's type or scale.
#include "formats/dumps/number_array.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

void KeepShape(Op& op) {
  op.RequireInputCount(1, 1);
  op.SetShape(op.In().shape);
}

void LowerQuantize(Op& op) {
  if (op.In().type == kFloat32) return op.Emit(DescribeFloatConversion(op));
  op.Emit(DescribeRequantization(op));
}

void LowerCast(Op& op) {
  KeepShape(op);
  op.Emit(Cast{op.In().type, op.Out().type, op.In().elements()});
}

}  // namespace

FloatConversion DescribeFloatConversion(Op& op) {
  using enum FloatConversion::Kind;
  KeepShape(op);
  const bool quantizes = op.name() == "QUANTIZE";
  const TensorInfo& integers = quantizes ? op.Out() : op.In();
  op.SupportType(quantizes ? op.In() : op.Out(), kFloat32);
  if (!IsNarrow(integers.type)) op.RefuseTypes();
  FloatConversion layer{quantizes ? kQuantize : kDequantize,
                        integers.type,
                        integers.elements(),
                        {},
                        integers.elements()};
  if (integers.quantization.channels.size() > 1) {
    const int axis = integers.quantization.axis;
    layer.channels = PerChannel(integers, axis);
    layer.inner = Strides(integers.shape)[axis];
  } else {
    layer.channels = {PerTensor(integers)};
  }
  return layer;
}

Requantization DescribeRequantization(Op& op) {
  KeepShape(op);
  op.SupportTypes({kInt8, kUint8, kInt16, kInt32});
  if (!IsNarrow(op.Out().type)) op.SupportType(op.Out(), kInt32);
  const Affine input = PerTensor(op.In());
  const Rule rule = op.rules().quantize;
  const Multiplier ratio =
      DeriveMultiplier(input.scale, 1, PerTensor(op.Out()).scale, rule.derivation);
  return {op.In().type, input.zero_point, op.In().elements(),
          MakeStage(op.Out(), {ratio}, rule.rounding)};
}

bool WidenHalfWeights(Op& op) {
  if (op.name() != "DEQUANTIZE" || op.input_count() != 1 || op.output_count() != 1 || !op.Has(0) ||
      op.InValue(0).stored->unsupported != "type float16" || !op.IsConstant(0)) {
    return false;
  }
  RequireSupported(*op.OutValue(0).stored);
  op.SupportType(op.Out(), kFloat32);
  op.SetShape(op.In().shape);
  std::vector<float> values(op.In().elements());
  const ByteSpan halves = op.Constant(0);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = WidenHalf(LoadAt<uint16_t>(halves.data(), i));
  ProgramTensor& output = op.program().tensors[op.OutId()];
  output.storage = Storage::kConstant;
  output.data = op.program().Keep(ToBytes(AsBytes(values)));
  return true;
}

OperatorTable ConversionOperators() {
  return {{"CAST", LowerCast},
          {"DEQUANTIZE", [](Op& op) { op.Emit(DescribeFloatConversion(op)); }},
          {"QUANTIZE", LowerQuantize}};
}

}  // namespace bittrue::graph
