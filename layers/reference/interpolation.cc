#include "layers/interpolation.h"

#include <algorithm>

namespace bittrue {

void RunReference(const AxisFilter& layer, const Operands& operands) {
  const auto [outer, length, inner] = layer.input;
  auto* output = operands.Output<float>();
  for (int64_t block = 0; block < outer; ++block) {
    for (const std::vector<AxisFilter::Tap>& taps : layer.taps) {
      std::fill_n(output, inner, 0);
      for (const auto [source, weight] : taps) {
        const float* input = operands.Input<float>() + (block * length + source) * inner;
        for (int64_t i = 0; i < inner; ++i) output[i] += input[i] * weight;
      }
      output += inner;
    }
  }
}

void RunReference(const PlaneFilter& layer, const Operands& operands) {
  const auto [planes, height, width] = layer.y.input;
  auto* output = operands.Output<float>();
  for (int64_t plane = 0; plane < planes; ++plane) {
    const float* input = operands.Input<float>() + plane * height * width;
    for (const std::vector<AxisFilter::Tap>& rows : layer.y.taps) {
      for (const std::vector<AxisFilter::Tap>& columns : layer.x.taps) {
        float sum = -0.0F;
        for (const AxisFilter::Tap& y : rows) {
          for (const AxisFilter::Tap& x : columns)
            sum += x.weight * y.weight * input[y.source * width + x.source];
        }
        *output++ = sum;
      }
    }
  }
}

void RunReference(const Interpolation& layer, const Operands& operands) {
  const auto interpolate = [&]<class T, class Sum>(const T* image, Sum* output) {
    const int64_t channels = layer.channels, row_size = layer.x.input * channels;
    for (int batch = 0; batch < layer.batches; ++batch, image += layer.y.input * row_size) {
      for (const auto& rows : layer.y.taps) {
        for (const auto& columns : layer.x.taps) {
          std::fill_n(output, channels, 0);
          for (const Interpolation::Tap row : rows) {
            for (const Interpolation::Tap column : columns) {
              const T* pixel = image + row.source * row_size + column.source * channels;
              const Sum weight = Sum{row.weight} * column.weight;
              for (int64_t c = 0; c < channels; ++c) output[c] += pixel[c] * weight;
            }
          }
          output += channels;
        }
      }
    }
  };
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    layer.output_type == ElementType::kInt32
        ? interpolate(operands.Input<T>(), operands.Output<int32_t>())
        : interpolate(operands.Input<T>(), operands.Output<int64_t>());
  });
}

}  // namespace bittrue
