// Layer groups: the parts of a network that different cores run.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "formats/tidl/network.h"

namespace bittrue::tidl {

// Applies layerIndex2LayerGroupId. Returns a warning for each pair that has no effect.
std::vector<std::string> AssignGroups(Network& network, const std::map<int, int>& layer_groups);

// Of the computing layers.
std::set<int> Groups(const Network& network);

// Some computing layers, and the tensors that cross their boundary in the order of their producers.
struct Part {
  std::vector<const Layer*> layers;
  std::vector<Tensor> inputs, outputs;
};

// One group, or else all computing layers.
Part SelectPart(const Network& network, std::optional<int> group);

// Fails unless the groups can be chained. Tensors pass from stage to stage by position alone.
void RequirePipeline(const Network& network);

}  // namespace bittrue::tidl
