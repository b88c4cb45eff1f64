#include "layers/reduction.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "layers/reference/wrapping.h"
#include "layers/workers.h"

namespace bittrue {
namespace {

template <class Total, class T, class Step>
std::vector<Total> Fold(const ReductionGeometry& geometry, const T* input, Total start, Step step) {
  std::vector<Total> totals(geometry.outputs, start);
  geometry.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
    totals[at[0]] = step(totals[at[0]], input[index]);
  });
  return totals;
}

template <class T>
std::vector<T> Means(const ReductionGeometry& geometry, const T* input) {
  using Sum = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
  const auto terms = static_cast<Sum>(std::max<int64_t>(geometry.terms, 1));
  return Mapped(Fold(geometry, input, Sum{0}, WrappingAdd<Sum>),
                [=](Sum sum) { return static_cast<T>(sum / terms); });
}

template <class T>
std::vector<T> Reduce(const Reduction& layer, const T* input) {
  using Limits = std::numeric_limits<T>;
  const T top = layer.type == ElementType::kBool ? T{1} : Limits::max();
  switch (layer.kind) {
    case Reduction::Kind::kSum:
      return Fold(layer.geometry, input, T{0}, WrappingAdd<T>);
    case Reduction::Kind::kMean:
      return Means(layer.geometry, input);
    case Reduction::Kind::kProduct:
      return Fold(layer.geometry, input, T{1}, WrappingMultiply<T>);
    case Reduction::Kind::kMinimum:
      return Fold(layer.geometry, input, top, [](T a, T b) { return std::min(a, b); });
    case Reduction::Kind::kMaximum:
      break;
  }
  return Fold(layer.geometry, input, Limits::lowest(), [](T a, T b) { return std::max(a, b); });
}

}  // namespace

AxisSplit SplitAt(const Shape& shape, int axis) {
  return {ElementCount(shape, 0, axis), shape[axis], ElementCount(shape, axis + 1, shape.size())};
}

void RunReference(const Reduction& layer, const Operands& operands) {
  VisitType(layer.type, [&]<class T>(T) {
    std::ranges::copy(Reduce(layer, operands.Input<T>()), operands.Output<T>());
  });
}

void RunReference(const QuantizedReduction& layer, const Operands& operands) {
  const OutputStage& stage = layer.stage;
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    constexpr int64_t kNoFactorYet = INT64_MIN;
    const int32_t zero_point = layer.input_zero_point;
    const auto add = [=](int64_t sum, T value) { return sum + (value - zero_point); };
    const auto multiply = [&](int64_t product, T value) -> int64_t {
      if (product == kNoFactorYet) return value - zero_point;
      return Rescale(product * (value - zero_point), stage.multiplier(0), stage.rounding);
    };
    const std::vector<int64_t> totals =
        layer.product ? Fold(layer.geometry, operands.Input<T>(), kNoFactorYet, multiply)
                      : Fold(layer.geometry, operands.Input<T>(), int64_t{0}, add);
    for (size_t i = 0; i < totals.size(); ++i) {
      StoreInteger(stage.type, operands.outputs[0], i, stage.Apply(totals[i]));
    }
  });
}

void RunReference(const MappedSum& layer, const Operands& operands) {
  VisitNarrowType(layer.type, [&]<class T>(T) {
    const std::vector<int64_t> sums =
        Fold(layer.geometry, operands.Input<T>(), int64_t{0}, std::plus<>());
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      operands.Output<T>()[i] = static_cast<T>(RangeOf(layer.type).Clamp(layer.finish(sums[i], i)));
    }
  });
}

void RunReference(const ArgExtreme& layer, const Operands& operands) {
  const AxisSplit split = layer.split;
  VisitType(layer.input_type, [&]<class T>(T) {
    const auto find = [&](int64_t line, auto beats) {
      const T* values = operands.Input<T>() + line / split.inner * split.length * split.inner +
                        line % split.inner;
      T best = values[0];
      int64_t best_index = 0;
      for (int64_t i = 0; i < split.length; ++i) {
        const T value = values[i * split.inner];
        if constexpr (std::is_floating_point_v<T>) {
          if (layer.nan_wins && std::isnan(value)) return i;
        }
        best_index = beats(value, best) ? i : best_index;
        best = beats(value, best) ? value : best;
      }
      return best_index;
    };
    const int64_t lines = split.outer * split.inner;
    ShareRange(operands, 32 * lines * split.length, lines, [&](int64_t first, int64_t end) {
      for (int64_t line = first; line < end; ++line) {
        StoreInteger(layer.output_type, operands.outputs[0], line,
                     layer.largest ? find(line, std::greater<T>()) : find(line, std::less<T>()));
      }
    });
  });
}

void RunReference(const Ranking& layer, const Operands& operands) {
  const AxisSplit split = layer.split;
  VisitType(layer.type, [&]<class T>(T) {
    std::vector<int64_t> order(split.length);
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      const auto at = [&](int64_t length, int64_t i) {
        return (line / split.inner * length + i) * split.inner + line % split.inner;
      };
      const auto value = [&](int64_t i) { return operands.Input<T>()[at(split.length, i)]; };
      const auto is_less = [](T a, T b) { return !std::isnan(a) && (a < b || std::isnan(b)); };
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
        return is_less(value(layer.largest ? b : a), value(layer.largest ? a : b));
      });
      for (int64_t i = 0; i < layer.count; ++i) {
        operands.Output<T>()[at(layer.count, i)] = value(order[i]);
        operands.Output<int64_t>(1)[at(layer.count, i)] = order[i];
      }
    }
  });
}

void RunReference(const CumulativeSum& layer, const Operands& operands) {
  const AxisSplit split = layer.split;
  VisitType(layer.type, [&]<class T>(T) {
    for (int64_t line = 0; line < split.outer * split.inner; ++line) {
      T sum = 0;
      for (int64_t step = 0; step < split.length; ++step) {
        const int64_t i = layer.reverse ? split.length - 1 - step : step;
        const int64_t at =
            (line / split.inner * split.length + i) * split.inner + line % split.inner;
        const T next = WrappingAdd(sum, operands.Input<T>()[at]);
        operands.Output<T>()[at] = layer.exclusive ? sum : next;
        sum = next;
      }
    }
  });
}

}  // namespace bittrue
