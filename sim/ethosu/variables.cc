#include "sim/ethosu/variables.h"

#include <algorithm>
#include <set>

namespace bittrue::ethosu {
namespace {

bool IsUnknownVariable(const graph::Tensor& tensor) {
  return tensor.is_variable && tensor.info.type == ElementType::kInt8 && !tensor.info.quantized();
}

}  // namespace

bool HasUnknownVariables(const graph::Model& model) {
  return std::ranges::any_of(model.subgraphs[0].tensors, IsUnknownVariable);
}

std::shared_ptr<const graph::Model> WithVariablesOf(
    const Program& source, const std::shared_ptr<const graph::Model>& model) {
  const std::shared_ptr<graph::Model> copy = graph::EditableCopy(model);
  for (graph::Tensor& tensor : copy->subgraphs[0].tensors) {
    if (!IsUnknownVariable(tensor)) continue;
    std::set<int32_t> zero_points;
    for (const ProgramTensor& other : source.tensors) {
      const TensorInfo& info = other.info;
      if (other.storage != Storage::kState || info.type != ElementType::kInt8 ||
          !info.quantized() || info.elements() != tensor.info.elements())
        continue;
      zero_points.insert(info.quantization.channels[0].zero_point);
      tensor.info.quantization = info.quantization;
    }
    if (zero_points.size() != 1) tensor.info.quantization = {};
  }
  return copy;
}

}  // namespace bittrue::ethosu
