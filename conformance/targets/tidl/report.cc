#include "conformance/targets/tidl/report.h"

#include <fmt/core.h>

#include <set>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/document_parts.h"
#include "conformance/report/json_parts.h"
#include "conformance/report/json_text.h"
#include "layers/measured_stage.h"
#include "sim/tidl/basis.h"
#include "sim/tidl/lowering.h"
#include "sim/tidl/scales.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue::tidl {
namespace {

using report::Json;

std::string Sides(std::string_view name, int y, int x) {
  return fmt::format("{} {}x{}", name, y, x);
}

std::string PoolText(const Pool& pool) {
  const std::string kind = pool.type == PoolingType::kMax ? "max" : "average";
  return pool.global() ? "global " + kind : Sides(kind, pool.y.kernel, pool.x.kernel);
}

std::vector<std::string> Details(const Layer& layer) {
  constexpr std::array<const char*, 3> kEltWise = {"product", "sum", "max"};
  const bool slides = layer.type == LayerType::kPooling && !layer.pool.global();
  const Axis& y = slides ? layer.pool.y : layer.y;
  const Axis& x = slides ? layer.pool.x : layer.x;
  std::vector<std::string> details;
  const auto add = [&](bool applies, std::string text) {
    if (applies) details.push_back(std::move(text));
  };
  add(layer.convolves(), Sides(layer.dense ? "dense" : "sparse", y.kernel, x.kernel));
  add(layer.type == LayerType::kPooling, PoolText(layer.pool));
  add(y.stride * x.stride > 1, Sides("stride", y.stride, x.stride));
  add(y.stride * x.stride > 1 && layer.centre_offset, "centred");
  add(y.dilation * x.dilation > 1, Sides("dilation", y.dilation, x.dilation));
  add(layer.groups > 1, Counted(layer.groups, "group"));
  add(layer.type == LayerType::kEltWise, kEltWise.at(static_cast<size_t>(layer.eltwise)));
  add(layer.convolves() && layer.has_bias, "bias");
  add(layer.activation.relu, layer.activation.type == ReluType::kRelu6 ? "ReLU6" : "ReLU");
  add(layer.has_slopes(), "PReLU");
  add(layer.fused_pooling, "pooling " + PoolText(layer.pool));
  add(layer.has_weights() && layer.weight_bits > 8, fmt::format("{} bits", layer.weight_bits));
  return details;
}

std::string IdsText(const std::vector<Tensor>& tensors) {
  return tensors.empty() ? "-" : DataIds(tensors, ",");
}

std::vector<std::string> Warnings(const TidlModel& model) {
  std::vector<std::string> warnings = model.warnings();
  if (const int style = model.network().quantization_style; style != 1) {
    warnings.push_back(fmt::format("quantizationStyle {} cannot be simulated", style));
  }
  for (const Layer& layer : model.network().layers) {
    const std::string why = WhyUnsupported(layer);
    if (!why.empty()) warnings.push_back(Describe(layer) + " cannot be simulated: " + why);
  }
  return warnings;
}

Json TensorJson(const Tensor& tensor) {
  return {{"tensor", tensor.id},
          {"name", InfoOf(tensor).name},
          {"dtype", Name(tensor.type)},
          {"shape", tensor.shape()}};
}

Json LayerJson(const Network& network, const Layer& layer, const std::map<int, int64_t>& scales) {
  Json row = {{"index", layer.index}, {"op", Name(layer.type)}, {"tensor", nullptr},
              {"name", nullptr},      {"dtype", nullptr},       {"shape", nullptr}};
  if (!layer.outputs.empty()) {
    const Tensor& output = layer.outputs[0];
    row.update(TensorJson(output));
    row["data_q"] = scales.at(output.id) == kUnknownScale ? Json() : Json(scales.at(output.id));
    if (Requantizes(layer)) row["stored_range"] = {output.range.min, output.range.max};
  }
  row.update({{"basis", Name(BasisOf(network, layer))},
              {"assumptions", Assumptions(network, layer)},
              {"group", layer.group},
              {"inputs", Mapped(layer.inputs, &Tensor::id)},
              {"outputs", Mapped(layer.outputs, &Tensor::id)},
              {"input_shape", layer.inputs.empty() ? Json() : Json(layer.inputs[0].shape())},
              {"details", Details(layer)},
              {"macs", layer.macs()}});
  return row;
}

int64_t TotalMacs(const Network& network) {
  int64_t macs = 0;
  for (const Layer& layer : network.layers) macs += layer.macs();
  return macs;
}

struct Durations {
  int64_t count = 0;
  double total = 0;
  Range extremes = kNothingMeasured;

