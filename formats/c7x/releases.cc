#include "formats/c7x/releases.h"

#include <fmt/core.h>

#include <algorithm>

namespace bittrue::c7x {
namespace {

const std::vector<Release>& Releases() {
  static const std::vector<size_t> kByCores = {94616, 189208, 378392};
  static const std::vector<Release> kAll = {
      {kVersion8_2, "8.2", {37256}},
      {kVersion9_0, "9.0", {37272}},
      {kVersion9_2, "9.2", {93976, 187928, 375832}},
      {kVersion10_0, "10.0", kByCores},
      {kVersion10_1, "10.1", kByCores},
      {kVersion11_0, "11.0", kByCores},
      {kVersion11_0_8, "11_00_08", kByCores},
      {kVersion11_1, "11_01_06", kByCores},
      {kVersion11_2, "11_02_02 to 11_02_04", {378392}},
      {0x20260423, "11_02_12", {}},
  };
  return kAll;
}

}  // namespace

const Release* FindRelease(uint32_t version) {
  const auto found = std::ranges::find(Releases(), version, &Release::version);
  return found == Releases().end() ? nullptr : &*found;
}

std::string DescribeVersion(uint32_t version) {
  const Release* release = FindRelease(version);
  if (release == nullptr) return fmt::format("{:#010x} (an unlisted release)", version);
  return fmt::format("{:#010x} (release {})", version, release->name);
}

std::string DescribeDescriptorSize(size_t bytes) {
  std::vector<std::string_view> names;
  for (const Release& release : Releases()) {
    if (std::ranges::count(release.descriptor_bytes, bytes) > 0) names.push_back(release.name);
  }
  if (names.empty()) return fmt::format("{} bytes (no listed release)", bytes);
  return fmt::format("{} bytes (release {}{})", bytes, names[0],
                     names.size() > 1 ? " or later" : "");
}

std::span<const Soc> Socs() {
  static const std::vector<Soc> kAll = {{"am62a", {}, 4, 1},
                                        {"am67a", {"j722s"}, 4, 2},
                                        {"am68a", {"j721s2"}, 1, 1},
                                        {"am68pa", {"tda4vm", "j721e"}, 0, 1},
                                        {"am69a", {"j784s4", "j742s2"}, 1, 4}};
  return kAll;
}

std::string DescribeDevice(int device) {
  return fmt::format("{} ({})", device,
                     device == 0   ? "TDA4VM"
                     : device <= 3 ? "a later TDA4, such as AM68A or AM69A"
                     : device == 4 ? "AM62A or AM67A"
                                   : "unlisted");
}

}  // namespace bittrue::c7x
