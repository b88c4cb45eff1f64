#include "layers/simd/instantiate.h"
#include "layers/simd/isa_sse41.h"

namespace bittrue::simd {

const Microkernels kSse41Microkernels = Instantiate<Sse41>();

}  // namespace bittrue::simd
