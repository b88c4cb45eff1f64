// A tile: as many vectors of int32 lanes as the registers hold. It stays in them from its first
// product to its store, and choices such as the scale's form are made once for all its vectors.
#pragma once

#include "layers/simd/block.h"

// Only an array that is indexed by constants can be held in registers.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is a name to declare.
#define BITTRUE_UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); ++i)

namespace bittrue::simd {

// Where a tile goes: `channels` elements of each of its first `rows` rows, `stride` bytes apart.
struct Destination {
  char* first;
  ptrdiff_t stride, rows, channels;
};

// The rarer stores, which would bloat every tile. Two moves that overlap cover a row.
template <class Isa, ptrdiff_t kPiece = 2 * Block<Isa>::kSize>
[[gnu::noinline]] void CopyRows(const void* from, ptrdiff_t from_stride, ptrdiff_t bytes,
                                ptrdiff_t rows, char* to, ptrdiff_t stride) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece)
      return CopyRows<Isa, kPiece / 2>(from, from_stride, bytes, rows, to, stride);
  }
  for (ptrdiff_t row = 0; row < rows; ++row) {
    const char* source = static_cast<const char*>(from) + row * from_stride;
    std::memcpy(to + row * stride, source, kPiece);
    std::memcpy(to + row * stride + bytes - kPiece, source + bytes - kPiece, kPiece);
  }
}

template <class Isa, int kVectors>
struct Tile {
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;
  using Octets = typename Isa::Octets;
  static constexpr ptrdiff_t kLanes = Sums::size;

  Sums vectors[kVectors];

  // A split form up to its last rounding.
  template <ScaleForm kForm>
  BITTRUE_INLINE static Sums Halves(Sums x, const Sums* fields) {
    const Sums sign(kForm == ScaleForm::kSplitBySign ? INT32_MIN : 0);
    return Isa::SplitProduct(x, fields[kHead], fields[kTail], fields[kNudge] ^ (x & sign));
  }

  template <ScaleForm kForm>
  BITTRUE_INLINE static Sums Rescaled(Sums x, const Sums* fields) {
    using Floats = xsimd::batch<float, typename Isa::Arch>;
    if constexpr (kForm == ScaleForm::kNone) {
      return x;
    } else if constexpr (IsSplit(kForm)) {
      return (Halves<kForm>(x, fields) + Sums(1)) >> 1;
    } else if constexpr (kForm == ScaleForm::kFloat32) {
      const Floats largest_int32(0x1p31F - 128);
      const auto scales = xsimd::bitwise_cast<Floats>(fields[0]);
      return Isa::RoundToEven(xsimd::min(xsimd::to_float(x) * scales, largest_int32));
    } else if constexpr (kForm == ScaleForm::kFloat64) {
      return Isa::TimesDoubles(x, reinterpret_cast<const double*>(fields));
    } else if constexpr (kForm == ScaleForm::kShiftFirst) {
      const Sums shifted = Rescaled<ScaleForm::kFixed>(x, fields);
      const Sums word = xsimd::min(xsimd::max(shifted, Sums(INT16_MIN)), Sums(INT16_MAX));
      return (word * fields[kLastFraction] + Sums(1 << 14)) >> 15;
    } else if constexpr (kForm == ScaleForm::kFixed) {
      return Isa::ShiftRight(Isa::FixedProduct(x, fields), fields[kLastRight]);
    } else {
      const Sums high = Isa::HighProduct(x, fields[kFactor], fields[kOddFactor]);
      const Sums addend =
          kForm == ScaleForm::kHigh
              ? fields[kAddend]
              : xsimd::select(high < Sums(0), fields[kNegativeAddend], fields[kAddend]);
      return Isa::ShiftRight(high + addend, fields[kRight]);
    }
  }

  // The fields repeat after kWidth vectors.
  template <int kWidth, ScaleForm kForm>
  BITTRUE_INLINE void RescaleAs(const Sums* fields, int left_shift) {
    BITTRUE_UNROLLED(i, kVectors) {
      const Sums x = IsSplit(kForm) ? vectors[i] : vectors[i] << left_shift;
      vectors[i] = Rescaled<kForm>(x, fields + i % kWidth * FieldsOf(kForm));
    }
  }

