#pragma once

namespace bittrue {

// Typical layers, on each available instruction set.
void RegisterKernelBenchmarks();

}  // namespace bittrue
