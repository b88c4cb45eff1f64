#pragma once

#include <cstddef>
#include <cstdint>

namespace bittrue::simd {

struct Bounds {
  int32_t min, max;
};

// MeasuredStage::Store() for sums that, with their bias, fit an int32.
struct MeasureTask {
  const int32_t* sums;
  ptrdiff_t count;
  const int32_t* bias;  // Repeats after `period` sums.
  ptrdiff_t period;
  Bounds activation;
  int32_t saturating_sum, multiplier;
  Bounds stored;
  uint8_t* output;
};

}  // namespace bittrue::simd
