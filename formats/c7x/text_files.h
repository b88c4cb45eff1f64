// The text files that the compiler leaves beside its nets.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "quant/tensor.h"

namespace bittrue::c7x {

// allowedNode.txt: for each subgraph, the indices of its nodes in the source graph.
using NodeGroups = std::vector<std::vector<int>>;
NodeGroups ReadAllowedNodes(const Path& path);

// onnxrtMetaData.txt
struct OnnxMetadata {
  // The names of the model's tensors that a subgraph reads and writes.
  struct Ends {
    std::vector<std::string> inputs, outputs;
  };

  int nodes = 0;  // Once ONNX Runtime has optimised the graph.
  std::vector<std::string> subgraphs;
  std::vector<Ends> ends;  // For each of those.
};
OnnxMetadata ReadOnnxMetadata(const Path& path);

// graphvizInfo.txt
struct GraphNode {
  std::string name, op;
  std::string remark;  // For a node that was not offloaded, the reason.
};
std::map<int, GraphNode> ReadGraphInfo(const Path& path);

// <net>.layer_info.txt, in execution order.
struct NamedLayer {
  int index = 0, id = 0;
  std::string name;
  bool closes = false;  // It only marks an output, and its id and name mean nothing.
};
std::vector<NamedLayer> ReadLayerInfo(const Path& path);

// <net>_netLog.txt, by data id and without the rows that mark outputs.
struct LoggedLayer {
  std::string op;
  std::vector<int> inputs;
  Shape shape;
};
std::map<int, LoggedLayer> ReadNetLog(const Path& path);

// The last value of `key` in lines of "key = value" or "key: value", without quotes. These files
// are only hints, so it is empty if the key or the file is absent or unreadable.
std::string FindSetting(const Path& path, std::string_view key);

// Fails past the limit on these files, and on a log.
Bytes ReadTextFile(const Path& path);

}  // namespace bittrue::c7x
