#include "layers/resize.h"

#include <array>
#include <cmath>

#include "layers/workers.h"
#include "quant/multiplier.h"
#include "quant/multiply_add.h"

namespace bittrue {
namespace {

using Method = BilinearResize::Method;

constexpr int64_t kUnit = 1 << 10;

// The step through the input is span.input / span.output.
ResizeAxis Spans(ResizeAxis axis) {
  if (axis.align_corners && axis.output > 1) {
    --axis.input;
    --axis.output;
  }
  return axis;
}

float FloatStep(const ResizeAxis& axis) {
  if (axis.step > 0) return axis.step;
  const ResizeAxis span = Spans(axis);
  return static_cast<float>(span.input) / static_cast<float>(span.output);
}

float CentreOf(const ResizeAxis& axis, int position) {
  return static_cast<float>(position) + (axis.half_pixel_centers ? 0.5F : 0.0F);
}

ResizeCells<int64_t> Q11Neighbours(const ResizeAxis& axis, int position) {
  constexpr int64_t kOne = 1 << 11;
  const float step = FloatStep(axis);
  const float start = axis.half_pixel_centers ? 0.5F * step - 0.5F : 0.0F;
  const float at = std::clamp(MultiplyAdd(static_cast<float>(position), step, start, axis.fused),
                              0.0F, static_cast<float>(axis.input - 1));
  const Range cells{0, axis.input - 1};
  const int64_t low = TruncateSaturating(at, cells);
  const int64_t weight = std::llrint((at - static_cast<float>(low)) * kOne);
  return {low, cells.Clamp(low + 1), kOne - weight, weight};
}

// The values are top left, top right, bottom left, bottom right.
template <class Weight>
Weight SumWithWeightsFirst(const std::array<Weight, 4>& values, const ResizeCells<Weight>& y,
                           const ResizeCells<Weight>& x, bool fused) {
  Weight sum = values[1] * (y.low_weight * x.high_weight);
  sum = MultiplyAdd(values[0], y.low_weight * x.low_weight, sum, fused);
  sum = MultiplyAdd(values[2], y.high_weight * x.low_weight, sum, fused);
  return MultiplyAdd(values[3], y.high_weight * x.high_weight, sum, fused);
}

// In float32 the order of these products and sums shows in the result.
template <Method kMethod, class T, class Weight>
T Blend(T top_left, T top_right, T bottom_left, T bottom_right, const ResizeCells<Weight>& y,
        const ResizeCells<Weight>& x, [[maybe_unused]] bool fused) {
  Weight sum = 0;
  if constexpr (kMethod == Method::kWidthFirst) {
    return (top_left * x.low_weight + top_right * x.high_weight) * y.low_weight +
           (bottom_left * x.low_weight + bottom_right * x.high_weight) * y.high_weight;
  } else if constexpr (kMethod == Method::kWeightsFirst) {
    sum = SumWithWeightsFirst<Weight>(
        {Weight(top_left), Weight(top_right), Weight(bottom_left), Weight(bottom_right)}, y, x,
        fused);
  } else {
    sum = top_left * y.low_weight * x.low_weight + bottom_left * y.high_weight * x.low_weight +
          top_right * y.low_weight * x.high_weight + bottom_right * y.high_weight * x.high_weight;
  }
  if constexpr (std::is_integral_v<Weight>) {
    return static_cast<T>(kMethod == Method::kReference
                              ? ShiftRightTiesAway(sum, 20)
                              : ShiftRightTiesUp(sum, kMethod == Method::kQ11 ? 22 : 20));
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int32_t>(sum + 0.5F));  // NOLINT: TFLite's rounding
  } else {
    return sum + 0.0F;  // TFLite's too: it turns -0 into 0.
  }
}

template <Method kMethod, class Weight, class T>
void ResizeRows(const BilinearResize& layer, int64_t first_row, int64_t end_row, const T* input,
                T* __restrict output) {
  std::vector<ResizeCells<Weight>> columns;
  columns.reserve(layer.x.output);
  for (int x = 0; x < layer.x.output; ++x)
    columns.push_back(NeighboursOf<Weight>(layer.x, x, kMethod));
  const int64_t channels = layer.channels;
  const bool fused = layer.x.fused;
  const int64_t row_size = layer.x.input * channels;

  for (int64_t row = first_row; row < end_row; ++row) {
    const auto y = NeighboursOf<Weight>(layer.y, static_cast<int>(row % layer.y.output), kMethod);
    const T* image = input + row / layer.y.output * layer.y.input * row_size;
    const T* top = image + y.low * row_size;
    const T* bottom = image + y.high * row_size;
    for (const ResizeCells<Weight> x : columns) {
      for (int64_t c = 0; c < channels; ++c) {
        *output++ = Blend<kMethod>(top[x.low * channels + c], top[x.high * channels + c],
                                   bottom[x.low * channels + c], bottom[x.high * channels + c], y,
                                   x, fused);
      }
    }
  }
}

template <Method kMethod, class Weight, class T>
void Resize(const BilinearResize& layer, const Operands& operands) {
  const int64_t rows = int64_t{layer.batches} * layer.y.output;
  const int64_t row_size = int64_t{layer.x.output} * layer.channels;
  ShareRange(operands, 32 * rows * row_size, rows, [&](int64_t first, int64_t end) {
    ResizeRows<kMethod, Weight>(layer, first, end, operands.Input<T>(),
                                operands.Output<T>() + first * row_size);
  });
}

}  // namespace

