// TFLite's optimised kernels on x86. Many round one way in a vector loop, and as the reference does
// in the scalar loop that finishes it, so a result depends on its position.
#include "sim/arithmetics/optimized.h"

#include <algorithm>
#include <cmath>

#include "layers/kernel.h"
#include "quant/fixed_point.h"
#include "quant/multiply_add.h"
#include "sim/arithmetics/dynamic_range.h"
#include "sim/description.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

template <class Description>
void EmitWithTail(Op& op, const Description& body, const Description& tail, int64_t run_length,
                  int lanes) {
  const InstructionSet set = op.program().kernels;
  op.EmitKernel(WithScalarTail(Prepare(body, set), Prepare(tail, set),
                               {op.Out().elements(), run_length, lanes, SizeOf(op.Out().type)}));
}

// AVX2 loops drop the low half of the product, and round only if a right shift follows.
Rounding Avx2Rounding(int exponent) {
  return exponent >= 0 ? Rounding::kTruncate : Rounding::kSingle;
}

// The innermost loop of a broadcasting operator.
struct InnerLoop {
  int64_t length = 0;    // 0 where the shapes get the reference kernel.
  bool repeats = false;  // One operand is a single value throughout it.
};

// From the last axis back, the fast loop nest takes five groups of axes: equal ones, those that one
// operand repeats, equal ones, those that the other repeats, equal ones.
InnerLoop FindInnerLoop(Shape a, Shape b) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
  const auto in_a = std::mismatch(a.rbegin(), a.rend(), b.rbegin()).first;
  if (in_a != a.rend() && *in_a != 1) std::swap(a, b);

  std::array<int64_t, 5> groups{1, 1, 1, 1, 1};
  size_t group = 0;
  for (size_t axis = rank; axis-- > 0;) {
    const std::array<bool, 5> fits = {a[axis] == b[axis], a[axis] == 1, a[axis] == b[axis],
                                      b[axis] == 1, a[axis] == b[axis]};
    while (group < fits.size() && !fits[group]) ++group;
    if (group == fits.size()) return {};
    groups[group] *= std::max(a[axis], b[axis]);
  }
  return groups[0] > 1 ? InnerLoop{groups[0], false} : InnerLoop{groups[1], true};
}

bool HasZeroPoint(const Products& products) {
  return products.layer.input_zero_point != 0 || products.layer.stage.zero_point != 0 ||
         products.channels[0].zero_point != 0;
}

// TRANSPOSE_CONV rescales a uint8 output as one long vector.
Kernel PrepareAsOneVector(Convolution layer, InstructionSet set) {
  const int64_t count = layer.geometry.window.output_pixels() * layer.geometry.output_channels;
  Kernel body = Prepare(layer, set);
  layer.stage.rounding = Rounding::kDouble;
  return WithScalarTail(std::move(body), Prepare(std::move(layer), set), {count, count, 16, 1});
}

bool OptimizedProducts(Op& op) {
  if (!IsNarrow(op.Out().type)) return false;
  EmitProducts(op, DescribeOptimizedProducts(op));
  return true;
}

void FullyConnected16InDouble(Op& op) { EmitProducts(op, DescribeFullyConnected16(op)); }

bool IsRescaledSum(const Op& op) { return IsQuantized(op) && !IsShiftedSum(op); }
bool IsRescaledSum16(const Op& op) { return IsOn<kInt16>(op) && IsRescaledSum(op); }

