// The microkernels that stream along a row of elements.
#pragma once

#include "layers/simd/strip.h"

namespace bittrue::simd {

// Calls use(index, words) for each block of `count` elements from `first` on, less the zero point.
template <class Isa, class Use>
BITTRUE_INLINE void ForEachCentred(const InputRow& row, ptrdiff_t first, ptrdiff_t count, Use use) {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  const void* const data = row.data;
  const Words zero_point(row.zero_point);
  if (row.repeats) {
    int16_t values[B::kSize];
    (B::Load(data, row.type, 0, 1) - zero_point).store_unaligned(values);
    for (ptrdiff_t i = 0; i < count; i += B::kSize) use(i, Words(values[0]));
    return;
  }
  const ptrdiff_t whole = count - count % B::kSize;
  const auto each = [&](ElementType type) {
    for (ptrdiff_t i = 0; i < whole; i += B::kSize) {
      use(i, B::Load(data, type, first + i, B::kSize) - zero_point);
    }
  };
  // A loop for each type.
  row.type == ElementType::kInt8    ? each(ElementType::kInt8)
  : row.type == ElementType::kUint8 ? each(ElementType::kUint8)
                                    : each(ElementType::kInt16);
  if (whole < count) use(whole, B::Load(data, row.type, first + whole, count - whole) - zero_point);
}

template <class Isa>
void Widen(const InputRow& row, ptrdiff_t count, int16_t* output) {
  ForEachCentred<Isa>(row, 0, count, [output](ptrdiff_t i, typename Isa::Words words) {
    words.store_unaligned(output + i);
  });
}

template <class Isa>
[[gnu::noinline]] void LoadOperand(const ElementwiseTask::Operand& operand, ptrdiff_t first,
                                   ptrdiff_t count, Strip<Isa>& strip) {
  const int left = operand.left_shift;
  ForEachCentred<Isa>(operand.row, first, count, [&](ptrdiff_t i, typename Isa::Words words) {
    const auto wide = Block<Isa>::FromWords(words);
    Block<Isa>{wide.low << left, wide.high << left}.ToLanes(strip.lanes + i);
  });
}

// Leaves the result in `a`.
template <class Isa>
BITTRUE_INLINE void Combine(const ElementwiseTask& task, ptrdiff_t blocks, Strip<Isa>& a,
                            Strip<Isa>& b) {
  using Sums = typename Isa::Sums;
  const auto each = [&](Strip<Isa>& result, auto function) {
    for (ptrdiff_t i = 0; i < blocks * Block<Isa>::kSize; i += Sums::size) {
      function(Sums::load_aligned(a.lanes + i), Sums::load_aligned(b.lanes + i))
          .store_aligned(result.lanes + i);
    }
  };
  if (task.operation == RowOperation::kPrelu) {
    each(b, [](Sums x, Sums y) { return xsimd::min(x, Sums(0)) * y; });
    each(a, [](Sums x, Sums) { return xsimd::max(x, Sums(0)); });
  }
  a.Rescale(task.operands[0].scale, blocks);
  b.Rescale(task.operands[1].scale, blocks);
  switch (task.operation) {
    case RowOperation::kSubtract:
      return each(a, [](Sums x, Sums y) { return x - y; });
    case RowOperation::kSquaredDifference:
      return each(a, [](Sums x, Sums y) { return (x - y) * (x - y); });
    case RowOperation::kMultiply:
      return each(a, [](Sums x, Sums y) { return x * y; });
    case RowOperation::kMinimum:
      return each(a, [](Sums x, Sums y) { return xsimd::min(x, y); });
    case RowOperation::kMaximum:
      return each(a, [](Sums x, Sums y) { return xsimd::max(x, y); });
    default:
      return each(a, [](Sums x, Sums y) { return x + y; });
  }
}

template <class Isa>
void Elementwise(const ElementwiseTask& task) {
  constexpr ptrdiff_t kSize = Block<Isa>::kSize;
  constexpr ptrdiff_t kStrip = Strip<Isa>::kBlocks * kSize;
  const ptrdiff_t size = task.narrowing.to_bytes ? 1 : 2;
  Strip<Isa> a, b;
  for (ptrdiff_t first = 0; first < task.count; first += kStrip) {
    const ptrdiff_t count = task.count - first < kStrip ? task.count - first : kStrip;
    const ptrdiff_t whole = count / kSize;
    const ptrdiff_t blocks = (count + kSize - 1) / kSize;
    LoadOperand(task.operands[0], first, count, a);
    if (task.operation != RowOperation::kFirst) {
      LoadOperand(task.operands[1], first, count, b);
      Combine(task, blocks, a, b);
    }
    a.Rescale(task.scale, blocks);
    char* output = static_cast<char*>(task.output) + first * size;
    a.Store(0, whole, task.narrowing, kSize, output, kSize * size);
    if (whole < blocks) {
      a.Store(whole, blocks, task.narrowing, count % kSize, output + whole * kSize * size, 0);
    }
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
    B::Store(result, task.narrowing, static_cast<char*>(task.output) + channel * size,
             task.channels - channel);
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

}  // namespace bittrue::simd
