#include <array>
#include <bit>
#include <utility>

#include "layers/simd/drivers.h"
#include "layers/simd/packing.h"
#include "layers/workers.h"

namespace bittrue::simd {
namespace {

// For each output position, with `step` elements between input cells.
std::vector<ResizeTask::Neighbours> PackNeighbours(const ResizeAxis& axis, int64_t step,
                                                   BilinearResize::Method method, bool in_floats) {
  std::vector<ResizeTask::Neighbours> packed;
  const auto add = [&](const auto& cells, int32_t low_weight, int32_t high_weight) {
    // Past the edge both are one cell, and integer weights may be large enough to overflow.
    if (!in_floats && cells.low == cells.high) low_weight += std::exchange(high_weight, 0);
    packed.push_back({static_cast<int32_t>(cells.low * step),
                      static_cast<int32_t>(cells.high * step), low_weight, high_weight});
  };
  for (int position = 0; position < axis.output; ++position) {
    if (in_floats) {
      const auto cells = NeighboursOf<float>(axis, position, method);
      add(cells, std::bit_cast<int32_t>(cells.low_weight),
          std::bit_cast<int32_t>(cells.high_weight));
    } else {
      const auto cells = NeighboursOf<int64_t>(axis, position, method);
      add(cells, static_cast<int32_t>(cells.low_weight), static_cast<int32_t>(cells.high_weight));
    }
  }
  return packed;
}

}  // namespace

std::optional<Kernel> Vectorize(const TableLookup& layer, const Microkernels& microkernels) {
  if (layer.table_bytes() != 256 || layer.lowest_valid > RangeOf(layer.type).min)
    return std::nullopt;
  return Kernel{[layer, run = microkernels.look_up](const Operands& operands) {
    for (int64_t first = 0; first < layer.count; first += layer.run_length) {
      run(layer.TableAt(first), operands.Input<uint8_t>() + first,
          std::min(layer.run_length, layer.count - first), operands.Output<uint8_t>() + first);
    }
  }};
}

std::optional<Kernel> Vectorize(const Pooling& layer, const Microkernels& microkernels) {
  const auto narrowing = PackNarrowing(layer.type, 0, layer.range);
  if (!narrowing || layer.reciprocal) return std::nullopt;
  const Window& window = layer.window;
  const bool maximum = layer.kind == Pooling::Kind::kMaximum;
  const int64_t largest_sum = LargestMagnitude(layer.type, 0) * window.y.taps * window.x.taps;
  if (!maximum && largest_sum >= 1 << 22) return std::nullopt;
  return Kernel{[=, narrowing = *narrowing, run = microkernels.pool](const Operands& operands) {
    const size_t pixel_bytes = layer.channels * SizeOf(layer.type);
    layer.window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
      const CellRange rows = CellsInside(layer.window.y, row);
      const CellRange columns = CellsInside(layer.window.x, column);
      const int64_t corner = layer.window.InputPixel(batch, rows.first, columns.first);
      run({maximum, operands.Input<uint8_t>() + corner * pixel_bytes, layer.type, rows.count,
           columns.count, ptrdiff_t{layer.window.x.input} * layer.channels, layer.channels,
           narrowing, operands.Output<uint8_t>() + pixel * pixel_bytes});
    });
  }};
}

std::optional<Kernel> Vectorize(const BilinearResize& layer, const Microkernels& microkernels) {
  using enum BilinearResize::Method;
  const int64_t row_size = int64_t{layer.x.input} * layer.channels;
  const bool in_floats = layer.type == ElementType::kUint8 && layer.method != kQ11;
  // A step of its own may leave the image, where floats no longer add up to a byte.
  if (SizeOf(layer.type) != 1 || !Range{1, INT32_MAX}.Contains(row_size * layer.y.input) ||
      (in_floats && (layer.method != kReference || layer.x.step > 0 || layer.y.step > 0)))
    return std::nullopt;
  const ResizeTask format{.type = layer.type,
                          .row_size = row_size,
                          .channels = layer.channels,
                          .column_count = layer.x.output,
                          .fraction_bits = in_floats              ? 0
                                           : layer.method == kQ11 ? 22
                                                                  : 20,
                          .ties_away = layer.method != kQ11 && layer.method != kTiesUp};
  const size_t scratch_bytes = (2 * row_size + microkernels.block) * sizeof(int32_t);
  const auto resize = [=, run = microkernels.resize,
                       rows = PackNeighbours(layer.y, row_size, layer.method, in_floats),
                       columns = PackNeighbours(layer.x, layer.channels, layer.method, in_floats)](
                          const Operands& operands) {
    const int64_t count = layer.batches * std::ssize(rows),
                  size = std::ssize(columns) * layer.channels;
    Share(operands, 8 * count * size, count, scratch_bytes, [&](int64_t row, void* scratch) {
      ResizeTask task = format;
      task.image = operands.Input<uint8_t>() + row / layer.y.output * layer.y.input * row_size;
      task.rows = rows[row % layer.y.output];
      task.columns = columns.data();
      task.scratch = static_cast<int32_t*>(scratch);
      task.output = operands.Output<uint8_t>() + row * size;
      run(task);
    });
  };
  return Kernel{resize, scratch_bytes};
}

std::optional<Kernel> Vectorize(const ArgExtreme& layer, const Microkernels& microkernels) {
  const AxisSplit split = layer.split;
  const bool is_signed = layer.input_type == ElementType::kInt8;
  if ((!is_signed && layer.input_type != ElementType::kUint8) || split.inner != 1 ||
      split.length < 1 || split.length > 256)
    return std::nullopt;
  const auto flip = static_cast<int16_t>((is_signed ? 0 : 0x80) ^ (layer.largest ? 0 : 0xFF));
  return Kernel{[=, run = microkernels.find_extremes](const Operands& operands) {
    ShareRange(operands, 8 * split.outer * split.length, split.outer,
               [&](int64_t first, int64_t end) {
                 std::array<uint8_t, 1024> indices{};
                 for (; first < end; first += std::ssize(indices)) {
                   const int64_t lines = std::min(end - first, std::ssize(indices));
                   run({operands.Input<uint8_t>() + first * split.length, lines, split.length, flip,
                        indices.data()});
                   VisitType(layer.output_type, [&]<class T>(T) {
                     std::copy_n(indices.data(), lines, operands.Output<T>() + first);
                   });
                 }
               });
  }};
}

// A sum over the leading axes, as before a classifier, is a depthwise layer whose weights are 1.
std::optional<Kernel> Vectorize(const QuantizedReduction& layer, const Microkernels& microkernels) {
  constexpr int64_t kMostTerms = 256;  // The weights take memory.
  const auto& [walk, outputs, terms] = layer.geometry;
  if (layer.product || terms > kMostTerms || outputs < microkernels.block / 2 ||
      outputs > INT32_MAX / kMostTerms || walk.Period(0) != outputs)
    return std::nullopt;
  const int channels = static_cast<int>(outputs), rows = static_cast<int>(terms);
  OutputStage stage = layer.stage;
  stage.multipliers.resize(1);
  stage.rounding = stage.rounding_of(0);
  stage.first_tail_channel = SIZE_MAX;
  return Vectorize(Convolution{{{.y = {.input = rows, .taps = rows}}, channels, channels, channels},
                               layer.input_type,
                               layer.input_zero_point,
                               std::vector<int16_t>(outputs * terms, 1),
                               std::vector<int64_t>(outputs),
                               stage},
                   microkernels);
}

}  // namespace bittrue::simd
