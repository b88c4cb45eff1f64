#include "conformance/check/report.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "base/text.h"
#include "conformance/report/document_parts.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Document;
using report::Json;
using report::Status;

Status StatusOf(Severity severity) {
  return severity == Severity::kError     ? Status::kFail
         : severity == Severity::kWarning ? Status::kWarning
                                          : Status::kNote;
}

std::string VerdictOf(const CheckReport& check) {
  if (check.Count(Severity::kError) > 0) return "fail";
  return check.unchecked.empty() ? "pass" : "inconclusive";
}

std::string RaisedNote(const Finding& finding) {
  return fmt::format("It is a {}, which --fail-on makes an error.", Name(*finding.raised_from));
}

report::Row FindingRow(const Finding& finding) {
  report::Row row{"finding", finding.id};
  if (finding.layer) row.name += fmt::format(" at layer {} ({})", *finding.layer, finding.op);
  if (finding.graph != 0) row.name += fmt::format(" of subgraph {}", finding.graph);
  row.status = StatusOf(finding.severity);
  row.result = Name(finding.severity);
  row.message = finding.message;
  if (!finding.value.empty()) row.details.push_back("Found: " + finding.value);
  if (!finding.limit.empty()) row.details.push_back("Allowed: " + finding.limit);
  if (!finding.advice.empty()) row.details.push_back(finding.advice);
  if (finding.raised_from) row.details.push_back(RaisedNote(finding));
  if (finding.graph == 0) row.layer = finding.layer;
  row.cells = {finding.message,
               finding.id,
               finding.layer ? report::Cell(int64_t{*finding.layer}) : report::Cell(),
               finding.op,
               finding.value,
               finding.limit,
               finding.advice};
  return row;
}

report::Row PlacementRow(const Placement& place) {
  report::Row row{"placement", fmt::format("layer {} ({})", place.layer, place.op), Status::kNote,
                  "on " + place.unit, place.reason};
  if (place.reason.empty() && place.subgraph)
    row.message = fmt::format("In subgraph {}", *place.subgraph);
  if (place.graph == 0) row.layer = place.layer;
  row.cells = {row.message, report::Cell(), int64_t{place.layer}, place.op};
  return row;
}

std::string LayerName(int graph, int layer) {
  return graph == 0 ? std::to_string(layer) : fmt::format("{} of subgraph {}", layer, graph);
}

// A finding, and all the layers about which the same is said. Files put only errors before the
// rows.
report::Section FindingSection(const Finding& finding, const std::vector<int>& layers) {
  std::string title = fmt::format("{} {}", Name(finding.severity), finding.id);
  if (!layers.empty()) title += ": " + FormatRanges("layer", layers);
  if (!finding.op.empty()) title += fmt::format(" ({})", finding.op);
  if (finding.graph != 0) title += fmt::format(" of subgraph {}", finding.graph);
  report::Section section{StatusOf(finding.severity), title, {finding.message}};
  if (finding.severity != Severity::kError) section.role = report::Role::kDigest;
  if (!finding.value.empty() && !finding.limit.empty())
    section.parts.emplace_back(
        fmt::format("Found: {}. Allowed: {}.", finding.value, finding.limit));
  if (finding.raised_from) section.parts.emplace_back(RaisedNote(finding));
  if (!finding.advice.empty()) section.parts.emplace_back("To do: " + finding.advice);
  section.parts.emplace_back("");
  return section;
}

void AddFindings(const std::vector<Finding>& findings, Document& document) {
  const auto key = [](const Finding& f) {
    return std::tie(f.severity, f.id, f.graph, f.op, f.message, f.value, f.limit, f.advice);
  };
  std::map<decltype(key(findings[0])), std::vector<int>> layers;
  std::vector<const Finding*> distinct;
  for (const Finding& finding : findings) {
    document.rows.push_back(FindingRow(finding));
    const auto [entry, is_new] = layers.try_emplace(key(finding));
    if (is_new) distinct.push_back(&finding);
    std::vector<int>& list = entry->second;
    if (finding.layer && (list.empty() || list.back() != *finding.layer))
      list.push_back(*finding.layer);
  }
  for (const Finding* finding : distinct)
    document.sections.push_back(FindingSection(*finding, layers.at(key(*finding))));
}

