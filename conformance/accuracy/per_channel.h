// A layer whose weights have one scale, quantised anew with a scale for each output channel.
#pragma once

#include "conformance/accuracy/pairing.h"
#include "sim/description.h"

namespace bittrue::accuracy {

struct PerChannelLayer {
  LayerDescription description;
  double spread = 1;  // The largest weight over that of the median channel.
};

// For the layer of tensor `id`, which `session` has just run. `exact` is a frame of the float
// model. Null unless its weights are the float layer's, rounded to one scale: any other difference
// between them would vanish too, and be taken for the want of scales.
std::optional<PerChannelLayer> WithScalePerChannel(const Pairing& pairing, TensorId id,
                                                   const Session& session, const Values& exact);

}  // namespace bittrue::accuracy