void OptimizedSum(Op& op, bool avx2) {
  const QuantizedBinary reference = DescribeSum(op);
  const InnerLoop loop = FindInnerLoop(op.In(0).shape, op.In(1).shape);
  const bool adds = reference.kind == QuantizedBinary::Kind::kAdd;
  const bool wide = reference.input_type == kInt16;
  const bool broadcasts =
      op.In(0).elements() != op.Out().elements() || op.In(1).elements() != op.Out().elements();
  const bool has_vector_loop = adds ? !(wide && broadcasts) : avx2 && !loop.repeats;
  if (loop.length == 0 || !has_vector_loop) return op.Emit(reference);

  QuantizedBinary body = reference;
  const bool shifts_first = wide || (reference.input_type == kInt8 && !loop.repeats);
  for (OperandScaling& side : body.operands) {
    if (!shifts_first) {
      side.rounding = Rounding::kDoubleTruncate;
      continue;
    }
    // The two shifts are joined, and come before the product.
    side.multiplier.exponent += std::exchange(side.left_shift, 0);
    if (avx2) side.rounding = Avx2Rounding(side.multiplier.exponent);
    if (!avx2 && side.multiplier.exponent < 0) op.QualifyUnmodelled("input scales so far apart");
  }
  if (avx2) body.stage.rounding = Avx2Rounding(body.stage.multiplier(0).exponent);
  const int lanes = shifts_first ? 16 : 8;
  EmitWithTail(op, body, reference, loop.length, lanes);
  // A description cannot tell the two loops apart, so it is that of the one which does most.
  op.SetDescription({loop.length < lanes ? reference : body, {op.InId(0), op.InId(1)}});
}

void OptimizedConversion(Op& op) {
  using enum FloatConversion::Kind;
  FloatConversion body = DescribeFloatConversion(op);
  if (body.channels.size() > 1) return op.Emit(body);
  FloatConversion tail = body;
  tail.kind = body.kind == kQuantize ? kQuantizeInDouble : kDequantize;
  body.kind = body.kind == kQuantize ? kQuantizeByReciprocal : kDequantizeInFloat;
  body.fused = op.rules().fused;
  EmitWithTail(op, body, tail, body.count, 8);
}

void OptimizedQuantize(Op& op) {
  if (op.In().type == kFloat32) return OptimizedConversion(op);
  const Requantization reference = DescribeRequantization(op);
  if (SizeOf(reference.stage.type) != 1) return op.Emit(reference);
  Requantization body = reference;
  body.stage.rounding = Rounding::kDoubleTiesUp;
  EmitWithTail(op, body, reference, reference.count, 16);
}

void Avx2LeakyRelu(Op& op) {
  const OutputStage stage = DescribeLeakyRelu(op);
  const TableLookup body = TableOf(op, [&](int32_t x) {
    const Multiplier multiplier = stage.multiplier(x > 0 ? 0 : 1);
    return Rescale(x, multiplier, Avx2Rounding(multiplier.exponent));
  });
  EmitWithTail(op, body, LeakyReluTable(op, stage), body.count, 16);
}

// int16 LOGISTIC and TANH use gemmlowp's functions on inputs in Q3, and TANH on Q4 too.
bool OptimizedSigmoidal(Op& op) {
  if (op.In().type != kInt16 || op.Out().type != kInt16) return false;
  const UnaryScales scales = ScalesOf(op);
  const bool is_tanh = op.name() == "TANH";
  const int power = PowerOfTwo(scales.input.scale).value_or(0);
  if (PowerOfTwo(scales.output.scale) != -15 || (power != -12 && (power != -11 || !is_tanh)))
    return false;
  KeepTypeAndShape(op);
  op.Emit(TableOf(op, [=](int64_t stored) {
    const auto x = static_cast<int16_t>(RangeOf(kInt16).Clamp(power == -11 ? 2 * stored : stored));
    return is_tanh ? FixedTanh(x, 3) : FixedLogistic(x);
  }));
  return true;
}

// TensorFlow 2.19 adds int16 as stored, unless the output has another scale.
bool RescalesTerms(const Op& op) {
  return IsQuantized(op) && (op.In().type != kInt16 ||
                             op.In().quantization.channels != op.Out().quantization.channels);
}

void SumTermsInFloat(Op& op) {
  const ReductionGeometry geometry = FoldAxes(op, true);
  const Affine input = PerTensor(op.In()), output = PerTensor(op.Out());
  const float scale = input.scale / output.scale;
  const float offset =
      static_cast<float>(-input.zero_point) * scale * static_cast<float>(geometry.terms);
  const bool fused = op.rules().fused;
  op.Emit(MappedSum{op.In().type, geometry, [=](int64_t sum, int64_t /*output*/) {
                      const float steps =
                          std::round(MultiplyAdd(static_cast<float>(sum), scale, offset, fused));
                      return TruncateSaturating(steps, RangeOf(kInt32)) + output.zero_point;
                    }});
}

