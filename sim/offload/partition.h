// Which operators of a TFLite model each net of an artifacts folder stands for, and which of the
// model's tensors it exchanges with the CPU.
#pragma once

#include <set>

#include "formats/c7x/subgraph.h"
#include "formats/graph/model.h"

namespace bittrue::c7x {

struct Offload {
  Subgraph subgraph;
  std::vector<int> nodes;            // The source's operators, in rising order.
  std::vector<int> inputs, outputs;  // The source's tensors, in the descriptor's order.
  int first_index = 0;               // Is added to the net's layer indices and data ids.
};

struct Partition {
  std::vector<Offload> offloads;  // In the order in which they run.
  // The source with one operator in place of each offload's nodes. The others keep their `origin`.
  std::shared_ptr<const graph::Model> graph;
  std::vector<Path> read;
  std::vector<std::string> warnings;
};

inline constexpr std::string_view kOffloadOperator = "TIDL subgraph";

// `artifacts` is a folder, or a net that no allowedNode.txt goes with. Fails unless `source` fits.
Partition ReadPartition(const Path& artifacts, const std::shared_ptr<const graph::Model>& source);

// The tensors that leave a group of operators. A TFLite subgraph is named after the last.
std::set<int> OutputsOfNodes(const graph::Subgraph& graph, const std::vector<int>& nodes);

// The operators that lead to a descriptor's outputs from its inputs, which it names. Fails if the
// graph lacks an output.
std::vector<int> NodesBehind(const graph::Subgraph& graph, const Descriptor& descriptor);

// By tensor, whether its values depend on the model's inputs or state.
std::vector<bool> VariableTensors(const graph::Subgraph& graph);

}  // namespace bittrue::c7x
