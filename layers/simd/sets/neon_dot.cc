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
  static Sums AddNeighbours(Sums a, Sums b) { return vpaddq_s32(a, b); }
  static void StackQuads(const void* a, const void* b, const void* c, const void* d, Sums* quads) {
    const Words ab = LoadUnsigned(a) | LoadUnsigned(b) << 8;
    const Words cd = LoadUnsigned(c) | LoadUnsigned(d) << 8;
    quads[0] = InterleaveLow(ab, cd);
    quads[1] = InterleaveHigh(ab, cd);
  }
};

}  // namespace

const Microkernels kNeonDotMicrokernels = Instantiate<NeonDot>();

}  // namespace bittrue::simd
