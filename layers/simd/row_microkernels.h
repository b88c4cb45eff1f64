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

// The reference multiplies a value by its row's weight first, so those products serve every column.
template <class Isa, class Number, class Element>
void BlendRow(const ResizeTask& given) {
  using B = Block<Isa>;
  using Sums = typename Isa::Sums;
  using Numbers = xsimd::batch<Number, typename Isa::Arch>;
  const ResizeTask task = given;  // A store of bytes may alias anything but a local.
  const auto number = [](int32_t bits) { return __builtin_bit_cast(Number, bits); };
  Number* __restrict const top = reinterpret_cast<Number*>(task.scratch);
  Number* __restrict const bottom = top + task.row_size;
  const auto* image = static_cast<const Element*>(task.image);
  for (ptrdiff_t i = 0; i < task.row_size; ++i) {
    top[i] = image[task.rows.low + i] * number(task.rows.low_weight);
    bottom[i] = image[task.rows.high + i] * number(task.rows.high_weight);
  }
  std::memset(bottom + task.row_size, 0, B::kSize * sizeof(Number));
  // The last block goes first, so that what it writes too far is overwritten.
  for (ptrdiff_t channel = (task.channels - 1) / B::kSize * B::kSize; channel >= 0;
       channel -= B::kSize) {
    for (ptrdiff_t column = 0; column < task.column_count;) {
      const ResizeTask::Neighbours cells = task.columns[column];
      const Number* const corners[] = {top + cells.low, bottom + cells.low, top + cells.high,
                                       bottom + cells.high};
      Numbers values[2][4];
      for (int i = 0; i < 8; ++i)
        values[i / 4][i % 4] = Numbers::load_unaligned(corners[i % 4] + channel + i / 4 * B::kHalf);
      for (; column < task.column_count; ++column) {
        const ResizeTask::Neighbours x = task.columns[column];
        if (x.low != cells.low || x.high != cells.high) break;
        const Numbers left(number(x.low_weight)), right(number(x.high_weight));
        const auto blend = [&](const Numbers(&at)[4]) -> Sums {
          if constexpr (std::is_integral_v<Number>) {
            const Sums sum = (at[0] + at[1]) * left + (at[2] + at[3]) * right;
            const Sums half =
                Sums(1 << (task.fraction_bits - 1)) - (sum >> 31 & Sums(task.ties_away));
            return (sum + half) >> task.fraction_bits;
          } else {
            return xsimd::to_int(at[0] * left + at[1] * left + at[2] * right + at[3] * right +
                                 Numbers(0.5F));
          }
        };
        const ptrdiff_t first = column * task.channels + channel;
        B::Store(Isa::Narrow(blend(values[0]), blend(values[1])), true, task.output + first,
                 task.column_count * task.channels - first);
      }
    }
  }
}

template <class Isa>
void ResizeRow(const ResizeTask& task) {
  if (task.fraction_bits == 0) return BlendRow<Isa, float, uint8_t>(task);
  task.type == ElementType::kInt8 ? BlendRow<Isa, int32_t, int8_t>(task)
                                  : BlendRow<Isa, int32_t, uint8_t>(task);
}

// Each value becomes the high byte of a word, whose low byte falls with its index.
template <class Isa>
void FindExtremes(const ExtremeTask& given) {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  const ExtremeTask task = given;
  int16_t lanes[B::kSize];
  for (int16_t i = 0; i < B::kSize; ++i) lanes[i] = i;
  const Words steps = Words::load_unaligned(lanes), lowest(int16_t{INT16_MIN});
  const Words flip(static_cast<int16_t>(task.flip << 8 | UINT8_MAX));
  for (ptrdiff_t line = 0; line < task.lines; ++line) {
    Words best = lowest;
    for (ptrdiff_t first = 0; first < task.length; first += B::kSize) {
      const ptrdiff_t at = line * task.length + first;
      const Words values =
          B::Load(task.input, ElementType::kUint8, at, task.lines * task.length - at);
      const Words index = steps + Words(static_cast<int16_t>(first));
      const auto is_inside = index < Words(static_cast<int16_t>(task.length));
      best = xsimd::max(best, xsimd::select(is_inside, (values << 8 | index) ^ flip, lowest));
    }
    task.indices[line] = static_cast<uint8_t>(~Isa::Largest(best));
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
