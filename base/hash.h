#pragma once

#include <string>

#include "base/bytes.h"

namespace bittrue {

// In lowercase hexadecimal.
std::string Sha256(ByteSpan bytes);

}  // namespace bittrue
