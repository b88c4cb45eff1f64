// Changes that leave a file sound enough to get past its reader's first checks.
#pragma once

#include "tools/fuzz/bundle.h"

namespace bittrue::fuzz {

// Changes one file, or now and then a name.
void Mutate(Bundle& files, unsigned seed);

}  // namespace bittrue::fuzz
