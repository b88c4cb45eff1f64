#include "layers/simd/instantiate.h"
#include "layers/simd/isa_neon.h"

namespace bittrue::simd {

const Microkernels kNeonMicrokernels = Instantiate<Neon>();

}  // namespace bittrue::simd
