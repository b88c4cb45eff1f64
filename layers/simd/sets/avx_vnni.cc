#include "layers/simd/instantiate.h"
#include "layers/simd/isa_avx2.h"

namespace bittrue::simd {
namespace {

// The instructions of avx512_vnni.cc, on the processors that have them without AVX-512.
struct AvxVnni : Avx2 {
  static constexpr ElementType kQuadInput = ElementType::kUint8;

  static Sums AddPairs(Sums sum, Sums a, Sums b) {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.data) : "x"(a.data), "x"(b.data));
    return sum;
  }
  static Sums AddQuads(Sums sum, Sums inputs, Sums weights) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.data) : "x"(inputs.data), "x"(weights.data));
    return sum;
  }
  static Sums AddNeighbours(Sums a, Sums b) { return _mm256_hadd_epi32(a, b); }
  static void StackQuads(const void* a, const void* b, const void* c, const void* d, Sums* quads) {
    const auto load = [](const void* bytes) {
      return _mm256_permutevar8x32_epi32(_mm256_castsi128_si256(LoadHalf(bytes)),
                                         _mm256_setr_epi32(0, 2, 0, 0, 1, 3, 0, 0));
    };
    const __m256i ab = _mm256_unpacklo_epi8(load(a), load(b));
    const __m256i cd = _mm256_unpacklo_epi8(load(c), load(d));
    quads[0] = _mm256_unpacklo_epi16(ab, cd);
    quads[1] = _mm256_unpackhi_epi16(ab, cd);
  }
};

}  // namespace

const Microkernels kAvxVnniMicrokernels = Instantiate<AvxVnni>();

}  // namespace bittrue::simd
