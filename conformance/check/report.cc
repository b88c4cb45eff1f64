#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/text.h"
#include "conformance/check/finding.h"
#include "conformance/report/documents.h"

namespace bittrue {
namespace {

using report::Cell;
using report::Document;
using report::Row;
using report::Status;

Row FindingRow(const Finding& finding) {
  Row row{"finding", finding.id};
  if (finding.layer) row.name += fmt::format(" at layer {} ({})", *finding.layer, finding.op);
  if (finding.graph != 0) row.name += fmt::format(" of subgraph {}", finding.graph);
  row.status = finding.severity == Severity::kError     ? Status::kFail
               : finding.severity == Severity::kWarning ? Status::kWarning
                                                        : Status::kNote;
  row.result = Name(finding.severity);
  row.message = finding.message;
  if (!finding.value.empty()) row.details.push_back("Found: " + finding.value);
  if (!finding.limit.empty()) row.details.push_back("Allowed: " + finding.limit);
  if (!finding.advice.empty()) row.details.push_back(finding.advice);
  if (finding.graph == 0) row.layer = finding.layer;
  row.cells = {
      finding.message, finding.id,    finding.layer ? Cell(int64_t{*finding.layer}) : Cell(),
      finding.op,      finding.value, finding.limit,
      finding.advice};
  return row;
}

Row PlacementRow(const Placement& place) {
  Row row{"placement", fmt::format("layer {} ({})", place.layer, place.op), Status::kNote,
          "on " + place.unit, place.reason};
  if (place.reason.empty() && place.subgraph)
    row.message = fmt::format("In subgraph {}", *place.subgraph);
  if (place.graph == 0) row.layer = place.layer;
  row.cells = {row.message, Cell(), int64_t{place.layer}, place.op};
  return row;
}

std::string SpellFact(const Fact& fact) {
  if (const auto* number = std::get_if<int64_t>(&fact.value)) return std::to_string(*number);
  if (const auto* text = std::get_if<std::string>(&fact.value)) return *text;
  return Join(std::get<std::vector<std::string>>(fact.value), ", ");
}

}  // namespace

Document ToDocument(const CheckReport& check) {
  const int errors = check.Count(Severity::kError);
  Document document;
  document.status = errors > 0                ? Status::kFail
                    : check.unchecked.empty() ? Status::kPass
                                              : Status::kNoVerdict;
  document.verdict = errors > 0 ? "fail" : check.unchecked.empty() ? "pass" : "inconclusive";
  document.summary = fmt::format("{}, {} and {} for the target {}.", Counted(errors, "error"),
                                 Counted(check.Count(Severity::kWarning), "warning"),
                                 Counted(check.Count(Severity::kNote), "note"), check.target);
  document.table_title = "Findings";
  document.columns = {{"", "Message"}, {"id"}, {"layer"}, {"op"}, {"value"}, {"limit"}, {"advice"}};
  std::map<std::string, int64_t> repeats;
  for (const Finding& finding : check.findings)
    repeats[finding.id] += finding.severity == Severity::kError ? 1 : 0;
  for (const Finding& finding : check.findings) {
    const Row& row = document.rows.emplace_back(FindingRow(finding));
    if (row.status != Status::kFail) continue;
    // The first error of each kind stands for the rest.
    const int64_t count = std::exchange(repeats[finding.id], 0);
    if (count == 0) continue;
    const std::string more = count == 1 ? "" : fmt::format(", and {} more", count - 1);
    document.sections.push_back(
        {row.status, row.name + more, {row.details.begin(), row.details.end()}});
    auto& lines = document.sections.back().parts;
    lines.insert(lines.begin(), row.message);
  }
  if (!check.unchecked.empty())
    document.sections.push_back(
        {Status::kNoVerdict, "Not checked", {check.unchecked.begin(), check.unchecked.end()}});
  for (const std::string& reason : check.unchecked) {
    document.rows.push_back(
        {"unchecked", "unchecked part", Status::kSkipped, "not checked", reason, {}, {reason}});
  }
  for (const Placement& place : check.placement) document.rows.push_back(PlacementRow(place));
  document.facts = {{"Target", check.target}, {"Subgraphs", std::to_string(check.subgraphs)}};
  for (const Fact& fact : check.facts) document.facts.emplace_back(fact.label, SpellFact(fact));
  return document;
}

}  // namespace bittrue
