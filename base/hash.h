#pragma once

#include <string>

#include "base/files.h"

namespace bittrue {

// In lowercase hexadecimal.
std::string Sha256(ByteSpan bytes);
// Of a file of any size.
std::string Sha256OfFile(const Path& path);
// XXH3 of 128 bits. It is ten times as fast, and tells of any change that is not a forgery.
std::string Xxh128OfFile(const Path& path);

// As zlib, PNG and Ethernet define it.
uint32_t Crc32(ByteSpan bytes);

}  // namespace bittrue
