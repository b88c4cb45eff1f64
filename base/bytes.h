#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace bittrue {

static_assert(std::endian::native == std::endian::little, "tensors are kept little-endian");

using Bytes = std::vector<uint8_t>;
using ByteSpan = std::span<const uint8_t>;

// Element `index` of an array that need not be aligned.
template <class T>
T LoadAt(const void* data, size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const uint8_t*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
ByteSpan AsBytes(const std::vector<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

inline Bytes ToBytes(ByteSpan bytes) { return {bytes.begin(), bytes.end()}; }

template <class T>
constexpr T DivideUp(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T RoundUp(T value, T multiple) {
  return DivideUp(value, multiple) * multiple;
}

}  // namespace bittrue
