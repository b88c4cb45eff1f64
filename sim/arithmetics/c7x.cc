#include "sim/arithmetics/c7x.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sim/c7x/arithmetic.h"
#include "sim/graph/scales.h"

namespace bittrue::graph::c7x {
namespace {

using bittrue::c7x::RoundToWord;
using bittrue::c7x::Shorten;
using bittrue::c7x::ShortMultiplier;
using enum ElementType;

float Real(int64_t value) { return static_cast<float>(value); }

// y = clamp(rs((sum + bias) * m, s))
struct Stage {
  int64_t bias = 0;
  ShortMultiplier multiplier;
  Range range;

  int8_t Apply(int64_t sum) const {
    return static_cast<int8_t>(
        range.Clamp(ShiftRightTiesUp((sum + bias) * multiplier.scale, multiplier.shift)));
  }
};

Range ClampOf(const Op& op) {
  const Range range = StoredRange(op.Out(), RealRangeOf(op.options().activation));
  if (range.min > INT8_MIN || range.max < INT8_MAX)
    op.QualifyUnmodelled("the limits of a fused activation");
  return range;
}

void SupportInt8(const Op& op) {
  if (op.In().type != kInt8 || op.Out().type != kInt8)
    Refuse("the tidl-c7x arithmetic is known for int8 only, found {}", Name(op.In().type));
}

template <class Combine>
void EmitPair(Op& op, Stage stage, Combine combine) {
  op.SetShape(BroadcastShapes(op.In(0).shape, op.In(1).shape));
  op.EmitKernel({[=, walk = Walk::Broadcast({op.In(0).shape, op.In(1).shape}, op.Out().shape)](
                     const Operands& operands) {
    walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
      operands.Output<int8_t>()[index] =
          stage.Apply(combine(operands.Input<int8_t>(0)[at[0]], operands.Input<int8_t>(1)[at[1]]));
    });
  }});
}

void LowerAdd(Op& op, Affine a, Affine b, Affine y) {
  const float ratio_a = a.scale / y.scale, ratio_b = b.scale / y.scale;
  const ShortMultiplier multiplier = Shorten(std::max(ratio_a, ratio_b) / INT8_MAX);
  const float step = std::ldexp(Real(multiplier.scale), -multiplier.shift);
  const int64_t smaller = RoundToWord(std::floor(std::min(ratio_a, ratio_b) / step));
  const int64_t weight_a = ratio_a > ratio_b ? INT8_MAX : smaller;
  const int64_t weight_b = ratio_a > ratio_b ? smaller : INT8_MAX;
  const float offset = (a.scale * Real(a.zero_point) + b.scale * Real(b.zero_point)) / y.scale;
  EmitPair(op, {RoundToWord((Real(y.zero_point) - offset) / step), multiplier, ClampOf(op)},
           [=](int64_t left, int64_t right) { return left * weight_a + right * weight_b; });
}

void LowerMultiply(Op& op, Affine a, Affine b, Affine y) {
  const float product = a.scale * b.scale;
  EmitPair(
      op,
      {RoundToWord(Real(y.zero_point) * y.scale / product), Shorten(product / y.scale),
       ClampOf(op)},
      [=](int64_t left, int64_t right) { return (left - a.zero_point) * (right - b.zero_point); });
}

// False unless it averages over height and width.
bool LowerMean(Op& op) {
  if (op.input_count() != 2 || op.In().rank() != 4 || op.In().elements() == 0) return false;
  std::set<int> axes;
  for (const int64_t axis : op.Known(1)) axes.insert(NormalizeAxis(axis, 4));
  if (axes != std::set{1, 2}) return false;
  SupportInt8(op);
  const Shape shape = op.In().shape;
  op.SetShape(op.options().keep_dims ? Shape{shape[0], 1, 1, shape[3]} : Shape{shape[0], shape[3]});
  const Affine x = PerTensor(op.In()), y = PerTensor(op.Out());
  const int64_t plane = int64_t{shape[1]} * shape[2], channels = shape[3];
  const float ratio = x.scale / (y.scale * Real(shape[2]) * Real(shape[1]));
  const Stage stage{RoundToWord(Real(y.zero_point) / ratio - Real(x.zero_point * plane)),
                    Shorten(ratio), RangeOf(kInt8)};
  op.EmitKernel({[=](const Operands& operands) {
    for (int64_t i = 0; i < shape[0] * channels; ++i) {
      const int8_t* first =
          operands.Input<int8_t>() + i / channels * plane * channels + i % channels;
      int64_t sum = 0;
      for (int64_t cell = 0; cell < plane; ++cell) sum += first[cell * channels];
      operands.Output<int8_t>()[i] = stage.Apply(sum);
    }
  }});
  return true;
}

// Whether it only moves or picks values, so that no rule can differ.
bool KeepsValues(const Op& op) {
  const Traits traits = TraitsOf(op.stored().name);
  if (!traits.moves_values && !traits.measures) return false;
  for (int k = 0; k < op.input_count(); ++k) {
    if (op.Has(k) && op.In(k).type == op.Out().type &&
        op.In(k).quantization.channels != op.Out().quantization.channels)
      return false;
  }
  return true;
}

}  // namespace

bool Lower(Op& op) {
  const std::string& name = op.stored().name;
  if (name == "CONV_2D" || name == "DEPTHWISE_CONV_2D" || name == "FULLY_CONNECTED") {
    SupportInt8(op);
    return false;
  }
  if ((name == "ADD" || name == "MUL") && IsNarrow(op.In().type)) {
    op.RequireInputCount(2, 2);
    op.SupportSameType(op.In(1));
    SupportInt8(op);
    (name == "ADD" ? LowerAdd : LowerMultiply)(op, PerTensor(op.In(0)), PerTensor(op.In(1)),
                                               PerTensor(op.Out()));
    return true;
  }
  if (name == "MEAN" && LowerMean(op)) return true;
  if (!KeepsValues(op)) op.QualifyUnmodelled("this operator, which gets TFLite's reference rule");
  return false;
}

std::function<void(Convolution&)> ConvolutionAdapter(const Op& op,
                                                     const std::vector<Affine>& weights) {
  if (op.stored().name == "TRANSPOSE_CONV") return nullptr;
  std::vector<float> scales;
  for (const Affine& channel : weights) {
    if (channel.zero_point != 0)
      Refuse("the tidl-c7x arithmetic is not known for weights with a zero point");
    scales.push_back(channel.scale);
  }
  if (op.stored().name == "FULLY_CONNECTED" && weights != std::vector(weights.size(), weights[0])) {
    op.Qualify(Basis::kDocumented,
               "its weights have a scale for each channel, but TIDL takes the first for all");
    scales.assign(scales.size(), weights[0].scale);
  }
  return [scales, x = PerTensor(op.In()), y = PerTensor(op.Out()),
          range = ClampOf(op)](Convolution& layer) {
    layer.stage = {kInt8, {}, Rounding::kSingle, 0, range};
    for (int channel = 0; channel < layer.geometry.output_channels; ++channel) {
      const float product = x.scale * scales[channel];
      layer.stage.multipliers.push_back(Shorten(product / y.scale).Widened());
      // TIDL sums raw inputs. The core takes the zero point off them, so it goes back into the
      // bias.
      const int64_t offset = x.zero_point * bittrue::c7x::WeightSum(layer, channel);
      int64_t& bias = layer.bias[channel];
      bias = RoundToWord(Real(bias) + (Real(y.zero_point) * (y.scale / product) - Real(offset))) +
             offset;
    }
  };
}

}  // namespace bittrue::graph::c7x
