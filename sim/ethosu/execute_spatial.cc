// POOL and RESIZE.
#include <algorithm>
#include <numeric>

#include "quant/multiplier.h"
#include "sim/ethosu/datapath.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

// Folds the taps of one window that are not over padding into `values`.
class PoolWindow {
 public:
  PoolWindow(const Operation& op, const void* input)
      : op_(op),
        input_(op, input),
        tap_(op.operands[0].map ? op.operands[0].map->depth : 0),
        best_(op.depth) {}

  // `values` holds the initial sums, if there are any.
  void Fold(int y, int x, std::span<int64_t> values) {
    if (op_.mode == kPoolNone) return;
    int count = 0;
    op_.window.ForEachTap(0, y, x, [&](int tap, int64_t pixel) {
      const int width = op_.window.x.input;
      input_.LoadPixel(static_cast<int>(pixel / width), static_cast<int>(pixel % width), tap_);
      Add(tap, count++ == 0 && !op_.initial, values);
    });
    // Vela splits a maximum with a large stride into one for each tap, and any may be over padding.
    if (count == 0 && !op_.initial && op_.mode == kPoolMax &&
        SpaceOf(op_.output.region.start) == kAccumulators) {
      const FeatureMap& map = *op_.operands[0].map;
      std::fill(values.begin(), values.end(), RangeOf(map.type).min - map.zero_point);
    }
    if (!op_.divides || count == 0) return;
    for (int64_t& value : values) value = DivideTiesAway(value, count);
  }

 private:
  void Add(int tap, bool first, std::span<int64_t> values) {
    const auto combine = [&](auto function) {
      std::transform(values.begin(), values.end(), tap_.begin(), values.begin(), function);
    };
    if (op_.mode == kPoolReduceSum) {
      const int64_t sum = std::reduce(tap_.begin(), tap_.end());
      for (int64_t& value : values) value += sum;
    } else if (op_.mode >= kArgMaxX) {
      // The index of the first maximum, 16 bits up.
      const int64_t index =
          op_.mode == kArgMaxX ? tap % op_.window.x.taps : tap / op_.window.x.taps;
      for (size_t c = 0; c < values.size(); ++c) {
        if (!first && tap_[c] <= best_[c]) continue;
        best_[c] = tap_[c];
        values[c] = index << 16;
      }
    } else if (first) {
      std::copy(tap_.begin(), tap_.end(), values.begin());
    } else if (op_.mode == kPoolMax) {
      combine([](int64_t a, int64_t b) { return std::max(a, b); });
    } else if (op_.mode == kPoolMin) {
      combine([](int64_t a, int64_t b) { return std::min(a, b); });
    } else {
      combine(std::plus());
    }
  }

  const Operation& op_;
  InputPixels input_;
  std::vector<int64_t> tap_, best_;
};

}  // namespace

std::array<Neighbour, 2> Neighbours(const ResizeSteps& steps, int mode, int output, int size) {
  const int64_t at = output * steps.step + steps.offset;
  const int64_t fraction = (at % steps.numerator + steps.numerator) % steps.numerator;
  const int64_t low = (at - fraction) / steps.numerator;
  const auto inside = [&](int64_t position) {
    return static_cast<int>(Range{0, size - 1}.Clamp(position));
  };
  if (mode == kNearest)
    return {{{inside(2 * fraction >= steps.numerator ? low + 1 : low), 1}, {0, 0}}};
  return {{{inside(low), steps.numerator - fraction}, {inside(low + 1), fraction}}};
}

Computation MakePool(const Operation& op) {
  const bool sums = op.mode == kPoolAverage || op.mode == kPoolSum || op.mode == kPoolReduceSum;
  const auto run = [=, &op](const Operands& operands) {
    const InputPixels initial(op.initial, operands.inputs[2]);
    PoolWindow window(op, operands.inputs[0]);
    std::vector<int64_t> values(op.depth);
    bool fits = true;
    for (int y = 0; y < op.height; ++y) {
      for (int x = 0; x < op.width; ++x) {
        op.initial ? initial.LoadPixel(y, x, values) : std::fill(values.begin(), values.end(), 0);
        window.Fold(y, x, values);
        fits &= !sums || FitsAccumulators(op, values);
        StorePixels(op, operands.outputs[0], y, x, values);
      }
    }
    return fits;
  };
  return {run, 0, sums};
}

Computation MakeResize(const Operation& op) {
  const auto run = [&op](const Operands& operands) {
    const InputPixels input(op, operands.inputs[0]);
    const FeatureMap& map = *op.operands[0].map;
    std::vector<int64_t> values(op.depth), corner(op.depth);
    for (int y = 0; y < op.height; ++y) {
      for (int x = 0; x < op.width; ++x) {
        std::fill(values.begin(), values.end(), 0);
        for (const Neighbour& row : Neighbours(op.resize[0], op.mode, y, map.height)) {
          for (const Neighbour& column : Neighbours(op.resize[1], op.mode, x, map.width)) {
            const int64_t weight = (row.weight * column.weight) << 16;
            if (weight == 0) continue;
            input.LoadPixel(row.position, column.position, corner);
            for (int c = 0; c < op.depth; ++c) values[c] += weight * corner[c];
          }
        }
        StorePixels(op, operands.outputs[0], y, x, values);
      }
    }
    return true;
  };
  return {run};
}

}  // namespace bittrue::ethosu
