#include "layers/planar.h"

#include <array>
#include <cmath>
#include <numeric>

#include "base/bytes.h"
#include "base/lists.h"
#include "layers/prepare.h"
#include "layers/transposition.h"
#include "layers/workers.h"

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

template <class T, class Beats>
void FindChannels(const PlanarArgMax& layer, const T* input, uint8_t* winners, Beats beats) {
  const int64_t plane = layer.plane;
  std::vector<T> storage(input, input + plane);
  T* best = storage.data();
  std::fill_n(winners, plane, 0);
  for (int channel = 1; channel < layer.channels; ++channel) {
    input += plane;
    for (int64_t i = 0; i < plane; ++i) {
      const bool wins = beats(input[i], best[i]);
      winners[i] = wins ? channel : winners[i];
      best[i] = wins ? input[i] : best[i];
    }
  }
}

// Output i lies (2i + 1 - ratio) / (2 ratio) cells from the centre of input 0.
template <class T, int kRatio>
void EnlargePlane(const T* input, ptrdiff_t height, ptrdiff_t width, T* output) {
  using Sum = std::conditional_t<sizeof(T) == 1, int16_t, int32_t>;
  constexpr int kWhole = 2 * kRatio, kShift = kRatio == 2 ? 4 : 6;
  std::vector<Sum> storage(width + 2);
  Sum* __restrict line = storage.data() + 1;
  for (ptrdiff_t row = 0; row < height * kRatio; ++row, output += width * kRatio) {
    const ptrdiff_t at = 2 * row + 1 + kRatio, below = at / kWhole;
    const auto share = static_cast<Sum>(at % kWhole);
    const T* upper = input + std::max<ptrdiff_t>(below - 1, 0) * width;
    const T* lower = input + std::min(below, height - 1) * width;
    for (ptrdiff_t x = 0; x < width; ++x)
      line[x] = static_cast<Sum>(upper[x] * (kWhole - share) + lower[x] * share);
    line[-1] = line[0];
    line[width] = line[width - 1];
    for (ptrdiff_t x = 0; x < width; ++x) {
#pragma GCC unroll 4
      for (int phase = 0; phase < kRatio; ++phase) {
        const int offset = 2 * phase + 1 - kRatio, distance = std::abs(offset);
        const auto sum = static_cast<Sum>(line[x] * (kWhole - distance) +
                                          line[offset < 0 ? x - 1 : x + 1] * distance);
        output[x * kRatio + phase] = static_cast<T>(sum >> kShift);
      }
    }
  }
}

// Each output is then a function of one input and its channel.
bool MapsEachValue(const ConvolutionGeometry& geometry) {
  const auto keeps = [](const WindowAxis& axis) {
    return axis.stride == 1 && axis.spacing == 1 && axis.padding == 0 && axis.input == axis.output;
  };
  return geometry.is_depthwise() && geometry.taps() == 1 && keeps(geometry.window.y) &&
         keeps(geometry.window.x);
}

TableLookup TabulateChannels(const Convolution& layer, int64_t batches) {
  const int channels = layer.geometry.output_channels;
  const int64_t plane = layer.geometry.window.output_pixels();
  TableLookup all{.type = layer.input_type,
                  .count = batches * channels * plane,
                  .output_type = layer.stage.type,
                  .run_length = plane};
  for (int channel = 0; channel < channels; ++channel) {
    const auto function = [&](int32_t x) {
      const int64_t product = int64_t{x - layer.input_zero_point} * layer.weights[channel];
      return layer.stage.Apply(product + layer.bias[channel], channel);
    };
    Append(all.table, Tabulate(all.type, all.output_type, 0, function).table);
  }
  return all;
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
  VisitNarrowType(layer.type, [&]<class T>(T) {
    for (int64_t batch = 0; batch < layer.batches; ++batch) {
      const auto find = [&](auto beats) {
        FindChannels(layer, operands.Input<T>() + batch * layer.channels * layer.plane,
                     operands.Output<uint8_t>() + batch * layer.plane, beats);
      };
      if (layer.smallest) {
        layer.last ? find(std::less_equal<T>()) : find(std::less<T>());
      } else {
        layer.last ? find(std::greater_equal<T>()) : find(std::greater<T>());
      }
    }
  });
}

void RunReference(const PlanarEnlargement& layer, const Operands& operands) {
  const int64_t plane = int64_t{layer.height} * layer.width;
  const int64_t enlarged = plane * layer.ratio * layer.ratio;
  VisitNarrowType(layer.type, [&]<class T>(T) {
    const auto enlarge = layer.ratio == 2 ? EnlargePlane<T, 2> : EnlargePlane<T, 4>;
    ShareRange(operands, 8 * enlarged * layer.planes, layer.planes,
               [&](int64_t first, int64_t end) {
                 for (int64_t k = first; k < end; ++k) {
                   enlarge(operands.Input<T>() + k * plane, layer.height, layer.width,
                           operands.Output<T>() + k * enlarged);
                 }
               });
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
  const Transposition before{1, input.channels, input.pixels, input.element_size},
      after{1, output.pixels, output.channels, output.element_size};
  const size_t in_at = RoundUp(core.scratch_bytes, kScratchAlignment);
  const size_t out_at = in_at + RoundUp(before.bytes(), kScratchAlignment);
  const auto run = [=, core = std::move(core)](const Operands& operands) {
    auto* scratch = static_cast<uint8_t*>(operands.scratch);
    const void* from = scratch + in_at;
    void* to = scratch + out_at;
    for (int64_t batch = 0; batch < batches; ++batch) {
      Transpose(before, operands.Input<uint8_t>() + batch * before.bytes(), scratch + in_at,
                operands.workers);
      core.run({{&from, 1}, {&to, 1}, scratch, operands.workers});
      Transpose(after, to, operands.Output<uint8_t>() + batch * after.bytes(), operands.workers);
    }
  };
  return {run, out_at + after.bytes()};
}

Kernel PrepareOnPlanes(Convolution layer, int64_t batches, InstructionSet set) {
  const ConvolutionGeometry geometry = layer.geometry;
  if (set != InstructionSet::kReference && SizeOf(layer.input_type) == 1 && MapsEachValue(geometry))
    return Prepare(TabulateChannels(layer, batches), set);
  const Planes input{geometry.input_channels, geometry.window.InputPixel(1, 0, 0),
                     SizeOf(layer.input_type)};
  const Planes output{geometry.output_channels, geometry.window.output_pixels(),
                      SizeOf(layer.stage.type)};
  return OnPlanes(Prepare(std::move(layer), set), batches, input, output);
}

Kernel PrepareOnPlanes(const Pooling& layer, int64_t batches, InstructionSet set) {
  return OnPlanes(Prepare(layer, set), batches,
                  {layer.channels, layer.window.InputPixel(1, 0, 0), SizeOf(layer.type)},
                  {layer.channels, layer.window.output_pixels(), SizeOf(layer.type)});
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

}  // namespace bittrue
