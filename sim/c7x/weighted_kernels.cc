// Convolutions, inner products and batch norms, which all run on the multiply-accumulate core.
#include <cmath>

#include "base/lists.h"
#include "layers/matrix_product.h"
#include "layers/planar.h"
#include "layers/prepare.h"
#include "sim/c7x/site.h"

namespace bittrue::c7x {
namespace {

std::vector<int16_t> Words(const Array& values) {
  std::vector<int16_t> words(values.size());
  VisitNarrowType(values.type, [&]<class T>(T) {
    for (size_t i = 0; i < words.size(); ++i)
      words[i] = static_cast<int16_t>(LoadAt<T>(values.bytes.data(), i));
  });
  return words;
}

// `product_scale` is that of a weight times an input.
int64_t CoarseBias(const Site& site, int64_t index, float product_scale) {
  const Layer& layer = site.layer;
  if (layer.weights.bias.empty()) return 0;
  const float ratio = product_scale / layer.weights.bias_scale;
  RequireScale(ratio);
  const ElementType input = site.inputs[0].type;
  const bool is_signed = RangeOf(input).min < 0;
  const bool has_words =
      layer.is_wide() && !(layer.type == LayerType::kBatchNorm && input == ElementType::kInt8);
  const int largest_input =
      has_words ? (is_signed ? INT16_MAX : UINT16_MAX) : (is_signed ? INT8_MAX : UINT8_MAX);
  return SymmetricBias(static_cast<int>(layer.weights.bias[index]), ratio, largest_input,
                       layer.is_wide());
}

Convolution WithGeometry(const Site& site, const Window& window, bool turned) {
  const ConvolutionParameters& p = site.layer.convolution;
  const Tensor& input = site.OnlyInput();
  Require(p.inputs == input.channels() && p.outputs == site.output.channels() &&
              p.inputs % p.groups == 0 && p.outputs % p.groups == 0 &&
              input.batches() == site.output.batches(),
          "{} to {} channels in {} groups do not lead from {} to {}", p.inputs, p.outputs, p.groups,
          ToString(input.shape), ToString(site.output.shape));
  Convolution core{{window, p.inputs, p.outputs, p.groups}, input.type};
  core.weights = InCoreOrder(core.geometry, Words(site.layer.weights.values), turned);
  core.bias.resize(p.outputs);
  return core;
}

WindowAxis ConvolutionAxis(Site& site, size_t number) {
  const WindowParameters& p = site.layer.window;
  WindowAxis axis = site.Axis(number);
  if (p.pads_as_tflite && axis.stride > 1) {
    axis.padding =
        static_cast<int>(Range{0, INT16_MAX}.Clamp((axis.Span(axis.output) - axis.input) / 2));
    return axis;
  }
  const int64_t padded = int64_t{axis.padding} + axis.input + p.pad_after[number];
  if (axis.Span(axis.output) > padded || axis.Span(axis.output + 1) <= padded)
    site.Doubt("its stored pads and strides give another size");
  return axis;
}

void SetSymmetricStage(Site& site, Convolution& core) {
  site.SupportSymmetric();
  const Weights& weights = site.layer.weights;
  const bool per_channel = !weights.channel_scales.empty();
  std::vector<int> shifts;
  for (int channel = 0; channel < core.geometry.output_channels; ++channel) {
    const float product =
        (per_channel ? weights.channel_scales.real(channel) : weights.scale) * site.inputs[0].scale;
    core.bias[channel] = CoarseBias(site, channel, product);
    if (per_channel) shifts.push_back(ChannelShift(product, site.output.scale));
  }
  core.stage = site.Finish(per_channel ? shifts : std::vector{site.output.shift});
  if (per_channel && core.stage.dropped_bits > 0)
    Refuse("a shift for each channel from 16 bits to 8 is not known");

  const WindowParameters& p = site.layer.window;
  const bool is_plain = p.stride == Pair{1, 1} && p.dilation == Pair{1, 1} &&
                        core.geometry.groups == 1 && !site.layer.is_wide() &&
                        SizeOf(core.input_type) == 1 && SizeOf(site.output.type) == 1;
  const bool is_even =
      p.taps[0] == p.taps[1] && p.pad_before == p.pad_after && p.pad_before[0] == p.pad_before[1];
  if (per_channel) return site.RestOn({});
  const float implied = std::ldexp(weights.scale * site.inputs[0].scale, -site.output.shift);
  if (!(std::abs(implied / site.output.scale - 1) < 1e-3))
    site.Doubt("its weight scale gives another output scale");
  site.RestOn({{kVersion8_2, kVersion10_0, kVersion11_0, kVersion11_1, is_plain ? kVersion9_0 : 0},
               {is_plain && is_even ? kVersion9_0 : 0}});
}

// The accelerator sums raw inputs and pads with the zero point; the core subtracts it first.
void SetRawBias(const Site& site, int channel, int64_t bias, Convolution& core) {
  core.input_zero_point = site.inputs[0].zero_point;
  core.bias[channel] = bias + core.input_zero_point * WeightSum(core, channel);
}

void SetLimits(Range limits, OutputStage& stage) {
  Require(limits.min <= limits.max, "limits of {} and {} are impossible", limits.min, limits.max);
  stage.range = {stage.range.Clamp(limits.min), stage.range.Clamp(limits.max)};
}

void SetStoredStage(Site& site, Convolution& core) {
  std::vector<ShortMultiplier> multipliers;
  for (int channel = 0; channel < core.geometry.output_channels; ++channel) {
    multipliers.push_back(site.StoredMultiplier(channel));
    SetRawBias(site, channel, site.StoredBias(channel), core);
  }
  core.stage = site.Stage(multipliers);
  SetLimits(site.layer.stage.clamp, core.stage);
  site.RestOn({{kVersion11_0, kVersion11_1}});
}

void SetPrequantizedStage(Site& site, Convolution& core) {
  const Layer& layer = site.layer;
  const Tensor& output = site.output;
  std::vector<ShortMultiplier> multipliers;
  for (int channel = 0; channel < core.geometry.output_channels; ++channel) {
    multipliers.push_back(
        Shorten(site.inputs[0].scale * layer.weights.channel_scales.real(channel) / output.scale));
    SetRawBias(site, channel, layer.weights.bias[channel], core);
  }
  core.stage = site.Stage(multipliers);
  site.RestOn({});
  if (layer.function.lowest == layer.function.highest) {
    if (layer.activation != Activation::kNone)
      Refuse("the limits of its activation are not stored");
    return site.Assume("that a layer with no activation and no limits saturates to its type");
  }
  const auto stored = [&](float real) {
    return RangeOf(ElementType::kInt8).Clamp(RoundToWord(real / output.scale) + output.zero_point);
  };
  SetLimits({stored(layer.function.lowest), stored(layer.function.highest)}, core.stage);
}

Shape Leading(const Tensor& tensor) { return {tensor.shape.begin(), tensor.shape.end() - 2}; }

MatrixProduct ProductGeometry(const Site& site) {
  const InnerProductParameters& p = site.layer.product;
  const Tensor& left = site.inputs[0];
  const Tensor& output = site.output;
  Require(site.inputs.size() <= 2, "expected 1 or 2 inputs, found {}", site.inputs.size());
  if (p.first_transposed) Refuse("a transposed first operand is not known");
  MatrixProduct product{.left_type = left.type,
                        .right_type = site.layer.weights.values.type,
                        .rows = output.height(),
                        .depth = p.inputs,
                        .columns = p.outputs,
                        .right_transposed = p.second_transposed};
  const Shape stored =
      p.second_transposed ? Shape{p.outputs, p.inputs} : Shape{p.inputs, p.outputs};
  Shape left_batches = Leading(output), right_batches(left_batches.size(), 1);
  bool fits = output.width() == p.outputs && p.inputs > 0;
  if (site.inputs.size() == 1) {
    fits = fits && ElementCount(left.shape) == ElementCount(left_batches) * product.rows * p.inputs;
  } else {
    const Tensor& right = site.inputs[1];
    if (right.type == ElementType::kUint16) Refuse("a second operand of uint16 is not known");
    product.right_type = right.type;
    left_batches = Leading(left);
    right_batches = Leading(right);
    fits = fits && left.height() == product.rows && left.width() == p.inputs &&
           Shape{right.height(), right.width()} == stored &&
           BroadcastShapes(left_batches, right_batches) == Leading(output);
    if (site.layer.stored_stage) product.channel_sets = right.channels();
  }
  Require(fits, "a matrix of {} does not lead from {} to {}", ToString(stored),
          ToString(left.shape), ToString(output.shape));
  product.matrices = Walk::Broadcast({left_batches, right_batches}, Leading(output));
  return product;
}

void SetProductStage(Site& site, MatrixProduct& product) {
  const Layer& layer = site.layer;
  const InnerProductParameters& p = layer.product;
  const int64_t channels = product.channel_sets * product.columns;
  const Array& stored = layer.stored_stage ? layer.stage.bias : layer.weights.bias;
  product.bias.resize(stored.empty() ? channels : stored.size());
  if (!stored.empty() && p.rows > 1 && p.constant_operand != 1) {
    if (p.rows != product.rows || product.channel_sets > 1)
      Refuse("the order of its biases is not known");
    product.bias_row_stride = p.constant_operand == 0 ? 1 : product.columns;
    product.bias_channel_stride = p.constant_operand == 0 ? 0 : 1;
  }
  const float weight_scale = layer.weights.scale == 0 && site.inputs.size() > 1
                                 ? site.inputs[1].scale
                                 : layer.weights.scale;
  const float product_scale = weight_scale * site.inputs[0].scale;
  std::vector<ShortMultiplier> multipliers = {{1, site.output.shift}};
  if (layer.stored_stage) {
    multipliers.resize(channels);
    for (int64_t n = 0; n < channels; ++n) multipliers[n] = site.StoredMultiplier(n);
  } else if (site.is_prequantized()) {
    multipliers = {Shorten(product_scale / site.output.scale)};
  } else {
    site.SupportSymmetric();
  }
  product.stage = site.Stage(multipliers);
  for (int64_t i = 0; i < stored.size(); ++i) {
    product.bias[i] = layer.stored_stage       ? site.StoredBias(i)
                      : site.is_prequantized() ? stored[i]
                                               : CoarseBias(site, i, product_scale);
  }
}

}  // namespace

Kernel Convolve(Site& site) {
  site.SupportShortTypes();
  Convolution core =
      WithGeometry(site, {1, ConvolutionAxis(site, 0), ConvolutionAxis(site, 1)}, false);
  (site.layer.stored_stage  ? SetStoredStage
   : site.is_prequantized() ? SetPrequantizedStage
                            : SetSymmetricStage)(site, core);
  return site.OnPlanes(std::move(core));
}

// A convolution with turned weights, over the input spaced out by the stride.
Kernel Deconvolve(Site& site) {
  site.SupportSymmetric();
  const auto spaced = [&](size_t number) {
    WindowAxis axis = site.Axis(number);
    const int pad = site.layer.window.larger_pad[number];
    Require(pad >= 0 && pad <= INT16_MAX, "a pad of {} is impossible", pad);
    axis.padding = (axis.taps - 1) * axis.dilation - pad;
    std::swap(axis.stride, axis.spacing);
    return axis;
  };
  Convolution core = WithGeometry(site, {1, spaced(0), spaced(1)}, true);
  for (int channel = 0; channel < core.geometry.output_channels; ++channel)
    core.bias[channel] = CoarseBias(site, channel, site.layer.weights.scale * site.inputs[0].scale);
  core.stage = site.Stage({{1, site.output.shift}});
  site.RestOn({});
  return site.OnPlanes(std::move(core));
}

Kernel MultiplyMatrices(Site& site) {
  site.SupportShortTypes();
  MatrixProduct product = ProductGeometry(site);
  SetProductStage(site, product);
  site.RestOn({{kVersion8_2}});
  const bool is_own = site.inputs.size() == 1;
  const ByteSpan right = is_own
                             ? site.layer.weights.values.bytes
                             : site.net.layers[site.net.producers.at(site.inputs[1].id)].constant;
  const size_t matrix_bytes = SizeOf(product.right_type) * product.depth * product.columns;
  if (right.size() != matrix_bytes || product.bias_row_stride != 0) {
    if (is_own) site.result.constants.push_back(ToBytes(right));
    return Prepare(std::move(product), site.set);
  }
  const auto rows = static_cast<int>(product.matrices.elements() * product.rows);
  Convolution core{MatrixGeometry(rows, product.depth, product.columns),
                   product.left_type,
                   0,
                   WeightsOf(product, right.data()),
                   std::move(product.bias),
                   std::move(product.stage)};
  site.result.description = {.arithmetic = core, .weight_type = product.right_type};
  return Prepare(std::move(core), site.set);
}

// A depthwise convolution of one tap.
Kernel Normalize(Site& site) {
  const Layer& layer = site.layer;
  const Tensor& input = site.OnlyInput();
  site.SupportSymmetric();
  site.RequireShape(input.shape);
  const int channels = input.channels();
  const Window pixels{1, {input.height(), input.height()}, {input.width(), input.width()}};
  Convolution core{
      {pixels, channels, channels, channels}, input.type, 0, Words(layer.weights.values)};
  core.stage = site.Finish({site.output.shift});
  core.stage.slope_shift = layer.is_wide() ? 16 : 8;
  const bool shares_bias = layer.weights.common_bias != 0 && !layer.is_wide();
  const Array& slopes = layer.function.slopes;
  for (int channel = 0; channel < channels; ++channel) {
    core.bias.push_back(shares_bias ? layer.weights.common_bias
                                    : CoarseBias(site, channel, layer.weights.scale * input.scale));
    if (slopes.empty()) continue;
    RequireScale(layer.function.slope_scale);
    core.stage.slopes.push_back(SlopeFactor(static_cast<int>(slopes[channel]),
                                            layer.function.slope_scale, layer.is_wide()));
  }
  site.RestOn({{slopes.empty() && !shares_bias ? kVersion11_0 : 0}});
  return site.OnPlanes(std::move(core));
}

}  // namespace bittrue::c7x
