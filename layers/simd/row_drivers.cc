#include "layers/simd/drivers.h"
#include "layers/simd/packing.h"

namespace bittrue::simd {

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

}  // namespace bittrue::simd
