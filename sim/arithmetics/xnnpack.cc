// XNNPACK on x86, as TensorFlow 2.19 and LiteRT 2.4 delegate to it. Its base gets the operators
// that it does not take. Those that only move data give the same bytes either way, and are not
// listed.
#include "sim/arithmetics/xnnpack.h"

#include <algorithm>
#include <cmath>

#include "quant/multiply_add.h"
#include "sim/arithmetics/dynamic_range.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

constexpr int kMostAxes = 6;
constexpr Rule kInFloat{Rounding::kFloat32, Derivation::kFloat};

bool HasNormalScales(const TensorInfo& tensor) {
  const std::vector<Affine>& channels = tensor.quantization.channels;
  return !channels.empty() && std::all_of(channels.begin(), channels.end(), [](Affine affine) {
    return std::isnormal(affine.scale) && affine.scale > 0;
  });
}

bool IsBytes(const TensorInfo& tensor) {
  return (tensor.type == kInt8 || tensor.type == kUint8) && HasNormalScales(tensor) &&
         tensor.quantization.channels.size() == 1;
}

bool KeepsBytes(const Op& op, int input = 0) {
  return op.Has(input) && IsBytes(op.In(input)) && IsBytes(op.Out()) &&
         op.In(input).type == op.Out().type && op.In(input).rank() <= kMostAxes;
}

float Ratio(const Op& op, int input = 0) {
  return PerTensor(op.In(input)).scale / PerTensor(op.Out()).scale;
}

float ProductRatio(const Op& op) {
  return PerTensor(op.In(0)).scale * PerTensor(op.In(1)).scale / PerTensor(op.Out()).scale;
}

// It is given a decomposition apart from the caller, so does not see that an argument is constant.
bool IsStored(const Op& op, int input) {
  return op.IsConstant(input) && op.InValue(input).stored->data.size() == op.Constant(input).size();
}

bool HasConstantIntegers(const Op& op, int input) {
  return op.Has(input) && IsStored(op, input) && op.In(input).type == kInt32;
}

bool HasUsableWeights(const Op& op, bool int4 = false) {
  const TensorInfo& weights = op.In(1);
  return HasNormalScales(weights) && op.InValue(1).stored->was_int4 == int4 &&
         (weights.type != kInt8 || weights.quantization.channels[0].zero_point == 0);
}

bool TakesMatrices(const Op& op) {
  return KeepsBytes(op, 0) && KeepsBytes(op, 1) && HasUsableWeights(op);
}

bool TakesProducts(const Op& op, int input, int bias, bool int4 = false) {
  return KeepsBytes(op, input) && IsStored(op, 1) && HasUsableWeights(op, int4) &&
         (!op.Has(bias) || (HasConstantIntegers(op, bias) && op.In(bias).quantized()));
}

bool TakesConvolution(const Op& op) { return op.Has(2) && TakesProducts(op, 0, 2); }
bool TakesFullyConnected(const Op& op) { return TakesProducts(op, 0, 2); }

bool TakesInt4Weights(const Op& op) {
  return TakesProducts(op, 0, 2, true) && op.In(1).rank() == 2 && op.In(1).shape[1] % 2 == 0;
}

bool TakesTransposed(const Op& op) {
  if (!HasConstantIntegers(op, 0) || !TakesProducts(op, 2, 3) || op.In(0).elements() != 4 ||
      op.In(1).rank() != 4 || op.In(2).rank() != 4) {
    return false;
  }
  const Integers output = ReadIntegers(kInt32, op.Constant(0).data(), 4);
  const auto fits = [&](int axis) {
    const int64_t taps = op.In(1).shape[axis];
    const int64_t stride = op.options().stride[axis - 1];
    if (op.options().valid_padding) return taps <= output[axis];
    return stride > 0 && taps >= stride && DivideUp(output[axis], stride) == op.In(2).shape[axis];
  };
  return fits(1) && fits(2);
}

bool TakesConcatenation(const Op& op) {
  if (op.input_count() < 2 || op.input_count() > 5) return false;
  for (int input = 0; input < op.input_count(); ++input) {
    if (op.In(input).quantization.channels != op.Out().quantization.channels) return false;
  }
  return op.Out().type == kFloat32 || KeepsBytes(op);
}

bool TakesSum(const Op& op) {
  const auto fits = [&](int input) {
    return KeepsBytes(op, input) && Ratio(op, input) >= 0x1p-10F && Ratio(op, input) < 256;
  };
  return fits(0) && fits(1);
}

bool FitsShortMultiplier(float ratio) { return ratio >= 0x1p-8F && ratio <= 128; }

