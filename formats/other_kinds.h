// Files that users take for models, and that bittrue does not read.
#pragma once

#include "base/bytes.h"

namespace bittrue {

// Fails for such a file, and says what it is and what to give in its place.
void RefuseOtherKinds(ByteSpan file);

}  // namespace bittrue
