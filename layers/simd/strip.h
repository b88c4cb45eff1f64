// Passes over a strip: some blocks of int32 lanes in the first-level cache. Each pass is a short
// loop whose constants stay in registers.
#pragma once

#include "layers/simd/block.h"

namespace bittrue::simd {

template <class Isa>
struct Strip {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;
  static constexpr ptrdiff_t kBlocks = 48;

  alignas(64) int32_t lanes[kBlocks * B::kSize];

  // Replaces the low or the high vector of each block.
  template <class Function>
  BITTRUE_INLINE void MapHalf(ptrdiff_t half, ptrdiff_t blocks, Function function) {
    int32_t* const first = lanes + half * B::kHalf;
#pragma GCC unroll 2
    for (ptrdiff_t at = 0; at < blocks * B::kSize; at += B::kSize) {
      function(Sums::load_aligned(first + at)).store_aligned(first + at);
    }
  }

  template <bool kBySign>
  BITTRUE_INLINE void RescaleFixed(ptrdiff_t half, ptrdiff_t blocks, const int32_t* packed) {
    Sums fields[kScaleFields];
    for (ptrdiff_t i = 0; i < kScaleFields; ++i) {
      fields[i] = Sums::load_unaligned(packed + (half * kScaleFields + i) * B::kHalf);
    }
    MapHalf(half, blocks, [&](Sums x) { return Isa::template Rescale<kBySign>(x, fields); });
  }

  [[gnu::noinline]] void Rescale(BlockScale scale, ptrdiff_t blocks) {
    using Floats = xsimd::batch<float, typename Isa::Arch>;
    for (ptrdiff_t half = 0; half < 2; ++half) {
      if (scale.form == ScaleForm::kFixed) {
        RescaleFixed<false>(half, blocks, scale.fields);
      } else if (scale.form == ScaleForm::kFixedBySign) {
        RescaleFixed<true>(half, blocks, scale.fields);
      } else if (scale.form == ScaleForm::kFloat32) {
        const Floats largest_int32(0x1p31F - 128);
        const auto scales =
            xsimd::bitwise_cast<Floats>(Sums::load_unaligned(scale.fields + half * B::kHalf));
        MapHalf(half, blocks, [&](Sums x) {
          return Isa::RoundToEven(xsimd::min(xsimd::to_float(x) * scales, largest_int32));
        });
      } else if (scale.form == ScaleForm::kFloat64) {
        const auto* scales = reinterpret_cast<const double*>(scale.fields) + half * B::kHalf;
        MapHalf(half, blocks, [&](Sums x) { return Isa::TimesDoubles(x, scales); });
      }
    }
  }

  // `channels` elements of each block from `first` to `end`, `stride` bytes apart.
  [[gnu::noinline]] void Store(ptrdiff_t first, ptrdiff_t end, const Narrowing& given,
                               ptrdiff_t channels, char* output, ptrdiff_t stride) const {
    const auto store = [&](const Narrowing narrowing, ptrdiff_t count) {
      for (ptrdiff_t i = first; i < end; ++i, output += stride) {
        B::Store(B::FromLanes(lanes + i * B::kSize).Narrowed(), narrowing, output, count);
      }
    };
    // Constants make a loop without branches of the common cases.
    const Narrowing to_bytes{given.zero_point, given.min, given.max, true};
    if (given.to_bytes && channels == B::kSize) return store(to_bytes, B::kSize);
    if (given.to_bytes && channels == B::kHalf) return store(to_bytes, B::kHalf);
    store(given, channels);
  }
};

}  // namespace bittrue::simd
