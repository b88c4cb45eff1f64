// Which values a tensor can hold. A compiler may rely on that, as when a table follows a RELU.
#pragma once

#include "conformance/verify/groups.h"

namespace bittrue::verify {

// For a tensor of up to 16 bits. It holds them all, and may hold more.
Range ValuesOf(TensorId id, Side& side);

}  // namespace bittrue::verify
