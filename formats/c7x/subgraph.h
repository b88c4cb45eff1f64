// All that a folder says about one subgraph's layers: from its net where that can be read, and
// otherwise from the text files.
//
// formats/c7x/ takes the artifacts that TI's compiler writes for C7x, and the traces of a run. It
// gives their layers, tensors and releases as plain structs. sim/c7x/ calls it to run a net, and
// conformance/targets/c7x/ to check a folder and to compare traces.
#pragma once

#include <memory>

#include "formats/c7x/descriptor.h"
#include "formats/c7x/folder.h"
#include "formats/c7x/text_files.h"

namespace bittrue::c7x {

// A layer with an output.
struct ListedLayer {
  int index = 0, id = 0;
  std::string op = "Layer";
  std::string name;
  std::vector<int> inputs;
  Shape shape;                   // Empty if unknown.
  std::optional<Tensor> tensor;  // Only a net gives types and scales.
  bool is_input = false;
};

struct Subgraph {
  SubgraphFiles files;
  std::shared_ptr<const Bytes> bytes;  // Of the net, which points into them.
  std::optional<Net> net;
  std::optional<Descriptor> descriptor;
  std::vector<ListedLayer> layers;    // In execution order.
  std::vector<Path> read;             // The files behind all this.
  std::vector<std::string> warnings;  // About companions that were left aside.

  bool has_layer_table() const { return net && !net->layers.empty(); }
  std::string NameOf(int id) const;
};

// Fails on a damaged net.
Subgraph ReadSubgraph(const SubgraphFiles& files);
// Of a net file, a layer_info.txt, or a folder that holds any of these or descriptors.
std::vector<Subgraph> ReadSubgraphs(const Path& path);
// Whether `path` is a net or an artifacts folder.
bool IsNetOrFolder(const Path& path);

// Each is empty if the file describes that net, and otherwise gives the first difference.
std::string Disagreement(const std::vector<NamedLayer>& rows, const Net& net);
std::string Disagreement(const Descriptor& descriptor, const Net& net);

}  // namespace bittrue::c7x
