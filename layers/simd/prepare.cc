#include "layers/prepare.h"

#include "layers/simd/drivers.h"

namespace bittrue {
namespace {

template <class Description>
Kernel Fastest(Description& layer, InstructionSet set) {
  if (const simd::Microkernels* microkernels = simd::MicrokernelsFor(set)) {
    if (std::optional<Kernel> kernel = simd::Vectorize(layer, *microkernels)) {
      return std::move(*kernel);
    }
  }
  return ReferenceKernel(std::move(layer));
}

}  // namespace

Kernel Prepare(Convolution layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(Lstm layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(Svdf layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(Pooling layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(QuantizedBinary layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(ScaledBinary layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(WeightedFold layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(ArgExtreme layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(BilinearResize layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(QuantizedReduction layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(Requantization layer, InstructionSet set) { return Fastest(layer, set); }
Kernel Prepare(TableLookup layer, InstructionSet set) { return Fastest(layer, set); }

}  // namespace bittrue
