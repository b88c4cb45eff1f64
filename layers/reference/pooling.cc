#include "layers/pooling.h"

#include <cmath>
#include <type_traits>

namespace bittrue {
namespace {

template <class T>
T PoolOne(const Pooling& layer, const T* corner, int rows, int columns, int64_t weight) {
  using Sum = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
  Sum sum = 0;
  if (layer.divisor) sum = -sum;  // -0 leaves the first value as it is.
  T largest = std::numeric_limits<T>::lowest();
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      const T value = corner[(y * layer.window.x.input + x) * layer.channels];
      largest = std::max(largest, value);
      sum += layer.kind == Pooling::Kind::kRootMeanSquare ? value * value : value;
    }
  }
  const int count = rows * columns;
  const bool maximum = layer.kind == Pooling::Kind::kMaximum;
  if constexpr (std::is_integral_v<T>) {
    if (const std::optional<Pooling::Reciprocal>& reciprocal = layer.reciprocal)
      return static_cast<T>(layer.range.Clamp(ShiftRightTiesUp(sum * weight, reciprocal->shift)));
    return static_cast<T>(layer.range.Clamp(maximum ? largest : DivideTiesAway(sum, count)));
  } else {
    const float mean = sum / static_cast<float>(weight > 0 ? weight : count);
    if (maximum) return layer.real_range.Clamp(largest);
    return layer.real_range.Clamp(layer.kind == Pooling::Kind::kAverage ? mean : std::sqrt(mean));
  }
}

// What PoolOne() multiplies an integer sum by, or divides a float32 one by. 0 for the usual rule.
int64_t WeightAt(const Pooling& layer, int row, int column) {
  if (layer.reciprocal) return layer.reciprocal->Weight(layer.window, row, column);
  if (!layer.divisor) return 0;
  if (layer.divisor->fixed != 0 || !layer.divisor->counts_padding) return layer.divisor->fixed;
  const auto cells = [](const WindowAxis& axis, int after, int position) -> int64_t {
    return std::min(axis.taps, axis.padding + axis.input + after - position * axis.stride);
  };
  const Window& window = layer.window;
  const auto [below, right] =
      layer.divisor->padding_after.value_or(std::array{window.y.padding, window.x.padding});
  return cells(window.y, below, row) * cells(window.x, right, column);
}

}  // namespace

CellRange CellsInside(const WindowAxis& axis, int position) {
  const int start = position * axis.stride - axis.padding;
  const int first = std::max(start, 0);
  return {first, std::min(start + axis.taps, axis.input) - first};
}

int64_t Pooling::Reciprocal::Weight(const Window& over, int row, int column) const {
  const auto cells = [](const WindowAxis& axis, int position) -> int64_t {
    return std::min(axis.taps, axis.input + axis.padding - position * axis.stride);
  };
  return (int64_t{1} << bits) / (cells(over.y, row) * cells(over.x, column));
}

void RunReference(const Pooling& layer, const Operands& operands) {
  const auto pool = [&]<class T>(T) {
    layer.window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
      const CellRange rows = CellsInside(layer.window.y, row);
      const CellRange columns = CellsInside(layer.window.x, column);
      const int64_t corner = layer.window.InputPixel(batch, rows.first, columns.first);
      const int64_t weight = WeightAt(layer, row, column);
      for (int channel = 0; channel < layer.channels; ++channel) {
        operands.Output<T>()[pixel * layer.channels + channel] =
            PoolOne(layer, operands.Input<T>() + corner * layer.channels + channel, rows.count,
                    columns.count, weight);
      }
    });
  };
  layer.type == ElementType::kFloat32 ? pool(float{}) : VisitNarrowType(layer.type, pool);
}

void RunReference(const IndexedMaxPooling& layer, const Operands& operands) {
  const Window& window = layer.window;
  VisitType(layer.type, [&]<class T>(T) {
    window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
      for (int channel = 0; channel < layer.channels; ++channel) {
        T& largest = operands.Output<T>()[pixel * layer.channels + channel];
        int64_t& index = operands.Output<int64_t>(1)[pixel * layer.channels + channel] = -1;
        window.ForEachTap(batch, row, column, [&](int /*tap*/, int64_t source) {
          const T value = operands.Input<T>()[source * layer.channels + channel];
          if (index >= 0 && !(value > largest)) return;
          largest = value;
          index = source - window.InputPixel(batch, 0, 0);
        });
      }
    });
  });
}

}  // namespace bittrue
