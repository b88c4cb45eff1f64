#pragma once

#include "layers/simd/measure_task.h"

namespace bittrue::simd {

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
