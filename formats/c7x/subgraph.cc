#include "formats/c7x/subgraph.h"

#include <algorithm>

#include "base/text.h"
#include "formats/c7x/traces.h"

namespace bittrue::c7x {
namespace {

// A companion that is damaged, or of another net, only costs its names.
template <class Action>
void Consult(Subgraph& subgraph, const std::optional<Path>& path, Action action) {
  if (!path) return;
  subgraph.read.push_back(*path);
  try {
    InFile(path->string(), [&] { action(*path); });
  } catch (const Error& error) {
    subgraph.warnings.push_back(fmt::format("not used: {}", error.what()));
  }
}

template <class Companion>
void RequireAgreement(const Companion& companion, const Subgraph& subgraph) {
  if (!subgraph.net || subgraph.net->layers.empty()) return;
  const std::string difference = Disagreement(companion, *subgraph.net);
  Require(difference.empty(), "it is of another net: {}", difference);
}

std::vector<ListedLayer> ListNet(const Net& net) {
  std::vector<ListedLayer> layers;
  for (const Layer& layer : net.layers) {
    if (!layer.output) continue;
    layers.push_back({layer.index, layer.output->id, Name(layer.type), "", layer.inputs,
                      layer.output->shape, layer.output, layer.is_input()});
  }
  return layers;
}

void AddNames(Subgraph& subgraph, const std::vector<NamedLayer>& rows) {
  RequireAgreement(rows, subgraph);
  const bool listed = subgraph.has_layer_table();
  for (ListedLayer& layer : subgraph.layers) layer.name = rows[layer.index].name;
  for (const NamedLayer& row : rows) {
    if (!listed && !row.closes)
      subgraph.layers.push_back(
          {.index = row.index, .id = row.id, .name = row.name, .is_input = row.id == 0});
  }
}

void AddNetLog(Subgraph& subgraph, const std::map<int, LoggedLayer>& log) {
  for (ListedLayer& layer : subgraph.layers) {
    const auto found = log.find(layer.id);
    if (found == log.end()) continue;
    layer.op = found->second.op;
    layer.inputs = found->second.inputs;
    layer.shape = found->second.shape;
    layer.is_input = layer.op == Name(LayerType::kData);
  }
}

void AddDescriptor(Subgraph& subgraph, const Descriptor& descriptor) {
  subgraph.descriptor = descriptor;
  RequireAgreement(descriptor, subgraph);
  for (const std::vector<Buffer>* side : {&descriptor.inputs, &descriptor.outputs}) {
    for (const Buffer& buffer : *side) {
      for (ListedLayer& layer : subgraph.layers) {
        if (layer.id != buffer.tensor.id) continue;
        // The runtime knows an output by this name.
        if (layer.name.empty() || (side == &descriptor.outputs && !buffer.name.empty()))
          layer.name = buffer.name;
        layer.is_input |= side == &descriptor.inputs;
      }
    }
  }
}

Subgraph Read(const SubgraphFiles& files, const std::optional<Path>& layer_info) {
  Subgraph subgraph{files};
  if (files.net) {
    subgraph.read.push_back(*files.net);
    subgraph.bytes = std::make_shared<const Bytes>(ReadFile(*files.net));
    Net read = InFile(files.net->string(), [&] { return ReadNet(*subgraph.bytes); });
    subgraph.layers = ListNet(read);
    subgraph.net = std::move(read);
  }
  Consult(subgraph, layer_info, [&](const Path& path) { AddNames(subgraph, ReadLayerInfo(path)); });
  if (!subgraph.has_layer_table())
    Consult(subgraph, files.net_log(),
            [&](const Path& path) { AddNetLog(subgraph, ReadNetLog(path)); });
  Consult(subgraph, files.descriptor,
          [&](const Path& path) { AddDescriptor(subgraph, ReadDescriptor(ReadFile(path))); });
  return subgraph;
}

// The net beside it comes along.
Subgraph ReadByLayerInfo(const Path& path) {
  std::string net = path.filename().string();
  net.resize(net.size() - kLayerInfoEnding.size());
  const size_t end = net.rfind(".bin");
  net = end == std::string::npos ? net + std::string(kNetEnding) : net.substr(0, end) + ".bin";
  SubgraphFiles files = SubgraphOf(path.parent_path() / net);
  files.net = IfFile(files.net.value_or(Path()));
  ReadLayerInfo(path);  // It was asked for, so it may not be left aside.
  return Read(files, path);
}

std::string Format(const Tensor& tensor) {
  return fmt::format("{} {} at scale {}", bittrue::Name(tensor.type), ToString(tensor.shape),
                     tensor.scale);
}

}  // namespace

std::string Subgraph::NameOf(int id) const {
  const auto found = std::ranges::find(layers, id, &ListedLayer::id);
  return found == layers.end() ? "" : found->name;
}

Subgraph ReadSubgraph(const SubgraphFiles& files) { return Read(files, files.layer_info()); }

std::vector<Subgraph> ReadSubgraphs(const Path& path) {
  if (!std::filesystem::is_directory(path)) {
    return {path.string().ends_with(kLayerInfoEnding) ? ReadByLayerInfo(path)
                                                      : ReadSubgraph(SubgraphOf(path))};
  }
  std::vector<Subgraph> subgraphs;
  for (const SubgraphFiles& files : ListSubgraphs(ArtifactsIn(path)))
    subgraphs.push_back(ReadSubgraph(files));
  return subgraphs;
}

bool IsNetOrFolder(const Path& path) {
  if (std::filesystem::is_directory(path)) return HoldsArtifacts(ArtifactsIn(path));
  return IfFile(path) && IsNet(InputFile(path).Head(12));
}

std::string Disagreement(const std::vector<NamedLayer>& rows, const Net& net) {
  if (rows.size() != net.layers.size())
    return fmt::format("it has {}, and the net {}", Counted(std::ssize(rows), "row"),
                       Counted(std::ssize(net.layers), "layer"));
  for (const Layer& layer : net.layers) {
    if (layer.output && rows[layer.index].id != layer.output->id)
      return fmt::format("it gives {} the data id {}, and the net {}", Describe(layer),
                         rows[layer.index].id, layer.output->id);
  }
  return "";
}

std::string Disagreement(const Descriptor& descriptor, const Net& net) {
  for (const std::vector<Buffer>* side : {&descriptor.inputs, &descriptor.outputs}) {
    for (const Buffer& buffer : *side) {
      const Tensor& said = buffer.tensor;
      const Tensor* found = net.Find(said.id);
      if (found == nullptr)
        return fmt::format("no layer writes '{}', data id {}", buffer.name, said.id);
      if (SixAxes(found->shape) != SixAxes(said.shape) || found->type != said.type ||
          found->scale != said.scale) {
        return fmt::format("'{}', data id {}, is {} in the descriptor and {} in the net",
                           buffer.name, said.id, Format(said), Format(*found));
      }
    }
  }
  return "";
}

}  // namespace bittrue::c7x
