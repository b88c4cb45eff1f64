// What the operations of one layer compute, with their stripes and slices joined.
#pragma once

#include "sim/ethosu/assembly.h"

namespace bittrue::ethosu {

// For a layer that runs only the assembly's operations. It is `given_constants` if some were copied
// to the memory that it reads.
Formula FormulaOf(const Stream& stream, const Assembly& assembly, bool given_constants);

// Unpacks it, up to any table. Unset unless it is a convolution of `input` whose stage the core
// has.
std::function<Convolution()> ConvolutionOf(const Stream& stream, const Assembly& assembly,
                                           const TensorInfo& input);

// Whether two operations do the same to their values, but for their windows' sizes, their weights
// and their scale records.
bool ComputeAlike(const Operation& a, const Operation& b);

// Whether every value of its one operand comes out as it went in.
bool IsCopy(const Operation& op);

}  // namespace bittrue::ethosu
