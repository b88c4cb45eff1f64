#include "conformance/targets/tflite/weighted_layer.h"

#include <algorithm>
#include <cmath>

namespace bittrue::suite {
namespace {

using enum ElementType;

// Less their zero point.
std::vector<int64_t> WeightValues(ModelBuilder& s, const WeightedForm& form,
                                  const WeightStyle& style) {
  const bool small = style.weights == "small" || style.weights == "int4";
  const int64_t top = style.gain == "above one" ? 2 : small ? 7 : 127;
  std::vector<int64_t> values = s.AnyValues(ElementCount(form.weights), {-top, top});
  for (int64_t& value : values) {
    if (s.random().OneIn(4)) continue;
    if (style.weights == "extreme") value = value < 0 ? -top : top;
    if (style.weights == "sparse") value = 0;
  }
  return values;
}

// Takes the sums of uniform inputs to a third of the output's range, or as the gain says. With a
// low gain not even the largest sum saturates.
double MultiplierFor(ModelBuilder& s, std::string_view gain, double squares, double magnitudes) {
  if (gain == "above one") return s.random().Real(1, 3);
  if (gain == "low") return 0.7 / std::max(magnitudes, 1.0);
  return (gain == "high" ? 2.0 : 0.55) / std::sqrt(std::max(squares, 1.0));
}

}  // namespace

WeightStyle AnyStyle(ModelBuilder& s, const WeightedForm& form) {
  WeightStyle style{
      s.Pick("weights", {"any", "any", "any", "extreme", "sparse", "small"}),
      s.Pick("gain", {"normal", "normal", "normal", "low", "low", "high", "above one"})};
  style.per_channel =
      s.type() != kUint8 && s.Pick("weight scales", {"each", "each", "one"}) == "each";
  // Sums of 32 bits are defined only while they cannot overflow.
  if (s.type() == kInt16 && s.runtime() != Runtime::kNpu && form.depth() <= 300 &&
      style.gain != "above one" && (form.op == "CONV_2D" || form.op == "FULLY_CONNECTED")) {
    style.narrow_bias = s.Pick("bias", {"int64", "int64", "int32"}) == "int32";
  }
  return style;
}

int Weighted(ModelBuilder& s, WeightedForm form, const WeightStyle& style) {
  const Affine input = s.affine(form.input);
  const Affine output =
      s.AnyAffine(form.options.activation == graph::Activation::kReluMinus1To1 ? 1.5 : 8);
  std::vector<int64_t> values = WeightValues(s, form, style);
  const int zero_point = s.type() == kUint8 ? s.random().Int(100, 155) : 0;
  const ElementType weight_type = s.type() == kUint8 ? kUint8 : kInt8;
  std::vector<double> sums(form.channels());
  double squares = 0, magnitudes = 0;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = RangeOf(weight_type).Clamp(values[i] + zero_point);
    const auto weight = static_cast<double>(values[i] - zero_point);
    sums[form.ChannelOf(i)] += weight;
    squares += weight * weight / form.channels();
    magnitudes += std::abs(weight) / form.channels();
  }

  const double multiplier = MultiplierFor(s, style.gain, squares, magnitudes);
  Quantization weight_scales{{}, style.per_channel ? form.axis() : 0}, bias_scales;
  for (int c = 0; c < (style.per_channel ? form.channels() : 1); ++c) {
    const double own = style.per_channel ? multiplier * s.random().Real(0.5, 1.2) : multiplier;
    weight_scales.channels.push_back({s.Scale(own * output.scale / input.scale), zero_point});
    bias_scales.channels.push_back({input.scale * weight_scales.channels.back().scale});
  }
  const int weights = s.Constant(weight_type, form.weights, values, weight_scales);
  // TFLite Micro refuses int4 matrices with several scales, and TensorFlow 2.19 depthwise ones.
  const bool packs = form.op == "FULLY_CONNECTED"     ? !style.per_channel
                     : form.op == "DEPTHWISE_CONV_2D" ? s.runtime() == Runtime::kMicro
                                                      : form.op == "CONV_2D";
  s.graph().tensors[weights].was_int4 =
      style.weights == "int4" || (packs && style.weights == "small" && s.type() == kInt8 &&
                                  s.runtime() != Runtime::kNpu && s.Flag("int4"));

  // The bias centres the sums, which the input's zero point would otherwise push aside.
  const double middle = (s.type() == kUint8 ? 128 : 0) - input.zero_point;
  const double spread = std::min(0.3 * HalfRange(s.type()) / multiplier, 0x1p28);
  std::vector<int64_t> bias(sums.size());
  for (size_t c = 0; c < bias.size(); ++c)
    bias[c] = std::llround(s.random().Real(-spread, spread) - middle * sums[c]);
  const ElementType bias_type = s.type() == kInt16 && !style.narrow_bias ? kInt64 : kInt32;
  form.options.int32_bias = style.narrow_bias;

  std::vector<int> inputs = {form.input, weights};
  if (!form.output.empty()) inputs = {s.Integers(form.output), weights, form.input};
  if (form.has_bias) inputs.push_back(s.Constant(bias_type, {form.channels()}, bias, bias_scales));
  return s.Apply(form.op, inputs, output, form.options);
}

}  // namespace bittrue::suite
