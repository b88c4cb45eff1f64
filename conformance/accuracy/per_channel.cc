#include "conformance/accuracy/per_channel.h"

#include <algorithm>

namespace bittrue::accuracy {
namespace {

// Empty unless just one of the pair's float layers has weights.
Reals FloatWeightsOf(const Flow& flow, const Pair& pair, const Values& exact) {
  Reals weights;
  for (const size_t position : pair.float_layers) {
    const Layer& layer = flow.layer(position);
    if (layer.macs == 0) continue;
    if (!weights.empty() || layer.inputs.size() < 2 || layer.inputs[1] == kNoTensor) return {};
    const TensorId id = layer.inputs[1];
    const ProgramTensor& tensor = flow.program().tensors[id];
    if (flow.varies(id) || tensor.info.type != ElementType::kFloat32) return {};
    weights = Decode({}, tensor.storage == Storage::kConstant ? tensor.data : ByteSpan(exact[id]));
  }
  return weights;
}

// The float weights in steps of `scale` and in the description's order, if that is what it holds.
// A file has the channels first or last, or the taps last, and a transposed convolution's taps are
// reversed.
Reals WeightsInSteps(const Reals& weights, const Convolution& layer, double scale, double slack) {
  enum Order { kChannelsFirst, kChannelsLast, kTapsReversed, kTapsLast };
  const int64_t channels = layer.geometry.output_channels, depth = layer.geometry.depth();
  const int64_t inputs = layer.geometry.group_inputs();
  for (const Order order : {kChannelsFirst, kChannelsLast, kTapsReversed, kTapsLast}) {
    Reals steps;
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t channel = i / depth, k = i % depth;
      const int64_t reversed = channel * depth + depth - (k / inputs + 1) * inputs + k % inputs;
      const int64_t at = order == kChannelsFirst  ? i
                         : order == kChannelsLast ? k * channels + channel
                         : order == kTapsLast
                             ? channel * depth + k % inputs * (depth / inputs) + k / inputs
                             : reversed;
      const double value = weights[at] / scale;
      if (!(std::abs(value - layer.weights[i]) <= 0.5 + slack * std::max(std::abs(value), 1.0)))
        break;
      steps.push_back(static_cast<float>(value));
    }
    if (steps.size() == weights.size()) return steps;
  }
  return {};
}

// Gives each channel the steps that the largest had. Returns PerChannelLayer::spread.
double StretchChannels(const Reals& steps, Convolution& layer) {
  const int64_t depth = layer.geometry.depth();
  std::vector<double> peaks(layer.geometry.output_channels);
  for (int64_t i = 0; i < std::ssize(steps); ++i)
    peaks[i / depth] = std::max<double>(peaks[i / depth], std::abs(steps[i]));
  const double largest = *std::ranges::max_element(peaks);
  const double levels = std::clamp<double>(std::round(largest), 1, INT8_MAX);
  const double multiplier = layer.stage.multipliers[0].real();
  layer.stage.multipliers.clear();
  for (int64_t channel = 0; channel < std::ssize(peaks); ++channel) {
    // The bias must stay within 32 bits, and the multiplier above 0.
    const auto bias = static_cast<double>(layer.bias[channel]);
    const double room = std::min(0x1p30 / (std::abs(bias) + 1), multiplier * 0x1p30);
    const double stretch = std::min(levels / std::max(peaks[channel], 1e-9), std::max(room, 1.0));
    for (int64_t i = channel * depth; i < (channel + 1) * depth; ++i)
      layer.weights[i] = static_cast<int16_t>(std::lround(steps[i] * stretch));
    layer.bias[channel] = std::llround(bias * stretch);
    layer.stage.multipliers.push_back(ExactMultiplier(multiplier / stretch));
  }
  std::erase(peaks, 0);
  std::ranges::sort(peaks);
  return peaks.empty() ? 1 : largest / peaks[(peaks.size() - 1) / 2];
}

}  // namespace

std::optional<PerChannelLayer> WithScalePerChannel(const Pairing& pairing, TensorId id,
                                                   const Session& session, const Values& exact) {
  const Pair& pair = pairing.pairs.at(id);
  const Layer* producer = pairing.quantized.producer(id);
  if (producer == nullptr || producer->macs == 0 || !pair.coding.affine) return std::nullopt;
  std::optional<LayerDescription> description = CheckedDescription(session, *producer);
  Convolution* layer = description ? description->convolution() : nullptr;
  if (layer == nullptr || layer->geometry.output_channels < 2) return std::nullopt;
  const std::vector<Multiplier>& multipliers = layer->stage.multipliers;
  const auto input = pairing.pairs.find(description->inputs[0]);
  if (std::ranges::count(multipliers, multipliers[0]) != std::ssize(multipliers) ||
      input == pairing.pairs.end() || !input->second.coding.affine) {
    return std::nullopt;
  }
  const Reals weights = FloatWeightsOf(pairing.original, pair, exact);
  if (weights.size() != layer->weights.size()) return std::nullopt;
  // multiplier = input scale * weight scale / output scale
  const double scale =
      multipliers[0].real() * pair.coding.affine->scale / input->second.coding.affine->scale;
  const double slack = pair.fitted || input->second.fitted ? 0.03 : 0.005;
  const Reals steps = WeightsInSteps(weights, *layer, scale, slack);
  if (steps.empty()) return std::nullopt;
  const double spread = StretchChannels(steps, *layer);
  return PerChannelLayer{std::move(*description), spread};
}

}  // namespace bittrue::accuracy
