#include "layers/simd/instantiate.h"
#include "layers/simd/isa_avx512.h"

namespace bittrue::simd {

const Microkernels kAvx512Microkernels = Instantiate<Avx512>();

}  // namespace bittrue::simd
