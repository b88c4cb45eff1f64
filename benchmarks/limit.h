#pragma once

namespace bittrue {

// Registers `multiply_limit`, a bare loop of vpmaddwd and vpaddd, on a processor with AVX2.
void RegisterLimitBenchmark();

}  // namespace bittrue
