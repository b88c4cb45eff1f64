#include "sim/offload/onnx_source.h"

#include <algorithm>
#include <set>

#include "sim/onnx/onnx_model.h"

namespace bittrue::c7x {

std::shared_ptr<graph::Model> Surveyed(const std::shared_ptr<const graph::Model>& model,
                                       const std::map<int, Shape>& inputs) {
  const std::shared_ptr<const Program> survey = onnx::Survey(model, "", inputs);
  std::shared_ptr<graph::Model> copy = graph::EditableCopy(model);
  graph::Subgraph& main = copy->subgraphs[0];
  for (size_t k = 0; k < main.tensors.size(); ++k) {
    graph::Tensor& tensor = main.tensors[k];
    const ProgramTensor& found = survey->tensors[k];
    if (found.storage != Storage::kArena && found.storage != Storage::kConstant) continue;
    tensor.info = found.info;
    // An empty list would say that the shape is not known.
    tensor.dynamic.assign(std::max(found.info.rank(), 1), false);
    tensor.is_planar = found.storage == Storage::kArena && found.info.rank() == 4;
    if (found.storage == Storage::kConstant && tensor.data.empty())
      tensor.data = copy->storage.emplace_back(ToBytes(found.data));
  }
  std::set<int> wanted(main.outputs.begin(), main.outputs.end());
  const auto is_needed = [&](int tensor) {
    return wanted.contains(tensor) && survey->tensors[tensor].storage != Storage::kConstant;
  };
  std::vector<graph::Operator> nodes = std::exchange(main.operators, {});
  for (auto op = nodes.rbegin(); op != nodes.rend(); ++op) {
    if (!op->origin || std::ranges::none_of(op->outputs, is_needed)) continue;
    wanted.insert(op->inputs.begin(), op->inputs.end());
    const size_t number = op->origin->index;
    main.operators.resize(std::max(main.operators.size(), number + 1));
    main.operators[number] = std::move(*op);
  }
  return copy;
}

bool HasKnownShape(const graph::Tensor& tensor) {
  return !tensor.data.empty() ||
         (!tensor.dynamic.empty() && std::ranges::count(tensor.dynamic, true) == 0);
}

}  // namespace bittrue::c7x
