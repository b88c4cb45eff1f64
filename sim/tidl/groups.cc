#include "sim/tidl/groups.h"

#include <fmt/format.h>

#include "base/error.h"

namespace bittrue::tidl {

std::vector<std::string> AssignGroups(Network& network, const std::map<int, int>& layer_groups) {
  std::vector<std::string> warnings;
  for (const auto& [index, group] : layer_groups) {
    if (index < 0 || index >= std::ssize(network.layers) ||
        network.layers[index].type == LayerType::kData) {
      warnings.push_back(fmt::format(
          "layerIndex2LayerGroupId: there is no computing layer {}, so its pair is ignored",
          index));
      continue;
    }
    Require(group > 0, "layerIndex2LayerGroupId: expected a group above 0 for layer {}, found {}",
            index, group);
    network.layers[index].group = group;
  }
  return warnings;
}

std::set<int> Groups(const Network& network) {
  std::set<int> groups;
  for (const Layer& layer : network.layers) {
    if (layer.type != LayerType::kData) groups.insert(layer.group);
  }
  return groups;
}

Part SelectPart(const Network& network, std::optional<int> group) {
  const auto is_inside = [&](const Layer& layer) {
    return layer.type != LayerType::kData && layer.group == group.value_or(layer.group);
  };
  std::set<int> read_inside, read_outside;
  for (const Layer& layer : network.layers) {
    for (const Tensor& input : layer.inputs) {
      (is_inside(layer) ? read_inside : read_outside).insert(input.id);
    }
  }
  Part part;
  for (const Layer& layer : network.layers) {
    const bool inside = is_inside(layer);
    if (inside) part.layers.push_back(&layer);
    for (const Tensor& tensor : layer.outputs) {
      if (inside && read_outside.contains(tensor.id)) part.outputs.push_back(tensor);
      if (!inside && read_inside.contains(tensor.id)) part.inputs.push_back(tensor);
    }
  }
  Require(!Groups(network).empty(), "the network has no computing layer");
  Require(!part.layers.empty(), "expected one of the network's layer groups ({}), found {}",
          fmt::join(Groups(network), ", "), group.value_or(0));
  Require(!part.inputs.empty() && !part.outputs.empty(),
          "expected the layers to have inputs and outputs, found {} and {}", part.inputs.size(),
          part.outputs.size());
  return part;
}

void RequirePipeline(const Network& network) {
  const std::set<int> groups = Groups(network);
  std::vector<Tensor> passed = SelectPart(network, {}).inputs;
  std::string source = "the network's input";
  for (const int group : groups) {
    Require(group == *groups.begin() || groups.contains(group - 1),
            "a pipeline needs group numbers that rise by 1, found {}", fmt::join(groups, ", "));
    const Part part = SelectPart(network, group);
    Require(DataIds(part.inputs) == DataIds(passed),
            "the groups cannot form a pipeline: group {} reads dataIds {}, but {} gives {}", group,
            DataIds(part.inputs), source, DataIds(passed));
    Require(std::ssize(part.outputs) <= kTensorSlots,
            "group {} has {} outputs; a board passes on {}", group, part.outputs.size(),
            kTensorSlots);
    passed = part.outputs;
    source = fmt::format("group {}", group);
  }
}

}  // namespace bittrue::tidl
