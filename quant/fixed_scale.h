// The one form to which every rule that multiplies first reduces, while nothing wraps. Rounding
// twice is rounding once with an addend that depends on the product's sign.
#pragma once

#include <cstdint>
#include <optional>

#include "quant/multiplier.h"

namespace bittrue {

struct FixedScale {
  int32_t factor = 1;
  int shift = 0;  // Up to 62.
  // For products from zero up, and below zero. Both are from 0 to below 2^shift, so 0 gives 0.
  int64_t addend = 0, negative_addend = 0;

  int64_t Apply(int32_t x) const {
    const int64_t product = int64_t{x} * factor;
    return (product + (product < 0 ? negative_addend : addend)) >> shift;
  }
  bool is_one() const { return factor == int64_t{1} << shift; }
};

// One whose low 32 bits equal Rescale() for values up to `largest` in magnitude, once those are
// wrapped to 32 bits. Null for a floating-point rule, for kShiftFirst, and where wrapping would
// show.
std::optional<FixedScale> ToFixedScale(Multiplier multiplier, Rounding rounding, int64_t largest);

}  // namespace bittrue
