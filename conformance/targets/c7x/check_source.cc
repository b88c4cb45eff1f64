// A compiled net against the model that it was made from.
#include <algorithm>

#include "base/text.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/check.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/reader.h"
#include "sim/offload/onnx_source.h"
#include "sim/offload/partition.h"

namespace bittrue::checks {
namespace {

// Null for a damaged net, which has its own finding.
std::optional<c7x::Subgraph> ReadIfWhole(const c7x::SubgraphFiles& files) {
  try {
    return c7x::ReadSubgraph(files);
  } catch (const Error&) {
    return std::nullopt;
  }
}

class SubtractionFinder {
 public:
  SubtractionFinder(const graph::Subgraph& graph, const c7x::Subgraph& subgraph,
                    const c7x::Net& net)
      : graph_(graph), net_(net) {
    for (const c7x::ListedLayer& layer : subgraph.layers) {
      if (subgraph.has_layer_table() && !layer.name.empty())
        by_name_.emplace(layer.name, &net.layers[layer.index]);
    }
    for (const graph::Operator& op : graph.operators) {
      if (Lowercase(op.name).starts_with("relu") && op.inputs.size() == 1 && op.outputs.size() == 1)
        activated_.emplace(op.inputs[0], op.outputs[0]);
    }
  }

  // The layer that computes a tensor. With an activation fused into it, it has that one's name.
  const c7x::Layer* LayerOf(int tensor) const {
    const c7x::Layer* own = Named(tensor);
    if (own != nullptr || !activated_.contains(tensor)) return own;
    return Named(activated_.at(tensor));
  }

  // Whether the layer of a SUB adds the subtrahend as it stands. Null if names do not tell.
  std::optional<bool> Adds(const graph::Operator& op) const {
    const c7x::Layer *layer = LayerOf(op.outputs[0]), *subtrahend = Named(op.inputs[1]);
    if (layer == nullptr || subtrahend == nullptr) return std::nullopt;
    if (layer->type != c7x::LayerType::kElementwise) return std::nullopt;
    if (layer->elementwise.kind != c7x::ElementwiseKind::kSum) return false;
    // In x - x, one of the inputs is x by right.
    int added = op.inputs[0] == op.inputs[1] ? -1 : 0;
    for (size_t k = 0; k < layer->inputs.size(); ++k)
      added += Origin(Writer(layer->inputs[k])) == subtrahend && !Negates(*layer, k) ? 1 : 0;
    return added > 0;
  }

 private:
  static bool Negates(const c7x::Layer& layer, size_t input) {
    const c7x::Array& weights = layer.elementwise.input_weights;
    return std::cmp_less(input, weights.size()) && weights[static_cast<int64_t>(input)] < 0;
  }

  const c7x::Layer* Writer(int id) const { return &net_.layers[net_.producers.at(id)]; }

  // Back through the layers that only change a tensor's type, layout or shape.
  const c7x::Layer* Origin(const c7x::Layer* layer) const {
    using enum c7x::LayerType;
    while ((layer->type == kDataConvert || layer->type == kReshape) && !layer->inputs.empty())
      layer = Writer(layer->inputs[0]);
    return layer;
  }

  const c7x::Layer* Named(int tensor) const {
    const std::string& name = graph_.tensors[tensor].info.name;
    for (const std::string& spelling : {name, name + "_netFormat"}) {
      if (by_name_.contains(spelling)) return Origin(by_name_.at(spelling));
    }
    return nullptr;
  }

  const graph::Subgraph& graph_;
  const c7x::Net& net_;
  std::map<std::string, const c7x::Layer*> by_name_;
  std::map<int, int> activated_;
};

}  // namespace

std::vector<int> SubtractionsOfVariables(const graph::Subgraph& graph,
                                         const std::vector<int>& nodes) {
  const std::vector<bool> variable = c7x::VariableTensors(graph);
  std::vector<int> found;
  std::ranges::copy_if(nodes, std::back_inserter(found), [&](int node) {
    const graph::Operator& op = graph.operators[node];
    return IsOneOf(op.name, "SUB Sub") && op.inputs.size() == 2 && op.outputs.size() == 1 &&
           std::ranges::all_of(op.inputs,
                               [&](int tensor) { return tensor >= 0 && variable[tensor]; });
  });
  return found;
}

void CheckC7xSubtractions(const graph::Subgraph& graph, const std::vector<int>& nodes,
                          const c7x::SubgraphFiles& files, CheckReport& report) {
  const std::vector<int> subtractions = SubtractionsOfVariables(graph, nodes);
  const std::optional<c7x::Subgraph> subgraph =
      subtractions.empty() ? std::nullopt : ReadIfWhole(files);
  if (!subgraph || !subgraph->net) return;
  const SubtractionFinder finder(graph, *subgraph, *subgraph->net);
  const uint32_t version = subgraph->net->header.version;
  for (const int node : subtractions) {
    const graph::Operator& op = graph.operators[node];
    Finding finding{
        .id = "c7x-sub-as-sum", .advice = kAvoidSubtraction, .layer = node, .op = op.name};
    if (const std::optional<bool> adds = finder.Adds(op)) {
      if (!*adds) continue;
      finding.message = fmt::format(
          "This SUB was compiled as a sum: {} of {} adds '{}' where it should subtract it",
          Describe(*finder.LayerOf(op.outputs[0])), files.net_name(),
          Shorten(graph.tensors[op.inputs[1]].info.name));
    } else if (version == c7x::kVersion10_0 && op.options.onnx == nullptr) {
      finding.message = fmt::format(
          "Release 10.0, which made {}, compiles a SUB of two variable tensors as their sum. No "
          "layer_info.txt names its layer, so this rests on the release alone",
          files.net_name());
    } else if (version < c7x::kVersion11_2) {
      finding.severity = Severity::kWarning;
      finding.message = fmt::format(
          "This SUB may have been compiled as a sum, as release 10.0 does. No layer_info.txt names "
          "its layer in {}",
          files.net_name());
      finding.advice = "Keep tempDir, which has that file, or run `verify`";
    } else {
      continue;
    }
    report.Add(std::move(finding));
  }
}

void CheckStandaloneNet(const graph::Subgraph& graph, const c7x::SubgraphFiles& files,
                        CheckReport& report) {
  const std::optional<c7x::Subgraph> subgraph = ReadIfWhole(files);
  if (!subgraph || !subgraph->descriptor || subgraph->descriptor->outputs.empty()) {
    report.unchecked.push_back(
        fmt::format("whether {} fits the model: that takes the whole net and its descriptor",
                    files.net_name()));
    return;
  }
  try {
    CheckC7xSubtractions(graph, c7x::NodesBehind(graph, *subgraph->descriptor), files, report);
  } catch (const Error& error) {
    report.Add({"c7x-other-model", Severity::kError,
                fmt::format("For {}, {}", files.net_name(), error.cause()),
                "Give the model that was compiled, and only its own net"});
  }
}

std::shared_ptr<const graph::Model> ForC7xChecks(
    const std::shared_ptr<const graph::Model>& source) {
  if (!onnx::IsModel(*source)) return source;
  const std::shared_ptr<graph::Model> model = graph::EditableCopy(source);
  const std::vector<bool> variable = c7x::VariableTensors(model->subgraphs[0]);
  for (graph::Operator& op : model->subgraphs[0].operators) {
    if (c7x::IsGap(op) || !variable[op.outputs[0]]) {
      op = {};
    } else {
      op.name.erase(0, onnx::kPrefix.size());
    }
  }
  return model;
}

}  // namespace bittrue::checks
