// TIDL on C7x, as it runs a pre-quantised model. Its multipliers have 8 bits and its biases hold
// the zero points. These rules are TI's for release 11.2, and no real output has been held to them.
#include <algorithm>
#include <cmath>
#include <set>

#include "sim/c7x/arithmetic.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using c7x::RoundToWord;
using c7x::Shorten;
using c7x::ShortMultiplier;
using enum ElementType;

float Real(int64_t value) { return static_cast<float>(value); }

// Gives `layer` the stage (sum + bias) * multiplier, with ties going up. The bias's whole steps
// become the zero point, and its fraction the addend.
void SetStage(ScaledBinary& layer, int64_t bias, ShortMultiplier multiplier) {
  const int64_t step = int64_t{1} << multiplier.shift;
  const int64_t offset = bias * multiplier.scale + step / 2;
  layer.scale = {multiplier.scale, multiplier.shift, offset & (step - 1), offset & (step - 1)};
  // No sum of int8 comes back from further out.
  layer.zero_point =
      static_cast<int32_t>(Range{-(1 << 30), 1 << 30}.Clamp(offset >> multiplier.shift));
}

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

void C7xAdd(ScaledBinary& layer, Affine a, Affine b, Affine y) {
  const float ratio_a = a.scale / y.scale, ratio_b = b.scale / y.scale;
  const ShortMultiplier multiplier = Shorten(std::max(ratio_a, ratio_b) / INT8_MAX);
  const float step = std::ldexp(Real(multiplier.scale), -multiplier.shift);
  const auto smaller =
      static_cast<int32_t>(RoundToWord(std::floor(std::min(ratio_a, ratio_b) / step)));
  layer.kind = ScaledBinary::Kind::kAdd;
  layer.operands[0].scale.factor = ratio_a > ratio_b ? INT8_MAX : smaller;
  layer.operands[1].scale.factor = ratio_a > ratio_b ? smaller : INT8_MAX;
  const float offset = (a.scale * Real(a.zero_point) + b.scale * Real(b.zero_point)) / y.scale;
  SetStage(layer, RoundToWord((Real(y.zero_point) - offset) / step), multiplier);
}

void C7xMultiply(ScaledBinary& layer, Affine a, Affine b, Affine y) {
  const float product = a.scale * b.scale;
  layer.kind = ScaledBinary::Kind::kMultiply;
  layer.operands[0].zero_point = a.zero_point;
  layer.operands[1].zero_point = b.zero_point;
  SetStage(layer, RoundToWord(Real(y.zero_point) * y.scale / product), Shorten(product / y.scale));
}

void C7xBinary(Op& op) {
  ScaledBinary layer{.walk = BroadcastPair(op)};
  SupportInt8(op);
  (op.name() == "ADD" ? C7xAdd : C7xMultiply)(layer, PerTensor(op.In(0)), PerTensor(op.In(1)),
                                              PerTensor(op.Out()));
  layer.range = ClampOf(op);
  op.Emit(layer);
}

// Declines unless it averages over height and width.
bool C7xMean(Op& op) {
  if (op.input_count() != 2 || op.In().rank() != 4 || op.In().elements() == 0) return false;
  std::set<int> axes;
  for (const int64_t axis : op.Known(1)) axes.insert(NormalizeAxis(axis, 4));
  if (axes != std::set{1, 2}) return false;
  SupportInt8(op);
  const Shape& shape = op.In().shape;
  const ReductionGeometry geometry = FoldAxes(op, true);
  const Affine x = PerTensor(op.In()), y = PerTensor(op.Out());
  const float ratio = x.scale / (y.scale * Real(shape[2]) * Real(shape[1]));
  const int64_t bias =
      RoundToWord(Real(y.zero_point) / ratio - Real(x.zero_point * geometry.terms));
  op.Emit(MappedSum{kInt8, geometry,
                    [bias, multiplier = Shorten(ratio)](int64_t sum, int64_t /*output*/) {
                      return ShiftRightTiesUp((sum + bias) * multiplier.scale, multiplier.shift);
                    }});
  return true;
}

// Whether it only moves or picks values, so that no rule can differ.
bool KeepsValues(const Op& op) {
  const Traits traits = TraitsOf(op.name());
  if (!traits.moves_values && !traits.measures) return false;
  for (int k = 0; k < op.input_count(); ++k) {
    if (op.Has(k) && op.In(k).type == op.Out().type &&
        op.In(k).quantization.channels != op.Out().quantization.channels)
      return false;
  }
  return true;
}

bool QualifyUnknownRule(Op& op) {
  if (!KeepsValues(op)) op.QualifyUnmodelled("this operator, which gets TFLite's reference rule");
  return false;
}

bool C7xProducts(Op& op) {
  SupportInt8(op);
  Products products = DescribeProducts(op);
  const std::vector<Affine>& weights = products.channels;
  std::vector<float> scales;
  for (const Affine& channel : weights) {
    if (channel.zero_point != 0)
      Refuse("the tidl-c7x arithmetic is not known for weights with a zero point");
    scales.push_back(channel.scale);
  }
  if (op.name() == "FULLY_CONNECTED" && weights != std::vector(weights.size(), weights[0])) {
    op.Qualify(Basis::kDocumented,
               "its weights have a scale for each channel, but TIDL takes the first for all");
    scales.assign(scales.size(), weights[0].scale);
  }
  products.adapt = [scales, x = PerTensor(op.In()), y = PerTensor(op.Out()),
                    range = ClampOf(op)](Convolution& layer) {
    layer.stage = {kInt8, {}, Rounding::kSingle, 0, range};
    for (int channel = 0; channel < layer.geometry.output_channels; ++channel) {
      const float product = x.scale * scales[channel];
      layer.stage.multipliers.push_back(Shorten(product / y.scale).Widened());
      // TIDL sums raw inputs. The core takes the zero point off them, so it goes back into the
      // bias.
      const int64_t offset = x.zero_point * c7x::WeightSum(layer, channel);
      int64_t& bias = layer.bias[channel];
      bias = RoundToWord(Real(bias) + (Real(y.zero_point) * (y.scale / product) - Real(offset))) +
             offset;
    }
  };
  EmitProducts(op, products);
  return true;
}

}  // namespace

Arithmetic C7x(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.target = "";
  arithmetic.overrides = {
      {"ADD", When(IsOn<kInt8, kUint8, kInt16>, C7xBinary)},
      {"CONV_2D", C7xProducts},
      {"DEPTHWISE_CONV_2D", C7xProducts},
      {"FULLY_CONNECTED", C7xProducts},
      {"MEAN", C7xMean},
      {"MUL", When(IsOn<kInt8, kUint8, kInt16>, C7xBinary)},
      {"*", QualifyUnknownRule},
  };
  return arithmetic;
}

}  // namespace bittrue::graph
