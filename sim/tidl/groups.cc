#include "sim/tidl/groups.h"

#include <functional>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::tidl {
namespace {

template <class Items, class Number>
std::string List(const Items& items, Number number) {
  std::vector<std::string> words;
  words.reserve(items.size());
  for (const auto& item : items) words.push_back(std::to_string(std::invoke(number, item)));
  return Join(words, ", ");
}

}  // namespace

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
          List(Groups(network), std::identity()), group.value_or(0));
  Require(!part.inputs.empty() && !part.outputs.empty(),
          "expected the layers to have inputs and outputs, found {} and {}", part.inputs.size(),
          part.outputs.size());
  return part;
}

void RequirePipeline(const Network& network) {
  constexpr size_t kMostTensors = 16;
  const std::set<int> groups = Groups(network);
  std::vector<Tensor> passed = SelectPart(network, {}).inputs;
  std::string source = "the network's input";
  for (const int group : groups) {
    Require(group == *groups.begin() || groups.contains(group - 1),
            "a pipeline needs group numbers that rise by 1, found {}",
            List(groups, std::identity()));
    const Part part = SelectPart(network, group);
    Require(List(part.inputs, &Tensor::id) == List(passed, &Tensor::id),
            "the groups cannot form a pipeline: group {} reads dataIds {}, but {} gives {}", group,
            List(part.inputs, &Tensor::id), source, List(passed, &Tensor::id));
    Require(part.outputs.size() <= kMostTensors, "group {} has {} outputs; a board passes on {}",
            group, part.outputs.size(), kMostTensors);
    passed = part.outputs;
    source = fmt::format("group {}", group);
  }
}

}  // namespace bittrue::tidl
