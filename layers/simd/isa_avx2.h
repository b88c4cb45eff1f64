// The instructions that xsimd lacks. isa_sse41.h says what each does.
#pragma once

#include <immintrin.h>

#include <xsimd/xsimd.hpp>

#include "layers/simd/microkernels.h"

namespace bittrue::simd {

struct Avx2 {
  using Arch = xsimd::avx2;
  using Words = xsimd::batch<int16_t, Arch>;
  using Sums = xsimd::batch<int32_t, Arch>;
  using Octets = xsimd::batch<uint8_t, Arch>;
  static constexpr int kRegisters = 16;

  static __m128i LoadHalf(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }
  static Words LoadSigned(const void* p) { return _mm256_cvtepi8_epi16(LoadHalf(p)); }
  static Words LoadUnsigned(const void* p) { return _mm256_cvtepu8_epi16(LoadHalf(p)); }
  static void StoreLowBytes(Words x, void* p) {
    const __m256i low = _mm256_and_si256(x, _mm256_set1_epi16(0xFF));
    _mm_storeu_si128(static_cast<__m128i*>(p), _mm_packus_epi16(_mm256_castsi256_si128(low),
                                                                _mm256_extracti128_si256(low, 1)));
  }

  // Unpacking and packing work within each 128 bits, which this makes up for.
  static __m256i SwapMiddle(__m256i x) { return _mm256_permute4x64_epi64(x, 0xD8); }
  static Sums InterleaveLow(Words a, Words b) {
    return _mm256_unpacklo_epi16(SwapMiddle(a), SwapMiddle(b));
  }
  static Sums InterleaveHigh(Words a, Words b) {
    return _mm256_unpackhi_epi16(SwapMiddle(a), SwapMiddle(b));
  }
  static Sums WidenLow(Words x) { return _mm256_cvtepi16_epi32(_mm256_castsi256_si128(x)); }
  static Sums WidenHigh(Words x) { return _mm256_cvtepi16_epi32(_mm256_extracti128_si256(x, 1)); }
  static Words Narrow(Sums low, Sums high) { return SwapMiddle(_mm256_packs_epi32(low, high)); }
  static Octets NarrowToBytes(Sums a, Sums b, Sums c, Sums d, auto adjust) {
    const __m256i bytes =
        _mm256_packus_epi16(adjust(_mm256_packs_epi32(a, b)), adjust(_mm256_packs_epi32(c, d)));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }
  static int Largest(Words x) {
    const __m128i half = _mm_max_epi16(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
    return _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(half, _mm_set1_epi16(INT16_MAX)))) ^
           INT16_MAX;
  }
  static Sums AddPairs(Sums sum, Sums a, Sums b) {
    asm("vpaddd %1, %0, %0" : "+x"(sum.data) : "x"(_mm256_madd_epi16(a, b)));
    return sum;
  }

  static Sums HighProduct(Sums x, Sums factor, Sums odd_factor) {
    return _mm256_blend_epi32(_mm256_shuffle_epi32(_mm256_mul_epi32(x, factor), 0xF5),
                              _mm256_mul_epi32(_mm256_shuffle_epi32(x, 0xF5), odd_factor), 0xAA);
  }
  static Sums ShiftRight(Sums x, Sums counts) { return _mm256_srav_epi32(x, counts); }
  static Sums FixedProduct(Sums x, auto fields) {
    const auto sum = [&](__m256i values, ptrdiff_t odd) {
      const __m256i product = _mm256_mul_epi32(values, fields[kEvenFactor + odd]);
      const __m256d addend = _mm256_blendv_pd(
          _mm256_castsi256_pd(fields[kEvenAddend + odd]),
          _mm256_castsi256_pd(fields[kEvenNegativeAddend + odd]), _mm256_castsi256_pd(product));
      return _mm256_add_epi64(product, _mm256_castpd_si256(addend));
    };
    return _mm256_blend_epi32(
        _mm256_srlv_epi64(sum(x, 0), fields[kEvenRight]),
        _mm256_sllv_epi64(sum(_mm256_shuffle_epi32(x, 0xF5), 1), fields[kOddLeft]), 0xAA);
  }

  static Sums RoundToEven(xsimd::batch<float, Arch> x) { return _mm256_cvtps_epi32(x); }
  static Sums TimesDoubles(Sums x, const double* scales) {
    const auto half = [](__m128i integers, const double* by) {
      const __m256d y = _mm256_mul_pd(_mm256_cvtepi32_pd(integers), _mm256_loadu_pd(by));
      const __m256d nudge =
          _mm256_or_pd(_mm256_and_pd(y, _mm256_set1_pd(-0.0)), _mm256_set1_pd(0.5 - 0x1p-54));
      return _mm256_cvttpd_epi32(_mm256_min_pd(_mm256_add_pd(y, nudge), _mm256_set1_pd(INT32_MAX)));
    };
    return _mm256_set_m128i(half(_mm256_extracti128_si256(x, 1), scales + 4),
                            half(_mm256_castsi256_si128(x), scales));
  }

  static Octets LookUp(const uint8_t* table, Octets index) {
    __m256i result = _mm256_setzero_si256();
    __m256i rest = index;
    for (ptrdiff_t row = 0; row < 16; ++row) {
      const __m256i entries = _mm256_broadcastsi128_si256(LoadHalf(table + 16 * row));
      const __m256i selector = _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70));
      result = _mm256_or_si256(result, _mm256_shuffle_epi8(entries, selector));
      rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
    }
    return result;
  }
};

}  // namespace bittrue::simd