bool TakesQuantize(const Op& op) {
  if (op.In().type == kFloat32) return IsBytes(op.Out()) && op.In().rank() <= kMostAxes;
  return KeepsBytes(op) && FitsShortMultiplier(Ratio(op));
}

bool TakesLeakyRelu(const Op& op) {
  if (!KeepsBytes(op)) return false;
  const float negative = Ratio(op) * op.options().alpha;
  return FitsShortMultiplier(Ratio(op)) && FitsShortMultiplier(std::abs(negative)) &&
         negative >= 0x1p-8F - 128;
}

bool TakesMaxPool(const Op& op) {
  const Options& options = op.options();
  return KeepsBytes(op) && options.stride[0] <= options.taps[0] &&
         options.stride[1] <= options.taps[1];
}

bool TakesDequantize(const Op& op) { return IsBytes(op.In()) && op.In().rank() <= kMostAxes; }
bool TakesUnary(const Op& op) { return KeepsBytes(op); }
bool TakesWithConstant(const Op& op) { return KeepsBytes(op) && HasConstantIntegers(op, 1); }

int64_t ToStored(float value, bool ties_to_even) {
  return TruncateSaturating(ties_to_even ? std::nearbyint(value) : std::round(value),
                            RangeOf(kInt32));
}

// The stored values that the fused activation lets through. A bound's ties go to even.
Range FusedRange(const Op& op) {
  const RealRange range = RealRangeOf(op.options().activation);
  const Affine output = PerTensor(op.Out());
  const auto stored = [&](float bound) {
    const float steps = bound / output.scale + static_cast<float>(output.zero_point);
    return TruncateSaturating(std::nearbyint(steps), RangeOf(op.Out().type));
  };
  return {stored(range.min), stored(range.max)};
}

// TensorFlow 2.19's, which misplaces some padding.
void OlderConvolution(Op& op) {
  const Products products = DescribeXnnpackProducts(op, Rounding::kFloat32);
  const ConvolutionGeometry& geometry = products.layer.geometry;
  const auto skips_cells = [](const WindowAxis& axis) {
    return axis.Span(axis.output) < axis.input;
  };
  if (!op.options().valid_padding && geometry.taps() > 1 &&
      (skips_cells(geometry.window.y) || skips_cells(geometry.window.x))) {
    op.QualifyUnmodelled(
        "SAME padding with a window that stops short of the edge, which XNNPACK gets wrong");
  }
  EmitProducts(op, products);
}

void ProductsInFloat(Op& op) { EmitProducts(op, DescribeXnnpackProducts(op, Rounding::kFloat32)); }

// ADD or SUB as one sum of products with 21-bit weights, rounded once.
QuantizedBinary WithIntegerWeights(Op& op) {
  QuantizedBinary layer = DescribeSum(op);
  const int shift = 20 - std::ilogb(std::max(Ratio(op, 0), Ratio(op, 1)));
  for (int side = 0; side < 2; ++side) {
    layer.operands[side].left_shift = 0;
    layer.operands[side].multiplier =
        QuantizeMultiplier(std::nearbyint(std::ldexp(Ratio(op, side), shift)));
  }
  layer.stage.multipliers = {QuantizeMultiplier(std::ldexp(1.0, -shift))};
  layer.stage.rounding = Rounding::kSingle;
  return layer;
}

bool XnnpackBinary(Op& op, PlainBinary::Kind kind) {
  using enum PlainBinary::Kind;
  if (op.In().type == kFloat32) {
    PlainBinary layer = DescribePlain(op, kind);
    layer.range = RealRangeOf(op.options().activation);  // It keeps infinities.
    op.Emit(layer);
    return true;
  }
  if (kind == kMultiply && XnnpackTakesMultiply(op)) {
    XnnpackMultiply(op, Rounding::kFloat32);
    return true;
  }
  if (kind == kDivide || kind == kMultiply || !TakesSum(op)) return false;
  QuantizedBinary layer = WithIntegerWeights(op);
  layer.stage.range = FusedRange(op);
  op.Emit(layer);
  return true;
}

// QUANTIZE between equal types and LEAKY_RELU, whose multipliers have 8 fraction bits.
void EmitPiecewiseLinear(Op& op, float negative_slope) {
  KeepTypeAndShape(op);
  const UnaryScales scales = ScalesOf(op);
  const int64_t positive = std::llrint(256 * Ratio(op));
  const int64_t negative = std::llrint(256 * (Ratio(op) * negative_slope));
  op.Emit(TableOf(op, [&](int32_t stored) {
    const int32_t x = stored - scales.input.zero_point;
    return ShiftRightTiesUp(x * (x > 0 ? positive : negative), 8) + scales.output.zero_point;
  }));
}

