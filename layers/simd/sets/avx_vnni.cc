#include "layers/simd/instantiate.h"
#include "layers/simd/isa_avx2.h"

namespace bittrue::simd {
namespace {

// The instructions of avx512_vnni.cc, on the processors that have them without AVX-512.
struct AvxVnni : Avx2 {
  static constexpr ElementType kQuadInput = ElementType::kUint8;

  static Sums AddPairs(Sums sum, Sums a, Sums b) { return _mm256_dpwssd_avx_epi32(sum, a, b); }
  static Sums AddQuads(Sums sum, Sums inputs, Sums weights) {
    return _mm256_dpbusd_avx_epi32(sum, inputs, weights);
  }
  static Sums PutInQuads(Sums quads, const void* bytes, int place) {
    const Sums lanes = _mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(bytes)));
    return place == 0 ? lanes : quads | lanes << 8 * place;
  }
};

}  // namespace

const Microkernels kAvxVnniMicrokernels = Instantiate<AvxVnni>();

}  // namespace bittrue::simd
