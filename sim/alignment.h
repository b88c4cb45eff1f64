// Which tensor of one program stands for which of another that should compute the same: a compiled
// model and its source, or two builds.
//
// Both run on probe inputs, and tensors with equal values pair up. Past a fault nothing is equal,
// so there a tensor pairs with a layer that has its weights or nearly its values, above all if the
// source, fed that tensor, reproduces a later one. A layer that was fused away stays unpaired.
#pragma once

#include <map>

#include "sim/inputs.h"

namespace bittrue {

// What a tensor held on the probes.
struct TracedValues {
  const Layer* layer = nullptr;        // Null for a model input.
  std::shared_ptr<const Bytes> first;  // In the first frame.
  size_t hash = 0;                     // Over all frames.
  bool varies = false;                 // A tensor of one repeated value tells nothing.
};

std::map<TensorId, TracedValues> TraceValues(const std::shared_ptr<const Program>& program,
                                             const Inputs& probes);

// For the source's layer outputs that have one, the other's tensor. Model outputs always do.
std::map<TensorId, TensorId> Align(const std::shared_ptr<const Program>& source,
                                   const std::shared_ptr<const Program>& other,
                                   const Inputs& probes);

}  // namespace bittrue