void XnnpackQuantize(Op& op) {
  if (op.In().type != kFloat32) return EmitPiecewiseLinear(op, 1);
  FloatConversion layer = DescribeFloatConversion(op);
  layer.kind = FloatConversion::Kind::kQuantizeByReciprocal;
  op.Emit(layer);
}

float LogisticInDouble(float x) {
  const double rise = std::exp(double{std::min(x, 100.0F)});
  return static_cast<float>(rise / (1 + rise));
}

// The zero point is added before the rounding.
IntegerFunction ThroughFloatToStored(const Op& op, float (*function)(float), bool ties_to_even) {
  return [=, input = PerTensor(op.In()), output = PerTensor(op.Out()),
          fused = op.rules().fused](int32_t stored) {
    const float x = static_cast<float>(stored - input.zero_point) * input.scale;
    return ToStored(MultiplyAdd<float>(function(x), 1 / output.scale,
                                       static_cast<float>(output.zero_point), fused),
                    ties_to_even);
  };
}

// LOGISTIC, TANH or ELU.
void XnnpackTable(Op& op, float (*function)(float), bool ties_to_even) {
  KeepTypeAndShape(op);
  if (op.name() == "ELU") op.SupportTypes({kInt8});
  op.Emit(TableOf(op, ThroughFloatToStored(op, function, ties_to_even)));
}

bool TakesSquare(const Op& op) { return XnnpackTakesMultiply(op) && op.InId(0) == op.InId(1); }

// LiteRT's makes a function of one value of a tensor times itself.
void XnnpackSquare(Op& op) {
  BroadcastPair(op);
  const IntegerFunction square = ThroughFloatToStored(
      op, [](float x) { return x * x; }, true);
  op.Emit(TableOf(op, [&, range = FusedRange(op)](int32_t x) { return range.Clamp(square(x)); }));
}

// MEAN or SUM, in float32.
void XnnpackReduction(Op& op, bool ties_to_even) {
  const ReductionGeometry geometry = FoldAxes(op, true);
  const auto terms = static_cast<float>(geometry.terms);
  const float scale = Ratio(op) * (op.name() == "MEAN" ? 1 / terms : 1);
  const bool fused = op.rules().fused;
  const float offset =
      MultiplyAdd(-terms * static_cast<float>(PerTensor(op.In()).zero_point), scale,
                  static_cast<float>(PerTensor(op.Out()).zero_point), fused);
  op.Emit(MappedSum{op.In().type, geometry, [=](int64_t sum, int64_t /*output*/) {
                      return ToStored(MultiplyAdd(static_cast<float>(sum), scale, offset, fused),
                                      ties_to_even);
                    }});
}

// The operators that round a float32 themselves, which releases do in different ways.
void OverrideFloatRounding(Arithmetic& arithmetic, bool ties_to_even) {
  const auto table = [=](float (*function)(float)) {
    return When(TakesUnary, [=](Op& op) { XnnpackTable(op, function, ties_to_even); });
  };
  const Override reduction =
      When(TakesWithConstant, [=](Op& op) { XnnpackReduction(op, ties_to_even); });
  arithmetic.overrides.insert({{"ELU", table([](float x) { return x < 0 ? std::expm1(x) : x; })},
                               {"LOGISTIC", table(LogisticInDouble)},
                               {"MEAN", reduction},
                               {"SUM", reduction},
                               {"TANH", table(tanhf)}});
}

void XnnpackConcatenation(Op& op) {
  op.Emit(DescribeConcatenation(op));
  if (op.options().activation != Activation::kNone && op.In().rank() > 0)
    op.Qualify(Basis::kConfirmed, "XNNPACK ignores its fused activation");
}

void XnnpackMaxPool(Op& op) {
  Pooling layer = DescribePool(op, Pooling::Kind::kMaximum);
  layer.range = FusedRange(op);
  op.Emit(layer);
}

void XnnpackResize(Op& op) {
  BilinearResize layer = DescribeBilinearResize(op);
  layer.method = BilinearResize::Method::kQ11;
  layer.y.fused = layer.x.fused = op.rules().fused;
  op.Emit(layer);
}

bool QualifyAttention(Op& op) {
  if (op.options().composite == "odml.scaled_dot_product_attention")
    op.QualifyUnmodelled("XNNPACK's own kernel for attention", {INFINITY, INFINITY});
  return false;
}

}  // namespace

