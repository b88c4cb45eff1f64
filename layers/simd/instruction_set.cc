#include "layers/instruction_set.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "layers/simd/microkernels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace bittrue {
namespace {

struct BuiltSet {
  InstructionSet set;
  const simd::Microkernels* microkernels;
  bool runs_here;
};

std::vector<BuiltSet> DetectSets() {
  using enum InstructionSet;
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl");
  // Clang's builtin has no name for AVX-VNNI before version 18.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool avx_vnni = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & 16) != 0;
  return {{kSse41, &simd::kSse41Microkernels, __builtin_cpu_supports("sse4.1") != 0},
          {kAvx2, &simd::kAvx2Microkernels, avx2},
          {kAvxVnni, &simd::kAvxVnniMicrokernels, avx2 && avx_vnni},
          {kAvx512, &simd::kAvx512Microkernels, avx512},
          {kAvx512Vnni, &simd::kAvx512VnniMicrokernels,
           avx512 && __builtin_cpu_supports("avx512vnni")}};
#elif defined(__aarch64__)
  return {{kNeon, &simd::kNeonMicrokernels, true},
          {kNeonDot, &simd::kNeonDotMicrokernels, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0}};
#else
  return {};
#endif
}

// Narrowest first. Detected once, since CPUID is slow in a virtual machine.
const std::vector<BuiltSet>& RunnableSets() {
  static const std::vector<BuiltSet> kSets = [] {
    std::vector<BuiltSet> sets = DetectSets();
    std::erase_if(sets, [](const BuiltSet& built) { return !built.runs_here; });
    sets.insert(sets.begin(), {InstructionSet::kReference, nullptr, true});
    return sets;
  }();
  return kSets;
}

}  // namespace

std::string_view Name(InstructionSet set) {
  constexpr std::array<std::string_view, 8> kNames = {
      "reference", "sse4.1", "avx2", "neon", "avx-vnni", "avx512", "avx512-vnni", "neon-dot"};
  return kNames[static_cast<size_t>(set)];
}

const simd::Microkernels* simd::MicrokernelsFor(InstructionSet set) {
  for (const BuiltSet& built : RunnableSets()) {
    if (built.set == set) return built.microkernels;
  }
  return nullptr;
}

std::vector<InstructionSet> AvailableInstructionSets() {
  std::vector<InstructionSet> sets;
  for (const BuiltSet& built : RunnableSets()) sets.push_back(built.set);
  return sets;
}

InstructionSet FindInstructionSet(std::string_view name) {
  const auto spelling = [](std::string_view text) {
    std::string plain = Lowercase(text);
    std::erase_if(plain, [](char c) { return c == '.' || c == '_' || c == '-'; });
    return plain;
  };
  std::vector<std::string> names = {"auto"};
  for (const BuiltSet& built : RunnableSets()) {
    if (spelling(Name(built.set)) == spelling(name)) return built.set;
    names.emplace_back(Name(built.set));
  }
  Require(spelling(name) == "auto", "expected kernels that this machine runs ({}), found '{}'",
          Join(names, ", "), name);
  return RunnableSets().back().set;
}

}  // namespace bittrue
