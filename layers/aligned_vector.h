#pragma once

#include <vector>
#include <xsimd/memory/xsimd_aligned_allocator.hpp>

namespace bittrue {

inline constexpr size_t kCacheLine = 64;

template <class T>
using AlignedVector = std::vector<T, xsimd::aligned_allocator<T, kCacheLine>>;

}  // namespace bittrue
