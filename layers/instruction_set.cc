#include "layers/instruction_set.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "layers/simd/microkernels.h"

namespace bittrue {

std::string_view Name(InstructionSet set) {
  constexpr std::array<std::string_view, 4> kNames = {"reference", "sse4.1", "avx2", "neon"};
  return kNames[static_cast<size_t>(set)];
}

const simd::Microkernels* simd::MicrokernelsFor(InstructionSet set) {
#if defined(__x86_64__)
  if (set == InstructionSet::kSse41 && __builtin_cpu_supports("sse4.1")) return &kSse41Microkernels;
  if (set == InstructionSet::kAvx2 && __builtin_cpu_supports("avx2")) return &kAvx2Microkernels;
#elif defined(__aarch64__)
  if (set == InstructionSet::kNeon) return &kNeonMicrokernels;
#else
  static_cast<void>(set);
#endif
  return nullptr;
}

std::vector<InstructionSet> AvailableInstructionSets() {
  using enum InstructionSet;
  std::vector<InstructionSet> sets = {kReference};
  for (const InstructionSet set : {kSse41, kAvx2, kNeon}) {
    if (simd::MicrokernelsFor(set) != nullptr) sets.push_back(set);
  }
  return sets;
}

InstructionSet FindInstructionSet(std::string_view name) {
  const auto spelling = [](std::string_view text) {
    std::string plain = Lowercase(text);
    std::erase_if(plain, [](char c) { return c == '.' || c == '_' || c == '-'; });
    return plain;
  };
  const std::vector<InstructionSet> sets = AvailableInstructionSets();
  if (spelling(name) == "auto") return sets.back();
  std::vector<std::string> names = {"auto"};
  for (const InstructionSet set : sets) {
    if (spelling(Name(set)) == spelling(name)) return set;
    names.emplace_back(Name(set));
  }
  Fail("expected kernels that this machine runs ({}), found '{}'", Join(names, ", "), name);
}

}  // namespace bittrue
