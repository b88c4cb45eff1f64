// A tile: as many blocks of int32 lanes as the registers hold. It stays in them from its first
// product to its store, and choices such as the scale's form are made once for all its blocks.
#pragma once

#include "layers/simd/block.h"

// Only an array that is indexed by constants can be held in registers.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define BITTRUE_EACH_BLOCK(i) _Pragma("GCC unroll 8") for (int i = 0; i < kBlocks; ++i)

namespace bittrue::simd {

// The rarer stores, which would bloat every tile.
template <class Isa>
[[gnu::noinline]] void StoreAny(const typename Isa::Words* words, ptrdiff_t blocks, bool to_bytes,
                                ptrdiff_t channels, char* output, ptrdiff_t stride) {
  using B = Block<Isa>;
  if (to_bytes && channels == B::kHalf) {
    for (ptrdiff_t i = 0; i < blocks; ++i) B::Store(words[i], true, output + i * stride, B::kHalf);
    return;
  }
  for (ptrdiff_t i = 0; i < blocks; ++i)
    B::Store(words[i], to_bytes, output + i * stride, channels);
}

template <class Isa, int kBlocks>
struct Tile {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;

  // Loaded where they are used, since few registers are left.
  struct Vectors {
    const int32_t* first;
    BITTRUE_INLINE Sums operator[](ptrdiff_t i) const {
      return Sums::load_aligned(first + i * B::kHalf);
    }
  };

  B blocks[kBlocks];

  template <ScaleForm kForm>
  BITTRUE_INLINE static Sums Rescaled(Sums x, const int32_t* fields, ptrdiff_t half) {
    using Floats = xsimd::batch<float, typename Isa::Arch>;
    if constexpr (kForm == ScaleForm::kFloat32) {
      const Floats largest_int32(0x1p31F - 128);
      const auto scales = xsimd::bitwise_cast<Floats>(Sums::load_aligned(fields + half * B::kHalf));
      return Isa::RoundToEven(xsimd::min(xsimd::to_float(x) * scales, largest_int32));
    } else if constexpr (kForm == ScaleForm::kFloat64) {
      return Isa::TimesDoubles(x, reinterpret_cast<const double*>(fields) + half * B::kHalf);
    } else if constexpr (kForm == ScaleForm::kShiftFirst) {
      const Sums shifted = Rescaled<ScaleForm::kFixed>(x, fields, half);
      const Sums word = xsimd::min(xsimd::max(shifted, Sums(INT16_MIN)), Sums(INT16_MAX));
      return (word * Vectors{fields}[2 * kScaleFields + half] + Sums(1 << 14)) >> 15;
    } else {
      return Isa::template Rescale<kForm>(x, Vectors{fields + half * kScaleFields * B::kHalf});
    }
  }

  template <ScaleForm kForm>
  BITTRUE_INLINE void RescaleAs(const int32_t* fields) {
    BITTRUE_EACH_BLOCK(i) blocks[i].low = Rescaled<kForm>(blocks[i].low, fields, 0);
    BITTRUE_EACH_BLOCK(i) blocks[i].high = Rescaled<kForm>(blocks[i].high, fields, 1);
  }

  BITTRUE_INLINE void Rescale(BlockScale scale) {
    using enum ScaleForm;
    if (scale.form == kHigh) return RescaleAs<kHigh>(scale.fields);
    if (scale.form == kHighBySign) return RescaleAs<kHighBySign>(scale.fields);
    if (scale.form == kFixed) return RescaleAs<kFixed>(scale.fields);
    if (scale.form == kFixedBySign) return RescaleAs<kFixedBySign>(scale.fields);
    if (scale.form == kFloat32) return RescaleAs<kFloat32>(scale.fields);
    if (scale.form == kShiftFirst) return RescaleAs<kShiftFirst>(scale.fields);
    if (scale.form == kFloat64) return RescaleAs<kFloat64>(scale.fields);
  }

  // `channels` elements of each block, `stride` bytes apart.
  BITTRUE_INLINE void Store(const Narrowing narrowing, ptrdiff_t channels, char* output,
                            ptrdiff_t stride) const {
    Words words[kBlocks];
    BITTRUE_EACH_BLOCK(i) words[i] = B::Clamped(blocks[i].Narrowed(), narrowing);
    if (narrowing.to_bytes && channels == B::kSize) {
      BITTRUE_EACH_BLOCK(i) B::Store(words[i], true, output + i * stride, B::kSize);
      return;
    }
    Words spilled[kBlocks];
    BITTRUE_EACH_BLOCK(i) spilled[i] = words[i];
    StoreAny<Isa>(spilled, kBlocks, narrowing.to_bytes, channels, output, stride);
  }
};

}  // namespace bittrue::simd
