#pragma once

#include <string>

#include "base/bytes.h"

namespace bittrue {

// In lowercase hexadecimal.
std::string Sha256(ByteSpan bytes);

// As zlib, PNG and Ethernet define it.
uint32_t Crc32(ByteSpan bytes);

}  // namespace bittrue
