#include "layers/planar.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/bytes.h"
#include "layers/pooling.h"

namespace bittrue {
namespace {

// Folds each window with `combine`, rows first, in loops that a compiler vectorises. A zero stands
// for all cells outside the plane, which serves both a sum and a maximum.
template <class T, class Combine, class Finish>
void FoldWindows(const Window& window, const Operands& operands, int16_t identity, Combine combine,
                 Finish finish) {
  const WindowAxis x = window.x;
  std::vector<int16_t> line(std::max<int64_t>(x.Span(x.output), x.input + x.padding));
  std::vector<int16_t> folded(x.output);
  const int first = std::max(-x.padding, 0);
  const int count = std::max(x.input - first, 0);
  int16_t* inside = line.data() + std::max(x.padding, 0);
  T* output = operands.Output<T>();
  for (int plane = 0; plane < window.batches; ++plane) {
    for (int row = 0; row < window.y.output; ++row, output += x.output) {
      const CellRange rows = CellsInside(window.y, row);
      std::fill_n(inside, count, rows.count < window.y.taps ? 0 : identity);
      for (int y = rows.first; y < rows.first + rows.count; ++y) {
        const T* input = operands.Input<T>() + window.InputPixel(plane, y, first);
        for (int i = 0; i < count; ++i) inside[i] = combine(inside[i], input[i]);
      }
      std::ranges::fill(folded, identity);
      const auto fold_columns = [&](auto stride) {
        for (const int16_t* tap = line.data(); tap != line.data() + x.taps; ++tap) {
          for (ptrdiff_t i = 0; i < x.output; ++i) folded[i] = combine(folded[i], tap[i * stride]);
        }
      };
      x.stride == 2 ? fold_columns(std::integral_constant<int, 2>()) : fold_columns(x.stride);
      std::ranges::transform(folded, output, [&](int16_t v) { return static_cast<T>(finish(v)); });
    }
  }
}

template <class Action>
void VisitByteType(ElementType type, Action action) {
  type == ElementType::kInt8 ? action(int8_t{}) : action(uint8_t{});
}

// Eight rows of eight bytes, by swapping the off-diagonal blocks of side 4, 2 and 1.
void TransposeTile(const uint8_t* input, int64_t input_stride, uint8_t* output,
                   int64_t output_stride) {
  constexpr std::array<uint64_t, 3> kMasks = {0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0xFFFFFFFF};
  std::array<uint64_t, 8> rows{};
  for (int i = 0; i < 8; ++i) rows[i] = LoadAt<uint64_t>(input + i * input_stride);
#pragma GCC unroll 3
  for (int level = 0; level < 3; ++level) {
    const int side = 1 << level;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      if ((i & side) != 0) continue;
      const uint64_t swapped = ((rows[i] >> (8 * side)) ^ rows[i + side]) & kMasks[level];
      rows[i] ^= swapped << (8 * side);
      rows[i + side] ^= swapped;
    }
  }
  for (int i = 0; i < 8; ++i) std::memcpy(output + i * output_stride, &rows[i], sizeof(uint64_t));
}

}  // namespace

void RunReference(const PlanarMaximum& layer, const Operands& operands) {
  VisitByteType(layer.type, [&]<class T>(T) {
    FoldWindows<T>(
        layer.window, operands, INT16_MIN, [](int16_t a, int16_t b) { return std::max(a, b); },
        std::identity());
  });
}

void RunReference(const PlanarQuadAverage& layer, const Operands& operands) {
  VisitByteType(layer.type, [&]<class T>(T) {
    FoldWindows<T>(
        layer.window, operands, 0, [](int16_t a, int16_t b) { return static_cast<int16_t>(a + b); },
        [](int16_t sum) { return ShiftRightTiesUp(sum, 2); });
  });
}

void RunReference(const PlanarArgMax& layer, const Operands& operands) {
  VisitByteType(layer.type, [&]<class T>(T) {
    const int64_t plane = layer.plane;
    const T* input = operands.Input<T>();
    auto* winners = operands.Output<uint8_t>();
    std::vector<T> storage(input, input + plane);
    T* largest = storage.data();
    std::fill_n(winners, plane, 0);
    for (int channel = 1; channel < layer.channels; ++channel) {
      input += plane;
      for (int64_t i = 0; i < plane; ++i) {
        winners[i] = input[i] > largest[i] ? channel : winners[i];
        largest[i] = std::max(largest[i], input[i]);
      }
    }
  });
}

