#include "sim/tidl/scales.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "formats/tidl/layer_check.h"
#include "layers/measured_stage.h"
#include "sim/tidl/crop_concat_quirk.h"

namespace bittrue::tidl {
namespace {

SumScale WeightedScale(const Layer& layer, int64_t q) {
  CheckScales(layer);
  const int64_t scale = layer.weights_q * q;
  const int64_t factor = layer.has_bias ? scale / layer.bias_q : 0;
  if (factor > INT32_MAX || scale >> 56 != 0) {
    Refuse("weightsQ {} with biasQ {} and an input scale of {} overflows, with unknown results",
           layer.weights_q, layer.bias_q, q);
  }
  return {scale, {factor}};
}

// The reciprocal of the area has 12 bits, and the scale does not make up for its truncation.
SumScale AverageScale(const Layer& layer, int64_t q) {
  const Pool& pool = layer.pool;
  const int64_t area =
      pool.global() ? layer.inputs[0].plane() : int64_t{pool.y.kernel} * pool.x.kernel;
  return {q << 20, {4096 / area}};
}

// The factors are a fit to TI's networks; plain 255 * least / q does not reproduce them.
SumScale ConcatScale(std::span<const int64_t> input_q) {
  const int64_t least = std::ranges::min(input_q);
  SumScale sums{65280 * least};
  for (const int64_t q : input_q) sums.factors.push_back(255000 * least / (1000 * (q - 1) + least));
  return sums;
}

SumScale EltWiseScale(const Layer& layer, std::span<const int64_t> input_q) {
  // The library adds the scales of a product, where mathematics would multiply them.
  if (layer.eltwise == EltWiseType::kProduct) return {65536 * (input_q.front() + input_q.back())};
  const int64_t largest = std::ranges::max(input_q);
  SumScale sums{65536 * largest};
  for (const int64_t q : input_q) sums.factors.push_back(256 * largest / q);
  return sums;
}

}  // namespace

bool Requantizes(const Layer& layer) {
  return layer.has_weights() || layer.type == LayerType::kEltWise ||
         (layer.type == LayerType::kConcat && !crop_concat_quirk::AppliesTo(layer)) ||
         (layer.type == LayerType::kPooling && layer.pool.type == PoolingType::kAverage);
}

std::optional<int64_t> FixedScale(const Layer& layer) {
  if (crop_concat_quirk::AppliesTo(layer)) return crop_concat_quirk::kOutputScale;
  using enum LayerType;
  constexpr std::array kPassing = {kPooling, kSplit, kSlice, kCrop, kFlatten, kDropOut};
  return std::ranges::count(kPassing, layer.type) > 0 ? std::nullopt : std::optional(kUnknownScale);
}

void RequireUsableScale(int64_t q) {
  if (q == kUnknownScale) Refuse("an input's scale (dataQ) is unknown or has fallen to 0");
  if (q > INT32_MAX) Refuse("an input's scale (dataQ) of {} exceeds 32 bits", q);
}

SumScale ScaleOfSums(const Layer& layer, std::span<const int64_t> input_q) {
  for (const int64_t q : input_q) RequireUsableScale(q);
  if (layer.has_weights()) return WeightedScale(layer, input_q[0]);
  if (layer.type == LayerType::kPooling) return AverageScale(layer, input_q[0]);
  return layer.type == LayerType::kConcat ? ConcatScale(input_q) : EltWiseScale(layer, input_q);
}

Range ActivationRange(const Activation& activation, int64_t sum_scale) {
  if (!activation.relu) return kAnySum;
  return {0, activation.type == ReluType::kRelu6 ? 6 * sum_scale / 65536 + 1 : kAnySum.max};
}

Range ConcatRange(const Layer& layer, const SumScale& sums) {
  // Signed values peak at 127, but importers before late 2018 reckoned with 255. The largest factor
  // is near 255, so the stored range tells which one wrote the file.
  const Tensor& output = layer.outputs[0];
  const bool peaks_at_127 = output.type == ElementType::kInt8 && output.range.max < 191 * 255;
  return {0, (peaks_at_127 ? 127 : 255) * std::ranges::max(sums.factors)};
}

int64_t Magnitude(Range range, int margin) {
  const int64_t magnitude = std::max(std::abs(range.min), std::abs(range.max));
  return magnitude + magnitude * margin / 100;
}

int32_t StageMultiplier(int64_t magnitude, ElementType type) {
  if (magnitude == 0) Refuse("the range of its sums is 0, on which the library divides by zero");
  return static_cast<int32_t>(DivideTiesUp(RangeOf(type).max << MeasuredStage::kShift, magnitude));
}

int64_t OutputScale(int64_t sum_scale, int64_t magnitude, ElementType type) {
  return DivideTiesUp(sum_scale, DivideTiesUp(256 * magnitude, RangeOf(type).max));
}

std::map<int, int64_t> FirstFrameScales(const Network& network, int margin) {
  std::map<int, int64_t> scales;
  const auto scale_of = [&](const Layer& layer, const Tensor& output) -> int64_t {
    if (layer.type == LayerType::kData) return output.q;
    const auto input_q = Mapped(layer.inputs, [&](const Tensor& in) { return scales.at(in.id); });
    if (!Requantizes(layer)) return FixedScale(layer).value_or(input_q.empty() ? 0 : input_q[0]);
    const int64_t magnitude = Magnitude(output.range, margin);
    if (magnitude == 0 || output.range.min > output.range.max) return kUnknownScale;
    try {
      return OutputScale(ScaleOfSums(layer, input_q).scale, magnitude, output.type);
    } catch (const Error&) {
      return kUnknownScale;  // Running the layer says why.
    }
  };
  for (const Layer& layer : network.layers) {
    for (const Tensor& output : layer.outputs) scales[output.id] = scale_of(layer, output);
  }
  return scales;
}

}  // namespace bittrue::tidl
