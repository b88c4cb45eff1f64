// Sums and products that wrap on integers, as devices do, where C++ leaves overflow undefined.
#pragma once

#include <cstdint>
#include <type_traits>

namespace bittrue {

template <class T>
using WrappingType = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T WrappingAdd(T a, T b) {
  return static_cast<T>(static_cast<WrappingType<T>>(a) + static_cast<WrappingType<T>>(b));
}

template <class T>
T WrappingSubtract(T a, T b) {
  return static_cast<T>(static_cast<WrappingType<T>>(a) - static_cast<WrappingType<T>>(b));
}

template <class T>
T WrappingMultiply(T a, T b) {
  return static_cast<T>(static_cast<WrappingType<T>>(a) * static_cast<WrappingType<T>>(b));
}

}  // namespace bittrue