bool XnnpackTakesProducts(const Op& op) {
  if (op.name() == "FULLY_CONNECTED") return TakesFullyConnected(op) || TakesInt4Weights(op);
  return op.name() == "TRANSPOSE_CONV" ? TakesTransposed(op) : TakesConvolution(op);
}

bool XnnpackTakesMultiply(const Op& op) {
  return KeepsBytes(op, 0) && KeepsBytes(op, 1) && ProductRatio(op) >= 0x1p-16F &&
         ProductRatio(op) < 256;
}

Products DescribeXnnpackProducts(Op& op, Rounding rounding) {
  Products products = DescribeProducts(op, Rule{rounding, Derivation::kFloat});
  OutputStage& stage = products.layer.stage;
  stage.range = FusedRange(op);
  const auto too_large = [](Multiplier multiplier) { return multiplier.real() >= 256; };
  if (std::any_of(stage.multipliers.begin(), stage.multipliers.end(), too_large)) {
    op.QualifyUnmodelled("multipliers of 256 or more, on which XNNPACK fails");
  }
  return products;
}

void XnnpackMultiply(Op& op, Rounding rounding) {
  QuantizedBinary layer = DescribeMultiply(op, {rounding, Derivation::kFloat});
  layer.stage.range = FusedRange(op);
  op.Emit(layer);
}

Arithmetic Xnnpack(const Arithmetic& base) {
  Arithmetic arithmetic = Over(WithXnnpackDynamicRange(base, true));
  const auto binary = [](PlainBinary::Kind kind) {
    return [kind](Op& op) { return XnnpackBinary(op, kind); };
  };
  const Override convolution = When(TakesConvolution, OlderConvolution);
  arithmetic.overrides = {
      {"ADD", binary(PlainBinary::Kind::kAdd)},
      {"CONCATENATION", When(TakesConcatenation, XnnpackConcatenation)},
      {"CONV_2D", convolution},
      {"DEPTHWISE_CONV_2D", convolution},
      {"DEQUANTIZE", When(TakesDequantize, LowerAsReference)},
      {"DIV", binary(PlainBinary::Kind::kDivide)},
      {"FULLY_CONNECTED", When(TakesFullyConnected, ProductsInFloat)},
      {"LEAKY_RELU",
       When(TakesLeakyRelu, [](Op& op) { EmitPiecewiseLinear(op, op.options().alpha); })},
      {"MAX_POOL_2D", When(TakesMaxPool, XnnpackMaxPool)},
      {"MUL", binary(PlainBinary::Kind::kMultiply)},
      {"QUANTIZE", When(TakesQuantize, XnnpackQuantize)},
      {"RESIZE_BILINEAR", When(TakesWithConstant, XnnpackResize)},
      {"STABLEHLO_COMPOSITE", QualifyAttention},
      {"SUB", binary(PlainBinary::Kind::kSubtract)},
      {"TRANSPOSE_CONV", When(TakesTransposed, ProductsInFloat)},
  };
  OverrideFloatRounding(arithmetic, false);
  arithmetic.AddFloatErrors(FloatError::kFunction, {"RSQRT", "SQRT"});
  arithmetic.AddFloatErrors(FloatError::kZeroSign,
                            {"LEAKY_RELU", "MAXIMUM", "MAX_POOL_2D", "MINIMUM", "NEG", "PRELU",
                             "RELU", "RELU6", "RELU_N1_TO_1", "ROUND"});
  arithmetic.review = [inherited = base.review](const Op& op) {
    for (int i = 0; i < op.computed_shapes(); ++i)
      op.QualifyUnmodelled(
          "shapes computed at run time, which may keep XNNPACK off the whole graph");
    inherited(op);
  };
  return arithmetic;
}

// That of LiteRT 2.4.
Arithmetic Xnnpack24(const Arithmetic& base) {
  Arithmetic arithmetic = Over(WithXnnpackDynamicRange(Xnnpack(base), false));
  arithmetic.overrides = {
      {"BATCH_MATMUL", When(TakesMatrices, [](Op& op) { LowerBatchMatMul(op, kInFloat); })},
      {"CONV_2D", When(TakesConvolution, ProductsInFloat)},
      {"DEPTHWISE_CONV_2D", When(TakesConvolution, ProductsInFloat)},
      {"FULLY_CONNECTED", When(TakesInt4Weights, ProductsInFloat)},
      {"MUL", When(TakesSquare, XnnpackSquare)},
  };
  OverrideFloatRounding(arithmetic, true);
  arithmetic.AddFloatErrors(FloatError::kFunction, {"COS", "LOG", "SIN"});
  return arithmetic;
}

}  // namespace bittrue::graph
