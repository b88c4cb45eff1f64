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
};

}  // namespace

const Microkernels kNeonDotMicrokernels = Instantiate<NeonDot>();

}  // namespace bittrue::simd
