// From a description to the fastest kernel that gives the reference's results. A layer that an
// instruction set cannot do exactly gets the reference kernel.
#pragma once

#include "layers/convolution.h"
#include "layers/elementwise.h"
#include "layers/instruction_set.h"
#include "layers/pooling.h"
#include "layers/recurrent.h"
#include "layers/unary.h"

namespace bittrue {

Kernel Prepare(Convolution layer, InstructionSet set);
Kernel Prepare(Lstm layer, InstructionSet set);
Kernel Prepare(Svdf layer, InstructionSet set);
Kernel Prepare(Pooling layer, InstructionSet set);
Kernel Prepare(QuantizedBinary layer, InstructionSet set);
Kernel Prepare(ScaledBinary layer, InstructionSet set);
Kernel Prepare(Requantization layer, InstructionSet set);
Kernel Prepare(TableLookup layer, InstructionSet set);

// The other layers have only a reference kernel.
template <class Description>
Kernel Prepare(Description layer, InstructionSet /*set*/) {
  return ReferenceKernel(std::move(layer));
}

}  // namespace bittrue
