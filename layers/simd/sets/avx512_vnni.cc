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
};

}  // namespace

const Microkernels kAvx512VnniMicrokernels = Instantiate<Avx512Vnni>();

}  // namespace bittrue::simd
