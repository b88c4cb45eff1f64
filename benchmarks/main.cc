// Usage: bittrue_benchmarks [Google Benchmark's options] [MODEL...]
//        bittrue_benchmarks --layers MODEL
#include <benchmark/benchmark.h>

#include <random>

#include "base/error.h"
#include "benchmarks/kernels.h"
#include "benchmarks/limit.h"
#include "benchmarks/profile.h"
#include "sim/load/load.h"
#include "sim/session.h"

namespace bittrue {
namespace {

// Bytes are noise, since a sum is computed twice where its estimate is in doubt.
void MeasureModel(benchmark::State& state, const Path& path, InstructionSet set) {
  try {
    Session session(LoadModel(path)->Compile({.kernels = set}));
    for (size_t k = 0; k < session.program().inputs.size(); ++k) {
      if (SizeOf(session.program().info(session.program().inputs[k]).type) == 1)
        std::ranges::generate(session.Input(k), std::minstd_rand(1));
    }
    session.Run();  // The first frame also waits for fresh memory.
    while (state.KeepRunning()) session.Run();
    state.SetItemsProcessed(state.iterations() * session.program().macs());
  } catch (const Error& error) {
    state.SkipWithError(error.what());
  }
}

}  // namespace
}  // namespace bittrue

int main(int argc, char** argv) {
  using namespace bittrue;
  benchmark::Initialize(&argc, argv);
  if (argc == 3 && std::string_view(argv[1]) == "--layers") {
    try {
      PrintProfile(LoadModel(argv[2])->Compile({.kernels = FindInstructionSet("auto")}));
      return 0;
    } catch (const Error& error) {
      fmt::print(stderr, "{}\n", error.what());
      return 2;
    }
  }
  if (argc == 1) {
    RegisterLimitBenchmarks();
    RegisterKernelBenchmarks();
  }
  for (const Path path : std::span(argv + 1, argc - 1)) {
    for (const InstructionSet set : AvailableInstructionSets()) {
      benchmark::RegisterBenchmark(fmt::format("{}/{}", path.string(), Name(set)).c_str(),
                                   MeasureModel, path, set)
          ->Unit(benchmark::kMillisecond);
    }
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