Range StoreByTable(const MeasuredStage& stage, ElementType input_type, const uint8_t* input,
                   std::span<uint8_t> output, const std::function<int64_t(int)>& sum) {
  std::array<bool, 256> occurs{};
  for (size_t i = 0; i < output.size(); ++i) occurs[input[i]] = true;
  std::array<uint8_t, 256> table{};
  // A byte that does not occur borrows the sum of one that does, and so stays out of the range.
  const Range measured = stage.Store(table, [&](size_t byte) {
    const uint8_t stored = occurs[byte] ? byte : input[0];
    return sum(ByteView(&stored, input_type)[0]);
  });
  for (size_t i = 0; i < output.size(); ++i) output[i] = table[input[i]];
  return measured;
}

int64_t WindowSum(const Window& window, ByteView input, int64_t output) {
  const int64_t line = output / window.x.output;
  const auto plane = static_cast<int>(line / window.y.output);
  const CellRange rows = CellsInside(window.y, static_cast<int>(line % window.y.output));
  const CellRange columns = CellsInside(window.x, static_cast<int>(output % window.x.output));
  int64_t sum = 0;
  for (int y = rows.first; y < rows.first + rows.count; ++y) {
    for (int x = 0; x < columns.count; ++x) {
      sum += input[window.InputPixel(plane, y, columns.first + x)];
    }
  }
  return sum;
}

void ByteSoftmax(ByteView input, double step, bool normalize, std::span<uint8_t> output) {
  int largest = input[0];
  for (size_t i = 0; i < output.size(); ++i) largest = std::max(largest, input[i]);
  std::vector<double> powers(output.size());
  for (size_t i = 0; i < output.size(); ++i) powers[i] = std::exp(step * (input[i] - largest));
  const double total = normalize ? std::accumulate(powers.begin(), powers.end(), 0.0) : 1;
  for (size_t i = 0; i < output.size(); ++i) {
    output[i] = static_cast<uint8_t>(255 * powers[i] / total);
  }
}

Kernel OnPlanes(Kernel core, int64_t batches, Planes input, Planes output) {
  const size_t in_bytes = input.channels * input.pixels,
               out_bytes = output.channels * output.pixels;
  const size_t in_at = RoundUp(core.scratch_bytes, kScratchAlignment);
  const size_t out_at = in_at + RoundUp(in_bytes, kScratchAlignment);
  const auto run = [=, core = std::move(core)](const Operands& operands) {
    auto* scratch = static_cast<uint8_t*>(operands.scratch);
    const void* from = scratch + in_at;
    void* to = scratch + out_at;
    for (int64_t batch = 0; batch < batches; ++batch) {
      TransposeBytes(operands.Input<uint8_t>() + batch * in_bytes, input.channels, input.pixels,
                     scratch + in_at);
      core.run({{&from, 1}, {&to, 1}, scratch, operands.workers});
      TransposeBytes(scratch + out_at, output.pixels, output.channels,
                     operands.Output<uint8_t>() + batch * out_bytes);
    }
  };
  return {run, out_at + out_bytes};
}

std::vector<int16_t> InCoreOrder(const ConvolutionGeometry& geometry,
                                 std::span<const int16_t> weights, bool turned) {
  const int64_t taps = geometry.taps();
  const int64_t inputs = geometry.group_inputs();
  std::vector<int16_t> ordered;
  ordered.reserve(weights.size());
  for (int64_t output = 0; output < geometry.output_channels; ++output) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t input = 0; input < inputs; ++input) {
        ordered.push_back(
            weights[(output * inputs + input) * taps + (turned ? taps - 1 - tap : tap)]);
      }
    }
  }
  return ordered;
}

void TransposeBytes(const uint8_t* input, int64_t rows, int64_t columns, uint8_t* output) {
  constexpr int64_t kBlock = 64;  // Whole cache lines on both sides.
  const int64_t tiled_rows = rows / 8 * 8;
  const int64_t tiled_columns = columns / 8 * 8;
  for (int64_t top = 0; top < tiled_rows; top += kBlock) {
    for (int64_t left = 0; left < tiled_columns; left += kBlock) {
      for (int64_t y = top; y < std::min(top + kBlock, tiled_rows); y += 8) {
        for (int64_t x = left; x < std::min(left + kBlock, tiled_columns); x += 8) {
          TransposeTile(input + y * columns + x, columns, output + x * rows + y, rows);
        }
      }
    }
  }
  for (int64_t y = tiled_columns == columns ? tiled_rows : 0; y < rows; ++y) {
    for (int64_t x = y < tiled_rows ? tiled_columns : 0; x < columns; ++x) {
      output[x * rows + y] = input[y * columns + x];
    }
  }
}

}  // namespace bittrue
