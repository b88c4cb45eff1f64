// Loading and storing one block, for any instruction set.
#pragma once

#include <cstring>
#include <xsimd/xsimd.hpp>

#include "layers/simd/microkernels.h"

// Accumulators stay in registers only if everything that touches them is inlined.
#define BITTRUE_INLINE [[gnu::always_inline]] inline

namespace bittrue::simd {

template <class Isa>
struct Block {
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;
  static constexpr ptrdiff_t kSize = Words::size;
  static constexpr ptrdiff_t kHalf = Sums::size;

  static constexpr bool kHasMasks = requires { &Isa::LoadShort; };
  static constexpr bool kSplits = requires { &Isa::SplitProduct; };

  Sums low, high;

  BITTRUE_INLINE static Block FromWords(Words x) { return {Isa::WidenLow(x), Isa::WidenHigh(x)}; }

  // Reads `count` elements, or a whole block if there are more.
  BITTRUE_INLINE static Words Load(const void* data, ElementType type, ptrdiff_t index,
                                   ptrdiff_t count) {
    const ptrdiff_t size = type == ElementType::kInt16 ? 2 : 1;
    const void* from = static_cast<const char*>(data) + index * size;
    if constexpr (kHasMasks) {
      if (count < kSize) return Isa::LoadShort(from, count * size, type);
    }
    int16_t partial[kSize];
    if (count < kSize) [[unlikely]] {
      Words(int16_t{0}).store_unaligned(partial);
      CopyShort(from, count * size, partial);
      from = partial;
    }
    if (type == ElementType::kInt8) return Isa::LoadSigned(from);
    if (type == ElementType::kUint8) return Isa::LoadUnsigned(from);
    return Words::load_unaligned(static_cast<const int16_t*>(from));
  }

  BITTRUE_INLINE static Words Clamped(Words x, const Narrowing& narrowing) {
    x = xsimd::sadd(x, Words(narrowing.zero_point));
    return xsimd::min(xsimd::max(x, Words(narrowing.min)), Words(narrowing.max));
  }

  // Writes `count` elements, or a whole block if there are more.
  BITTRUE_INLINE static void Store(Words x, bool to_bytes, void* output, ptrdiff_t count) {
    if constexpr (kHasMasks) {
      if (count < kSize) return Isa::StoreShort(x, to_bytes, count, output);
    }
    int16_t partial[kSize];
    void* to = count < kSize ? partial : output;
    if (to_bytes) {
      Isa::StoreLowBytes(x, to);
    } else {
      x.store_unaligned(static_cast<int16_t*>(to));
    }
    if (count < kSize) [[unlikely]] {
      CopyShort(partial, to_bytes ? count : 2 * count, output);
    }
  }

  // Less than two blocks of bytes, without a call that would spill every vector register.
  BITTRUE_INLINE static void CopyShort(const void* from, ptrdiff_t bytes, void* to) {
    ptrdiff_t done = 0;
#pragma GCC unroll 8
    for (ptrdiff_t piece = kSize; piece > 0; piece /= 2) {
      if ((bytes & piece) == 0) continue;
      std::memcpy(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, piece);
      done += piece;
    }
  }
};

}  // namespace bittrue::simd
