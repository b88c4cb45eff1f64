#include "layers/dynamic_range.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "layers/workers.h"
#include "quant/multiply_add.h"

namespace bittrue {
namespace {

struct ImageScale {
  float scale = 1, steps_per_unit = 1;
  int32_t zero_point = 0;
};

// With 0 in it. In several strands, which a compiler makes one vector.
RealRange SpanOfImage(const float* values, int64_t count) {
  constexpr int kStrands = 32;
  std::array<float, kStrands> low{}, high{};
  for (int64_t first = 0; first < count; first += kStrands) {
    const int64_t strands = std::min<int64_t>(kStrands, count - first);
    for (int64_t i = 0; i < strands; ++i) {
      low[i] = std::min(low[i], values[first + i]);
      high[i] = std::max(high[i], values[first + i]);
    }
  }
  return {*std::ranges::min_element(low), *std::ranges::max_element(high)};
}

int32_t ToByteZeroPoint(double rounded) {
  return static_cast<int32_t>(TruncateSaturating(rounded, {INT8_MIN, INT8_MAX}));
}

// The zero point puts one end of the range exactly on an end of int8. Runtimes choose that end
// differently.
ImageScale ScaleOfImage(const DynamicQuantization& layer, RealRange span) {
  if (span.min == span.max) return {};
  if (layer.kind == DynamicQuantization::Kind::kSymmetric) {
    const float largest = std::max(-span.min, span.max);
    return {largest / INT8_MAX, INT8_MAX / largest};
  }
  const float width = span.max - span.min;
  if (layer.kind == DynamicQuantization::Kind::kAsymmetricEven) {
    const float steps = UINT8_MAX / width;
    const float low = span.min * steps, high = span.max * steps;
    if (layer.by_way_of_uint8)
      return {1 / steps, steps, ToByteZeroPoint(std::nearbyint(-low) + INT8_MIN)};
    const bool by_low = (low + INT8_MIN) + (high + INT8_MAX) > 0;
    return {1 / steps, steps,
            ToByteZeroPoint(std::nearbyint(by_low ? INT8_MIN - low : INT8_MAX - high))};
  }
  const double step = double{width} / UINT8_MAX;
  const double low = span.min / step, high = span.max / step;
  const bool by_low = -low - INT8_MIN < high + INT8_MAX;
  const auto scale = static_cast<float>(step);
  return {scale, scale == 0 ? 0 : 1 / scale,
          ToByteZeroPoint(std::round(by_low ? INT8_MIN - low : INT8_MAX - high))};
}

template <class Round>
void QuantizeRun(const float* from, int64_t count, ImageScale image, int8_t* to, Round round) {
  for (int64_t i = 0; i < count; ++i) {
    // A first clamp, in this order, also keeps NaN from the conversion.
    const float steps = std::min(512.0F, std::max(-512.0F, from[i] * image.steps_per_unit));
    const int32_t stored = static_cast<int32_t>(round(steps)) + image.zero_point;
    to[i] = static_cast<int8_t>(std::clamp<int32_t>(stored, INT8_MIN, INT8_MAX));
  }
}

// The first `in_lanes` values belong to whole runs of the layer's lanes.
void QuantizeRow(const DynamicQuantization& layer, const float* from, int64_t in_lanes,
                 ImageScale image, int8_t* to) {
  const int64_t count = int64_t{layer.window.x.input} * layer.channels;
  if (layer.kind == DynamicQuantization::Kind::kAsymmetricEven) {
    constexpr float kNoFraction = 0x1.8p23F;  // Floats near it are whole numbers.
    return QuantizeRun(from, count, image, to,
                       [](float x) { return x + kNoFraction - kNoFraction; });
  }
  const int64_t body = std::clamp<int64_t>(in_lanes, 0, count);
  QuantizeRun(from, body, image, to, [](float x) { return x + std::copysign(0.5F, x); });
  QuantizeRun(from + body, count - body, image, to + body, [](float x) { return std::round(x); });
}

// One pixel's channels from `first` to `end`.
void ScalePixel(const DynamicScaling& layer, DynamicScaling::Order order, size_t first, size_t end,
                const int32_t* sums, ImageScale image, float* output) {
  const auto each = [&, range = layer.range, fused = layer.fused](auto factors) {
    for (size_t c = first; c < end; ++c) {
      const uint32_t offset = static_cast<uint32_t>(image.zero_point) * layer.weight_totals[c];
      const auto sum = static_cast<float>(static_cast<int32_t>(sums[c] - offset));  // Wraps.
      const auto [left, right] = factors(sum, image.scale, layer.scales[c]);
      output[c] = range.Clamp(MultiplyAdd(left, right, layer.bias[c], fused));
    }
  };
  switch (order) {
    case DynamicScaling::Order::kScalesFirst:
      return each([](float s, float i, float w) { return std::pair(s, i * w); });
    case DynamicScaling::Order::kWeightsFirst:
      return each([](float s, float i, float w) { return std::pair(s * w, i); });
    case DynamicScaling::Order::kInputFirst:
      return each([](float s, float i, float w) { return std::pair(s * i, w); });
  }
}

}  // namespace

Window WithPaddingWritten(const Window& window) {
  Window written = window;
  for (WindowAxis* axis : {&written.y, &written.x}) {
    const int64_t cells = std::max(axis->Span(axis->output), int64_t{axis->padding} + axis->input);
    axis->input = static_cast<int>(std::min<int64_t>(cells, INT32_MAX));
    axis->padding = 0;
  }
  return written;
}

void RunReference(const DynamicQuantization& layer, const Operands& operands) {
  const Window& window = layer.window;
  const Window written = WithPaddingWritten(window);
  const int64_t row_size = int64_t{window.x.input} * layer.channels;
  const int64_t count = row_size * window.y.input;
  const int64_t in_lanes = layer.lanes == 0 ? 0 : count - count % layer.lanes;
  const auto cell = [&](int batch, int row, int column) {
    return operands.Output<int8_t>(0) + written.InputPixel(batch, row, column) * layer.channels;
  };
  auto* scales = operands.Output<float>(1);
  for (int batch = 0; batch < window.batches; ++batch) {
    const float* input = operands.Input<float>() + batch * count;
    const ImageScale image = ScaleOfImage(layer, SpanOfImage(input, count));
    *scales++ = image.scale;
    *scales++ = static_cast<float>(image.zero_point);
    std::fill(cell(batch, 0, 0), cell(batch + 1, 0, 0), static_cast<int8_t>(image.zero_point));
    for (int row = 0; row < window.y.input; ++row) {
      QuantizeRow(layer, input + row * row_size, in_lanes - row * row_size, image,
                  cell(batch, row + window.y.padding, window.x.padding));
    }
  }
}

void RunReference(const DynamicScaling& layer, const Operands& operands) {
  const size_t channels = layer.scales.size();
  const size_t tail = std::min(layer.first_tail_channel, channels);
  const int64_t pixels = layer.images * layer.pixels;
  ShareRange(operands, pixels * std::ssize(layer.scales), pixels, [&](int64_t first, int64_t end) {
    for (int64_t pixel = first; pixel < end; ++pixel) {
      const float* pair = operands.Input<float>(1) + pixel / layer.pixels * 2;
      const ImageScale image{.scale = pair[0], .zero_point = static_cast<int32_t>(pair[1])};
      const int32_t* sums = operands.Input<int32_t>(0) + pixel * channels;
      float* output = operands.Output<float>() + pixel * channels;
      ScalePixel(layer, layer.order, 0, tail, sums, image, output);
      ScalePixel(layer, DynamicScaling::Order::kInputFirst, tail, channels, sums, image, output);
    }
  });
}

}  // namespace bittrue
