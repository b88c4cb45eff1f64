// The fast kernels. This folder takes a description and one instruction set's microkernels, and
// gives a Kernel with the reference's results, or null for a layer that they cannot do exactly.
// Prepare() in layers/prepare.h calls it, and nothing outside layers/ but the benchmarks.
//
// A driver packs the layer's constants once, and then feeds the microkernels (microkernels.h).
// Those are written once over xsimd, and sets/ compiles them for each instruction set.
#pragma once

#include <optional>

#include "layers/prepare.h"
#include "layers/simd/microkernels.h"

namespace bittrue::simd {

std::optional<Kernel> Vectorize(const Convolution& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(Lstm layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(Svdf layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const Pooling& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const QuantizedBinary& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const ScaledBinary& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const WeightedFold& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const ArgExtreme& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const BilinearResize& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const QuantizedReduction& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const Requantization& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const TableLookup& layer, const Microkernels& microkernels);

}  // namespace bittrue::simd
