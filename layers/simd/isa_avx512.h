// The instructions that xsimd lacks, of AVX-512 F, CD, DQ, BW and VL. isa_sse41.h says what each
// does.
#pragma once

#include <immintrin.h>

#include <xsimd/xsimd.hpp>

#include "layers/simd/microkernels.h"

namespace bittrue::simd {

struct Avx512 {
  using Arch = xsimd::avx512bw;
  using Words = xsimd::batch<int16_t, Arch>;
  using Sums = xsimd::batch<int32_t, Arch>;
  using Octets = xsimd::batch<uint8_t, Arch>;
  static constexpr int kRegisters = 32;

  static __m256i LoadHalf(const void* p) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(p));
  }
  static Words LoadSigned(const void* p) { return _mm512_cvtepi8_epi16(LoadHalf(p)); }
  static Words LoadUnsigned(const void* p) { return _mm512_cvtepu8_epi16(LoadHalf(p)); }
  static void StoreLowBytes(Words x, void* p) {
    _mm256_storeu_si256(static_cast<__m256i*>(p), _mm512_cvtepi16_epi8(x));
  }

  // Up to 63 bytes. No others are touched.
  static Words LoadShort(const void* p, ptrdiff_t bytes, ElementType type) {
    const __m512i raw = _mm512_maskz_loadu_epi8((uint64_t{1} << bytes) - 1, p);
    if (type == ElementType::kInt16) return raw;
    const __m256i half = _mm512_castsi512_si256(raw);
    return type == ElementType::kInt8 ? _mm512_cvtepi8_epi16(half) : _mm512_cvtepu8_epi16(half);
  }
  static void StoreShort(Words x, bool to_bytes, ptrdiff_t count, void* p) {
    const __mmask32 mask = (1U << count) - 1;
    if (!to_bytes) return _mm512_mask_storeu_epi16(p, mask, x);
    _mm512_mask_storeu_epi8(p, mask, _mm512_castsi256_si512(_mm512_cvtepi16_epi8(x)));
  }

  // The first `bytes` of one of the parts of kPart bytes in `x`.
  template <int kPart>
  static void StorePart(__m512i x, int part, ptrdiff_t bytes, void* p) {
    if constexpr (kPart == 16) {
      const __m128i parts[] = {_mm512_castsi512_si128(x), _mm512_extracti32x4_epi32(x, 1),
                               _mm512_extracti32x4_epi32(x, 2), _mm512_extracti32x4_epi32(x, 3)};
      _mm_mask_storeu_epi8(p, (1U << bytes) - 1, parts[part]);
    } else {
      _mm256_mask_storeu_epi8(
          p, UINT32_MAX >> (32 - bytes),
          part == 0 ? _mm512_castsi512_si256(x) : _mm512_extracti64x4_epi64(x, 1));
    }
  }

  // Unpacking and packing work within each 128 bits, which the permutations make up for.
  static __m512i Spread(Words x) {
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), x);
  }
  static Sums InterleaveLow(Words a, Words b) {
    return _mm512_unpacklo_epi16(Spread(a), Spread(b));
  }
  static Sums InterleaveHigh(Words a, Words b) {
    return _mm512_unpackhi_epi16(Spread(a), Spread(b));
  }
  static Sums WidenLow(Words x) { return _mm512_cvtepi16_epi32(_mm512_castsi512_si256(x)); }
  static Sums WidenHigh(Words x) { return _mm512_cvtepi16_epi32(_mm512_extracti64x4_epi64(x, 1)); }
  static Words Narrow(Sums low, Sums high) {
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                    _mm512_packs_epi32(low, high));
  }
  static Octets NarrowToBytes(Sums a, Sums b, Sums c, Sums d, auto adjust) {
    const __m512i bytes =
        _mm512_packus_epi16(adjust(_mm512_packs_epi32(a, b)), adjust(_mm512_packs_epi32(c, d)));
    return _mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), bytes);
  }
  static int Largest(Words x) {
    const __m256i half =
        _mm256_max_epi16(_mm512_castsi512_si256(x), _mm512_extracti64x4_epi64(x, 1));
    const __m128i part =
        _mm_max_epi16(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    return _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(part, _mm_set1_epi16(INT16_MAX)))) ^
           INT16_MAX;
  }
  static Sums AddPairs(Sums sum, Sums a, Sums b) {
    asm("vpaddd %1, %0, %0" : "+v"(sum.data) : "v"(_mm512_madd_epi16(a, b)));
    return sum;
  }

  static Sums HighProduct(Sums x, Sums factor, Sums odd_factor) {
    const __m512i odd = _mm512_mul_epi32(_mm512_shuffle_epi32(x, _MM_PERM_DDBB), odd_factor);
    return _mm512_mask_shuffle_epi32(odd, 0x5555, _mm512_mul_epi32(x, factor), _MM_PERM_DDBB);
  }
  static Sums ShiftRight(Sums x, Sums counts) { return _mm512_srav_epi32(x, counts); }
  static Sums FixedProduct(Sums x, auto fields) {
    const auto sum = [&](__m512i values, ptrdiff_t odd) {
      const __m512i product = _mm512_mul_epi32(values, fields[kEvenFactor + odd]);
      return _mm512_mask_add_epi64(_mm512_add_epi64(product, fields[kEvenAddend + odd]),
                                   _mm512_movepi64_mask(product), product,
                                   fields[kEvenNegativeAddend + odd]);
    };
    return _mm512_mask_blend_epi32(
        0xAAAA, _mm512_srlv_epi64(sum(x, 0), fields[kEvenRight]),
        _mm512_sllv_epi64(sum(_mm512_shuffle_epi32(x, _MM_PERM_DDBB), 1), fields[kOddLeft]));
  }

  // floor(x * head + (x * tail + nudge)), with each step rounded down.
  static Sums SplitProduct(Sums x, Sums head, Sums tail, Sums nudge) {
    constexpr int kDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
    const __m512 y = _mm512_cvtepi32_ps(x);
    const __m512 low =
        _mm512_fmadd_round_ps(y, _mm512_castsi512_ps(tail), _mm512_castsi512_ps(nudge), kDown);
    const __m512 all = _mm512_fmadd_round_ps(y, _mm512_castsi512_ps(head), low, kDown);
    return _mm512_cvt_roundps_epi32(all, kDown);
  }

  static Sums RoundToEven(xsimd::batch<float, Arch> x) { return _mm512_cvtps_epi32(x); }
  static Sums TimesDoubles(Sums x, const double* scales) {
    const auto half = [](__m256i integers, const double* by) {
      const __m512d y = _mm512_mul_pd(_mm512_cvtepi32_pd(integers), _mm512_loadu_pd(by));
      const __m512d nudge =
          _mm512_or_pd(_mm512_and_pd(y, _mm512_set1_pd(-0.0)), _mm512_set1_pd(0.5 - 0x1p-54));
      return _mm512_cvttpd_epi32(_mm512_min_pd(_mm512_add_pd(y, nudge), _mm512_set1_pd(INT32_MAX)));
    };
    return _mm512_inserti64x4(_mm512_castsi256_si512(half(_mm512_castsi512_si256(x), scales)),
                              half(_mm512_extracti64x4_epi64(x, 1), scales + 8), 1);
  }

  static Octets LookUp(const uint8_t* table, Octets index) {
    __m512i result = _mm512_setzero_si512();
    __m512i rest = index;
    for (ptrdiff_t row = 0; row < 16; ++row) {
      const __m512i entries =
          _mm512_broadcast_i32x4(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table) + row));
      const __m512i selector = _mm512_adds_epu8(rest, _mm512_set1_epi8(0x70));
      result = _mm512_or_si512(result, _mm512_shuffle_epi8(entries, selector));
      rest = _mm512_sub_epi8(rest, _mm512_set1_epi8(16));
    }
    return result;
  }
};

}  // namespace bittrue::simd
