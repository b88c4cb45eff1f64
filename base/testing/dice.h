// Seeded choices for property tests, the same with every standard library.
#pragma once

#include <optional>
#include <random>

#include "base/bytes.h"
#include "quant/element_type.h"

namespace bittrue::testing {

class Dice {
 public:
  explicit Dice(int seed) : engine_(seed) {}

  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  int Int(int low, int high) { return static_cast<int>(Between(low, high)); }
  bool OneIn(int n) { return Int(1, n) == 1; }
  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Int(0, static_cast<int>(choices.size()) - 1)];
  }

  ElementType Type() {
    return Pick({ElementType::kInt8, ElementType::kUint8, ElementType::kInt16});
  }
  // Extremes are as likely as all other values together.
  int64_t Value(Range range) {
    return OneIn(2) ? Pick({range.min, range.max}) : Between(range.min, range.max);
  }
  int32_t ZeroPoint(ElementType type) {
    return SizeOf(type) > 1 && !OneIn(8) ? 0 : static_cast<int32_t>(Value(RangeOf(type)));
  }

  Bytes Data(ElementType type, int64_t count) {
    Bytes data(count * SizeOf(type));
    const std::optional<int64_t> constant =
        OneIn(10) ? std::optional(Value(RangeOf(type))) : std::nullopt;
    for (int64_t i = 0; i < count; ++i)
      StoreInteger(type, data.data(), i, constant.value_or(Value(RangeOf(type))));
    return data;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace bittrue::testing
