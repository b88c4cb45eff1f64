// The microkernels that stream along a row of elements.
#pragma once

#include "layers/simd/block.h"

namespace bittrue::simd {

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
  const ptrdiff_t size = task.narrowing.element_size;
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
    B::Store(B::Clamped(result, task.narrowing), size == 1,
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
