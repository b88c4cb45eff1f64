// How coarse each layer's numbers are. All is worked out from scales and shifts, and nothing from
// what the layer gives, so that a wrong layer cannot excuse itself.
#include <cmath>

#include "conformance/targets/c7x/requantized.h"
#include "sim/c7x/arithmetic.h"
#include "sim/c7x/c7x_model.h"

namespace bittrue::c7x {
namespace {

using noise::Precision;

// The best multiplier of 8 bits is off by no more than this share.
constexpr double kShortMultiplierError = 1.0 / 255;

class PrecisionRules {
 public:
  PrecisionRules(const Net& net, const Layer& layer, const Tensor& output)
      : net_(net), layer_(layer), input_(net.At(layer.inputs.at(0))), output_(output) {}

  Precision Of() const {
    switch (layer_.type) {
      case LayerType::kConvolution:
      case LayerType::kDeconvolution:
        return Weighted(WindowReach());
      case LayerType::kInnerProduct:
        return InnerProduct();
      case LayerType::kBatchNorm:
        return layer_.activation >= Activation::kSigmoid ? Function() : BatchNorm();
      case LayerType::kElementwise:
        return Elementwise();
      case LayerType::kConcat:
        return Concat();
      case LayerType::kDataConvert:
        return {.rounding = 0.5,
                .per_input = IsInteger(input_) && IsInteger(output_) ? Shifted() : 0};
      case LayerType::kPooling:
        return layer_.averages ? Average() : Precision();
      case LayerType::kSoftmax:
        return {.rounding = 0.5, .gain = 0.005};  // Its exponential is a short series.
      case LayerType::kResize:
        return {.rounding = layer_.resize.mode == ResizeParameters::Mode::kBilinear ? 1.0 : 0.0};
      case LayerType::kPad:
        return {.rounding = layer_.movement.pad_values.empty() ? 0.0 : 1.0};
      default:
        return {};
    }
  }

 private:
  static bool IsInteger(const Tensor& tensor) { return tensor.type != ElementType::kFloat32; }
  static double SpanOf(const Tensor& tensor) {
    return static_cast<double>(RangeOf(tensor.type).max - RangeOf(tensor.type).min);
  }
  bool IsConstant(int id) const {
    return net_.layers[net_.producers.at(id)].type == LayerType::kConstant;
  }
  bool is_prequantized() const { return net_.style() == Style::kPrequantized; }
  NetSettings calibration() const {
    return is_prequantized() ? NetSettings{} : net_.header.settings.value_or(NetSettings{});
  }
  double StepOf(const Tensor& tensor) const { return AffineOf(net_, tensor).scale; }
  // How many steps of the output one step of a tensor is.
  double RatioOf(int id) const { return StepOf(net_.At(id)) / StepOf(output_); }
  double Shifted() const { return std::ldexp(1, -output_.shift); }
  double Stored(int64_t index) const {
    return std::ldexp(layer_.stage.multipliers[index],
                      -static_cast<int>(layer_.stage.shifts[index]));
  }
  bool has_stage() const { return !layer_.stage.multipliers.empty(); }
  // A wide layer reaches 8 bits by rounding down.
  double Rounding() const {
    return layer_.is_wide() && SizeOf(output_.type) == 1 && !has_stage() ? 1 : 0.5;
  }
  double LargestWeight() const { return layer_.is_wide() ? INT16_MAX : INT8_MAX; }

  // In steps of a stored number. A symmetric scale maps the largest magnitude to 128, which is cut
  // to 127.
  double RoundingOf(int64_t stored) const {
    return std::abs(static_cast<double>(stored)) >= LargestWeight() ? 1 : 0.5;
  }

  double RoundingOfWeights(const noise::Reach& reach, int channel) const {
    const Array& values = layer_.weights.values;
    if (has_stage() || is_prequantized()) return 0.5;
    if (layer_.type == LayerType::kInnerProduct || values.size() != reach.terms() * reach.outputs)
      return 1;
    int64_t highest = 0;
    for (int64_t i = channel * reach.terms(); i < (channel + 1) * reach.terms(); ++i)
      highest = std::max(highest, values[i]);
    return RoundingOf(highest);
  }

  std::vector<int64_t> WeightsAtLimit(const noise::Reach& reach) const {
    const Array& values = layer_.weights.values;
    if (layer_.type != LayerType::kConvolution || values.size() != reach.terms() * reach.outputs)
      return {};
    std::vector<int64_t> counts(reach.outputs);
    for (int64_t i = 0; i < values.size(); ++i)
      counts[i / reach.terms()] += RoundingOf(values[i]) == 1 ? 1 : 0;
    return counts;
  }

