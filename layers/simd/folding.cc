#include "layers/simd/folding.h"

#include <algorithm>

#include "base/bytes.h"

namespace bittrue::simd {
namespace {

template <class T>
std::vector<T> Repeated(const std::vector<T>& values, int times) {
  std::vector<T> result;
  for (int i = 0; i < times; ++i) result.insert(result.end(), values.begin(), values.end());
  return result;
}

}  // namespace

int PixelsToFold(const Convolution& layer, const Microkernels& microkernels) {
  const ConvolutionGeometry& geometry = layer.geometry;
  const WindowAxis& x = geometry.window.x;
  const int64_t channels = geometry.output_channels;
  const bool depthwise = geometry.is_depthwise();
  // Windows that lie apart would be joined by zeros.
  const bool adjoins = depthwise ? x.stride == 1 && x.taps > 1
                                 : geometry.groups == 1 && x.dilation == 1 && x.stride <= x.taps;
  if (!adjoins || layer.stage.first_tail_channel < static_cast<size_t>(channels)) return 1;
  // Repeated weights must stay small beside the work.
  if (geometry.depth() > 4096) return 1;
  // In multiplications. The output stage is about five, and one vector alone waits for its loads.
  const auto cost = [&](int pixels) {
    const int64_t group =
        microkernels.quads.dense != nullptr && SizeOf(layer.input_type) == 1 ? 4 : 2;
    const int64_t groups =
        geometry.window.y.taps * DivideUp(x.Span(pixels) * geometry.input_channels, group);
    const bool half = 2 * pixels * channels <= microkernels.block;
    return (half ? 1.25 * static_cast<double>(groups) + 5 : 2 * static_cast<double>(groups) + 10) /
           pixels;
  };
  const int most = depthwise ? microkernels.block / 2 : microkernels.block;
  int best = 1;
  for (int pixels = 2; pixels * channels <= most && pixels * 4 <= x.output; ++pixels) {
    if (x.output % pixels == 0 && (depthwise || cost(pixels) < cost(best))) best = pixels;
  }
  return best;
}

Convolution Fold(const Convolution& layer, int pixels) {
  const ConvolutionGeometry& geometry = layer.geometry;
  Convolution folded = layer;
  folded.geometry.output_channels *= pixels;
  folded.bias = Repeated(layer.bias, pixels);
  folded.stage.first_tail_channel = SIZE_MAX;
  folded.stage.slopes = Repeated(layer.stage.slopes, pixels);
  if (layer.stage.multipliers.size() > 1)
    folded.stage.multipliers = Repeated(layer.stage.multipliers, pixels);
  WindowAxis& x = folded.geometry.window.x;
  x.output /= pixels;
  if (geometry.is_depthwise()) {
    folded.geometry.groups = folded.geometry.input_channels = folded.geometry.output_channels;
    folded.weights = Repeated(layer.weights, pixels);
    return folded;
  }

  const int64_t length = int64_t{x.taps} * geometry.input_channels;
  const int64_t step = int64_t{x.stride} * geometry.input_channels;
  x.taps = static_cast<int>(x.Span(pixels));
  x.stride *= pixels;
  folded.weights.assign(folded.geometry.output_channels * folded.geometry.depth(), 0);
  int16_t* row = folded.weights.data();
  for (int pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t first = 0; first < std::ssize(layer.weights); first += length) {
      std::copy_n(layer.weights.data() + first, length, row + pixel * step);
      row += int64_t{x.taps} * geometry.input_channels;
    }
  }
  return folded;
}

}  // namespace bittrue::simd
