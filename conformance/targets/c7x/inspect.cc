// What `inspect` reads and shows of C7x nets, descriptors and folders.
#include <fmt/format.h>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/document_parts.h"
#include "conformance/report/json_parts.h"
#include "conformance/report/json_text.h"
#include "conformance/targets/c7x/target.h"
#include "formats/c7x/releases.h"
#include "sim/c7x/c7x_model.h"
#include "sim/c7x/kernels.h"

namespace bittrue::c7x {
namespace {

using report::Json;

struct Inspection {
  Path path;
  std::vector<Subgraph> subgraphs;
  std::optional<NodeGroups> allowed;
  std::vector<std::string> warnings;
  std::vector<Path> files;  // All that were read.
};

bool IsDescriptor(const Path& path) {
  if (!IfFile(path)) return false;
  if (path.string().ends_with(kDescriptorEnding)) return true;
  const InputFile file(path);
  if (!IsDescriptorSize(file.size())) return false;
  // Two small counts, where other formats have a magic number.
  const Bytes head = file.Head(8);
  const Range count{1, 512};
  return count.Contains(LoadAt<int32_t>(head.data(), 0)) &&
         count.Contains(LoadAt<int32_t>(head.data(), 1));
}

std::optional<Inspection> Inspect(const Path& path) {
  Inspection inspection{path};
  if (IsNetOrFolder(path)) {
    inspection.subgraphs = ReadSubgraphs(path);
    InFile(path.string(), [&] {
      if (IsForTvm(ArtifactsIn(path)))
        Refuse("a folder for TVM/DLR keeps its nets inside a library, which is not read");
      Require(!inspection.subgraphs.empty(), "it holds no net and no descriptor; `check` says why");
    });
  } else if (IsDescriptor(path)) {
    inspection.subgraphs.push_back(
        {.files = {path.filename().string()},
         .descriptor = InFile(path.string(), [&] { return ReadDescriptor(ReadFile(path)); }),
         .read = {path}});
  } else {
    return std::nullopt;
  }
  const bool is_folder = std::filesystem::is_directory(path);
  for (Subgraph& subgraph : inspection.subgraphs) {
    Append(inspection.warnings, subgraph.warnings);
    Append(inspection.files, subgraph.read);
    if (is_folder && !subgraph.net)
      inspection.warnings.push_back(fmt::format("subgraph '{}' has no net", subgraph.files.name));
    if (!is_folder && !subgraph.has_layer_table()) subgraph.layers.clear();
  }
  if (const std::optional<Path> allowed = IfFile(ArtifactsIn(path) / kAllowedNodes)) {
    inspection.files.push_back(*allowed);
    try {
      inspection.allowed = ReadAllowedNodes(*allowed);
    } catch (const Error& error) {
      inspection.warnings.push_back(fmt::format("not used: {}", error.what()));
    }
  }
  return inspection;
}

// A layer's basis, or why it cannot be simulated.
struct Standing {
  std::optional<Basis> basis;
  std::vector<std::string> reasons;
};

Standing StandingOf(const Net& net, const Layer& layer) {
  if (!layer.constant.empty()) return {Basis::kAssumed, {std::string(kDenseConstants)}};
  if (layer.type == LayerType::kData)
    return {LayoutIsConfirmed(net.header.version) ? Basis::kConfirmed : Basis::kDocumented};
  try {
    PreparedLayer prepared = PrepareLayer(net, layer, InstructionSet::kReference);
    if (prepared.unmodelled) {
      prepared.assumptions.push_back(
          fmt::format("that the device comes within {:.0f} steps of its formula",
                      prepared.unmodelled->absolute));
    }
    return {prepared.basis, prepared.assumptions};
  } catch (const Error& error) {
    return {std::nullopt, {error.cause()}};
  }
}

std::string IdsText(const std::vector<int>& ids) {
  return ids.empty() ? "-" : fmt::to_string(fmt::join(ids, ","));
}

std::string Details(const Layer& layer) {
  std::vector<std::string> details;
  const auto window = [&](Pair taps, Pair stride) {
    details.push_back(fmt::format("{}x{}", taps[0], taps[1]));
    if (stride != Pair{1, 1}) details.push_back(fmt::format("stride {}x{}", stride[0], stride[1]));
  };
  if (layer.type == LayerType::kPooling)
    details.emplace_back(layer.averages ? "average" : "maximum");
  if (layer.window.taps != Pair{}) window(layer.window.taps, layer.window.stride);
  if (layer.convolution.groups > 1) details.push_back(Counted(layer.convolution.groups, "group"));
  if (layer.stored_stage) details.emplace_back("stored multipliers");
  if (layer.activation != Activation::kNone) details.push_back(Name(layer.activation));
  return Join(details, ", ");
}

void AddHeader(const Net& net, report::Document& document) {
  const NetHeader& header = net.header;
  document.AddNote(fmt::format("Net: version {}, device {}, {}", DescribeVersion(header.version),
                               DescribeDevice(header.device),
                               Counted(header.layer_count, "layer")));
  if (header.bundled_nets > 0)
    document.AddNote(fmt::format("It is the first of {} in one file", header.bundled_nets));
  if (net.layers.empty())
    return document.AddNote("Its layout is not known, so its layers were not read");
  const NetSettings settings = header.settings.value_or(NetSettings{});
  document.AddNote(
      fmt::format("Quantisation: {}, {}-byte weights, {}; {} memory plan; {}", Name(settings.style),
                  settings.weight_bytes, settings.calibrated ? "calibrated" : "not calibrated",
                  settings.has_memory_plan ? "a" : "no", Counted(settings.cores, "core")));
}

void AddDescriptor(const Descriptor& descriptor, report::Document& document) {
  document.AddNote(fmt::format("Descriptor: {}, {}, {}", DescribeDescriptorSize(descriptor.bytes),
                               Counted(descriptor.input_count, "input"),
                               Counted(descriptor.output_count, "output")));
  if (descriptor.inputs.empty())
    return document.AddNote("Its layout is not known, so only these counts were read");
  Table table({"", ">data id", "type", "shape", "layout", ">scale", ">zero point", ">pitch", "pads",
               "name"});
  for (const auto& [role, side] :
       {std::pair{"input", &descriptor.inputs}, std::pair{"output", &descriptor.outputs}}) {
    for (const Buffer& buffer : *side) {
      const Tensor& tensor = buffer.tensor;
      table.Add({fmt::format("{} {}", role, &buffer - side->data()), tensor.id, Name(tensor.type),
                 ToString(tensor.shape), buffer.channels_last ? "NHWC" : "NCHW",
                 Format(tensor.scale), tensor.zero_point, buffer.channel_pitch,
                 IdsText({buffer.pads.begin(), buffer.pads.end()}), Shorten(buffer.name)});
    }
  }
  document.AddDigest({"", std::move(table)});
}

Table LayersTable(const Subgraph& subgraph, const Net& net) {
  Table table({">layer", "type", "inputs", ">data id", "values", "shape", ">scale", ">shift",
               "basis", ">MACs", "", "name"});
  for (const Layer& layer : net.layers) {
    Table::Cells cells = {layer.index, Name(layer.type), IdsText(layer.inputs)};
    if (const std::optional<Tensor>& output = layer.output) {
      const std::optional<Basis> basis = StandingOf(net, layer).basis;
      cells.insert(cells.end(),
                   {output->id, Name(output->type), ToString(output->shape), Format(output->scale),
                    output->shift, basis ? Name(*basis) : "cannot run",
                    layer.macs() > 0 ? std::to_string(layer.macs()) : "", Details(layer),
                    Shorten(subgraph.NameOf(output->id))});
    }
    table.Add(cells);
  }
  return table;
}

Table ListedTable(const Subgraph& subgraph) {
  Table table({">layer", "type", "inputs", ">data id", "shape", "name"});
  for (const ListedLayer& layer : subgraph.layers) {
    table.Add({layer.index, layer.op, IdsText(layer.inputs), layer.id,
               layer.shape.empty() ? "-" : ToString(layer.shape), Shorten(layer.name)});
  }
  return table;
}

void AddTensor(Json& json, const Tensor& tensor, const std::string& name) {
  json["tensor"] = tensor.id;
  json["name"] = name;
  json["dtype"] = Name(tensor.type);
  json["shape"] = tensor.shape;
  json["scale"] = tensor.scale;
  json["zero_point"] = tensor.zero_point;
}

Json BuffersJson(const std::vector<Buffer>& buffers) {
  Json list = Json::array();
  for (const Buffer& buffer : buffers) {
    Json& json = list.emplace_back();
    AddTensor(json, buffer.tensor, buffer.name);
    json["layout"] = buffer.channels_last ? "NHWC" : "NCHW";
    json["channel_pitch"] = buffer.channel_pitch;
    json["pads"] = buffer.pads;
    json["extra_channels"] = buffer.extra_channels;
  }
  return list;
}

Json LayerJson(const Subgraph& subgraph, const Net& net, const Layer& layer) {
  Json json = {{"index", layer.index}, {"op", Name(layer.type)}};
  for (const char* key : {"tensor", "name", "dtype", "shape", "scale", "zero_point", "shift"})
    json[key] = nullptr;
  if (const std::optional<Tensor>& output = layer.output) {
    AddTensor(json, *output, subgraph.NameOf(output->id));
    json["shift"] = output->shift;
  }
  const Standing standing = StandingOf(net, layer);
  json["basis"] = standing.basis ? Json(Name(*standing.basis)) : Json();
  json[standing.basis ? "assumptions" : "unsupported"] = standing.reasons;
  json["type"] = static_cast<int>(layer.type);
  json["activation"] = static_cast<int>(layer.activation);
  json["kernel_kind"] = layer.kernel_kind;
  json["weight_scale"] =
      layer.weights.values.empty() || layer.stored_stage ? Json() : Json(layer.weights.scale);
  json["inputs"] = layer.inputs;
  json["macs"] = layer.macs();
  json["subgraph"] = subgraph.files.name;
  return json;
}

Json HeaderJson(const Net& net) {
  const NetHeader& header = net.header;
  const Release* release = FindRelease(header.version);
  Json json = {{"version", fmt::format("{:#010x}", header.version)},
               {"release", release == nullptr ? Json() : Json(release->name)},
               {"device", header.device},
               {"layer_count", header.layer_count},
               {"bundled_nets", header.bundled_nets}};
  if (const std::optional<NetSettings>& settings = header.settings) {
    json["weight_bytes"] = settings->weight_bytes;
    json["style"] = static_cast<int>(settings->style);
    json["calibrated"] = settings->calibrated;
    json["memory_plan"] = settings->has_memory_plan;
    json["inference_mode"] = settings->inference_mode;
    json["cores"] = settings->cores;
  }
  return json;
}

Json SubgraphJson(const Subgraph& subgraph) {
  Json json = {{"name", subgraph.files.name}, {"net", nullptr}, {"descriptor", nullptr}};
  if (subgraph.net) json["net"] = HeaderJson(*subgraph.net);
  if (const std::optional<Descriptor>& descriptor = subgraph.descriptor) {
    json["descriptor"] = {{"bytes", descriptor->bytes},
                          {"input_count", descriptor->input_count},
                          {"output_count", descriptor->output_count}};
  }
  json["inputs"] = BuffersJson(subgraph.descriptor.value_or(Descriptor()).inputs);
  json["outputs"] = BuffersJson(subgraph.descriptor.value_or(Descriptor()).outputs);
  if (subgraph.has_layer_table()) return json;
  for (const ListedLayer& layer : subgraph.layers) {
    json["listed_layers"].push_back({{"index", layer.index},
                                     {"op", layer.op},
                                     {"tensor", layer.id},
                                     {"name", layer.name},
                                     {"shape", layer.shape.empty() ? Json() : Json(layer.shape)},
                                     {"inputs", layer.inputs}});
  }
  return json;
}

report::Document ToDocument(const Inspection& inspection) {
  report::Document document;
  document.AddDigest({fmt::format("{}: {}", inspection.path.string(), kTarget)});
  for (NodeGroups groups = inspection.allowed.value_or(NodeGroups());
       std::vector<int> & nodes : groups) {
    std::sort(nodes.begin(), nodes.end());
    document.AddNote("Offloaded together: nodes " + FormatRanges(nodes));
  }
  AddWarnings(inspection.warnings, document);
  for (const Subgraph& subgraph : inspection.subgraphs) {
    document.AddDigest({""});
    if (inspection.subgraphs.size() > 1)
      document.AddNote(fmt::format("Subgraph '{}'", subgraph.files.name));
    if (subgraph.net) AddHeader(*subgraph.net, document);
    if (subgraph.descriptor) AddDescriptor(*subgraph.descriptor, document);
    if (subgraph.net && !subgraph.net->layers.empty()) {
      document.AddDigest({"", LayersTable(subgraph, *subgraph.net)});
    } else if (!subgraph.layers.empty()) {
      document.AddDigest({"", "As the compiler's text files list them:", ListedTable(subgraph)});
    }
  }
  return document;
}

Json ToJson(const Inspection& inspection) {
  Json json = {{"schema", 1},
               {"model", inspection.path.string()},
               {"target", kTarget},
               {"warnings", inspection.warnings}};
  json["subgraphs"] = inspection.allowed ? inspection.allowed->size() : inspection.subgraphs.size();
  json["allowed_nodes"] = inspection.allowed ? Json(*inspection.allowed) : Json();
  Json parts = Json::array(), layers = Json::array();
  for (const Subgraph& subgraph : inspection.subgraphs) {
    parts.push_back(SubgraphJson(subgraph));
    if (!subgraph.net) continue;
    for (const Layer& layer : subgraph.net->layers)
      layers.push_back(LayerJson(subgraph, *subgraph.net, layer));
  }
  if (parts.size() == 1) {
    for (const char* key : {"inputs", "outputs"}) json[key] = parts[0][key];
  }
  json["parts"] = parts;
  json["layers"] = layers;
  json["hazards"] = Json::array();
  return json;
}

Diagram DiagramOf(const Inspection& inspection) {
  Diagram diagram;
  for (const Subgraph& subgraph : inspection.subgraphs) {
    std::map<int, std::pair<size_t, std::string>> producers;
    for (const ListedLayer& layer : subgraph.layers) {
      for (const int id : layer.inputs) {
        if (const auto found = producers.find(id); found != producers.end())
          diagram.edges.push_back(
              {found->second.first, diagram.nodes.size(), found->second.second});
      }
      producers[layer.id] = {diagram.nodes.size(), ToString(layer.shape)};
      diagram.nodes.push_back({{fmt::format("{}: {}", layer.index, layer.op), Shorten(layer.name)},
                               layer.is_input,
                               static_cast<int>(&subgraph - inspection.subgraphs.data())});
    }
  }
  return diagram;
}

}  // namespace

std::optional<TargetInspection> InspectPath(const Path& path) {
  std::optional<Inspection> read = Inspect(path);
  if (!read) return std::nullopt;
  const auto found = std::make_shared<const Inspection>(std::move(*read));
  return TargetInspection{[found] { return JsonText(ToJson(*found)); },
                          [found] { return ToDocument(*found); },
                          [found] { return DiagramOf(*found); }, found->files};
}

}  // namespace bittrue::c7x