  noise::Reach WindowReach() const {
    const WindowParameters& window = layer_.window;
    return {input_.channels(),
            output_.channels(),
            layer_.convolution.groups,
            {input_.height(), input_.width()},
            {output_.height(), output_.width()},
            window.taps,
            window.stride,
            window.dilation,
            window.pad_before,
            layer_.type == LayerType::kConvolution &&
                !(window.pads_as_tflite && window.stride != Pair{1, 1})};
  }

  // The stored bias is rounded, and the accelerator then adds something coarser still.
  void SetSymmetricBias(int64_t index, float product_scale, Precision::Channel& channel) const {
    const Weights& weights = layer_.weights;
    if (weights.bias.empty()) return;
    const float ratio = product_scale / weights.bias_scale;
    const auto stored = static_cast<int>(weights.bias[index % weights.bias.size()]);
    // The accelerator cannot add a step of more than the largest input.
    const double step = std::min<double>(ratio, 4 * (LargestWeight() + 1));
    channel.bias = channel.weight * (step * RoundingOf(stored) + 1);
    if (weights.common_bias != 0 && !layer_.is_wide()) return;
    const bool has_words = layer_.is_wide() && !(layer_.type == LayerType::kBatchNorm &&
                                                 input_.type == ElementType::kInt8);
    const int largest =
        (has_words ? UINT16_MAX : UINT8_MAX) / (RangeOf(input_.type).min < 0 ? 2 : 1);
    const auto added = static_cast<double>(SymmetricBias(stored, ratio, largest, layer_.is_wide()));
    channel.offset = channel.weight * (added - double{ratio} * stored);
  }

  Precision::Channel ChannelAt(int64_t index) const {
    const Weights& weights = layer_.weights;
    float scale =
        weights.channel_scales.empty() ? weights.scale : weights.channel_scales.real(index);
    if (scale == 0 && layer_.inputs.size() > 1) scale = net_.At(layer_.inputs[1]).scale;
    if (has_stage() || is_prequantized()) {
      const double unit = has_stage() ? Stored(index % layer_.stage.multipliers.size())
                                      : scale * RatioOf(input_.id);
      // No compiler makes one product that large a part of the range, but a wrong shift does.
      const double credible = std::min(unit, SpanOf(output_) / 64);
      return {.weight = credible, .bias = credible};
    }
    const float product_scale = scale * input_.scale;
    Precision::Channel channel{weights.channel_scales.empty()
                                   ? Shifted()
                                   : std::ldexp(1, -ChannelShift(product_scale, output_.scale))};
    if (product_scale > 0)
      channel.weight = std::min(channel.weight, 1.001 * output_.scale / product_scale);
    SetSymmetricBias(index, product_scale, channel);
    return channel;
  }

  // Calibration takes out the mean error of each channel on its own frames: that of the rounded
  // weights, here on inputs of an eighth of their range, and some that earlier layers left.
  double CalibrationSlack(const noise::Reach& reach, double weight) const {
    constexpr double kDeviations = 3, kInherited = 1.0 / 256;
    const double spread = std::sqrt(static_cast<double>(reach.terms()) / 12);
    return kDeviations * spread * weight * SpanOf(input_) / 8 + kInherited * SpanOf(output_);
  }

  Precision Weighted(const noise::Reach& reach) const {
    Precision precision{.rounding = Rounding(), .reach = reach};
    precision.gain = has_stage() || is_prequantized() ? kShortMultiplierError : 0;
    for (int index = 0; index < reach.outputs; ++index) {
      Precision::Channel& channel = precision.channels.emplace_back(ChannelAt(index));
      if (calibration().moves_biases) channel.moved = CalibrationSlack(reach, channel.weight);
      channel.weight *= 2 * RoundingOfWeights(reach, index);
    }
    if (calibration().cuts_weights && !has_stage() && layer_.weights.scale > 0 &&
        layer_.weights.channel_scales.empty()) {
      precision.weight_limit = (LargestWeight() + 1.5) / layer_.weights.scale;
      precision.at_limit = WeightsAtLimit(reach);
    }
    return precision;
  }

  Precision InnerProduct() const {
    const InnerProductParameters& p = layer_.product;
    Precision precision = Weighted({.inputs = p.inputs, .outputs = p.outputs});
    // Where rows or matrices have numbers of their own, the coarsest stand for all.
    const int64_t count = std::max(layer_.stage.multipliers.size(), layer_.weights.bias.size());
    if (count > 0 && (count != p.outputs || (p.rows > 1 && p.constant_operand != 1))) {
      Precision::Channel worst = precision.channels[0];
      for (int64_t index = 0; index < count; ++index) {
        const Precision::Channel channel = ChannelAt(index);
        worst = {std::max(worst.weight, channel.weight),
                 std::max(worst.bias, channel.bias + std::abs(channel.offset)), 0, worst.moved};
      }
      precision.channels = {worst};
    }
    if (IsConstant(input_.id)) precision.per_input = precision.channels[0].weight * p.inputs / 2;
    return precision;
  }

