// The microkernels that stream along a row of elements.
#pragma once

#include "layers/simd/block.h"

namespace bittrue::simd {

// Elements from `index` on, less their zero point.
template <class Isa>
BITTRUE_INLINE typename Isa::Words LoadCentred(const InputRow& row, ptrdiff_t index,
                                               ptrdiff_t count) {
  using Words = typename Isa::Words;
  const Words zero_point(row.zero_point);
  if (!row.repeats) return Block<Isa>::Load(row.data, row.type, index, count - index) - zero_point;
  if (row.type == ElementType::kInt8)
    return Words(*static_cast<const int8_t*>(row.data)) - zero_point;
  if (row.type == ElementType::kUint8) {
    return Words(*static_cast<const uint8_t*>(row.data)) - zero_point;
  }
  return Words(*static_cast<const int16_t*>(row.data)) - zero_point;
}

template <class Isa>
void Widen(const InputRow& source, ptrdiff_t count, int16_t* output) {
  const InputRow row{source.data, source.type, source.zero_point, false};
  constexpr ptrdiff_t kSize = Block<Isa>::kSize;
  ptrdiff_t i = 0;
  for (; i + kSize <= count; i += kSize) {
    LoadCentred<Isa>(row, i, i + kSize).store_unaligned(output + i);
  }
  if (i < count) LoadCentred<Isa>(row, i, count).store_unaligned(output + i);
}

template <class Isa>
BITTRUE_INLINE typename Isa::Words Combine(const ElementwiseTask& task, ptrdiff_t index) {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  const Words a = LoadCentred<Isa>(task.a, index, task.count);
  if (task.operation == RowOperation::kRescale)
    return B::FromWords(a).Rescaled(task.scale).Narrowed();

  const Words b = LoadCentred<Isa>(task.b, index, task.count);
  if (task.operation == RowOperation::kMultiply || task.operation == RowOperation::kPrelu) {
    const Words zero(int16_t{0});
    const B product{Isa::MultiplyPairs(Isa::InterleaveLow(a, zero), Isa::InterleaveLow(b, zero)),
                    Isa::MultiplyPairs(Isa::InterleaveHigh(a, zero), Isa::InterleaveHigh(b, zero))};
    if (task.operation == RowOperation::kMultiply) return product.Rescaled(task.scale).Narrowed();
    return xsimd::select(a < zero, product.Rescaled(task.b_scale).Narrowed(),
                         B::FromWords(a).Rescaled(task.scale).Narrowed());
  }

  B x = B::FromWords(a);
  B y = B::FromWords(b);
  x = B{x.low << task.left_shift, x.high << task.left_shift}.Rescaled(task.a_scale);
  y = B{y.low << task.left_shift, y.high << task.left_shift}.Rescaled(task.b_scale);
  B result = task.operation == RowOperation::kAdd ? B{x.low + y.low, x.high + y.high}
                                                  : B{x.low - y.low, x.high - y.high};
  if (task.operation == RowOperation::kSquaredDifference) {
    result = {result.low * result.low, result.high * result.high};
  }
  return result.Rescaled(task.scale).Narrowed();
}

template <class Isa>
void Elementwise(const ElementwiseTask& task) {
  const ptrdiff_t size = task.narrowing.to_bytes ? 1 : 2;
  for (ptrdiff_t i = 0; i < task.count; i += Block<Isa>::kSize) {
    Block<Isa>::Store(Combine<Isa>(task, i), task.narrowing,
                      static_cast<char*>(task.output) + i * size, task.count - i);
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
