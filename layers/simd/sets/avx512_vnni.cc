#include "layers/simd/instantiate.h"
#include "layers/simd/isa_avx512.h"

namespace bittrue::simd {
namespace {

// VPDPWSSD and VPDPBUSD wrap. Only their forms that end in S saturate.
struct Avx512Vnni : Avx512 {
  static constexpr ElementType kQuadInput = ElementType::kUint8;

  static Sums AddPairs(Sums sum, Sums a, Sums b) { return _mm512_dpwssd_epi32(sum, a, b); }
  static Sums AddQuads(Sums sum, Sums inputs, Sums weights) {
    return _mm512_dpbusd_epi32(sum, inputs, weights);
  }
  // Puts a byte from memory in each lane, at `place`. The places before it stay, and those after
  // it are unspecified.
  static Sums PutInQuads(Sums quads, const void* bytes, int place) {
    const __m512i all = _mm512_broadcast_i32x4(_mm_loadu_si128(static_cast<const __m128i*>(bytes)));
    const __m512i own =
        _mm512_mullo_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                           _mm512_set1_epi32(0x01010101));
    if (place == 0) return _mm512_shuffle_epi8(all, own);
    return _mm512_mask_shuffle_epi8(quads, 0x1111111111111111U << place, all, own);
  }
};

}  // namespace

const Microkernels kAvx512VnniMicrokernels = Instantiate<Avx512Vnni>();

}  // namespace bittrue::simd
