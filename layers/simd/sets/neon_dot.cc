#include "layers/simd/instantiate.h"
#include "layers/simd/isa_neon.h"

namespace bittrue::simd {
namespace {

// SDOT wraps.
struct NeonDot : Neon {
  static constexpr ElementType kQuadInput = ElementType::kInt8;

  static Sums AddQuads(Sums sum, Sums inputs, Sums weights) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(inputs), vreinterpretq_s8_s32(weights));
  }
  static Sums PutInQuads(Sums quads, const void* bytes, int place) {
    const Sums lanes = WidenLow(LoadUnsigned(bytes));
    return place == 0 ? lanes : quads | lanes << 8 * place;
  }
};

}  // namespace

const Microkernels kNeonDotMicrokernels = Instantiate<NeonDot>();

}  // namespace bittrue::simd
