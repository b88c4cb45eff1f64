#include "sim/arithmetics/optimized.h"

#include <algorithm>
#include <cmath>

#include "layers/activations.h"
#include "layers/scalar_tail.h"
#include "quant/fixed_point.h"
#include "sim/description.h"
#include "sim/graph/scales.h"

namespace bittrue::graph::optimized {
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

}  // namespace

void AdaptConvolution(const Op& op, Convolution& layer) {
  OutputStage& stage = layer.stage;
  const std::string& name = op.stored().name;
  const bool depthwise = name == "DEPTHWISE_CONV_2D";
  const bool offset = layer.input_zero_point != 0 || stage.zero_point != 0 ||
                      op.In(1).quantization.channels[0].zero_point != 0;
  if (name == "FULLY_CONNECTED" && layer.input_type == kInt16) {
    const bool later = op.profile().release == Release::kLiteRt24;
    const bool wide = stage.rounding == op.profile().wide_sums;
    if (later && (wide || offset)) stage.rounding = Rounding::kFloat64;
    // Without a bias, TensorFlow 2.19 sums in 32 bits whatever the options ask for.
    if (!later && !op.Has(2) && !offset) stage.rounding = Rounding::kDoubleTiesUp;
  }
  if (stage.rounding != Rounding::kDoubleTiesUp) return;
  if ((name == "CONV_2D" && layer.geometry.groups != 1) ||
      (layer.input_type == kInt16 && (depthwise || offset))) {
    stage.rounding = Rounding::kDouble;
  } else if (depthwise || (name == "TRANSPOSE_CONV" && layer.input_type != kUint8)) {
    stage.first_tail_channel = layer.geometry.output_channels - layer.geometry.output_channels % 8;
  }
}

Kernel PrepareTransposed(Convolution layer, InstructionSet set) {
  if (layer.input_type != kUint8) return Prepare(std::move(layer), set);
  const int64_t count = layer.geometry.window.output_pixels() * layer.geometry.output_channels;
  Kernel body = Prepare(layer, set);
  layer.stage.rounding = Rounding::kDouble;
  return WithScalarTail(std::move(body), Prepare(std::move(layer), set), {count, count, 16, 1});
}

void EmitSum(Op& op, const QuantizedBinary& reference) {
  const InnerLoop loop = FindInnerLoop(op.In(0).shape, op.In(1).shape);
  const bool adds = reference.kind == QuantizedBinary::Kind::kAdd;
  const bool wide = reference.input_type == kInt16;
  const bool broadcasts =
      op.In(0).elements() != op.Out().elements() || op.In(1).elements() != op.Out().elements();
  const bool avx2 = wide && op.profile().avx2_loops;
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
  op.SetDescriber([description = LayerDescription{loop.length < lanes ? reference : body,
                                                  {op.InId(0), op.InId(1)}}](const Session&) {
    return description;
  });
}

void EmitRequantization(Op& op, const Requantization& reference) {
  if (SizeOf(reference.input_type) != 1 || SizeOf(reference.stage.type) != 1) {
    return op.Emit(reference);
  }
  Requantization body = reference;
  body.stage.rounding = Rounding::kDoubleTiesUp;
  EmitWithTail(op, body, reference, reference.count, 16);
}

void EmitFloatConversion(Op& op, const FloatConversion& reference) {
  if (reference.channels.size() > 1) return op.Emit(reference);
  using enum FloatConversion::Kind;
  FloatConversion body = reference;
  FloatConversion tail = reference;
  body.kind = reference.kind == kQuantize ? kQuantizeByReciprocal : kDequantizeInFloat;
  tail.kind = reference.kind == kQuantize ? kQuantizeInDouble : kDequantize;
  EmitWithTail(op, body, tail, reference.count, 8);
}

void EmitLeakyRelu16(Op& op, const TableLookup& reference, const OutputStage& stage) {
  if (!op.profile().avx2_loops) return op.Emit(reference);
  const TableLookup body = Tabulate(kInt16, reference.count, [&](int32_t x) {
    const Multiplier multiplier = stage.multiplier(x > 0 ? 0 : 1);
    return Rescale(x, multiplier, Avx2Rounding(multiplier.exponent));
  });
  EmitWithTail(op, body, reference, reference.count, 16);
}

IntegerFunction Sigmoidal16(const Op& op) {
  const int power = PowerOfTwo(PerTensor(op.In()).scale).value_or(0);
  if (op.stored().name == "LOGISTIC") {
    if (power != -12) return {};
    return [](int32_t x) { return FixedLogistic(static_cast<int16_t>(x)); };
  }
  if (power != -12 && power != -11) return {};
  return [factor = power == -11 ? 2 : 1](int64_t x) {
    return FixedTanh(static_cast<int16_t>(RangeOf(kInt16).Clamp(factor * x)), 3);
  };
}

std::optional<MappedSum> Reduce(Op& op, const ReductionGeometry& geometry, bool mean) {
  if (mean && op.In().type == kInt16) return std::nullopt;
  const Affine input = PerTensor(op.In());
  const Affine output = PerTensor(op.Out());
  const auto terms = static_cast<float>(geometry.terms);
  if (!mean) {
    const float scale = input.scale / output.scale;
    const float offset = static_cast<float>(-input.zero_point) * scale * terms;
    return MappedSum{op.In().type, geometry, [=](int64_t sum, int64_t /*output*/) {
                       const float steps = std::round(static_cast<float>(sum) * scale + offset);
                       return TruncateSaturating(steps, RangeOf(kInt32)) + output.zero_point;
                     }};
  }
  const Integers axes = op.Known(1);
  if (!op.options().keep_dims || op.In().rank() != 4 ||
      (axes != Integers{1, 2} && axes != Integers{2, 1})) {
    return std::nullopt;
  }
  // The stored values' sum is rescaled, and the zero point's share is rounded apart from it.
  const float share = static_cast<float>(input.zero_point) * input.scale / output.scale;
  const int64_t offset =
      output.zero_point - TruncateSaturating(share + std::copysign(0.5F, share), RangeOf(kInt32));
  const Multiplier multiplier = QuantizeMultiplier(input.scale / (terms * output.scale));
  const int channels = op.In().shape[3];
  return MappedSum{op.In().type, geometry, [=](int64_t sum, int64_t index) {
                     const bool in_tail = index % channels >= channels - channels % 16;
                     return Rescale(sum, multiplier,
                                    in_tail ? Rounding::kDouble : Rounding::kDoubleTiesUp) +
                            offset;
                   }};
}

}  // namespace bittrue::graph::optimized
