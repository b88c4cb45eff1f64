// An output stage is a staircase from sums to values. Two that agree at the start of every step of
// either agree everywhere.
#pragma once

#include <functional>
#include <vector>

#include "quant/element_type.h"

namespace bittrue::verify {

struct Staircase {
  std::function<int64_t(int64_t)> step;   // It never falls as the sum rises.
  std::function<int64_t(int64_t)> value;  // Of a step.
};

struct Gaps {
  std::vector<Range> sums;  // Where the values differ by more than the tolerance.
  int64_t tolerated = 0;    // The largest difference that is within it.
  int64_t steps = 0;        // How many were walked.
};

// Only the sums that lie a multiple of `spacing` above the least are looked at.
Gaps FindGaps(const Staircase& a, const Staircase& b, Range sums, int64_t spacing,
              double tolerance);

}  // namespace bittrue::verify
