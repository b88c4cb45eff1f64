#include "conformance/report/json.h"

#include "conformance/check/finding.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Json;

Json TensorList(const Program& program, const std::vector<TensorId>& ids) {
  Json list = Json::array();
  for (const TensorId id : ids) list.push_back(report::TensorFields(program, id));
  return list;
}

void AddDynamicFields(const Program& program, const RunResult& result, Json& json) {
  for (const std::string& doubt : result.doubts) json["warnings"].push_back(doubt);
  if (result.scales.empty() || !json.contains("layers")) return;
  auto row = json["layers"].begin();
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      const ScaleRecord& record = result.scales.at(id);
      Json& fields = *row++;
      fields["data_q"] = record.q == 0 ? Json() : Json(record.q);
      if (!program.scales.tensors.at(id).stored) continue;
      fields["multiplier"] = record.multiplier;
      fields["range"] = report::RangeJson(record.measured);
    }
  }
}

}  // namespace

std::string CheckJson(const CheckReport& report) {
  const auto number = [](std::optional<int> value) { return value ? Json(*value) : Json(); };
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  Json findings = Json::array(), placement = Json::array(), accumulators = Json::array();
  for (const Finding& finding : report.findings) {
    findings.push_back({{"id", finding.id},
                        {"severity", Name(finding.severity)},
                        {"layer", number(finding.layer)},
                        {"op", text(finding.op)},
                        {"graph", finding.graph},
                        {"message", finding.message},
                        {"value", text(finding.value)},
                        {"limit", text(finding.limit)},
                        {"advice", finding.advice}});
  }
  for (const Placement& place : report.placement) {
    placement.push_back({{"layer", place.layer},
                         {"op", place.op},
                         {"graph", place.graph},
                         {"unit", place.unit},
                         {"subgraph", number(place.subgraph)},
                         {"reason", text(place.reason)}});
  }
  for (const AccumulatorBound& row : report.accumulators) {
    accumulators.push_back({{"layer", row.layer},
                            {"op", row.op},
                            {"graph", row.graph},
                            {"bound", row.bound},
                            {"limit", row.limit},
                            {"proved", row.bound <= row.limit}});
  }
  Json json = {{"schema", 1},
               {"model", report.file},
               {"target", report.target},
               {"findings", findings},
               {"subgraphs", report.subgraphs},
               {"unchecked", report.unchecked},
               {"placement", placement},
               {"accumulators", accumulators}};
  for (const Fact& fact : report.facts)
    std::visit([&](const auto& value) { json[fact.key] = value; }, fact.value);
  return JsonText(json);
}

std::string InspectionJson(const Program& program, const std::vector<std::string>& commands) {
  Json layers = Json::array();
  for (const Layer& layer : program.layers) {
    Json row =
        report::LayerFields(program, layer, layer.outputs.empty() ? kNoTensor : layer.outputs[0]);
    for (const auto& [key, ids] :
         {std::pair{"inputs", &layer.inputs}, std::pair{"outputs", &layer.outputs}}) {
      row[key] = Json::array();
      for (const TensorId id : *ids) row[key].push_back(program.tensors[id].index);
    }
    row["macs"] = layer.macs;
    layers.push_back(row);
  }
  Json json = report::ProgramFields(program);
  json.update({{"inputs", TensorList(program, program.inputs)},
               {"outputs", TensorList(program, program.outputs)},
               {"layers", layers},
               {"macs", program.macs()},
               {"memory",
                {{"constants", program.constant_bytes()},
                 {"activations", program.arena_bytes},
                 {"state", program.state_bytes}}},
               {"hazards", report::HazardsJson(program.hazards)}});
  for (const Fact& fact : program.facts)
    std::visit([&](const auto& value) { json[fact.key] = value; }, fact.value);
  if (!commands.empty()) json["commands"] = commands;
  return JsonText(json);
}

std::string RunJson(const Program& program, const RunResult& result, bool with_layers) {
  Json json = report::ProgramFields(program);
  json["frames"] = result.frames;
  json["outputs"] = TensorList(program, program.outputs);
  if (with_layers) {
    Json& rows = json["layers"] = Json::array();
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        rows.push_back(report::LayerFields(program, layer, id));
        rows.back()["sha256"] = result.layer_hashes.at(id);
      }
    }
  }
  json["hazards"] = report::HazardsJson(result.hazards);
  AddDynamicFields(program, result, json);
  return JsonText(json);
}

}  // namespace bittrue