// Only the mean of an image has a kernel of its own.
void OptimizedMean(Op& op) {
  const ReductionGeometry geometry = FoldAxes(op, true);
  if (!IsMeanOfImage(op)) return op.Emit(RescaledReduction(op, geometry));
  const int channels = op.In().shape[3];
  op.Emit(MappedSum{op.In().type, geometry,
                    MeanOfStoredValues(op, geometry.terms, channels - channels % 16)});
}

void OptimizedSoftmax(Op& op) {
  const SoftmaxForm form = DescribeSoftmax(op);
  op.Emit(SoftmaxByFloatTable{form.rows, op.In().type, op.Out().type, form.logarithmic,
                              form.input_scale * form.beta, PerTensor(op.Out()), op.rules().fused});
}

bool OptimizedResize(Op& op) {
  BilinearResize layer = DescribeBilinearResize(op);
  layer.method = BilinearResize::Method::kWeightsFirst;
  layer.y.fused = layer.x.fused = op.rules().fused;
  op.Emit(layer);
  return true;
}

}  // namespace

Products DescribeOptimizedProducts(Op& op) {
  Products products = DescribeProducts(op);
  const ConvolutionGeometry& geometry = products.layer.geometry;
  const ElementType type = products.layer.input_type;
  OutputStage& stage = products.layer.stage;
  const bool depthwise = op.name() == "DEPTHWISE_CONV_2D", offset = HasZeroPoint(products);
  // Without a bias, TensorFlow 2.19 sums in 32 bits whatever the options ask for.
  if (op.name() == "FULLY_CONNECTED" && type == kInt16 && !op.Has(2) && !offset)
    stage.rounding = Rounding::kDoubleTiesUp;
  if (products.flipped && type == kUint8) {
    products.prepare = PrepareAsOneVector;
  } else if (stage.rounding == Rounding::kDoubleTiesUp) {
    if ((op.name() == "CONV_2D" && geometry.groups != 1) ||
        (type == kInt16 && (depthwise || offset))) {
      stage.rounding = Rounding::kDouble;
    } else if (depthwise || products.flipped) {
      stage.first_tail_channel = geometry.output_channels - geometry.output_channels % 8;
    }
  }
  return products;
}

Products DescribeFullyConnected16(Op& op) {
  Products products = DescribeProducts(op);
  Rounding& rounding = products.layer.stage.rounding;
  if (rounding == op.rules().wide_sums || HasZeroPoint(products)) rounding = Rounding::kFloat64;
  return products;
}

bool IsMeanOfImage(Op& op) {
  const Integers axes = op.Known(1);
  return op.options().keep_dims && op.In().rank() == 4 &&
         (axes == Integers{1, 2} || axes == Integers{2, 1});
}

std::function<int64_t(int64_t, int64_t)> MeanOfStoredValues(const Op& op, int64_t terms,
                                                            int vector_channels) {
  const Affine input = PerTensor(op.In()), output = PerTensor(op.Out());
  const float share = static_cast<float>(input.zero_point) * input.scale / output.scale;
  const int64_t offset =
      output.zero_point - TruncateSaturating(share + std::copysign(0.5F, share), RangeOf(kInt32));
  const Multiplier multiplier =
      QuantizeMultiplier(input.scale / (static_cast<float>(terms) * output.scale));
  return [=, channels = op.In().shape[3]](int64_t sum, int64_t index) {
    const bool in_tail = index % channels >= vector_channels;
    return Rescale(sum, multiplier, in_tail ? Rounding::kDouble : Rounding::kDoubleTiesUp) + offset;
  };
}

