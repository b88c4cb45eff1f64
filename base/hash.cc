#include "base/hash.h"

#include <openssl/sha.h>
#include <zlib.h>

#include <array>

#include "base/error.h"

namespace bittrue {

std::string Sha256(ByteSpan bytes) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  Require(SHA256(bytes.data(), bytes.size(), digest.data()) != nullptr,
          "OpenSSL offers no SHA-256");
  std::string text;
  for (const uint8_t byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

uint32_t Crc32(ByteSpan bytes) {
  return static_cast<uint32_t>(crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace bittrue
