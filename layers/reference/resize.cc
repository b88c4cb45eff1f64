#include "layers/resize.h"

#include <cmath>

#include "quant/multiplier.h"

namespace bittrue {
namespace {

constexpr int64_t kUnit = 1 << 10;

// The step through the input is span.input / span.output.
ResizeAxis Spans(ResizeAxis axis) {
  if (axis.align_corners && axis.output > 1) {
    --axis.input;
    --axis.output;
  }
  return axis;
}

float FloatPosition(const ResizeAxis& axis, int position) {
  const ResizeAxis span = Spans(axis);
  const float centre = static_cast<float>(position) + (axis.half_pixel_centers ? 0.5F : 0.0F);
  return centre * (static_cast<float>(span.input) / static_cast<float>(span.output));
}

// The two neighbours of one output position, and their weights.
template <class Weight>
struct Neighbours {
  int64_t low, high;
  Weight low_weight, high_weight;
};

template <class Weight>
Neighbours<Weight> NeighboursOf(const ResizeAxis& axis, int position) {
  const Range cells{0, axis.input - 1};
  if constexpr (std::is_floating_point_v<Weight>) {
    const float at = FloatPosition(axis, position) - (axis.half_pixel_centers ? 0.5F : 0.0F);
    const int64_t low = TruncateSaturating(std::floor(at), cells);
    const float weight = at - static_cast<float>(low);
    return {low, TruncateSaturating(std::ceil(at), cells), 1 - weight, weight};
  } else {
    const ResizeAxis span = Spans(axis);
    const int64_t step = DivideTiesAway(kUnit * span.input, span.output);
    const int64_t at = position * step + (axis.half_pixel_centers ? step / 2 - kUnit / 2 : 0);
    const int64_t low = cells.Clamp(at / kUnit);
    const int64_t weight = at - low * kUnit;
    return {low, cells.Clamp((at + kUnit - 1) / kUnit), kUnit - weight, weight};
  }
}

template <class T, class Weight>
void Resize(const BilinearResize& layer, const T* input, T* __restrict output) {
  std::vector<Neighbours<Weight>> columns;
  columns.reserve(layer.x.output);
  for (int x = 0; x < layer.x.output; ++x) columns.push_back(NeighboursOf<Weight>(layer.x, x));
  const int64_t channels = layer.channels;
  const int64_t row_size = layer.x.input * channels;

  for (int64_t row = 0; row < int64_t{layer.batches} * layer.y.output; ++row) {
    const auto y = NeighboursOf<Weight>(layer.y, static_cast<int>(row % layer.y.output));
    const T* image = input + row / layer.y.output * layer.y.input * row_size;
    const T* top = image + y.low * row_size;
    const T* bottom = image + y.high * row_size;
    for (const Neighbours<Weight> x : columns) {
      for (int64_t c = 0; c < channels; ++c) {
        // In float32 the order of these products and sums shows in the result.
        const Weight sum = top[x.low * channels + c] * y.low_weight * x.low_weight +
                           bottom[x.low * channels + c] * y.high_weight * x.low_weight +
                           top[x.high * channels + c] * y.low_weight * x.high_weight +
                           bottom[x.high * channels + c] * y.high_weight * x.high_weight;
        if constexpr (std::is_integral_v<Weight>) {
          *output++ = static_cast<T>(ShiftRightTiesAway(sum, 20));
        } else if constexpr (std::is_integral_v<T>) {
          *output++ =
              static_cast<T>(static_cast<int32_t>(sum + 0.5F));  // NOLINT: TFLite's rounding
        } else {
          *output++ = sum + 0.0F;  // TFLite's too: it turns -0 into 0.
        }
      }
    }
  }
}

}  // namespace

std::vector<int> NearestSources(const ResizeAxis& axis) {
  std::vector<int> sources(axis.output);
  for (int position = 0; position < axis.output; ++position) {
    const float at = FloatPosition(axis, position);
    sources[position] = static_cast<int>(
        TruncateSaturating(axis.align_corners ? std::round(at) : at, {0, axis.input - 1}));
  }
  return sources;
}

void RunReference(const BilinearResize& layer, const Operands& operands) {
  const auto resize = [&]<class T>(T) {
    constexpr bool kFixedPoint = std::is_integral_v<T> && std::is_signed_v<T>;
    Resize<T, std::conditional_t<kFixedPoint, int64_t, float>>(layer, operands.Input<T>(),
                                                               operands.Output<T>());
  };
  layer.type == ElementType::kFloat32 ? resize(float{}) : VisitNarrowType(layer.type, resize);
}

}  // namespace bittrue
