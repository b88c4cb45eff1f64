// Drivers pack a layer's constants once and then feed its microkernels. Each returns null for a
// layer that the microkernels cannot do exactly.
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
std::optional<Kernel> Vectorize(const Requantization& layer, const Microkernels& microkernels);
std::optional<Kernel> Vectorize(const TableLookup& layer, const Microkernels& microkernels);

}  // namespace bittrue::simd
