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

bool KernelCall::IsOutputTypeReliedOn() const {
  const std::string stored = TypeOf(Out());
  std::set<int> retyped(op().outputs.begin(), op().outputs.end());
  for (int later = index() + 1; later < std::ssize(subgraph().operators); ++later) {
    const Node reader(model(), graph(), later);
    bool reads = false, has_other = false;
    for (const int input : reader.DataInputs()) {
      const bool is_retyped = retyped.contains(reader.op().inputs[input]);
      reads |= is_retyped;
      has_other |= !is_retyped && TypeOf(reader.In(input)) == stored;
    }
    if (!reads) continue;
    if (has_other) return true;
    if (TypeOf(reader.Out()) != stored || reader.IsCustom() ||
        reader.Is("ARG_MAX ARG_MIN CAST DEQUANTIZE QUANTIZE SHAPE"))
      continue;
    if (!reader.Is(kSetOutputType)) return true;
    retyped.insert(reader.op().outputs.begin(), reader.op().outputs.end());
  }
  return false;
}

}  // namespace bittrue::checks
