#include "base/hash.h"

// The newer EVP interface first loads its providers and configuration, which takes a millisecond.
#define OPENSSL_API_COMPAT 10101

#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

namespace bittrue {
namespace {

class Sha256Hasher {
 public:
  Sha256Hasher() { SHA256_Init(&context_); }

  void Add(ByteSpan bytes) { SHA256_Update(&context_, bytes.data(), bytes.size()); }

  std::string Finish() {
    std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
    SHA256_Final(digest.data(), &context_);
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  SHA256_CTX context_{};
};

class Xxh128Hasher {
 public:
  Xxh128Hasher() {
    if (XXH3_128bits_reset(state_.get()) != XXH_OK) throw std::bad_alloc();
  }

  void Add(ByteSpan bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

  std::string Finish() {
    const XXH128_hash_t digest = XXH3_128bits_digest(state_.get());
    return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

template <class Hasher>
std::string HashOfFile(const Path& path) {
  constexpr size_t kPieceBytes = 256 << 10;
  const InputFile file(path);
  Hasher hasher;
  const auto buffer = std::make_unique_for_overwrite<std::array<uint8_t, kPieceBytes>>();
  for (size_t at = 0; at < file.size(); at += kPieceBytes) {
    const std::span<uint8_t> piece(buffer->data(), std::min(kPieceBytes, file.size() - at));
    file.Read(at, piece);
    hasher.Add(piece);
  }
  return hasher.Finish();
}

}  // namespace

std::string Sha256(ByteSpan bytes) {
  Sha256Hasher hasher;
  hasher.Add(bytes);
  return hasher.Finish();
}

std::string Sha256OfFile(const Path& path) { return HashOfFile<Sha256Hasher>(path); }

std::string Xxh128OfFile(const Path& path) { return HashOfFile<Xxh128Hasher>(path); }

uint32_t Crc32(ByteSpan bytes) {
  return static_cast<uint32_t>(crc32_z(0, bytes.data(), bytes.size()));
}

}  // namespace bittrue
