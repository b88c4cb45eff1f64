#pragma once

#include "formats/tidl/network.h"

namespace bittrue::tidl {

void RequireWithin(int64_t value, std::string_view name, int64_t min, int64_t max);

// Fails unless the layer's parameters, inputs and outputs fit each other, so that kernels can trust
// them. The device's own limits are not checked: TI ships networks that exceed them.
void CheckLayer(const Layer& layer);

// Leaves CheckLayer() to the caller, so that it can go on after a layer that fails.
Network ReadUncheckedNetwork(ByteSpan file);

// Apart from the above, since TI ships a network with scales of 0, which can still be inspected.
void CheckScales(const Layer& layer);

}  // namespace bittrue::tidl