  // A slope is rounded, and then cut to 8 or 16 bits behind the point. Its error grows with the
  // input as that of a weight does, of which half a step is allowed.
  Precision BatchNorm() const {
    const int channels = output_.channels();
    const Pair size = {output_.height(), output_.width()};
    Precision precision = Weighted({channels, channels, channels, size, size});
    precision.weight_limit = 0;
    const ActivationParameters& p = layer_.function;
    for (int c = 0; c < p.slopes.size(); ++c) {
      Precision::Channel& channel = precision.channels[c];
      const double error =
          RoundingOf(p.slopes[c]) / p.slope_scale + (layer_.is_wide() ? 0x1p-16 : 0x1p-8);
      const double slope = static_cast<double>(p.slopes[c]) / p.slope_scale;
      const double steepness = std::max(std::abs(slope), 1.0);
      const double bias = static_cast<double>(layer_.weights.bias[c]) / layer_.weights.bias_scale;
      channel.bias =
          steepness * channel.bias + error * std::abs(bias) * output_.scale + channel.weight;
      if (slope < 0 || slope > 1) channel.bias += steepness * std::abs(channel.offset);
      channel.weight *=
          steepness + 2 * error * std::abs(static_cast<double>(layer_.weights.values[c]));
    }
    return precision;
  }

  // Its table or formula may round down, and is no finer than 256 pieces.
  Precision Function() const {
    return {.rounding = SizeOf(output_.type) == 1 ? 1.0 : 64.0, .gain = 0.005};
  }

  // A constant operand is off by up to a step too.
  Precision Elementwise() const {
    const bool is_stored = has_stage() || is_prequantized();
    Precision precision{.rounding = Rounding(),
                        .gain = is_stored ? kShortMultiplierError : 0,
                        .is_elementwise = true};
    double bias = 0;
    if (layer_.elementwise.kind == ElementwiseKind::kProduct) {
      const double unit = RatioOf(input_.id) * StepOf(net_.At(layer_.inputs.back()));
      if (IsConstant(input_.id) || IsConstant(layer_.inputs.back())) precision.per_input = unit;
      bias = is_stored ? unit : 0;
    } else {
      double largest = 0;
      for (const int id : layer_.inputs) {
        largest = std::max(largest, RatioOf(id));
        if (IsConstant(id)) bias += RatioOf(id);
      }
      precision.per_input = has_stage() ? std::min(Stored(0), largest / 16)
                            : is_stored ? largest / INT8_MAX
                                        : Shifted();
      bias += is_stored ? precision.per_input : 0;
      // Weights of 16 bits need not make up for the multiplier, whose error is in each term.
      if (has_stage())
        precision.per_input = std::max(precision.per_input, kShortMultiplierError * largest);
    }
    precision.channels = {{.bias = bias}};
    return precision;
  }

  Precision Concat() const {
    double bias = 0;
    for (const int id : layer_.inputs) {
      if (has_stage() || IsConstant(id)) bias = std::max(bias, RatioOf(id));
    }
    return {.rounding = 0.5,
            .gain = has_stage() ? kShortMultiplierError : 0,
            .per_input = has_stage() ? 0 : Shifted(),
            .channels = {{.bias = bias}}};
  }

  // It multiplies by a reciprocal of 8 or 12 bits behind the point.
  Precision Average() const {
    const WindowParameters& window = layer_.window;
    if (is_prequantized())
      return {.rounding = 0.5,
              .gain = kShortMultiplierError,
              .channels = {{.bias = RatioOf(input_.id) / 2}}};
    if (window.taps == Pair{}) {
      const double cells = static_cast<double>(input_.height()) * input_.width();
      return {.rounding = Rounding(),
              .gain = std::abs(std::round(4096 / cells) * cells / 4096 - 1)};
    }
    const bool is_short = !layer_.is_wide() && window.stride == Pair{2, 2} && window.taps[0] <= 3;
    return {.rounding = Rounding(),
            .gain = static_cast<double>(window.taps[0]) * window.taps[1] / (is_short ? 256 : 4096)};
  }

  const Net& net_;
  const Layer& layer_;
  const Tensor &input_, &output_;
};

}  // namespace

noise::Precision PrecisionOf(const Net& net, const Layer& layer) {
  if (!layer.output || layer.inputs.empty()) return {};
  Precision precision = PrecisionRules(net, layer, *layer.output).Of();
  // The limits of a clip may come from calibration.
  if (layer.activation == Activation::kRelu || layer.activation == Activation::kRelu6)
    precision.floor = 0;
  if (layer.activation == Activation::kRelu6) precision.cap = 6;
  return precision;
}

}  // namespace bittrue::c7x
