#include "formats/tidl/parameters.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::tidl {
namespace {

// In bytes, and in the file's order.
struct ArraySizes {
  int64_t weights = 0, bias = 0, slopes = 0, priors = 0;

  int64_t total() const { return weights + bias + slopes + priors; }
};

ArraySizes SizesOf(const Network& network, const Layer& layer) {
  const int64_t channels = layer.output_channels;
  return {layer.weight_count() * network.weight_bytes, layer.has_bias ? 2 * channels : 0,
          layer.has_slopes() ? channels * network.slope_bytes : 0,
          int64_t{4} * layer.detection.prior_floats};
}

std::vector<int16_t> ReadCentred(ByteSpan bytes, int element_bytes, int zero) {
  std::vector<int16_t> values(bytes.size() / element_bytes);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t stored = element_bytes == 1 ? bytes[i] : LoadAt<uint16_t>(bytes.data(), i);
    if (std::abs(stored - zero) > INT16_MAX) {
      Refuse("value {} less the zero value {} exceeds 16 bits, which is not supported", stored,
             zero);
    }
    values[i] = static_cast<int16_t>(stored - zero);
  }
  return values;
}

std::vector<PriorHead> ReadHeads(const Layer& layer, ByteSpan bytes) {
  size_t next = 0;
  const auto real = [&] {
    Require(next < bytes.size() / sizeof(float), "the prior boxes need more than {} numbers", next);
    const auto value = LoadAt<float>(bytes.data(), next++);
    Require(std::isfinite(value), "number {} of the prior boxes is {}", next - 1, value);
    return value;
  };
  const auto count = [&] {
    const float value = real();
    Require(value >= 1 && value <= 4096 && value == std::floor(value),
            "expected a count from 1 to 4096 as number {} of the prior boxes, found {}", next - 1,
            value);
    return static_cast<int>(value);
  };
  std::vector<PriorHead> heads(count());
  int64_t priors = 0;
  for (PriorHead& head : heads) {
    const int boxes = count();
    head = {count(), count(), real(), real(), real(), real(), real()};
    head.variances = {real(), real(), real(), real()};
    for (int box = 0; box < boxes; ++box) head.boxes.push_back({real(), real()});
    Require(head.image_width > 0 && head.image_height > 0,
            "expected a positive image size in the prior boxes, found {} by {}", head.image_width,
            head.image_height);
    priors += int64_t{boxes} * head.width * head.height;
  }
  const Detection& detection = layer.detection;
  const int64_t offsets = 4 * priors * (detection.share_location ? 1 : detection.classes);
  Require(layer.inputs[0].elements() == offsets &&
              layer.inputs[1].elements() == priors * detection.classes,
          "expected {} offsets and {} scores for {} prior boxes, found {} and {}", offsets,
          priors * detection.classes, priors, layer.inputs[0].elements(),
          layer.inputs[1].elements());
  return heads;
}

void Append(Bytes& file, const std::vector<int16_t>& values, int zero, int element_bytes) {
  for (const int value : values) {
    for (int byte = 0; byte < element_bytes; ++byte)
      file.push_back(static_cast<uint8_t>((value + zero) >> (8 * byte)));
  }
}

}  // namespace

int64_t ParameterBytes(const Network& network) {
  int64_t total = 0;
  for (const Layer& layer : network.layers) total += SizesOf(network, layer).total();
  return total;
}

std::vector<LayerParameters> ReadParameters(const Network& network, ByteSpan file) {
  ByteSpan rest = file;
  const auto take = [&](int64_t bytes) {
    return std::exchange(rest, rest.subspan(bytes)).first(bytes);
  };
  const int64_t needed = ParameterBytes(network);
  std::vector<LayerParameters> all;
  for (const Layer& layer : network.layers) {
    AtPlace(Describe(layer), [&] {
      const ArraySizes sizes = SizesOf(network, layer);
      Require(sizes.total() <= std::ssize(rest),
              "the parameter file ends in this layer, {} short: expected {} bytes, found {}",
              Counted(needed - std::ssize(file), "byte"), needed, file.size());
      LayerParameters& parameters = all.emplace_back();
      parameters.weights =
          ReadCentred(take(sizes.weights), network.weight_bytes, layer.zero_weight);
      const ByteSpan bias = take(sizes.bias);
      for (size_t i = 0; i < bias.size() / 2; ++i) {
        parameters.bias.push_back(LoadAt<int16_t>(bias.data(), i));
      }
      parameters.slopes =
          ReadCentred(take(sizes.slopes), network.slope_bytes, layer.activation.zero_slope);
      if (sizes.priors > 0) parameters.heads = ReadHeads(layer, take(sizes.priors));
    });
  }
  return all;
}

Bytes WriteParameters(const Network& network, const std::vector<LayerParameters>& parameters) {
  Bytes file;
  for (size_t index = 0; index < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    Append(file, parameters.at(index).weights, layer.zero_weight, network.weight_bytes);
    Append(file, parameters[index].bias, 0, 2);
    Append(file, parameters[index].slopes, layer.activation.zero_slope, network.slope_bytes);
  }
  return file;
}

Bytes SelectParameters(ByteSpan file, const Network& network, const std::vector<int>& layers) {
  Require(std::ssize(file) >= ParameterBytes(network), "the parameter file is too short");
  Bytes selected;
  for (const Layer& layer : network.layers) {
    const int64_t bytes = SizesOf(network, layer).total();
    if (std::binary_search(layers.begin(), layers.end(), layer.index))
      selected.insert(selected.end(), file.begin(), file.begin() + bytes);
    file = file.subspan(bytes);
  }
  return selected;
}

int64_t ParameterHeapBytes(const Network& network) {
  int64_t total = 0;
  for (const Layer& layer : network.layers) {
    ArraySizes sizes = SizesOf(network, layer);
    if (layer.convolves()) sizes.bias = int64_t{2} * layer.output_channels;  // Even if unused.
    if (layer.type == LayerType::kInnerProduct) {
      sizes.bias = RoundUp<int64_t>(sizes.bias, 128);
      sizes.weights = RoundUp<int64_t>(sizes.weights + int64_t{16} * layer.input_channels, 1024);
    }
    for (const int64_t bytes : {sizes.weights, sizes.bias, sizes.slopes, sizes.priors}) {
      total += RoundUp<int64_t>(bytes, 4);
    }
  }
  return total;
}

int64_t NetworkHeapLowerBound(const Network& network) {
  constexpr int64_t kBorders = 8;  // Four pixels on each side of a plane.
  int64_t total = 0;
  for (const Layer& layer : network.layers) {
    for (const Tensor& tensor : layer.outputs) {
      total += (tensor.height + kBorders) * (tensor.width + kBorders) * tensor.channels;
    }
  }
  return total;
}

}  // namespace bittrue::tidl
