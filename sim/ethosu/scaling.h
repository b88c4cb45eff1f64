// The NPU's rounding modes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace bittrue::ethosu {

// In the order of U85's codes.
enum class RoundingMode {
  kDouble,   // To nearest, after a nudge away from zero that equals TFLite's first rounding.
  kNatural,  // To nearest, ties up.
  kDoubleAsymmetric,  // As kDouble, with the nudge always up.
  kSymmetric,         // To nearest, ties away from zero.
  kTruncate,          // Towards zero.
  kFloor,
};

// multiplier / 2^shift
struct Scale {
  int64_t multiplier = 1;
  int shift = 0;
  RoundingMode mode = RoundingMode::kNatural;
  int double_shift = 0;  // Double rounding first rounds at bit 31 less this.

  bool is_one() const { return shift < 63 && multiplier == int64_t{1} << shift; }
  auto operator<=>(const Scale&) const = default;

  // Exact, though products reach 80 bits; a result past 62 bits saturates.
  int64_t Apply(int64_t value) const {
    int64_t product = 0;
    if (shift < 62 && !__builtin_mul_overflow(value, multiplier, &product) && product < kLimit &&
        product > -kLimit) {
      return Round(product);
    }
    const __int128_t result = Round(static_cast<__int128_t>(value) * multiplier);
    return result > kLimit ? kLimit : result < -kLimit ? -kLimit : static_cast<int64_t>(result);
  }

  void ApplyToAll(std::span<int64_t> values) const {
    if (shift == 0 && multiplier == 1) return;
    const Scale scale = *this;
    const bool plain = shift < 62 && multiplier >= 0 && multiplier <= INT32_MAX;
    const std::array addends = {plain ? Addend<int64_t>(false) : 0,
                                plain ? Addend<int64_t>(true) : 0};
    for (int64_t& value : values) {
      const bool small = plain && value == static_cast<int32_t>(value);
      const int64_t product = small ? value * scale.multiplier : 0;
      value = small ? (product + addends[product < 0 ? 1 : 0]) >> scale.shift : scale.Apply(value);
    }
  }

  // What is added to a product, by its sign, before the shift rounds down.
  template <class Wide>
  Wide Addend(bool negative) const {
    if (shift == 0) return 0;
    const Wide half = Wide{1} << (shift - 1);
    const Wide nudge = shift > 31 - double_shift ? (Wide{1} << 30) >> double_shift : 0;
    switch (mode) {
      case RoundingMode::kDouble:
        return half + (negative ? -nudge : nudge);
      case RoundingMode::kNatural:
        return half;
      case RoundingMode::kDoubleAsymmetric:
        return half + nudge;
      case RoundingMode::kSymmetric:
        return half - (negative ? 1 : 0);
      case RoundingMode::kTruncate:
        return negative ? 2 * half - 1 : 0;
      case RoundingMode::kFloor:
        break;
    }
    return 0;
  }

 private:
  static constexpr int64_t kLimit = int64_t{1} << 62;

  template <class Wide>
  Wide Round(Wide product) const {
    return (product + Addend<Wide>(product < 0)) >> shift;
  }
};

}  // namespace bittrue::ethosu
