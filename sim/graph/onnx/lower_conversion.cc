// Between types, and between real and quantised values.
#include <algorithm>

#include "base/lists.h"
#include "formats/onnx/reader.h"
#include "sim/graph/onnx/channels_last.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

bool HoldsSteps(ElementType type) { return IsNarrow(type) || type == kUint16; }

int ScaledAxis(Node& node) {
  if (node.Integer("block_size", 0) != 0) Refuse("scales by block are not supported");
  return static_cast<int>(std::clamp<int64_t>(node.Integer("axis", 1), INT16_MIN, INT16_MAX));
}

void FinishConversion(Node& node, FloatConversion::Kind kind, ElementType type,
                      std::vector<Affine> channels) {
  const EitherOrder operands(node, {0});
  const Shape& shape = operands.output_shape();
  const int next = channels.size() == 1
                       ? 0
                       : operands.Place(NormalizeAxis(ScaledAxis(node), node.In().rank())) + 1;
  operands.Finish(FloatConversion{kind, type, node.In().elements(), std::move(channels),
                                  std::max<int64_t>(ElementCount(shape, next, shape.size()), 1)});
}

// Turns what the earlier parts of the layer may be off by into steps. It rounds up, since the least
// error can tip a tie, and the sign of a zero no longer counts.
void QuantizeBound(const Node& node, const std::vector<Affine>& channels) {
  Layer& layer = node.program().layers.back();
  if (!layer.unmodelled) return;
  ErrorBound& bound = *layer.unmodelled;
  const Range range = RangeOf(node.Out().type);
  const double finest = std::ranges::min(channels, {}, &Affine::scale).scale;
  if (bound.relative > 0) {
    if (layer.further_error) {
      layer.further_error = [finest, real = layer.further_error](const Session& session) {
        return std::round(real(session) / finest);
      };
    }
    bound = {std::ceil(bound.absolute / finest +
                       bound.relative * static_cast<double>(range.max - range.min))};
  } else if (bound.absolute == 0) {
    layer.unmodelled.reset();
    layer.basis = Basis::kConfirmed;
  }
}

void LowerQuantize(Node& node) {
  node.RequireInputCount(2, 3);
  node.SupportTypes({kFloat32});
  node.Values("saturate");  // For float8 alone.
  if (node.Integer("precision", 0) > 1) Refuse("a precision other than float32 is not supported");
  const int64_t code = node.Integer("output_dtype", 0);
  const ElementType type = node.Has(2) ? node.In(2).type : code == 0 ? kUint8 : TypeOfCode(code);
  node.Define(type, node.In().shape);
  if (!HoldsSteps(type)) node.RefuseTypes();
  const std::vector<Affine> channels = node.Scales(1, node.OutId(), ScaledAxis(node));
  QuantizeBound(node, channels);
  FinishConversion(node, FloatConversion::Kind::kQuantizeToEven, type, channels);
}

void LowerDequantize(Node& node) {
  node.RequireInputCount(2, 3);
  const TensorInfo& input = node.In();
  if (node.Integer("output_dtype", 0) > 1) Refuse("only float32 is supported as its output");
  node.Define(kFloat32, input.shape);
  if (!HoldsSteps(input.type)) node.SupportTypes({kInt32});
  const std::vector<Affine> channels = node.Scales(1, node.InId(0), ScaledAxis(node));
  if (input.type != kInt32)
    return FinishConversion(node, FloatConversion::Kind::kDequantize, input.type, channels);
  if (std::ranges::any_of(channels, &Affine::zero_point))
    Refuse("int32 is supported with the zero point 0 only");
  Shape along(input.rank(), 1);
  if (const auto count = static_cast<int>(channels.size()); count > 1)
    along[NormalizeAxis(ScaledAxis(node), input.rank())] = count;
  const TensorId reals =
      node.Step(Cast{kInt32, kFloat32, input.elements()}, {node.InId(0)}, kFloat32, input.shape);
  node.FinishWithCopy(node.Combined(PlainBinary::Kind::kMultiply, reals, input.shape,
                                    node.FloatConstant(Mapped(channels, &Affine::scale)), along));
}

// Its range is the frame's own, with 0 in it.
void LowerDynamicQuantize(Node& node) {
  node.SupportTypes({kFloat32});
  node.SupportFilled(0, 0);
  node.Define(kUint8, node.In().shape);
  node.Define(kFloat32, {}, 1);
  node.Define(kUint8, {}, 2);
  const auto quantize = [count = node.In().elements()](const Operands& operands) {
    float low = 0, high = 0;
    for (const float value : std::span(operands.Input<float>(), count)) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    const float scale = low == high ? 1 : (high - low) / UINT8_MAX;
    const auto zero_point =
        static_cast<uint8_t>(TruncateSaturating(std::nearbyint(-low / scale), RangeOf(kUint8)));
    *operands.Output<float>(1) = scale;
    *operands.Output<uint8_t>(2) = zero_point;
    RunReference(
        FloatConversion{
            FloatConversion::Kind::kQuantizeToEven, kUint8, count, {{scale, zero_point}}, count},
        operands);
  };
  node.EmitKernel({quantize}, {node.InId(0)}, {node.OutId(), node.OutId(1), node.OutId(2)});
}

void LowerCast(Node& node, ElementType type) {
  // Both are for float8 alone.
  node.Values("saturate");
  node.Values("round_mode");
  node.Define(type, node.In().shape);
  EitherOrder(node, {0}).Finish(Cast{node.In().type, type, node.In().elements()});
}

}  // namespace

Lowerings ConversionLowerings() {
  return {
      {"Cast", [](Node& node) { LowerCast(node, TypeOfCode(node.Integer("to"))); }},
      {"CastLike", [](Node& node) { LowerCast(node, node.In(1).type); }},
      {"DequantizeLinear", LowerDequantize},
      {"DynamicQuantizeLinear", LowerDynamicQuantize},
      {"QuantizeLinear", LowerQuantize},
  };
}

}  // namespace bittrue::onnx