// With nothing to multiply, the kernel copies its input and skips the rescaling, or rescales a
// buffer that it never filled.
static bool OptimizedProduct(Op& op) {
  if (!IsOn<kInt8, kInt16>(op) || !IsQuantized(op)) return false;
  const ReductionGeometry geometry = FoldAxes(op, true);
  op.Emit(RescaledReduction(op, geometry));
  if (geometry.terms == 1) op.QualifyUnmodelled("a quantised product over axes of size 1");
  return true;
}

Arithmetic Optimized(const Arithmetic& base) {
  Arithmetic arithmetic = Over(WithOptimizedDynamicRange(base));
  arithmetic.runs_on = "application processors";
  Rules& rules = arithmetic.rules;
  for (Rule* rule : {&rules.convolution, &rules.convolution_uint8, &rules.batch_matmul,
                     &rules.fully_connected_per_tensor, &rules.fully_connected_per_channel}) {
    rule->rounding = Rounding::kDoubleTiesUp;
  }
  const Override sum = When(IsRescaledSum, [](Op& op) { OptimizedSum(op, false); });
  arithmetic.overrides = {
      {"ADD", sum},
      {"CONV_2D", OptimizedProducts},
      {"DEPTHWISE_CONV_2D", OptimizedProducts},
      {"DEQUANTIZE", When(IsQuantized, OptimizedConversion)},
      {"FULLY_CONNECTED", OptimizedProducts},
      {"LOGISTIC", OptimizedSigmoidal},
      {"LOG_SOFTMAX", When(IsOn<kInt8, kUint8>, OptimizedSoftmax)},
      {"MEAN", When(IsOn<kInt8, kUint8>, OptimizedMean)},
      {"QUANTIZE", When(IsOn<kInt8, kUint8, kFloat32>, OptimizedQuantize)},
      {"REDUCE_PROD", OptimizedProduct},
      {"RESIZE_BILINEAR", OptimizedResize},
      {"SOFTMAX", When(IsOn<kInt8, kUint8>, OptimizedSoftmax)},
      {"SUB", sum},
      {"SUM", When(RescalesTerms, SumTermsInFloat)},
      {"TANH", OptimizedSigmoidal},
      {"TRANSPOSE_CONV", OptimizedProducts},
  };
  // They sum in an order, and approximate functions in a way, that varies with the processor.
  arithmetic.AddFloatErrors(
      FloatError::kSum, {"ADD_N", "AVERAGE_POOL_2D", "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D",
                         "FULLY_CONNECTED", "L2_NORMALIZATION", "L2_POOL_2D", "LOG_SOFTMAX", "MEAN",
                         "RESIZE_BILINEAR", "SOFTMAX", "SUM", "TRANSPOSE_CONV"});
  arithmetic.AddFloatErrors(FloatError::kFunction,
                            {"ELU", "EXP", "HARD_SWISH", "LOGISTIC", "POW", "TANH"});
  arithmetic.AddFloatErrors(FloatError::kProduct, {"REDUCE_PROD"});
  arithmetic.AddFloatErrors(FloatError::kZeroSign, {"REDUCE_MAX", "REDUCE_MIN"});
  return arithmetic;
}

// Those of LiteRT 2.4, over its reference kernels.
Arithmetic Optimized24(const Arithmetic& base) {
  Arithmetic arithmetic = Over(Optimized(base));
  arithmetic.rules.batch_matmul = base.rules.batch_matmul;
  arithmetic.overrides = {{"FULLY_CONNECTED", When(IsOn<kInt16>, FullyConnected16InDouble)},
                          {"SUM", When(IsQuantized, SumTermsInFloat)}};
  return arithmetic;
}

// A build for AVX2 has more loops for int16 than the wheels on PyPI.
Arithmetic OptimizedAvx2(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  const Override sum = When(IsRescaledSum16, [](Op& op) { OptimizedSum(op, true); });
  arithmetic.overrides = {
      {"ADD", sum}, {"LEAKY_RELU", When(IsOn<kInt16>, Avx2LeakyRelu)}, {"SUB", sum}};
  return arithmetic;
}

}  // namespace bittrue::graph
