#include "base/hash.h"

// The newer EVP interface first loads its providers and configuration, which takes a millisecond.
#define OPENSSL_API_COMPAT 10101

#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <zlib.h>

#include <algorithm>
#include <array>

namespace bittrue {
namespace {

class Hasher {
 public:
  Hasher() { SHA256_Init(&context_); }

  void Add(ByteSpan bytes) { SHA256_Update(&context_, bytes.data(), bytes.size()); }

  std::string Finish() {
    std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
    SHA256_Final(digest.data(), &context_);
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  SHA256_CTX context_{};
};

}  // namespace

std::string Sha256(ByteSpan bytes) {
  Hasher hasher;
  hasher.Add(bytes);
  return hasher.Finish();
}

std::string Sha256OfFile(const Path& path) {
  const InputFile file(path);
  Hasher hasher;
  Bytes piece(std::min<size_t>(file.size(), 256 << 10));
  for (size_t at = 0; at < file.size(); at += piece.size()) {
    piece.resize(std::min(piece.size(), file.size() - at));
    file.Read(at, piece);
    hasher.Add(piece);
  }
  return hasher.Finish();
}

uint32_t Crc32(ByteSpan bytes) {
  return static_cast<uint32_t>(crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace bittrue
