// The microkernels that stream along a row of elements.
#pragma once

#include "layers/simd/tile.h"

namespace bittrue::simd {

template <class Isa>
void Widen(const InputRow& row, ptrdiff_t count, int16_t* output) {
  using B = Block<Isa>;
  const void* const data = row.data;
  const typename Isa::Words zero_point(row.zero_point);
  const ptrdiff_t whole = count - count % B::kSize;
  const auto each = [&](ElementType type) {
    for (ptrdiff_t i = 0; i < whole; i += B::kSize) {
      (B::Load(data, type, i, B::kSize) - zero_point).store_unaligned(output + i);
    }
  };
  // A loop for each type.
  row.type == ElementType::kInt8    ? each(ElementType::kInt8)
  : row.type == ElementType::kUint8 ? each(ElementType::kUint8)
                                    : each(ElementType::kInt16);
  if (whole == count) return;
  (B::Load(data, row.type, whole, count - whole) - zero_point).store_unaligned(output + whole);
}

// An elementwise task on kBlocks blocks of a row. Only a single block may be short.
template <class Isa, int kBlocks>
struct RowTile {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;

  Tile<Isa, kBlocks> a, b;

  BITTRUE_INLINE static void Load(const ElementwiseTask::Operand& operand, ptrdiff_t first,
                                  ptrdiff_t count, Tile<Isa, kBlocks>& tile) {
    const InputRow& row = operand.row;
    Words words[kBlocks];
    if (row.repeats) {
      int16_t values[B::kSize];
      B::Load(row.data, row.type, 0, 1).store_unaligned(values);
      BITTRUE_EACH_BLOCK(i) words[i] = Words(values[0]);
    } else {
      BITTRUE_EACH_BLOCK(i) words[i] = B::Load(row.data, row.type, first + i * B::kSize, count);
    }
    BITTRUE_EACH_BLOCK(i) {
      const B wide = B::FromWords(words[i] - Words(row.zero_point));
      tile.blocks[i] = {wide.low << operand.left_shift, wide.high << operand.left_shift};
    }
  }

  template <class Function>
  BITTRUE_INLINE void Map(Tile<Isa, kBlocks>& result, Function function) {
    BITTRUE_EACH_BLOCK(i) {
      const B x = a.blocks[i], y = b.blocks[i];
      result.blocks[i] = {function(x.low, y.low), function(x.high, y.high)};
    }
  }

  // Leaves the result in `a`.
  BITTRUE_INLINE void Combine(const ElementwiseTask& task) {
    if (task.operation == RowOperation::kPrelu) {
      Map(b, [](Sums x, Sums y) { return xsimd::min(x, Sums(0)) * y; });
      Map(a, [](Sums x, Sums) { return xsimd::max(x, Sums(0)); });
    }
    a.Rescale(task.operands[0].scale);
    b.Rescale(task.operands[1].scale);
    switch (task.operation) {
      case RowOperation::kSubtract:
        return Map(a, [](Sums x, Sums y) { return x - y; });
      case RowOperation::kSquaredDifference:
        return Map(a, [](Sums x, Sums y) { return (x - y) * (x - y); });
      case RowOperation::kMultiply:
        return Map(a, [](Sums x, Sums y) { return x * y; });
      case RowOperation::kMinimum:
        return Map(a, [](Sums x, Sums y) { return xsimd::min(x, y); });
      case RowOperation::kMaximum:
        return Map(a, [](Sums x, Sums y) { return xsimd::max(x, y); });
      default:
        return Map(a, [](Sums x, Sums y) { return x + y; });
    }
  }

