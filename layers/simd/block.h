// Loading, rescaling and storing one block, for any instruction set.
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

  Sums low, high;

  BITTRUE_INLINE static Block FromLanes(const int32_t* lanes) {
    return {Sums::load_unaligned(lanes), Sums::load_unaligned(lanes + kHalf)};
  }
  BITTRUE_INLINE static Block FromWords(Words x) {
    return {Isa::InterleaveLow(x, x) >> 16, Isa::InterleaveHigh(x, x) >> 16};
  }

  BITTRUE_INLINE static Sums RescaleHalf(Sums x, const BlockScale& scale, const int32_t* lanes) {
    if (scale.shifts_left) x = Isa::ShiftLeft(x, Sums::load_unaligned(lanes + kLeft * kSize));
    x = Isa::MultiplyHigh(x, Sums::load_unaligned(lanes + kFraction * kSize), scale.nudge);
    if (scale.ties_away) x += (x >> 31) & Sums::load_unaligned(lanes + kTie * kSize);
    const Sums round = Sums::load_unaligned(lanes + kRound * kSize);
    x = Isa::ShiftRight(x, Sums::load_unaligned(lanes + kRight * kSize));
    return Isa::ShiftRight(x + round, round);
  }
  BITTRUE_INLINE static Sums TimesFloats(Sums x, const int32_t* lanes) {
    using Floats = xsimd::batch<float, typename Isa::Arch>;
    constexpr float kLargestInt32 = 0x1p31F - 128;
    const Floats scales = xsimd::bitwise_cast<Floats>(Sums::load_unaligned(lanes));
    return Isa::RoundToEven(xsimd::min(xsimd::to_float(x) * scales, Floats(kLargestInt32)));
  }
  BITTRUE_INLINE Block Rescaled(const BlockScale& scale) const {
    if (scale.form == ScaleForm::kFloat32) {
      return {TimesFloats(low, scale.lanes), TimesFloats(high, scale.lanes + kHalf)};
    }
    if (scale.form == ScaleForm::kFloat64) [[unlikely]] {
      const auto* scales = reinterpret_cast<const double*>(scale.lanes);
      return {Isa::TimesDoubles(low, scales), Isa::TimesDoubles(high, scales + kHalf)};
    }
    return {RescaleHalf(low, scale, scale.lanes), RescaleHalf(high, scale, scale.lanes + kHalf)};
  }
  BITTRUE_INLINE Words Narrowed() const { return Isa::Narrow(low, high); }

  // Reads `count` elements, or a whole block if there are more.
  BITTRUE_INLINE static Words Load(const void* data, ElementType type, ptrdiff_t index,
                                   ptrdiff_t count) {
    const ptrdiff_t size = type == ElementType::kInt16 ? 2 : 1;
    const void* from = static_cast<const char*>(data) + index * size;
    int16_t partial[kSize];
    if (count < kSize) [[unlikely]] {
      std::memset(partial, 0, sizeof(partial));
      from = std::memcpy(partial, from, count * size);
    }
    if (type == ElementType::kInt8) return Isa::LoadSigned(from);
    if (type == ElementType::kUint8) return Isa::LoadUnsigned(from);
    return Words::load_unaligned(static_cast<const int16_t*>(from));
  }

  // Writes `count` elements, or a whole block if there are more.
  BITTRUE_INLINE static void Store(Words x, const Narrowing& narrowing, void* output,
                                   ptrdiff_t count) {
    x = xsimd::sadd(x, Words(narrowing.zero_point));
    x = xsimd::min(xsimd::max(x, Words(narrowing.min)), Words(narrowing.max));
    int16_t partial[kSize];
    void* to = count < kSize ? partial : output;
    if (narrowing.to_bytes) {
      Isa::StoreLowBytes(x, to);
    } else {
      x.store_unaligned(static_cast<int16_t*>(to));
    }
    if (count < kSize) [[unlikely]] {
      CopyShort(partial, narrowing.to_bytes ? count : 2 * count, output);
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
