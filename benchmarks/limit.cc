#include "benchmarks/limit.h"

#include <benchmark/benchmark.h>

namespace bittrue {

#if defined(__x86_64__)

namespace {

// In assembly, so that no compiler hoists or merges the multiplications.
[[gnu::target("avx2")]] void MultiplyInRegisters(benchmark::State& state) {
  constexpr int kRounds = 10'000, kAccumulators = 12, kLanes = 16;
  while (state.KeepRunning()) {
    for (int round = 0; round < kRounds; ++round) {
      asm volatile(
          ".irp sum, 0,1,2,3,4,5,6,7,8,9,10,11\n"
          "vpmaddwd %%ymm13, %%ymm14, %%ymm12\n"
          "vpaddd %%ymm12, %%ymm\\sum, %%ymm\\sum\n"
          ".endr" ::
              : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                "xmm10", "xmm11", "xmm12");
    }
  }
  asm volatile("vzeroupper");
  state.SetItemsProcessed(state.iterations() * kRounds * kAccumulators * kLanes);
}

}  // namespace

void RegisterLimitBenchmark() {
  if (__builtin_cpu_supports("avx2")) {
    benchmark::RegisterBenchmark("multiply_limit", MultiplyInRegisters);
  }
}

#else

void RegisterLimitBenchmark() {}

#endif

}  // namespace bittrue
