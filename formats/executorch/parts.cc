#include "formats/executorch/parts.h"

#include <algorithm>
#include <set>

#include "formats/ethosu/containers.h"
#include "formats/executorch/reader.h"

namespace bittrue::executorch {

std::shared_ptr<const graph::Model> DelegatesAlone(
    const std::shared_ptr<const graph::Model>& model) {
  const std::shared_ptr<graph::Model> rest = graph::EditableCopy(model);
  graph::Subgraph& graph = rest->subgraphs[0];
  std::set<int> from_cpu(graph.inputs.begin(), graph.inputs.end());
  std::set<int> to_cpu(graph.outputs.begin(), graph.outputs.end());
  std::erase_if(graph.operators, [&](const graph::Operator& op) {
    if (!IsKernel(op) && op.name != kView) return false;
    from_cpu.insert(op.outputs.begin(), op.outputs.end());
    to_cpu.insert(op.inputs.begin(), op.inputs.end());
    return true;
  });
  graph.inputs.clear();
  graph.outputs.clear();
  for (const graph::Operator& op : graph.operators) {
    for (const int tensor : op.inputs) {
      if (from_cpu.erase(tensor) > 0) graph.inputs.push_back(tensor);
    }
    for (const int tensor : op.outputs) {
      if (to_cpu.contains(tensor)) graph.outputs.push_back(tensor);
    }
  }
  rest->tests = {};
  rest->notes = {
      "an operator on the CPU cannot be simulated, so each delegate runs on inputs of its own"};
  return rest;
}

std::shared_ptr<const graph::Model> WithoutLostOutputs(
    const std::shared_ptr<const graph::Model>& model) {
  std::set<int> lost;
  const auto is_lost = [&](int tensor) { return lost.contains(tensor); };
  const auto rests_on_one = [&](const graph::Operator& op) {
    return IsLostOutput(op) || std::ranges::any_of(op.inputs, is_lost);
  };
  for (const graph::Operator& op : model->subgraphs[0].operators) {
    if (!rests_on_one(op)) continue;
    if (op.name == ethosu::kOperatorName || op.outputs.empty()) return model;
    lost.insert(op.outputs.begin(), op.outputs.end());
  }
  if (std::ranges::none_of(model->subgraphs[0].outputs, is_lost)) return model;
  const std::shared_ptr<graph::Model> rest = graph::EditableCopy(model);
  std::erase_if(rest->subgraphs[0].operators, rests_on_one);
  std::erase_if(rest->subgraphs[0].outputs, is_lost);
  return rest;
}

}  // namespace bittrue::executorch
