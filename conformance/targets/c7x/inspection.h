// What `inspect` reads and shows of C7x nets, descriptors and folders.
#pragma once

#include "conformance/targets/target.h"
#include "formats/c7x/subgraph.h"

namespace bittrue::c7x {

struct Inspection {
  Path path;
  std::vector<Subgraph> subgraphs;
  std::optional<NodeGroups> allowed;
  std::vector<std::string> warnings;
  std::vector<Path> files;  // All that were read.
};

// Null unless `path` is a net, a descriptor or a folder.
std::optional<Inspection> Inspect(const Path& path);
// The same, with its reports.
std::optional<TargetInspection> InspectPath(const Path& path);

}  // namespace bittrue::c7x