template <class Weight>
ResizeCells<Weight> NeighboursOf(const ResizeAxis& axis, int position, Method method) {
  const Range cells{0, axis.input - 1};
  if constexpr (std::is_floating_point_v<Weight>) {
    const float at = MultiplyAdd(CentreOf(axis, position), FloatStep(axis),
                                 axis.half_pixel_centers ? -0.5F : 0.0F, axis.fused);
    const int64_t low = TruncateSaturating(std::floor(at), cells);
    if (method == Method::kWidthFirst) {
      if (axis.input == axis.output) return {position, position, 1, 0};
      const float share = std::clamp(at - static_cast<float>(low), 0.0F, 1.0F);
      return {low, cells.Clamp(low + 1), 1 - share, share};
    }
    const float weight = at - static_cast<float>(low);
    return {low, TruncateSaturating(std::ceil(at), cells), 1 - weight, weight};
  } else {
    if (method == Method::kQ11) return Q11Neighbours(axis, position);
    const ResizeAxis span = Spans(axis);
    const int64_t step = DivideTiesAway(kUnit * span.input, span.output);
    const int64_t at = position * step + (axis.half_pixel_centers ? step / 2 - kUnit / 2 : 0);
    const int64_t low = cells.Clamp(at / kUnit);
    const int64_t weight = at - low * kUnit;
    return {low, cells.Clamp((at + kUnit - 1) / kUnit), kUnit - weight, weight};
  }
}

template ResizeCells<float> NeighboursOf(const ResizeAxis&, int, Method);
template ResizeCells<int64_t> NeighboursOf(const ResizeAxis&, int, Method);

std::vector<int> NearestSources(const ResizeAxis& axis) {
  std::vector<int> sources(axis.output);
  for (int position = 0; position < axis.output; ++position) {
    const float at = CentreOf(axis, position) * FloatStep(axis);
    sources[position] = static_cast<int>(
        TruncateSaturating(axis.align_corners ? std::round(at) : at, {0, axis.input - 1}));
  }
  return sources;
}

void RunReference(const BilinearResize& layer, const Operands& operands) {
  const auto resize = [&]<class T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      if (layer.method == Method::kWidthFirst)
        return Resize<Method::kWidthFirst, float, T>(layer, operands);
    }
    if constexpr (sizeof(T) == 1) {
      if (layer.method == Method::kQ11) return Resize<Method::kQ11, int64_t, T>(layer, operands);
    }
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
      if (layer.method == Method::kTiesUp)
        return Resize<Method::kTiesUp, int64_t, T>(layer, operands);
      Resize<Method::kReference, int64_t, T>(layer, operands);
    } else {
      if (layer.method == Method::kWeightsFirst)
        return Resize<Method::kWeightsFirst, float, T>(layer, operands);
      Resize<Method::kReference, float, T>(layer, operands);
    }
  };
  layer.type == ElementType::kFloat32 ? resize(float{}) : VisitNarrowType(layer.type, resize);
}

}  // namespace bittrue
