// Which files an artifacts folder holds. Nothing here reads more of a net than its first words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace bittrue::c7x {

inline constexpr std::string_view kNetEnding = "_tidl_net.bin";
inline constexpr std::string_view kDescriptorEnding = "_tidl_io_1.bin";
inline constexpr std::string_view kLayerInfoEnding = "layer_info.txt";
inline constexpr std::string_view kAllowedNodes = "allowedNode.txt";
inline constexpr std::string_view kOnnxMetadata = "onnxrtMetaData.txt";
inline constexpr std::string_view kScratch = "tempDir";

std::optional<Path> IfFile(const Path& path);

struct SubgraphFiles {
  std::string name;
  Path folder;
  std::optional<Path> net, descriptor;
  // Named as in TI's SDK, tidl_net_<name>.bin. Such a net is a whole model for a program that calls
  // TIDL-RT itself, and no subgraph for TFLite or ONNX Runtime.
  bool standalone = false;

  // What they are called, whether or not they are there.
  std::string net_name() const;
  std::string descriptor_name() const;
  // The file of this name and `ending`, beside the net or in tempDir.
  std::optional<Path> Companion(std::string_view ending) const;
  std::optional<Path> layer_info() const;
  std::optional<Path> net_log() const;
};

// By either convention. AM57x networks are called tidl_net_<name>.bin too, so with that name it
// must start as a net does, or have its descriptor beside it.
bool IsNamedAsNet(const Path& file);

// Those with a net or a descriptor directly in `folder`: in the order of onnxrtMetaData.txt if it
// can be read, else by number and name.
std::vector<SubgraphFiles> ListSubgraphs(const Path& folder);
// The subgraph to which a net belongs, whatever the file is called.
SubgraphFiles SubgraphOf(const Path& net);

bool HoldsArtifacts(const Path& folder);
bool IsForTvm(const Path& folder);
// `folder`, or its artifacts/ if only that holds any.
Path ArtifactsIn(const Path& folder);

}  // namespace bittrue::c7x
