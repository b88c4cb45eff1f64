// The attributes of all TOSA operators together, as the file has them. The lowering checks them.
#pragma once

#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace bittrue::tosa {

// What the name of each of its operators starts with in a graph::Model.
inline constexpr std::string_view kPrefix = "tosa::";

struct Attributes {
  enum class Rounding { kSingle, kInexact, kDouble };

  // Outermost axis first. `pad` has the cells before and after each.
  std::vector<int> kernel, stride, dilation, pad;
  int sum_bits = 0;  // 32 or 48; 0 for any other type of accumulator.
  int axis = 0;
  std::vector<int> permutation;
  ByteSpan low, high;   // Of CLAMP, in its input's type.
  bool rounds = false;  // A shift.
  bool bilinear = false;
  // Of RESCALE.
  Rounding rounding = Rounding::kSingle;
  bool scale32 = false, per_channel = false, input_unsigned = false, output_unsigned = false;
};

}  // namespace bittrue::tosa
