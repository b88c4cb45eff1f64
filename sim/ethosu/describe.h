#pragma once

#include "sim/ethosu/assembly.h"

namespace bittrue::ethosu {

// Layer::describe for the layer of an assembly, with its stripes and slices joined. Unset
// where its operations are not one convolution or one scaled sum or product.
std::function<LayerDescription(const Session&)> Describer(const Program& program,
                                                          const Stream& stream,
                                                          const Assembly& assembly,
                                                          const Layer& layer);

}  // namespace bittrue::ethosu
