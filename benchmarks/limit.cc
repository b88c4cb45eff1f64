#include "benchmarks/limit.h"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "layers/instruction_set.h"

namespace bittrue {
namespace {

constexpr int kRounds = 10'000, kSums = 12;

// One multiply-add into each sum. In assembly, so that no compiler hoists or merges them.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is text.
#define BITTRUE_EACH_SUM(instructions)                                                       \
  for (int round = 0; round < kRounds; ++round)                                              \
  asm volatile(".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11\n" instructions "\n.endr" ::             \
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                     "xmm9", "xmm10", "xmm11", "xmm12")

// Runs the widest multiply-add that the set's kernels use. Returns the products in one of them, or
// 0 for a set that has no such loop.
int MultiplyInRegisters([[maybe_unused]] InstructionSet set) {
#if defined(__x86_64__)
  switch (set) {
    case InstructionSet::kSse41:
      BITTRUE_EACH_SUM(
          "movdqa %%xmm13, %%xmm12; pmaddwd %%xmm14, %%xmm12; paddd %%xmm12, %%xmm\\sum");
      return 8;
    case InstructionSet::kAvx2:
      BITTRUE_EACH_SUM(
          "vpmaddwd %%ymm13, %%ymm14, %%ymm12; vpaddd %%ymm12, %%ymm\\sum, %%ymm\\sum");
      return 16;
    case InstructionSet::kAvxVnni:
      BITTRUE_EACH_SUM("%{vex%} vpdpbusd %%ymm13, %%ymm14, %%ymm\\sum");
      return 32;
    case InstructionSet::kAvx512:
      BITTRUE_EACH_SUM(
          "vpmaddwd %%zmm13, %%zmm14, %%zmm12; vpaddd %%zmm12, %%zmm\\sum, %%zmm\\sum");
      return 32;
    case InstructionSet::kAvx512Vnni:
      BITTRUE_EACH_SUM("vpdpbusd %%zmm13, %%zmm14, %%zmm\\sum");
      return 64;
    default:
      break;
  }
#endif
  return 0;
}

void MeasureLimit(benchmark::State& state, InstructionSet set) {
  int64_t products = 0;
  while (state.KeepRunning()) products += MultiplyInRegisters(set);
  state.SetItemsProcessed(products * kRounds * kSums);
}

}  // namespace

void RegisterLimitBenchmarks() {
  for (const InstructionSet set : AvailableInstructionSets()) {
    if (MultiplyInRegisters(set) == 0) continue;
    benchmark::RegisterBenchmark(fmt::format("multiply_limit/{}", Name(set)).c_str(), MeasureLimit,
                                 set);
  }
}

}  // namespace bittrue
