#include "layers/simd/instantiate.h"
#include "layers/simd/isa_avx2.h"

namespace bittrue::simd {

const Microkernels kAvx2Microkernels = Instantiate<Avx2>();

}  // namespace bittrue::simd
