#include "conformance/report/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "conformance/check/finding.h"
#include "conformance/report/dynamic_json.h"
#include "conformance/report/json_text.h"
#include "conformance/report/table.h"

namespace bittrue {
namespace {

using Json = nlohmann::ordered_json;

// JSON has no infinity or NaN, so they become strings.
Json ToJson(const Number& number) {
  if (const auto* integer = std::get_if<int64_t>(&number)) return *integer;
  return std::isfinite(std::get<float>(number)) ? Json(std::get<float>(number))
                                                : Json(Spell(number));
}

// Stays a number, so that scripts can compare it: infinity becomes the largest double.
Json Magnitude(double value) {
  if (value < 0x1p53 && value == std::floor(value)) return static_cast<int64_t>(value);
  return std::min(value, std::numeric_limits<double>::max());
}

Json Header(const Program& program) {
  return {{"schema", 1},
          {"model", program.file},
          {"target", program.target},
          {"arithmetic", program.arithmetic},
          {"kernels", Name(program.kernels)},
          {"warnings", program.warnings}};
}

Json HazardsJson(const std::vector<Hazard>& hazards) {
  Json list = Json::array();
  const auto offset = [](std::optional<int64_t> value) { return value ? Json(*value) : Json(); };
  for (const Hazard& hazard : hazards) {
    list.push_back({{"kind", hazard.kind},
                    {"message", hazard.message},
                    {"offset", offset(hazard.offset)},
                    {"earlier_offset", offset(hazard.earlier_offset)}});
  }
  return list;
}

Json TensorFields(const Program& program, TensorId id) {
  if (id == kNoTensor)
    return {{"tensor", nullptr}, {"name", nullptr}, {"dtype", nullptr}, {"shape", nullptr}};
  const TensorInfo& info = program.info(id);
  Json json = {{"tensor", program.tensors[id].index},
               {"name", info.name},
               {"dtype", Name(info.type)},
               {"shape", info.shape}};
  if (info.quantization.channels.size() == 1) {
    json["scale"] = info.quantization.channels[0].scale;
    json["zero_point"] = info.quantization.channels[0].zero_point;
  }
  return json;
}

Json TensorList(const Program& program, const std::vector<TensorId>& ids) {
  Json list = Json::array();
  for (const TensorId id : ids) list.push_back(TensorFields(program, id));
  return list;
}

Json LayerFields(const Program& program, const Layer& layer, TensorId id) {
  Json json = {{"index", layer.index}, {"op", layer.op}};
  json.update(TensorFields(program, id));
  json["basis"] = Name(layer.basis);
  return json;
}

Json RowJson(const Program& program, const TensorComparison& row) {
  Json json = row.layer == nullptr ? TensorFields(program, row.tensor)
                                   : LayerFields(program, *row.layer, row.tensor);
  const bool counted = row.dumped() && row.cumulative.counted() &&
                       (row.cumulative.compared > 0 || row.elements == 0);
  const bool isolated = row.isolated && row.isolated->counted();
  json.update({{"elements", row.elements},
               {"compared", row.cumulative.compared},
               {"errors", counted ? Json(row.cumulative.errors) : Json()},
               {"max_abs", counted ? Magnitude(row.cumulative.max_abs) : Json()},
               {"isolated_errors", isolated ? Json(row.isolated->errors) : Json()},
               {"isolated_max_abs", isolated ? Magnitude(row.isolated->max_abs) : Json()},
               {"tolerance", Magnitude(row.tolerance)},
               {"tolerated", row.cumulative.tolerated},
               {"checksummed", row.cumulative.checksummed},
               {"wrong_checksum", row.cumulative.wrong_checksum.has_value()},
               {"rounded", row.cumulative.rounded},
               {"files", row.sources}});
  return json;
}

Json RowsJson(const Program& program, const std::vector<TensorComparison>& rows) {
  Json list = Json::array();
  for (const TensorComparison& row : rows) list.push_back(RowJson(program, row));
  return list;
}

Json CausesJson(const Diagnosis& diagnosis) {
  Json list = Json::array();
  for (const Cause& cause : diagnosis.causes) {
    list.push_back({{"id", cause.id},
                    {"layers", cause.layers},
                    {"confirmed", cause.confirmed},
                    {"standing", Standing(cause)},
                    {"summary", cause.summary},
                    {"advice", cause.advice},
                    {"hints", cause.hints},
                    {"alternatives", cause.alternatives},
                    {"runtimes", cause.runtimes}});
  }
  return list;
}

Json EffectsJson(const Diagnosis& diagnosis) {
  constexpr std::array kSources = {"dumped", "simulated", "unknown"};
  Json list = Json::array();
  for (const OutputEffect& effect : diagnosis.effects) {
    Json& json = list.emplace_back(
        Json{{"output", effect.output}, {"source", kSources[static_cast<size_t>(effect.source)]}});
    if (effect.source == OutputEffect::Source::kUnknown) continue;
    json.update({{"elements", effect.elements},
                 {"errors", effect.errors},
                 {"max_abs", Magnitude(effect.max_abs)}});
    if (effect.top_changes)
      json.update({{"top_changes", *effect.top_changes},
                   {"expected_top", effect.expected_top},
                   {"actual_top", effect.actual_top}});
  }
  return list;
}

Json FirstMismatchJson(const ComparisonReport& report) {
  const TensorComparison* row = report.first_mismatch();
  if (row == nullptr) return nullptr;
  Json json = RowJson(*report.program, *row);
  json["unseen_layers"] = report.unseen_layers();
  for (const Difference& difference : row->cumulative.first) {
    json["differences"].push_back({{"frame", difference.frame},
                                   {"coordinates", difference.coordinates},
                                   {"expected", ToJson(difference.expected)},
                                   {"actual", ToJson(difference.actual)}});
  }
  return json;
}

}  // namespace

std::string ComparisonJson(const ComparisonReport& report) {
  const Program& program = *report.program;
  const Coverage coverage = report.coverage();
  Json unused = Json::array();
  for (const UnusedFile& file : report.unused)
    unused.push_back({{"file", file.file}, {"reason", file.reason}});
  Json gaps = Json::array();
  for (const Gap& gap : report.gaps) {
    gaps.push_back({{"tensor", program.tensors[gap.tensor].index},
                    {"frame", gap.frame},
                    {"first_element", gap.first_element},
                    {"elements", gap.elements},
                    {"file", gap.file},
                    {"line", gap.line}});
  }
  Json json = Header(program);
  json.update({{"frames", report.frames},
               {"verdict", Name(report.verdict())},
               {"first_mismatch", FirstMismatchJson(report)},
               {"coverage",
                {{"layers", coverage.layers},
                 {"of_layers", coverage.of_layers},
                 {"elements", coverage.elements},
                 {"of_elements", coverage.of_elements}}},
               {"layers", RowsJson(program, report.layers)},
               {"operands", RowsJson(program, report.operands)},
               {"faulty_layers", report.faulty_layers()},
               {"unused_files", unused},
               {"causes", CausesJson(report.diagnosis)},
               {"effects", EffectsJson(report.diagnosis)},
               {"gaps", gaps},
               {"dumps_transposed", report.dumps_transposed},
               {"arena", RowsJson(program, report.arena)},
               {"notes", report.notes},
               {"outputs_only", report.outputs_only},
               {"hazards", HazardsJson(report.hazards)}});
  AddDynamicFields(report, json);
  return JsonText(json);
}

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
    Json row = LayerFields(program, layer, layer.outputs.empty() ? kNoTensor : layer.outputs[0]);
    for (const auto& [key, ids] :
         {std::pair{"inputs", &layer.inputs}, std::pair{"outputs", &layer.outputs}}) {
      row[key] = Json::array();
      for (const TensorId id : *ids) row[key].push_back(program.tensors[id].index);
    }
    row["macs"] = layer.macs;
    layers.push_back(row);
  }
  Json json = Header(program);
  json.update({{"inputs", TensorList(program, program.inputs)},
               {"outputs", TensorList(program, program.outputs)},
               {"layers", layers},
               {"macs", program.macs()},
               {"memory",
                {{"constants", program.constant_bytes()},
                 {"activations", program.arena_bytes},
                 {"state", program.state_bytes}}},
               {"hazards", HazardsJson(program.hazards)}});
  for (const Fact& fact : program.facts)
    std::visit([&](const auto& value) { json[fact.key] = value; }, fact.value);
  if (!commands.empty()) json["commands"] = commands;
  return JsonText(json);
}

std::string RunJson(const Program& program, const RunResult& result, bool with_layers) {
  Json json = Header(program);
  json["frames"] = result.frames;
  json["outputs"] = TensorList(program, program.outputs);
  if (with_layers) {
    Json& rows = json["layers"] = Json::array();
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        rows.push_back(LayerFields(program, layer, id));
        rows.back()["sha256"] = result.layer_hashes.at(id);
      }
    }
  }
  json["hazards"] = HazardsJson(result.hazards);
  AddDynamicFields(program, result, json);
  return JsonText(json);
}

}  // namespace bittrue
