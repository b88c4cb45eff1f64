// The instructions that xsimd lacks.
#pragma once

#include <smmintrin.h>

#include <xsimd/xsimd.hpp>

#include "layers/simd/microkernels.h"

namespace bittrue::simd {

struct Sse41 {
  using Arch = xsimd::sse4_1;
  using Words = xsimd::batch<int16_t, Arch>;
  using Sums = xsimd::batch<int32_t, Arch>;  // Also holds pairs of words.
  using Octets = xsimd::batch<uint8_t, Arch>;
  static constexpr int kRegisters = 16;

  // Between a vector of words and as many bytes in memory.
  static __m128i LoadHalf(const void* p) { return _mm_loadl_epi64(static_cast<const __m128i*>(p)); }
  static Words LoadSigned(const void* p) { return _mm_cvtepi8_epi16(LoadHalf(p)); }
  static Words LoadUnsigned(const void* p) { return _mm_cvtepu8_epi16(LoadHalf(p)); }
  static void StoreLowBytes(Words x, void* p) {
    const __m128i low = _mm_and_si128(x, _mm_set1_epi16(0xFF));
    _mm_storel_epi64(static_cast<__m128i*>(p), _mm_packus_epi16(low, low));
  }

  // Pairs (a[i], b[i]) of the first half of the words, or of the second.
  static Sums InterleaveLow(Words a, Words b) { return _mm_unpacklo_epi16(a, b); }
  static Sums InterleaveHigh(Words a, Words b) { return _mm_unpackhi_epi16(a, b); }
  static Sums WidenLow(Words x) { return _mm_cvtepi16_epi32(x); }
  static Sums WidenHigh(Words x) { return _mm_srai_epi32(_mm_unpackhi_epi16(x, x), 16); }
  // Saturates.
  static Words Narrow(Sums low, Sums high) { return _mm_packs_epi32(low, high); }
  // Saturates to int16, adjusts those words in any order, and saturates to uint8.
  static Octets NarrowToBytes(Sums a, Sums b, Sums c, Sums d, auto adjust) {
    return _mm_packus_epi16(adjust(_mm_packs_epi32(a, b)), adjust(_mm_packs_epi32(c, d)));
  }
  // In the low 16 bits.
  static int Largest(Words x) {
    return _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(x, _mm_set1_epi16(INT16_MAX)))) ^
           INT16_MAX;
  }
  // sum + a0 * b0 + a1 * b1 for each pair. Wraps; never saturates. From intrinsics, GCC keeps
  // each sum of a loop twice, as two types of vector, and runs out of registers.
  static Sums AddPairs(Sums sum, Sums a, Sums b) {
    asm("paddd %1, %0" : "+x"(sum.data) : "x"(_mm_madd_epi16(a, b)));
    return sum;
  }

  // The high word of each product. See HighField for `odd_factor`.
  static Sums HighProduct(Sums x, Sums factor, Sums odd_factor) {
    return _mm_blend_epi16(_mm_shuffle_epi32(_mm_mul_epi32(x, factor), 0xF5),
                           _mm_mul_epi32(_mm_shuffle_epi32(x, 0xF5), odd_factor), 0xCC);
  }
  // Each lane by its own count. An instruction takes one count for all lanes.
  static Sums ShiftRight(Sums x, Sums counts) {
    const __m128i zero = _mm_setzero_si128();
    const __m128i lane0 = _mm_sra_epi32(x, _mm_unpacklo_epi32(counts, zero));
    const __m128i lane1 = _mm_sra_epi32(x, _mm_srli_epi64(counts, 32));
    const __m128i lane2 = _mm_sra_epi32(x, _mm_unpackhi_epi32(counts, zero));
    const __m128i lane3 = _mm_sra_epi32(x, _mm_srli_si128(counts, 12));
    return _mm_blend_epi16(_mm_blend_epi16(lane0, lane1, 0x0C), _mm_blend_epi16(lane2, lane3, 0xC0),
                           0xF0);
  }
  // A FixedScale for each lane, up to its last shift: see FixedField.
  static Sums FixedProduct(Sums x, auto fields) {
    const auto sum = [&](__m128i values, ptrdiff_t odd) {
      const __m128i product = _mm_mul_epi32(values, fields[kEvenFactor + odd]);
      const __m128i negative = _mm_srai_epi32(_mm_shuffle_epi32(product, 0xF5), 31);
      return _mm_add_epi64(product, _mm_blendv_epi8(fields[kEvenAddend + odd],
                                                    fields[kEvenNegativeAddend + odd], negative));
    };
    const __m128i even = sum(x, 0);
    const __m128i odd = sum(_mm_srli_epi64(x, 32), 1);
    const auto lanes = [&](__m128i right, __m128i left) {
      return _mm_blend_epi16(_mm_srl_epi64(even, right), _mm_sll_epi64(odd, left), 0xCC);
    };
    const __m128i right = fields[kEvenRight], left = fields[kOddLeft];
    return _mm_blend_epi16(lanes(right, left),
                           lanes(_mm_srli_si128(right, 8), _mm_srli_si128(left, 8)), 0xF0);
  }

  // Below 2^31. Saturates downwards.
  static Sums RoundToEven(xsimd::batch<float, Arch> x) { return _mm_cvtps_epi32(x); }
  // Each lane by its own double, with ties away from zero. Saturates.
  static Sums TimesDoubles(Sums x, const double* scales) {
    const auto half = [](__m128i integers, const double* by) {
      const __m128d y = _mm_mul_pd(_mm_cvtepi32_pd(integers), _mm_loadu_pd(by));
      // A whole half would carry the double just below 0.5 up to 1.
      const __m128d nudge = _mm_or_pd(_mm_and_pd(y, _mm_set1_pd(-0.0)), _mm_set1_pd(0.5 - 0x1p-54));
      return _mm_cvttpd_epi32(_mm_min_pd(_mm_add_pd(y, nudge), _mm_set1_pd(INT32_MAX)));
    };
    return _mm_unpacklo_epi64(half(x, scales), half(_mm_srli_si128(x, 8), scales + 2));
  }

  // In a table of 256 bytes, 16 at a time. A selector from 0x80 up gives zero.
  static Octets LookUp(const uint8_t* table, Octets index) {
    __m128i result = _mm_setzero_si128();
    __m128i rest = index;
    for (ptrdiff_t row = 0; row < 16; ++row) {
      const __m128i entries = Octets::load_unaligned(table + 16 * row);
      const __m128i selector = _mm_adds_epu8(rest, _mm_set1_epi8(0x70));
      result = _mm_or_si128(result, _mm_shuffle_epi8(entries, selector));
      rest = _mm_sub_epi8(rest, _mm_set1_epi8(16));
    }
    return result;
  }
};

}  // namespace bittrue::simd
