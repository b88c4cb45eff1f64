// Reading the operands that kernels.h describes.
#pragma once

#include "formats/tidl/network.h"
#include "layers/planar.h"
#include "sim/dynamic_scales.h"

namespace bittrue::tidl {

inline ByteView InputValues(const Layer& layer, const Operands& operands, size_t index = 0) {
  return {operands.inputs[index], layer.inputs[index].type};
}

inline int64_t InputScale(const Layer& layer, const Operands& operands, size_t index = 0) {
  return operands.Input<ScaleRecord>(layer.inputs.size() + index)->q;
}

inline std::span<uint8_t> OutputBytes(const Layer& layer, const Operands& operands) {
  return {operands.Output<uint8_t>(), static_cast<size_t>(layer.outputs[0].elements())};
}

// Stores the inputs one after another, each times its factor.
inline void StoreJoined(const Layer& layer, const Operands& operands, const MeasuredStage& stage,
                        std::span<const int64_t> factors) {
  std::span<uint8_t> rest = OutputBytes(layer, operands);
  for (size_t k = 0; k < layer.inputs.size(); ++k) {
    const int64_t count = layer.inputs[k].elements();
    stage.Store(rest.first(count), [input = InputValues(layer, operands, k),
                                    factor = factors[k]](size_t i) { return input[i] * factor; });
    rest = rest.subspan(count);
  }
}

}  // namespace bittrue::tidl
