// What a net's version word and device number stand for.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bittrue::c7x {

inline constexpr uint32_t kVersion8_2 = 0x20211201;
inline constexpr uint32_t kVersion9_0 = 0x20230802;
inline constexpr uint32_t kVersion9_2 = 0x20240401;
inline constexpr uint32_t kVersion10_0 = 0x20240719;
inline constexpr uint32_t kVersion10_1 = 0x20241120;
inline constexpr uint32_t kVersion11_0 = 0x20250429;
inline constexpr uint32_t kVersion11_0_8 = 0x20250630;
inline constexpr uint32_t kVersion11_1 = 0x20250821;
inline constexpr uint32_t kVersion11_2 = 0x20251208;

struct Release {
  uint32_t version = 0;
  std::string_view name;
  // One size, or one each for 1, 2 and 4 cores. None where no size is known.
  std::vector<size_t> descriptor_bytes;
};

// Null for a word that is not listed: patch releases add words.
const Release* FindRelease(uint32_t version);
// "0x20230802 (release 9.0)"
std::string DescribeVersion(uint32_t version);
// "37256 bytes (release 8.2)"
std::string DescribeDescriptorSize(size_t bytes);

struct Soc {
  std::string_view name;
  std::vector<std::string_view> aliases;
  int device = 0;
  int cores = 1;

  bool is_first_generation() const { return device == 0; }
  bool has_small_accelerator() const { return device == 4; }
};

std::span<const Soc> Socs();
// "0 (TDA4VM)"
std::string DescribeDevice(int device);

}  // namespace bittrue::c7x
