#pragma once

namespace bittrue {

// Registers `multiply_limit/<set>`, a bare loop of the widest multiply-add, for each set of x86.
void RegisterLimitBenchmarks();

}  // namespace bittrue
