#include "sim/offload/partition.h"

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/reader.h"
#include "sim/c7x/c7x_model.h"
#include "sim/c7x/lowering.h"
#include "sim/offload/onnx_source.h"

namespace bittrue::c7x {
namespace {

constexpr size_t kLongestDescribedName = 511;
constexpr int kLeastIndexStep = 1000;

[[noreturn]] void FailToFit(const std::string& why) {
  Fail("the source model is not the one that was compiled: {}", why);
}

bool Describes(const Buffer& buffer, const graph::Tensor& tensor) {
  const std::string& name = tensor.info.name;
  return buffer.name.size() < kLongestDescribedName ? name == buffer.name
                                                    : name.starts_with(buffer.name);
}

// A descriptor that belongs to its net.
const Descriptor& DescriptorOf(const Subgraph& subgraph) {
  const SubgraphFiles& files = subgraph.files;
  if (!subgraph.descriptor || subgraph.descriptor->inputs.empty() || !subgraph.net)
    Fail("{} is missing or cannot be read; `check` says why",
         subgraph.net ? files.descriptor_name() : files.net_name());
  const std::string why = Disagreement(*subgraph.descriptor, *subgraph.net);
  Require(why.empty(), "{} belongs to another net: {}", files.descriptor_name(), why);
  const Descriptor& descriptor = *subgraph.descriptor;
  for (const bool inputs : {true, false}) {
    const std::vector<Buffer>& side = inputs ? descriptor.inputs : descriptor.outputs;
    Require(EndsOf(subgraph, *subgraph.net, inputs) ==
                Mapped(side, [](const Buffer& buffer) { return buffer.tensor.id; }),
            "{} belongs to another net: it does not list that net's {}", files.descriptor_name(),
            inputs ? "inputs" : "outputs");
    for (const Buffer& buffer : side) {
      const Tensor& tensor = buffer.tensor;
      const bool has_order = tensor.channels() > 1 && (tensor.height() > 1 || tensor.width() > 1);
      const bool channels_last = TensorOf(subgraph, *subgraph.net, tensor.id).channel_axis == -1;
      if (has_order && buffer.channels_last != channels_last)
        Refuse(
            "{} has '{}' in another layout than its net, and what the runtime does then is not "
            "known",
            files.descriptor_name(), buffer.name);
    }
  }
  return descriptor;
}

Subgraph ReadRunnable(const SubgraphFiles& files) {
  Subgraph subgraph = ReadSubgraph(files);
  if (subgraph.net)
    InFile(files.net.value_or(Path()).string(), [&] { RequireLayerTable(*subgraph.net); });
  DescriptorOf(subgraph);
  return subgraph;
}

std::set<int> InputsOfNodes(const graph::Subgraph& graph, const std::vector<int>& nodes) {
  const std::vector<bool> variable = VariableTensors(graph);
  std::set<int> inputs;
  for (const int node : nodes) {
    for (const int tensor : graph.operators[node].inputs) {
      if (tensor >= 0 && variable[tensor]) inputs.insert(tensor);
    }
  }
  for (const int node : nodes) {
    for (const int tensor : graph.operators[node].outputs) inputs.erase(tensor);
  }
  return inputs;
}

// Takes a tensor out of `tensors` for each buffer, by name. -1 where none has it.
std::vector<int> TakeByName(const graph::Subgraph& graph, const std::vector<Buffer>& buffers,
                            std::set<int>& tensors) {
  return Mapped(buffers, [&](const Buffer& buffer) {
    const auto found = std::ranges::find_if(
        tensors, [&](int tensor) { return Describes(buffer, graph.tensors[tensor]); });
    return found == tensors.end() ? -1 : tensors.extract(found).value();
  });
}

// The model's tensors for a descriptor's inputs, and for its outputs.
std::pair<std::vector<int>, std::vector<int>> PairEnds(const graph::Subgraph& graph,
                                                       const std::string& subgraph,
                                                       const Descriptor& ends,
                                                       const std::vector<int>& nodes) {
  std::set<int> read = InputsOfNodes(graph, nodes), written = OutputsOfNodes(graph, nodes);
  std::vector<int> inputs = TakeByName(graph, ends.inputs, read);
  std::vector<int> outputs = TakeByName(graph, ends.outputs, written);
  // The compiler may rename an input: 8.2 calls it after the layer that reads it.
  if (read.size() == 1 && std::ranges::count(inputs, -1) == 1)
    *std::ranges::find(inputs, -1) = read.extract(read.begin()).value();
  const auto require_all = [&](std::string_view role, const std::vector<Buffer>& buffers,
                               const std::vector<int>& paired, const std::set<int>& left) {
    if (const auto lost = std::ranges::find(paired, -1); lost != paired.end())
      FailToFit(fmt::format(
          "subgraph '{}' has the {} '{}', and its nodes in the model have none of that name",
          subgraph, role, buffers[lost - paired.begin()].name));
    if (!left.empty())
      FailToFit(
          fmt::format("the nodes of subgraph '{}' have the {} '{}', which its descriptor lacks",
                      subgraph, role, graph.tensors[*left.begin()].info.name));
  };
  require_all("output", ends.outputs, outputs, written);
  require_all("input", ends.inputs, inputs, read);
  return {std::move(inputs), std::move(outputs)};
}

Offload Connect(const graph::Subgraph& graph, Subgraph subgraph, std::vector<int> nodes) {
  std::ranges::sort(nodes);
  auto [inputs, outputs] = PairEnds(graph, subgraph.files.name, DescriptorOf(subgraph), nodes);
  return {std::move(subgraph), std::move(nodes), std::move(inputs), std::move(outputs)};
}

// The operators that lead to `outputs`, from `inputs` or else from the model's own.
std::vector<int> NodesBetween(const graph::Subgraph& graph, const std::vector<int>& inputs,
                              const std::vector<int>& outputs) {
  const std::vector<bool> variable = VariableTensors(graph);
  std::set<int> wanted(outputs.begin(), outputs.end());
  std::vector<int> nodes;
  for (auto index = static_cast<int>(graph.operators.size()); index-- > 0;) {
    const graph::Operator& op = graph.operators[index];
    if (std::ranges::none_of(op.outputs, [&](int tensor) { return wanted.contains(tensor); }))
      continue;
    // ONNX's weights may be dequantised once for several subgraphs.
    if (op.options.onnx != nullptr && !variable[op.outputs[0]]) continue;
    nodes.push_back(index);
    for (const int tensor : op.inputs) {
      if (std::ranges::count(inputs, tensor) == 0) wanted.insert(tensor);
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

void WarnOfStale(const std::vector<SubgraphFiles>& files, Partition& partition) {
  for (const SubgraphFiles& stale : files)
    partition.warnings.push_back(fmt::format(
        "not used: the files of '{}', since the model has no such subgraph", stale.name));
}

// The runtime looks a net up by the index of an output. One with another kind of name is known by
// the name of its first output.
bool IsNetOf(const graph::Subgraph& graph, const std::set<int>& outputs,
             const SubgraphFiles& files) {
  if (const std::optional<int64_t> index = ParseInteger(files.name); index && !files.standalone)
    return std::ranges::count(outputs, *index) > 0;
  if (!files.descriptor) return false;
  const Descriptor descriptor = InFile(files.descriptor->string(),
                                       [&] { return ReadDescriptor(ReadFile(*files.descriptor)); });
  return !descriptor.outputs.empty() && std::ranges::any_of(outputs, [&](int tensor) {
    return Describes(descriptor.outputs[0], graph.tensors[tensor]);
  });
}

void ConnectListed(const graph::Subgraph& graph, const Path& list, std::vector<SubgraphFiles> files,
                   Partition& partition) {
  partition.read.push_back(list);
  const NodeGroups groups = ReadAllowedNodes(list);
  Require(!groups.empty(), "{} offloads nothing", kAllowedNodes);
  const std::string present = Join(Mapped(files, &SubgraphFiles::name), "', '");
  for (const std::vector<int>& group : groups) {
    if (const int last = std::ranges::max(group); last >= std::ssize(graph.operators))
      FailToFit(fmt::format("{} names node {}, and the model has {}", kAllowedNodes, last,
                            Counted(std::ssize(graph.operators), "operator")));
  }
  Require(files.size() >= groups.size(), "{} has {}, but there are files for {}; `check` says more",
          kAllowedNodes, Counted(std::ssize(groups), "subgraph"), files.size());
  for (const std::vector<int>& group : groups) {
    const std::set<int> outputs = OutputsOfNodes(graph, group);
    const auto found = std::find_if(files.rbegin(), files.rend(), [&](const SubgraphFiles& each) {
      return IsNetOf(graph, outputs, each);
    });
    if (found == files.rend())
      FailToFit(fmt::format(
          "a subgraph is named after an output tensor of its nodes, which for the one from node {} "
          "is {}, but the folder has '{}'",
          group[0], outputs.empty() ? "none" : std::to_string(*outputs.rbegin()), present));
    partition.offloads.push_back(Connect(graph, ReadRunnable(*found), group));
    files.erase(std::next(found).base());
  }
  WarnOfStale(files, partition);
}

void ConnectNamed(const graph::Subgraph& graph, const Path& folder,
                  std::vector<SubgraphFiles> files, Partition& partition) {
  const OnnxMetadata metadata =
      ReadOnnxMetadata(partition.read.emplace_back(folder / kOnnxMetadata));
  Require(!metadata.subgraphs.empty(), "{} names no subgraph", kOnnxMetadata);
  std::optional<NodeGroups> allowed;
  if (IfFile(folder / kAllowedNodes))
    allowed = ReadAllowedNodes(partition.read.emplace_back(folder / kAllowedNodes));
  Require(!allowed || allowed->size() == metadata.subgraphs.size(),
          "{} and {} disagree on the number of subgraphs", kOnnxMetadata, kAllowedNodes);
  const NodeGroups groups = NodesOfSubgraphs(graph, metadata, allowed);
  for (size_t k = 0; k < groups.size(); ++k) {
    const auto found = std::ranges::find(files, metadata.subgraphs[k], &SubgraphFiles::name);
    Require(found != files.end(), "the files of subgraph '{}' are missing; `check` says more",
            metadata.subgraphs[k]);
    partition.offloads.push_back(Connect(graph, ReadRunnable(*found), groups[k]));
    files.erase(found);
  }
  WarnOfStale(files, partition);
}

void ConnectUnlisted(const graph::Subgraph& graph, const std::vector<SubgraphFiles>& files,
                     Partition& partition) {
  Require(!files.empty(), "it holds no net; `check` says why");
  Require(files.size() == 1,
          "it holds {} nets, and no {} that says where they belong. Give one: {}", files.size(),
          kAllowedNodes, Join(Mapped(files, &SubgraphFiles::net_name), ", "));
  Subgraph subgraph = ReadRunnable(files[0]);
  std::vector<int> nodes = NodesBehind(graph, DescriptorOf(subgraph));
  partition.offloads.push_back(Connect(graph, std::move(subgraph), std::move(nodes)));
  if (!files[0].standalone)
    partition.warnings.push_back(fmt::format(
        "there is no {}, so the net's nodes were found from the names in its descriptor",
        kAllowedNodes));
}

// Nodes that only prepared constants for those that have been offloaded.
void DropUnreadWeights(const graph::Subgraph& graph, std::map<int, graph::Operator>& units) {
  const std::vector<bool> variable = VariableTensors(graph);
  std::set<int> wanted(graph.outputs.begin(), graph.outputs.end());
  const auto is_needed = [&](int tensor) { return variable[tensor] || wanted.contains(tensor); };
  for (auto unit = units.end(); unit != units.begin();) {
    const graph::Operator& op = (--unit)->second;
    if (std::ranges::any_of(op.outputs, is_needed)) {
      wanted.insert(op.inputs.begin(), op.inputs.end());
    } else {
      unit = units.erase(unit);
    }
  }
}

// Puts each offload in place of its nodes, and all in an order in which they can run.
void Contract(const std::shared_ptr<const graph::Model>& source, Partition& partition) {
  const std::vector<graph::Operator>& operators = source->subgraphs[0].operators;
  // Each goes by the index of its first node.
  std::map<int, graph::Operator> units;
  std::map<int, Offload> offloads;
  for (int index = 0; index < std::ssize(operators); ++index) {
    if (IsGap(operators[index])) continue;
    units[index] = operators[index];
    if (!units[index].origin) units[index].origin = {index, operators[index].name};
  }
  for (Offload& offload : std::exchange(partition.offloads, {})) {
    const int first = offload.nodes[0];
    for (const int node : offload.nodes) units.erase(node);
    const std::string name(kOffloadOperator);
    units[first] = {.name = name,
                    .inputs = offload.inputs,
                    .outputs = offload.outputs,
                    .origin = graph::Origin{first, name}};
    if (onnx::IsModel(*source)) units[first].options.onnx = std::make_shared<onnx::Attributes>();
    offloads[first] = std::move(offload);
  }
  if (onnx::IsModel(*source)) DropUnreadWeights(source->subgraphs[0], units);
  std::map<int, int> writers, waiting;
  std::map<int, std::vector<int>> readers;
  std::set<int> ready;
  for (const auto& [first, op] : units) {
    for (const int tensor : op.outputs) writers[tensor] = first;
  }
  for (const auto& [first, op] : units) {
    for (const int tensor : op.inputs) {
      if (!writers.contains(tensor) || writers[tensor] == first) continue;
      readers[writers[tensor]].push_back(first);
      ++waiting[first];
    }
    if (waiting[first] == 0) ready.insert(first);
  }
  const std::shared_ptr<graph::Model> model = graph::EditableCopy(source);
  std::vector<graph::Operator>& ordered = model->subgraphs[0].operators;
  ordered.clear();
  while (!ready.empty()) {
    const int first = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(units[first]));
    if (offloads.contains(first)) partition.offloads.push_back(std::move(offloads[first]));
    for (const int reader : readers[first]) {
      if (--waiting[reader] == 0) ready.insert(reader);
    }
  }
  if (ordered.size() != units.size())
    FailToFit("a subgraph would need a tensor that is computed from its own outputs");
  partition.graph = model;
}

// The first net's indices count from 1000, and the second's from 2000; from 10000 and 20000 where
// the source or a net needs more room.
void Number(const graph::Subgraph& graph, std::vector<Offload>& offloads) {
  int64_t largest = std::max(std::ssize(graph.tensors), std::ssize(graph.operators));
  for (const Offload& offload : offloads) {
    for (const ListedLayer& layer : offload.subgraph.layers) {
      Require(layer.id >= 0, "subgraph '{}' has the data id {}", offload.subgraph.files.name,
              layer.id);
      largest = std::max<int64_t>({largest, layer.id, layer.index + std::ssize(offload.outputs)});
    }
  }
  int64_t step = kLeastIndexStep;
  while (step <= largest) step *= 10;
  Require(step * (std::ssize(offloads) + 1) <= INT32_MAX,
          "data ids up to {} are too large to number {} apart", largest,
          Counted(std::ssize(offloads), "subgraph"));
  for (size_t k = 0; k < offloads.size(); ++k)
    offloads[k].first_index = static_cast<int>(step * static_cast<int64_t>(k + 1));
}

}  // namespace

Partition ReadPartition(const Path& artifacts, const std::shared_ptr<const graph::Model>& source) {
  const graph::Subgraph& graph = source->subgraphs[0];
  const bool is_folder = std::filesystem::is_directory(artifacts);
  const Path folder = is_folder ? ArtifactsIn(artifacts) : artifacts.parent_path();
  const std::vector<SubgraphFiles> files =
      is_folder ? ListSubgraphs(folder) : std::vector{SubgraphOf(artifacts)};
  const bool has_lists = is_folder || !files[0].standalone;
  const bool is_for_onnx = has_lists && IfFile(folder / kOnnxMetadata);
  Require(!is_for_onnx || onnx::IsModel(*source),
          "it was compiled for ONNX Runtime, and the source is a TFLite model");
  Partition partition;
  if (is_for_onnx || (has_lists && IfFile(folder / kAllowedNodes))) {
    Require(is_folder,
            "--source goes with the whole artifacts folder, and not with one of its nets");
    Require(is_for_onnx || !onnx::IsModel(*source),
            "the source is an ONNX model, and without {} this folder is not for ONNX Runtime",
            kOnnxMetadata);
    is_for_onnx ? ConnectNamed(graph, folder, files, partition)
                : ConnectListed(graph, folder / kAllowedNodes, files, partition);
  } else {
    ConnectUnlisted(graph, files, partition);
  }
  Contract(source, partition);
  Number(graph, partition.offloads);
  for (const Offload& offload : partition.offloads) {
    Append(partition.read, offload.subgraph.read);
    Append(partition.warnings, offload.subgraph.warnings);
  }
  return partition;
}

std::set<int> OutputsOfNodes(const graph::Subgraph& graph, const std::vector<int>& nodes) {
  const std::set<int> members(nodes.begin(), nodes.end());
  std::set<int> wanted(graph.outputs.begin(), graph.outputs.end()), outputs;
  for (int i = 0; i < std::ssize(graph.operators); ++i) {
    if (!members.contains(i))
      wanted.insert(graph.operators[i].inputs.begin(), graph.operators[i].inputs.end());
  }
  for (const int i : nodes) {
    for (const int tensor : graph.operators[i].outputs) {
      if (wanted.contains(tensor)) outputs.insert(tensor);
    }
  }
  return outputs;
}

std::vector<int> NodesBehind(const graph::Subgraph& graph, const Descriptor& descriptor) {
  std::set<int> computed;
  for (const graph::Operator& op : graph.operators)
    computed.insert(op.outputs.begin(), op.outputs.end());
  const std::vector<int> outputs = TakeByName(graph, descriptor.outputs, computed);
  if (const auto lost = std::ranges::find(outputs, -1); lost != outputs.end())
    FailToFit(fmt::format("none of its operators writes '{}', an output of the net",
                          descriptor.outputs[lost - outputs.begin()].name));
  return NodesBetween(graph, TakeByName(graph, descriptor.inputs, computed), outputs);
}

NodeGroups NodesOfSubgraphs(const graph::Subgraph& graph, const OnnxMetadata& metadata,
                            const std::optional<NodeGroups>& allowed) {
  const std::vector<bool> variable = VariableTensors(graph);
  std::map<std::string, int> tensors;
  for (int k = 0; k < std::ssize(variable); ++k) {
    if (variable[k]) tensors[graph.tensors[k].info.name] = k;
  }
  NodeGroups groups;
  std::set<int> taken;
  for (const OnnxMetadata::Ends& ends : metadata.ends) {
    const std::string& subgraph = metadata.subgraphs[groups.size()];
    Require(!ends.inputs.empty() && !ends.outputs.empty(),
            "{} lacks the inputs or outputs of subgraph '{}'", kOnnxMetadata, subgraph);
    const auto find = [&](const std::string& name) {
      if (!tensors.contains(name))
        FailToFit(fmt::format("it has no tensor '{}', where subgraph '{}' starts or ends", name,
                              subgraph));
      return tensors.at(name);
    };
    const std::vector<int> inputs = Mapped(ends.inputs, find);
    const std::vector<int>& nodes =
        groups.emplace_back(NodesBetween(graph, inputs, Mapped(ends.outputs, find)));
    if (InputsOfNodes(graph, nodes) != std::set<int>(inputs.begin(), inputs.end()) ||
        !std::ranges::all_of(nodes, [&](int node) { return taken.insert(node).second; }))
      FailToFit(fmt::format("the outputs of subgraph '{}' do not follow from its inputs alone",
                            subgraph));
  }
  if (!allowed || allowed->size() != 1 || std::ssize(allowed->front()) != metadata.nodes)
    return groups;
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    const graph::Operator& op = graph.operators[index];
    if (!IsGap(op) && variable[op.outputs[0]] && !taken.contains(index))
      FailToFit(
          fmt::format("every node was offloaded, and node {} lies outside the subgraph", index));
  }
  return groups;
}

void RequireEnds(const graph::Subgraph& graph, const std::string& subgraph,
                 const Descriptor& descriptor, const std::vector<int>& nodes) {
  PairEnds(graph, subgraph, descriptor, nodes);
}

std::vector<bool> VariableTensors(const graph::Subgraph& graph) {
  std::vector<bool> variable = Mapped(graph.tensors, [](const graph::Tensor& tensor) {
    return tensor.is_variable || tensor.is_resource;
  });
  for (const int tensor : graph.inputs) variable[tensor] = true;
  for (const graph::Operator& op : graph.operators) {
    const bool varies =
        std::ranges::any_of(op.inputs, [&](int tensor) { return tensor >= 0 && variable[tensor]; });
    for (const int tensor : op.outputs) variable[tensor] = variable[tensor] || varies;
  }
  return variable;
}

}  // namespace bittrue::c7x