  template <int kWidth>
  BITTRUE_INLINE void Rescale(BlockScale scale) {
    using enum ScaleForm;
    const auto* fields = reinterpret_cast<const Sums*>(scale.fields);
    const int left = scale.left_shift;
    if (scale.form == kNone && left == 0) return;
    if constexpr (Block<Isa>::kSplits) {
      if (scale.form == kSplit) return RescaleAs<kWidth, kSplit>(fields, left);
      if (scale.form == kSplitBySign) return RescaleAs<kWidth, kSplitBySign>(fields, left);
    }
    if (scale.form == kHigh) return RescaleAs<kWidth, kHigh>(fields, left);
    if (scale.form == kHighBySign) return RescaleAs<kWidth, kHighBySign>(fields, left);
    if (scale.form == kNone) return RescaleAs<kWidth, kNone>(fields, left);
    if (scale.form == kFloat32) return RescaleAs<kWidth, kFloat32>(fields, left);
    if (scale.form == kFixed) return RescaleAs<kWidth, kFixed>(fields, left);
    if (scale.form == kShiftFirst) return RescaleAs<kWidth, kShiftFirst>(fields, left);
    RescaleAs<kWidth, kFloat64>(fields, left);
  }

  // A row is kWidth vectors of sums, which have become `narrowed`.
  template <int kWidth, class Vector, int kCount>
  BITTRUE_INLINE static void Write(const Vector (&narrowed)[kCount], Destination to) {
    using Element = typename Vector::value_type;
    constexpr ptrdiff_t kRows = kVectors / kWidth, kRowSize = kWidth * kLanes;
    constexpr ptrdiff_t kRowBytes = kRowSize * sizeof(Element);
    const bool whole = to.channels == kRowSize && to.rows == kRows;
    if (whole && (kRows == 1 || to.stride == kRowBytes)) {
      BITTRUE_UNROLLED(i, kCount) {
        narrowed[i].store_unaligned(reinterpret_cast<Element*>(to.first) + i * Vector::size);
      }
      return;
    }
    if constexpr (Block<Isa>::kHasMasks && kRowSize < Vector::size) {
      BITTRUE_UNROLLED(row, kRows) {
        constexpr int kPerVector = Vector::size / kRowSize;
        if (row == to.rows) break;
        Isa::template StorePart<kRowBytes>(narrowed[row / kPerVector], row % kPerVector,
                                           to.channels * sizeof(Element),
                                           to.first + row * to.stride);
      }
    } else {
      alignas(Vector) Element rows[kRows * kRowSize];
      BITTRUE_UNROLLED(i, kCount) narrowed[i].store_aligned(rows + i * Vector::size);
      if (!whole)
        return CopyRows<Isa>(rows, kRowBytes, to.channels * sizeof(Element), to.rows, to.first,
                             to.stride);
      BITTRUE_UNROLLED(i, kRows)
      std::memcpy(to.first + i * to.stride, rows + i * kRowSize, kRowBytes);
    }
  }

  // Halves are rounded here, where a vector holds twice as many.
  template <int kWidth, bool kFromHalves = false>
  BITTRUE_INLINE void StoreBytes(const Narrowing narrowing, Destination to) const {
    // Counted from the least value, bytes of either sign are clamped alike.
    const int offset = narrowing.zero_point - narrowing.min;
    const Words addend(static_cast<int16_t>(kFromHalves ? 2 * offset + 1 : offset));
    const auto adjust = [&](Words x) {
      return kFromHalves ? xsimd::sadd(x, addend) >> 1 : xsimd::sadd(x, addend);
    };
    const Octets least(static_cast<uint8_t>(narrowing.min));
    const Octets span(static_cast<uint8_t>(narrowing.max - narrowing.min));
    Octets bytes[kVectors / 4];
    BITTRUE_UNROLLED(i, kVectors / 4) {
      const Sums* x = vectors + 4 * i;
      bytes[i] = xsimd::min(Isa::NarrowToBytes(x[0], x[1], x[2], x[3], adjust), span) + least;
    }
    Write<kWidth>(bytes, to);
  }

  template <int kWidth>
  BITTRUE_INLINE void Store(const Narrowing narrowing, Destination to) const {
    if (narrowing.element_size == 1) {
      StoreBytes<kWidth>(narrowing, to);
    } else if (narrowing.element_size == 2) {
      Words words[kVectors / 2];
      BITTRUE_UNROLLED(i, kVectors / 2) {
        words[i] = Block<Isa>::Clamped(Isa::Narrow(vectors[2 * i], vectors[2 * i + 1]), narrowing);
      }
      Write<kWidth>(words, to);
    } else {
      Write<kWidth>(vectors, to);
    }
  }
};

}  // namespace bittrue::simd
