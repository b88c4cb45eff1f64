// TIDL on C7x, as it runs a pre-quantised model. Its multipliers have 8 bits and its biases hold
// the zero points. These rules are TI's for release 11.2, and were not compared with real output.
#include <algorithm>
#include <cmath>
#include <set>

#include "sim/c7x/arithmetic.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using c7x::RoundToWord;
using c7x::Shorten;
using enum ElementType;

float Real(int64_t value) { return static_cast<float>(value); }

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

void C7xBinary(Op& op) {
  BroadcastPair(op);
  SupportInt8(op);
  WeightedFold layer{op.name() == "ADD" ? WeightedFold::Kind::kSum : WeightedFold::Kind::kProduct,
                     {{kInt8, op.In(0).shape}, {kInt8, op.In(1).shape}},
                     op.Out().shape};
  c7x::SetPrequantizedRule(PerTensor(op.In(0)), PerTensor(op.In(1)), PerTensor(op.Out()), kInt8,
                           layer);
  layer.stage.range = ClampOf(op);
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
  const c7x::PrequantizedMean mean(PerTensor(op.In()), PerTensor(op.Out()), shape[1], shape[2]);
  op.Emit(MappedSum{kInt8, geometry, [mean](int64_t sum, int64_t /*output*/) {
                      return ShiftRightTiesUp((sum + mean.bias) * mean.multiplier.scale,
                                              mean.multiplier.shift);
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
      const int64_t offset = x.zero_point * WeightSum(layer, channel);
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