  double mean() const { return total / static_cast<double>(count); }
};

// For each component as a whole, and on each of its devices.
std::map<std::string, Durations> ByComponent(const Timeline& timeline) {
  std::map<std::string, Durations> all;
  for (const Lane& lane : timeline.lanes) {
    if (!lane.busy) continue;
    const int64_t time = lane.busy->max - lane.busy->min;
    for (const std::string& key : std::set{std::string(Name(lane.component)), lane.Label()}) {
      Durations& so_far = all[key];
      so_far = {so_far.count + 1, so_far.total + static_cast<double>(time),
                Hull(so_far.extremes, {time, time})};
    }
  }
  return all;
}

std::string Milliseconds(double microseconds) { return fmt::format("{:.3f}", microseconds / 1000); }

report::Document ToDocument(const TidlModel& model) {
  const Network& network = model.network();
  const std::map<int, int64_t> scales = FirstFrameScales(network, model.config().margin);
  Table table({">layer", "type", ">group", ">#in", ">#out", "inputs", "outputs", "input shape",
               "output shape", "values", ">dataQ", "basis", ">MACs", ""});
  for (const Layer& layer : network.layers) {
    const Tensor* output = layer.outputs.empty() ? nullptr : layer.outputs.data();
    const int64_t q = output == nullptr ? kUnknownScale : scales.at(output->id);
    table.Add({layer.index, Name(layer.type), layer.group, layer.stored_inputs,
               layer.stored_outputs, IdsText(layer.inputs), IdsText(layer.outputs),
               layer.inputs.empty() ? "-" : ToString(layer.inputs[0].shape()),
               output == nullptr ? "-" : ToString(output->shape()),
               output == nullptr ? "-" : std::string(Name(output->type)),
               q == kUnknownScale ? "-" : std::to_string(q), Name(BasisOf(network, layer)),
               layer.macs() > 0 ? std::to_string(layer.macs()) : "", Join(Details(layer), ", ")});
  }
  report::Document document;
  document.AddDigest(
      {fmt::format("{}: tidl, layout {}, {} in {}, {} MACs a frame", model.name(), network.layout,
                   Counted(std::ssize(network.layers), "layer"),
                   Counted(std::ssize(Groups(network)), "group"), TotalMacs(network))});
  AddWarnings(Warnings(model), document);
  document.AddDigest({"", std::move(table), ""});
  document.AddNotes({fmt::format("Parameter file: {} bytes", ParameterBytes(network)),
                     fmt::format("Parameter heap: {} bytes", ParameterHeapBytes(network)),
                     fmt::format("Network heap: more than {} bytes when traced",
                                 NetworkHeapLowerBound(network))});
  return document;
}

Json ToJson(const TidlModel& model) {
  const Network& network = model.network();
  const std::map<int, int64_t> scales = FirstFrameScales(network, model.config().margin);
  Json json = {{"schema", 1},
               {"model", model.name()},
               {"target", "tidl"},
               {"layout", network.layout},
               {"warnings", Warnings(model)}};
  for (const Tensor& input : model.part().inputs) json["inputs"].push_back(TensorJson(input));
  for (const Tensor& output : model.part().outputs) json["outputs"].push_back(TensorJson(output));
  for (const Layer& layer : network.layers) {
    json["layers"].push_back(LayerJson(network, layer, scales));
  }
  json["macs"] = TotalMacs(network);
  json["memory"] = {{"parameter_file", ParameterBytes(network)},
                    {"parameter_heap", ParameterHeapBytes(network)},
                    {"network_heap_lower_bound", NetworkHeapLowerBound(network)}};
  return json;
}

Diagram NetworkDiagram(const Network& network) {
  Diagram diagram;
  std::map<int, size_t> producers;
  for (const Layer& layer : network.layers) {
    Diagram::Node node{Details(layer), layer.type == LayerType::kData};
    node.lines.insert(node.lines.begin(), fmt::format("{}: {}", layer.index, Name(layer.type)));
    if (!node.is_end) node.group = layer.group;
    for (const Tensor& input : layer.inputs) {
      diagram.edges.push_back({producers.at(input.id), diagram.nodes.size(),
                               ToString({input.channels, input.height, input.width})});
    }
    for (const Tensor& output : layer.outputs) producers[output.id] = diagram.nodes.size();
    diagram.nodes.push_back(std::move(node));
  }
  return diagram;
}

}  // namespace

std::optional<TargetInspection> Inspect(const std::shared_ptr<const Model>& model) {
  const auto found = std::dynamic_pointer_cast<const TidlModel>(model);
  if (!found) return std::nullopt;
  return TargetInspection{[found] { return JsonText(ToJson(*found)); },
                          [found] { return ToDocument(*found); },
                          [found] { return NetworkDiagram(found->network()); }, found->files(),
                          [found] { return ToCurrentLayout(ReadFile(found->network_file())); }};
}

report::Document ToDocument(const Timeline& timeline, bool is_drawn) {
  Table frames({">frame", "devices", ">start ms", ">time ms"});
  for (const FrameSpan& frame : timeline.frames) {
    frames.Add({frame.frame, frame.devices, Milliseconds(frame.span.min),
                Milliseconds(frame.span.max - frame.span.min)});
  }
  Table components({"component", ">frames", ">mean ms", ">min ms", ">max ms"});
  for (const auto& [name, times] : ByComponent(timeline)) {
    components.Add({name, times.count, Milliseconds(times.mean()), Milliseconds(times.extremes.min),
                    Milliseconds(times.extremes.max)});
  }
  report::Document document;
  AddWarnings(timeline.warnings, document);
  document.AddDigest(
      {std::move(frames), "", std::move(components), "",
       fmt::format("Time per frame: {} ms over {}", Milliseconds(timeline.TimePerFrame()),
                   Counted(std::ssize(timeline.frames), "frame"))});
  if (!is_drawn) document.AddNote("-o FILE.svg draws the chart.");
  return document;
}

Json ToJson(const Timeline& timeline) {
  Json json = {{"schema", 1},
               {"warnings", timeline.warnings},
               {"time_per_frame_us", timeline.TimePerFrame()},
               {"frames", Json::array()},
               {"components", Json::array()}};
  for (const FrameSpan& frame : timeline.frames) {
    json["frames"].push_back({{"frame", frame.frame},
                              {"devices", frame.devices},
                              {"start_us", frame.span.min},
                              {"time_us", frame.span.max - frame.span.min}});
  }
  for (const auto& [name, times] : ByComponent(timeline)) {
    json["components"].push_back({{"component", name},
                                  {"frames", times.count},
                                  {"mean_us", times.mean()},
                                  {"min_us", times.extremes.min},
                                  {"max_us", times.extremes.max}});
  }
  return json;
}

}  // namespace bittrue::tidl
