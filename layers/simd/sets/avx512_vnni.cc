#include "layers/simd/instantiate.h"
#include "layers/simd/isa_avx512.h"

namespace bittrue::simd {
namespace {

// VPDPWSSD and VPDPBUSD wrap. Only their forms that end in S saturate.
struct Avx512Vnni : Avx512 {
  static constexpr ElementType kQuadInput = ElementType::kUint8;

  static Sums AddPairs(Sums sum, Sums a, Sums b) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
    return sum;
  }
  static Sums AddQuads(Sums sum, Sums inputs, Sums weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.data) : "v"(inputs.data), "v"(weights.data));
    return sum;
  }
  // (a0 + a1, a2 + a3, b0 + b1, b2 + b3), in each four lanes.
  static Sums AddNeighbours(Sums a, Sums b) {
    const __m512 x = _mm512_castsi512_ps(a), y = _mm512_castsi512_ps(b);
    return _mm512_add_epi32(_mm512_castps_si512(_mm512_shuffle_ps(x, y, 0x88)),
                            _mm512_castps_si512(_mm512_shuffle_ps(x, y, 0xDD)));
  }
  // The quads (a[i], b[i], c[i], d[i]) of a block of bytes each.
  static void StackQuads(const void* a, const void* b, const void* c, const void* d, Sums* quads) {
    const auto load = [](const void* bytes) {
      return _mm512_permutexvar_epi32(
          _mm512_setr_epi32(0, 4, 0, 0, 1, 5, 0, 0, 2, 6, 0, 0, 3, 7, 0, 0),
          _mm512_castsi256_si512(LoadHalf(bytes)));
    };
    const __m512i ab = _mm512_unpacklo_epi8(load(a), load(b));
    const __m512i cd = _mm512_unpacklo_epi8(load(c), load(d));
    quads[0] = _mm512_unpacklo_epi16(ab, cd);
    quads[1] = _mm512_unpackhi_epi16(ab, cd);
  }
};

}  // namespace

const Microkernels kAvx512VnniMicrokernels = Instantiate<Avx512Vnni>();

}  // namespace bittrue::simd
