// Which operators of a source model each net of an artifacts folder stands for, and which of the
// model's tensors it exchanges with the CPU. An ONNX model must be as Surveyed() gives it.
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

// For each subgraph in onnxrtMetaData.txt, the nodes between the tensors that it names. The numbers
// in allowedNode.txt are of no use: they count the nodes of a graph that the runtime has rewritten.
// Fails unless `graph` fits.
NodeGroups NodesOfSubgraphs(const graph::Subgraph& graph, const OnnxMetadata& metadata,
                            const std::optional<NodeGroups>& allowed);

// Fails unless the descriptor has the inputs and outputs of those nodes.
void RequireEnds(const graph::Subgraph& graph, const std::string& subgraph,
                 const Descriptor& descriptor, const std::vector<int>& nodes);

// By tensor, whether its values depend on the model's inputs or state.
std::vector<bool> VariableTensors(const graph::Subgraph& graph);

}  // namespace bittrue::c7x