void AddLayerTables(const CheckReport& check, Document& document) {
  Table placement({">Layer", "Operator", "Runs on", ">Subgraph", "Reason"});
  for (const Placement& place : check.placement) {
    placement.Add({LayerName(place.graph, place.layer), place.op, place.unit,
                   place.subgraph ? std::to_string(*place.subgraph) : "", place.reason},
                  place.reason.empty() ? Tone::kPlain : Tone::kWarning);
  }
  Table bounds({">Layer", "Operator", ">Largest sum", ">Limit", "Overflow"});
  for (const AccumulatorBound& row : check.accumulators) {
    const bool proved = row.bound <= row.limit;
    bounds.Add({LayerName(row.graph, row.layer), row.op, row.bound, row.limit,
                proved ? "impossible" : "not ruled out"},
               proved ? Tone::kPlain : Tone::kWarning);
  }
  if (!check.placement.empty()) document.AddDigest({std::move(placement), ""});
  if (!check.accumulators.empty()) document.AddDigest({std::move(bounds), ""});
}

std::string PlacementSummary(const CheckReport& check) {
  std::map<std::pair<std::string, bool>, int> counts;
  for (const Placement& place : check.placement) ++counts[{place.unit, place.is_stream}];
  std::vector<std::string> parts = {Counted(check.subgraphs, "subgraph")};
  for (const auto& [kind, count] : counts) {
    const auto& [unit, is_stream] = kind;
    parts.push_back(Counted(count, is_stream ? "command stream" : "layer") +
                    (unit == "none" ? " unused" : " on " + unit));
  }
  return "Placement: " + Join(parts, ", ");
}

}  // namespace

Json ToJson(const CheckReport& check) {
  const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  Json findings = Json::array(), placement = Json::array(), accumulators = Json::array();
  for (const Finding& finding : check.findings) {
    findings.push_back({{"id", finding.id},
                        {"severity", Name(finding.severity)},
                        {"layer", OrNull(finding.layer)},
                        {"op", text(finding.op)},
                        {"graph", finding.graph},
                        {"message", finding.message},
                        {"value", text(finding.value)},
                        {"limit", text(finding.limit)},
                        {"advice", finding.advice}});
    if (finding.raised_from) findings.back()["raised_from"] = Name(*finding.raised_from);
  }
  for (const Placement& place : check.placement) {
    placement.push_back({{"layer", place.layer},
                         {"op", place.op},
                         {"graph", place.graph},
                         {"unit", place.unit},
                         {"subgraph", OrNull(place.subgraph)},
                         {"reason", text(place.reason)}});
  }
  for (const AccumulatorBound& row : check.accumulators) {
    accumulators.push_back({{"layer", row.layer},
                            {"op", row.op},
                            {"graph", row.graph},
                            {"bound", row.bound},
                            {"limit", row.limit},
                            {"proved", row.bound <= row.limit}});
  }
  Json json = {{"schema", 1},
               {"model", check.file},
               {"target", check.target},
               {"verdict", VerdictOf(check)},
               {"findings", findings},
               {"subgraphs", check.subgraphs},
               {"unchecked", check.unchecked},
               {"placement", placement},
               {"accumulators", accumulators}};
  report::AddFacts(check.facts, json);
  return json;
}

Document ToDocument(const CheckReport& check, bool layers) {
  const int errors = check.Count(Severity::kError);
  Document document;
  document.status = errors > 0                ? Status::kFail
                    : check.unchecked.empty() ? Status::kPass
                                              : Status::kNoVerdict;
  document.verdict = VerdictOf(check);
  const std::string counts = fmt::format("{}, {} and {}", Counted(errors, "error"),
                                         Counted(check.Count(Severity::kWarning), "warning"),
                                         Counted(check.Count(Severity::kNote), "note"));
  document.summary = fmt::format("{} for the target {}.", counts, check.target);
  document.table_title = "Findings";
  document.columns = {{"", "Message"}, {"id"}, {"layer"}, {"op"}, {"value"}, {"limit"}, {"advice"}};
  document.facts = {{"Target", check.target}, {"Subgraphs", std::to_string(check.subgraphs)}};
  if (layers) AddLayerTables(check, document);
  AddFindings(check.findings, document);
  if (!check.placement.empty() || check.subgraphs > 0) document.AddNote(PlacementSummary(check));
  if (std::ranges::any_of(check.placement, &Placement::is_stream) && check.placement.size() > 1)
    document.AddNote(
        "Layers are numbered here as in the compiled file, where a command stream is one");
  AddFacts(check.facts, document);
  for (const std::string& reason : check.unchecked) {
    document.sections.push_back(
        {.status = Status::kNoVerdict, .title = "Not checked", .parts = {reason}, .run_in = true});
    document.rows.push_back(
        {"unchecked", "unchecked part", Status::kSkipped, "not checked", reason, {}, {reason}});
  }
  for (const Placement& place : check.placement) document.rows.push_back(PlacementRow(place));
  document.AddDigest({{fmt::format("{} on {}: {}", check.file, check.target, counts),
                       ToneOf(document.status), counts}});
  return document;
}

}  // namespace bittrue