  // `count` elements of each block.
  BITTRUE_INLINE void Compute(const ElementwiseTask& task, ptrdiff_t first, ptrdiff_t count) {
    Load(task.operands[0], first, count, a);
    if (task.operation != RowOperation::kFirst) {
      Load(task.operands[1], first, count, b);
      Combine(task);
    }
    a.Rescale(task.scale);
    const ptrdiff_t size = task.narrowing.to_bytes ? 1 : 2;
    a.Store(task.narrowing, count, static_cast<char*>(task.output) + first * size, B::kSize * size);
  }
};

template <class Isa>
void Elementwise(const ElementwiseTask& task) {
  constexpr int kBlocks = Isa::kTilePixels / 2;
  constexpr ptrdiff_t kSize = Block<Isa>::kSize;
  ptrdiff_t first = 0;
  for (; first + kBlocks * kSize <= task.count; first += kBlocks * kSize) {
    RowTile<Isa, kBlocks>().Compute(task, first, kSize);
  }
  for (; first < task.count; first += kSize) {
    RowTile<Isa, 1>().Compute(task, first, task.count - first < kSize ? task.count - first : kSize);
  }
}

// Ties away from zero. Below 2^23 a float quotient is never rounded across an integer.
template <class Isa>
BITTRUE_INLINE typename Isa::Sums Average(typename Isa::Sums sum, int count) {
  using Sums = typename Isa::Sums;
  const Sums sign = sum >> 31;
  const Sums nudged = sum + ((Sums(count / 2) ^ sign) - sign);
  using Floats = xsimd::batch<float, typename Isa::Arch>;
  // The registers' own division: on NEON, xsimd's multiplies by an estimate of the reciprocal.
  return xsimd::to_int(
      Floats(xsimd::to_float(nudged).data / Floats(static_cast<float>(count)).data));
}

template <class Isa>
void Pool(const PoolingTask& task) {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  const ptrdiff_t size = task.narrowing.to_bytes ? 1 : 2;
  for (ptrdiff_t channel = 0; channel < task.channels; channel += B::kSize) {
    Words result(int16_t{INT16_MIN});
    B sum = B::FromWords(Words(int16_t{0}));
    for (int y = 0; y < task.rows; ++y) {
      for (int x = 0; x < task.columns; ++x) {
        const ptrdiff_t at = y * task.row_stride + x * task.channels + channel;
        const Words values = B::Load(task.corner, task.type, at, task.channels - channel);
        if (task.maximum) {
          result = xsimd::max(result, values);
        } else {
          const B wide = B::FromWords(values);
          sum = {sum.low + wide.low, sum.high + wide.high};
        }
      }
    }
    if (!task.maximum) {
      const int count = task.rows * task.columns;
      result = Isa::Narrow(Average<Isa>(sum.low, count), Average<Isa>(sum.high, count));
    }
    B::Store(B::Clamped(result, task.narrowing), task.narrowing.to_bytes,
             static_cast<char*>(task.output) + channel * size, task.channels - channel);
  }
}

template <class Isa>
void LookUp(const uint8_t* table, const uint8_t* input, ptrdiff_t count, uint8_t* output) {
  using Octets = typename Isa::Octets;
  constexpr ptrdiff_t kSize = Octets::size;
  ptrdiff_t i = 0;
  for (; i + kSize <= count; i += kSize) {
    Isa::LookUp(table, Octets::load_unaligned(input + i)).store_unaligned(output + i);
  }
  for (; i < count; ++i) output[i] = table[input[i]];
}

// A plain loop, which the compiler vectorises for the instruction set of the including file.
template <class Isa>
Bounds Measure(const MeasureTask& given) {
  const MeasureTask task = given;  // A store of bytes may alias anything but a local.
  const auto min = [](int32_t a, int32_t b) { return a < b ? a : b; };
  const auto max = [](int32_t a, int32_t b) { return a > b ? a : b; };
  int32_t lowest = INT32_MAX;
  int32_t highest = INT32_MIN;
  for (ptrdiff_t first = 0; first < task.count; first += task.period) {
    const ptrdiff_t count = task.count - first < task.period ? task.count - first : task.period;
    const int32_t* sums = task.sums + first;
    uint8_t* __restrict output = task.output + first;
    for (ptrdiff_t i = 0; i < count; ++i) {
      const int32_t sum =
          min(max(sums[i] + task.bias[i], task.activation.min), task.activation.max);
      lowest = min(lowest, sum);
      highest = max(highest, sum);
      const int32_t bounded = min(max(sum, -task.saturating_sum), task.saturating_sum);
      const int32_t scaled = (bounded * task.multiplier + (1 << 15)) >> 16;
      output[i] = static_cast<uint8_t>(min(max(scaled, task.stored.min), task.stored.max));
    }
  }
  return {lowest, highest};
}

}  // namespace bittrue::simd
