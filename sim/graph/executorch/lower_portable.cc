// The conversions, and the portable kernels that compute in float32 beside a delegate.
#include <algorithm>
#include <cmath>

#include "sim/graph/executorch/call.h"

namespace bittrue::graph::executorch {
namespace {

using enum ElementType;

FloatConversion DescribeConversion(Op& op, const Call& call, FloatConversion::Kind kind) {
  const bool quantizes = kind != FloatConversion::Kind::kDequantize;
  const TensorInfo& integers = quantizes ? op.Out() : op.In();
  op.SupportType(quantizes ? op.In() : op.Out(), kFloat32);
  if (!IsNarrow(integers.type)) op.RefuseTypes();
  Require(call.Real(1) > 1e-37 && call.Real(1) < 1e37, "expected a positive scale, found {}",
          call.Real(1));
  const Range whole = RangeOf(integers.type);
  const Affine affine{static_cast<float>(call.Real(1)), call.Integer(2, whole)};
  const int32_t lowest = call.Integer(3, whole);
  KeepLayout(op);
  return {.kind = kind,
          .type = integers.type,
          .count = integers.elements(),
          .channels = {affine},
          .inner = std::max<int64_t>(integers.elements(), 1),
          .range = Range{lowest, call.Integer(4, {lowest, whole.max})}};
}

void LowerDequantize(Op& op) {
  op.Emit(DescribeConversion(op, Call(op, "Triiii|Triiiii?"), FloatConversion::Kind::kDequantize));
}

Planes PlanesOf(Op& op) {
  op.SupportSameType(op.Out());
  const Tensor& input = *op.InValue(0).stored;
  Shape from = LogicalShape(input);
  const Shape to = LogicalShape(StoredOutput(op));
  Require(from.size() >= 3 && from.size() <= 4 && to.size() == from.size() &&
              input.info.elements() > 0 && op.Out().elements() > 0,
          "expected images of 3 or 4 axes, found {} and {}", ToString(from), ToString(to));
  Planes planes{static_cast<int>(ElementCount(from, 0, from.size() - 2)),
                1,
                {from.end()[-2], from.back()},
                {to.end()[-2], to.back()}};
  if (LiesAs(input, {0, 2, 3, 1}) && LiesAs(StoredOutput(op), {0, 2, 3, 1})) {
    planes.batches = from[0];
    planes.channels = from[1];
  } else {
    SupportContiguous(op);
  }
  std::copy(to.end() - 2, to.end(), from.end() - 2);
  SetLogicalShape(op, from);
  return planes;
}

void LowerAveragePool(Op& op) {
  const Call call(op, "TIIIiii?");
  op.SupportTypes({kFloat32});
  Pooling layer =
      DescribePool(op, call, PlanesOf(op), Pooling::Kind::kAverage, call.Integer(4) != 0);
  layer.divisor = {call.Integer(5) != 0, call.Has(6) ? call.Integer(6, {1, INT32_MAX}) : 0};
  op.Emit(layer);
}

void LowerMaxPool(Op& op) {
  const Call call(op, "TIIIIi");
  if (call.Pair(4, 1, {1, 1}) != std::array{1, 1}) Refuse("a dilation is not supported");
  Require(op.output_count() == 2 && op.Out(1).type == kInt64 && op.Out(1).shape == op.Out().shape,
          "expected values and their indices as outputs");
  const Pooling layer =
      DescribePool(op, call, PlanesOf(op), Pooling::Kind::kMaximum, call.Integer(5) != 0);
  op.SetShape(op.Out().shape, 1);
  op.EmitKernel(ReferenceKernel(IndexedMaxPooling{layer.type, layer.window, layer.channels}));
}

// The step through the input follows from the factor, where one is given.
std::array<ResizeAxis, 2> ResizeAxes(const Planes& planes, const Call& call, int factors,
                                     bool align_corners) {
  Require(!call.Has(factors) || call.Reals(factors).size() == 2, "expected two factors");
  std::array<ResizeAxis, 2> axes;
  for (size_t i = 0; i < 2; ++i) {
    const double factor = call.Has(factors)
                              ? call.Reals(factors)[i]
                              : static_cast<double>(planes.output[i]) / planes.input[i];
    Require(factor > 1e-9 && factor < 1e9, "expected a positive factor, found {}", factor);
    axes[i] = {planes.input[i], planes.output[i], align_corners};
    if (!align_corners) axes[i].step = static_cast<float>(1 / factor);
  }
  return axes;
}

void LowerBilinear(Op& op) {
  const Call call(op, "TI?iR?");
  op.SupportTypes({kFloat32});
  const Planes planes = PlanesOf(op);
  auto [y, x] = ResizeAxes(planes, call, 3, call.Integer(2) != 0);
  y.half_pixel_centers = x.half_pixel_centers = !y.align_corners;
  op.Emit(BilinearResize{kFloat32, planes.batches, planes.channels, y, x,
                         BilinearResize::Method::kWidthFirst});
}

void LowerNearest(Op& op) {
  const Call call(op, "TI?R?");
  const Planes planes = PlanesOf(op);
  const auto [y, x] = ResizeAxes(planes, call, 2, false);
  op.Emit(AxisMapping{
      SizeOf(op.In().type),
      {planes.batches, y.input, x.input, planes.channels},
      {NearestSources({planes.batches, planes.batches}), NearestSources(y), NearestSources(x)}});
}

void LowerExtreme(Op& op, bool largest) {
  const Call call(op, "Ti?i");
  SupportContiguous(op);
  op.SupportType(op.Out(), kInt64);
  const Shape shape = LogicalShape(call.Stored(0));
  const AxisSplit split = call.Has(1)
                              ? SplitAt(shape, NormalizeAxis(call.Integer(1), op.In().rank()))
                              : AxisSplit{1, op.In().elements(), 1};
  Require(split.length > 0 && split.outer * split.inner == op.Out().elements(),
          "an input of {} cannot give an output of {}", ToString(shape), ToString(op.Out().shape));
  op.SetShape(op.Out().shape);
  op.Emit(ArgExtreme{largest, op.In().type, kInt64, split, true});
}

// It adds its values in the order of memory, and then divides.
void LowerMean(Op& op) {
  const Call call(op, "TI?ii?|Ti?");
  op.SupportTypes({kFloat32});
  op.SupportSameType(op.Out());
  SupportContiguous(op);
  const Shape shape = LogicalShape(call.Stored(0));
  const Integers axes = call.count() > 2 ? call.List(1) : Integers();
  Shape kept = axes.empty() ? Shape(shape.size(), 1) : shape;
  for (const int64_t axis : axes) kept[NormalizeAxis(axis, op.In().rank())] = 1;
  const int64_t outputs = op.Out().elements();
  Require(ElementCount(kept) == outputs && op.In().elements() > 0,
          "an input of {} cannot give an output of {}", ToString(shape), ToString(op.Out().shape));
  op.SetShape(op.Out().shape);
  op.Emit(Reduction{Reduction::Kind::kMean,
                    kFloat32,
                    {Walk::Broadcast({kept}, shape), outputs, op.In().elements() / outputs}});
}

void EmitFunction(Op& op, std::function<float(float)> function) {
  op.SupportTypes({kFloat32});
  op.SupportSameType(op.Out());
  KeepLayout(op);
  op.Emit(FloatMap{op.In().elements(), std::move(function)});
}

void LowerArithmetic(Op& op, PlainBinary::Kind kind, std::string_view signature) {
  const Call call(op, signature);
  op.SupportTypes({kFloat32, kInt8, kUint8, kInt16, kInt32, kInt64});
  if (kind == PlainBinary::Kind::kDivide) op.SupportTypes({kFloat32});
  if (call.count() == 3 && call.Real(2) != 1) Refuse("an alpha other than 1 is not supported");
  op.Emit(PlainBinary{kind, op.In().type, BroadcastLogically(op), {}, true});
}

void LowerClamp(Op& op) {
  const Call call(op, "Tr?r?");
  RealRange range;
  const auto narrowed = [&](int k) {
    return static_cast<float>(std::clamp(call.Real(k), -3.4e38, 3.4e38));
  };
  if (call.Has(1) && !std::isinf(call.Real(1))) range.min = narrowed(1);
  if (call.Has(2) && !std::isinf(call.Real(2))) range.max = narrowed(2);
  EmitFunction(op, [range](float x) { return range.Clamp(x); });
}

// A device has another library of mathematics than the host.
void LowerApproximated(Op& op, float (*function)(float)) {
  const Call call(op, "T");
  EmitFunction(op, function);
  op.QualifyUnmodelled("this operator on float32", BoundOfFloat(op, FloatError::kFunction));
}

void LowerFloatSoftmax(Op& op, bool logarithmic) {
  const Call call(op, "Tii");
  op.SupportTypes({kFloat32});
  op.SupportSameType(op.Out());
  SupportContiguous(op);
  KeepLayout(op);
  const AxisSplit split =
      SplitAt(LogicalShape(call.Stored(0)), NormalizeAxis(call.Integer(1), op.In().rank()));
  const auto outer = static_cast<int>(split.outer), length = static_cast<int>(split.length),
             inner = static_cast<int>(split.inner);
  // Its rows are turned to lie last, and back.
  const TensorId rows = op.Temporary(kFloat32, op.In().shape),
                 shares = op.Temporary(kFloat32, op.In().shape);
  const int64_t plane = split.length * inner;
  op.Emit(DenseCopy(sizeof(float), {outer, inner, length}, {0, 0, {plane, 1, inner}}), {op.InId(0)},
          {rows});
  op.Emit(FloatSoftmax{{split.outer * inner, length}, 1, logarithmic}, {rows}, {shares});
  op.Emit(DenseCopy(sizeof(float), {outer, length, inner}, {0, 0, {plane, 1, length}}), {shares},
          {op.OutId()});
  op.QualifyUnmodelled("this operator on float32", BoundOfFloat(op, FloatError::kSum));
}

}  // namespace

FloatConversion DescribeQuantize(Op& op) {
  return DescribeConversion(op, Call(op, "Triiii"), FloatConversion::Kind::kQuantizeByReciprocal);
}

OperatorTable PortableOperators() {
  using enum PlainBinary::Kind;
  const auto quantize = [](Op& op) { op.Emit(DescribeQuantize(op)); };
  const auto binary = [](PlainBinary::Kind kind, const char* signature) {
    return [=](Op& op) { LowerArithmetic(op, kind, signature); };
  };
  const auto exact = [](float (*function)(float)) {
    return [function](Op& op) {
      const Call call(op, "T");
      EmitFunction(op, function);
    };
  };
  const auto approximated = [](float (*function)(float)) {
    return [function](Op& op) { LowerApproximated(op, function); };
  };
  return {
      {"aten::_log_softmax", [](Op& op) { LowerFloatSoftmax(op, true); }},
      {"aten::_softmax", [](Op& op) { LowerFloatSoftmax(op, false); }},
      {"aten::abs", exact(fabsf)},
      {"aten::add", binary(kAdd, "TTr")},
      {"aten::argmax", [](Op& op) { LowerExtreme(op, true); }},
      {"aten::argmin", [](Op& op) { LowerExtreme(op, false); }},
      {"aten::avg_pool2d", LowerAveragePool},
      {"aten::clamp", LowerClamp},
      {"aten::div", binary(kDivide, "TT")},
      {"aten::exp", approximated(expf)},
      {"aten::hardtanh", LowerClamp},
      {"aten::max_pool2d_with_indices", LowerMaxPool},
      {"aten::maximum", binary(kMaximum, "TT")},
      {"aten::mean", LowerMean},
      {"aten::minimum", binary(kMinimum, "TT")},
      {"aten::mul", binary(kMultiply, "TT")},
      {"aten::neg", exact([](float x) { return -x; })},
      {"aten::relu", exact([](float x) { return x < 0 ? 0 : x; })},
      {"aten::sigmoid", approximated([](float x) { return 1 / (1 + std::exp(-x)); })},
      {"aten::sub", binary(kSubtract, "TTr")},
      {"aten::tanh", approximated(tanhf)},
      {"aten::upsample_bilinear2d", LowerBilinear},
      {"aten::upsample_nearest2d", LowerNearest},
      {"cortex_m::dequantize_per_tensor", LowerDequantize},
      {"cortex_m::quantize_per_tensor", quantize},
      {"quantized_decomposed::dequantize_per_tensor", LowerDequantize},
      {"quantized_decomposed::quantize_per_tensor", quantize},
  };
}

}  // namespace bittrue::graph::executorch
