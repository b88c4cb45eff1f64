#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace bittrue {

enum class ElementType { kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kInt64, kBool, kFloat32 };

// A closed interval of stored values.
struct Range {
  int64_t min = 0;
  int64_t max = 0;

  int64_t Clamp(int64_t value) const { return value < min ? min : value > max ? max : value; }
  bool Contains(int64_t value) const { return min <= value && value <= max; }
};

constexpr Range Hull(Range a, Range b) { return {std::min(a.min, b.min), std::max(a.max, b.max)}; }

// NumPy's name for the type.
std::string_view Name(ElementType type);
size_t SizeOf(ElementType type);
// Of an integer type or bool.
Range RangeOf(ElementType type);

// Calls `action` with a zero of the C++ type that stores `type`. A bool is stored as a byte.
template <class Action>
auto VisitType(ElementType type, Action action) {
  switch (type) {
    case ElementType::kInt8:
      return action(int8_t{});
    case ElementType::kUint8:
    case ElementType::kBool:
      return action(uint8_t{});
    case ElementType::kInt16:
      return action(int16_t{});
    case ElementType::kUint16:
      return action(uint16_t{});
    case ElementType::kInt32:
      return action(int32_t{});
    case ElementType::kUint32:
      return action(uint32_t{});
    case ElementType::kInt64:
      return action(int64_t{});
    case ElementType::kFloat32:
      break;
  }
  return action(float{});
}

// The three types of quantised activations.
constexpr bool IsNarrow(ElementType type) {
  return type == ElementType::kInt8 || type == ElementType::kUint8 || type == ElementType::kInt16;
}

// Those, and the uint16 that only TIDL has.
template <class Action>
auto VisitNarrowType(ElementType type, Action action) {
  if (type == ElementType::kInt8) return action(int8_t{});
  if (type == ElementType::kUint8) return action(uint8_t{});
  if (type == ElementType::kUint16) return action(uint16_t{});
  return action(int16_t{});
}

// One element of an array that need not be aligned. Storing keeps the low bits.
int64_t LoadInteger(ElementType type, const void* data, size_t index);
double LoadReal(ElementType type, const void* data, size_t index);
void StoreInteger(ElementType type, void* data, size_t index, int64_t value);

}  // namespace bittrue
