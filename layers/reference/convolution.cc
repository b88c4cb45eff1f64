#include "layers/convolution.h"

#include <numeric>

namespace bittrue {
namespace {

// Calls multiply_add(sum, input index, channel, weight number) over each output's window, then
// store(output index, channel, sum).
template <class Sum, class MultiplyAdd, class Store>
void Convolve(const ConvolutionGeometry& geometry, MultiplyAdd multiply_add, Store store) {
  const int inputs = geometry.group_inputs();
  geometry.window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
    std::vector<Sum> sums(geometry.output_channels);
    geometry.window.ForEachTap(batch, row, column, [&](int64_t tap, int64_t source) {
      for (int channel = 0; channel < geometry.output_channels; ++channel) {
        const int64_t group = channel / geometry.group_outputs();
        const int64_t first = source * geometry.input_channels + group * inputs;
        Sum sum = sums[channel];
        for (int i = 0; i < inputs; ++i) multiply_add(sum, first + i, channel, tap * inputs + i);
        sums[channel] = sum;
      }
    });
    for (int channel = 0; channel < geometry.output_channels; ++channel) {
      store(pixel * geometry.output_channels + channel, channel, sums[channel]);
    }
  });
}

}  // namespace

ConvolutionGeometry MatrixGeometry(int rows, int inputs, int outputs) {
  return {{.y = {.input = rows, .output = rows}}, inputs, outputs};
}

uint32_t WeightDigest(std::span<const int16_t> weights) {
  // Wraps, so that a compiler may multiply pairs of words.
  const auto term = [&](size_t i) -> uint32_t {
    return weights[i] * static_cast<int16_t>(weights[i] + 1021);
  };
  // One sum would wait for each of its additions.
  const size_t half = weights.size() / 2;
  uint32_t first = 0, second = weights.size() % 2 == 0 ? 0 : term(2 * half);
  for (size_t i = 0; i < half; ++i) {
    first += term(i);
    second += term(half + i);
  }
  return first + second;
}

int64_t SumOfMagnitudes(std::span<const int16_t> weights) {
  // In pieces whose sum fits 32 bits, which a compiler vectorises well.
  constexpr size_t kPiece = 1 << 15;
  int64_t total = 0;
  for (size_t first = 0; first < weights.size(); first += kPiece) {
    int32_t sum = 0;
    for (const int16_t weight : weights.subspan(first, std::min(kPiece, weights.size() - first))) {
      sum += static_cast<uint16_t>(std::max(weight, static_cast<int16_t>(-weight)));
    }
    total += sum;
  }
  return total;
}

int64_t WeightSum(const Convolution& layer, int channel) {
  const auto first = layer.weights.begin() + channel * layer.geometry.depth();
  return std::accumulate(first, first + layer.geometry.depth(), int64_t{0});
}

// Each input takes the extreme that suits its weight's sign. Padding counts as 0.
int64_t LargestSum(const Convolution& layer) {
  const Range type = RangeOf(layer.input_type);
  const int64_t below = std::max<int64_t>(layer.input_zero_point - type.min, 0),
                above = std::max<int64_t>(type.max - layer.input_zero_point, 0),
                depth = layer.geometry.depth();
  int64_t largest = 0;
  for (int channel = 0; channel < layer.geometry.output_channels; ++channel) {
    const int64_t all = SumOfMagnitudes(std::span(layer.weights).subspan(channel * depth, depth)),
                  positive = (all + WeightSum(layer, channel)) / 2, negative = all - positive;
    largest = std::max({largest, positive * above + negative * below + layer.bias[channel],
                        positive * below + negative * above - layer.bias[channel]});
  }
  return largest;
}

void RunReference(const Convolution& layer, const Operands& operands) {
  const int64_t depth = layer.geometry.depth();
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    const T* input = operands.Input<T>();
    Convolve<int64_t>(
        layer.geometry,
        [&](int64_t& sum, int64_t at, int channel, int64_t k) {
          sum += int64_t{input[at] - layer.input_zero_point} * layer.weights[channel * depth + k];
        },
        [&](int64_t at, int channel, int64_t sum) {
          StoreInteger(layer.stage.type, operands.outputs[0], at,
                       layer.stage.Apply(sum + layer.bias[channel], channel));
        });
  });
}

void RunReference(const FloatConvolution& layer, const Operands& operands) {
  const auto* input = operands.Input<float>(0);
  const auto* weights = operands.Input<float>(1);
  const auto* bias = operands.Input<float>(2);
  Convolve<float>(
      layer.geometry,
      [&](float& sum, int64_t at, int channel, int64_t k) {
        sum += input[at] * weights[channel * layer.channel_stride + k * layer.depth_stride];
      },
      [&](int64_t at, int channel, float sum) {
        operands.Output<float>()[at] =
            layer.range.Clamp(sum + (bias == nullptr ? 0 : bias[channel]));
      });
}

}  // namespace bittrue
