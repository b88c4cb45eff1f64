// Layers. This folder takes a description of a layer, which is a plain struct that knows no file
// format, and gives a Kernel (kernel.h) that computes it. The lowerings in sim/ call it.
//
// Each description's header declares its RunReference(), whose plain loop is in reference/.
// Prepare() gives the fastest kernel with the same results: one from simd/, or the reference for a
// layer that the instruction set cannot do exactly.
#pragma once

#include "layers/convolution.h"
#include "layers/elementwise.h"
#include "layers/instruction_set.h"
#include "layers/pooling.h"
#include "layers/recurrent.h"
#include "layers/reduction.h"
#include "layers/resize.h"
#include "layers/unary.h"

namespace bittrue {

Kernel Prepare(Convolution layer, InstructionSet set);
Kernel Prepare(Lstm layer, InstructionSet set);
Kernel Prepare(Svdf layer, InstructionSet set);
Kernel Prepare(Pooling layer, InstructionSet set);
Kernel Prepare(QuantizedBinary layer, InstructionSet set);
Kernel Prepare(ScaledBinary layer, InstructionSet set);
Kernel Prepare(WeightedFold layer, InstructionSet set);
Kernel Prepare(ArgExtreme layer, InstructionSet set);
Kernel Prepare(BilinearResize layer, InstructionSet set);
Kernel Prepare(QuantizedReduction layer, InstructionSet set);
Kernel Prepare(Requantization layer, InstructionSet set);
Kernel Prepare(TableLookup layer, InstructionSet set);

// The other layers have only a reference kernel.
template <class Description>
Kernel Prepare(Description layer, InstructionSet /*set*/) {
  return ReferenceKernel(std::move(layer));
}

}  // namespace bittrue
