#include "conformance/targets/tflite/kernel.h"

namespace bittrue::checks {

bool KernelCall::IsQuantized(const graph::Tensor& tensor) const {
  if (!tensor.info.quantized() || On(CpuRuntime::kLite)) return tensor.info.quantized();
  return std::ranges::none_of(Defects(tflite::Defect::kNoZeroPoint), [&](const auto& defect) {
    return &subgraph().tensors[defect.place.index] == &tensor;
  });
}

Affine KernelCall::Seen(const graph::Tensor& tensor) const {
  const bool hidden = On(CpuRuntime::kLite) && tensor.info.quantization.channels.size() > 1;
  return hidden || !IsQuantized(tensor) ? Affine{0, 0} : AffineOf(tensor);
}

}  // namespace bittrue::checks
