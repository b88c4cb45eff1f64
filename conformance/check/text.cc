#include "base/text.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/error.h"
#include "conformance/check/finding.h"
#include "conformance/report/text.h"

namespace bittrue {
namespace {

std::string LayerName(int graph, int layer) {
  return graph == 0 ? std::to_string(layer) : fmt::format("{} of subgraph {}", layer, graph);
}

// A finding, and all the layers about which the same is said.
std::string FindingText(const Finding& finding, const std::vector<int>& layers,
                        const TextStyle& style) {
  const Tone tone =
      std::array{Tone::kBad, Tone::kWarning, Tone::kFaint}[static_cast<size_t>(finding.severity)];
  std::string text = fmt::format("{} {}", style.Paint(tone, Name(finding.severity)), finding.id);
  if (!layers.empty())
    text += fmt::format(": layer{} {}", layers.size() > 1 ? "s" : "", SpellRanges(layers));
  if (!finding.op.empty()) text += fmt::format(" ({})", Printable(finding.op));
  if (finding.graph != 0) text += fmt::format(" of subgraph {}", finding.graph);
  text += fmt::format("\n  {}\n", Printable(finding.message));
  if (!finding.value.empty() && !finding.limit.empty()) {
    text += fmt::format("  Found: {}. Limit: {}.\n", Printable(finding.value),
                        Printable(finding.limit));
  }
  if (!finding.advice.empty()) text += fmt::format("  To do: {}\n", Printable(finding.advice));
  return text + "\n";
}

std::string FindingsText(const std::vector<Finding>& findings, const TextStyle& style) {
  const auto key = [](const Finding& f) {
    return std::tie(f.severity, f.id, f.graph, f.op, f.message, f.value, f.limit, f.advice);
  };
  std::map<decltype(key(findings[0])), std::vector<int>> layers;
  std::vector<const Finding*> distinct;
  for (const Finding& finding : findings) {
    const auto [entry, is_new] = layers.try_emplace(key(finding));
    if (is_new) distinct.push_back(&finding);
    std::vector<int>& list = entry->second;
    if (finding.layer && (list.empty() || list.back() != *finding.layer))
      list.push_back(*finding.layer);
  }
  std::string text;
  for (const Finding* finding : distinct)
    text += FindingText(*finding, layers.at(key(*finding)), style);
  return text;
}

std::string TablesText(const CheckReport& report, const TextStyle& style) {
  Table placement({">Layer", "Operator", "Runs on", ">Subgraph", "Reason"});
  for (const Placement& place : report.placement) {
    placement.Add({LayerName(place.graph, place.layer), place.op, place.unit,
                   place.subgraph ? std::to_string(*place.subgraph) : "", place.reason},
                  place.reason.empty() ? Tone::kPlain : Tone::kWarning);
  }
  Table bounds({">Layer", "Operator", ">Largest sum", ">Limit", "Overflow"});
  for (const AccumulatorBound& row : report.accumulators) {
    const bool proved = row.bound <= row.limit;
    bounds.Add({LayerName(row.graph, row.layer), row.op, std::to_string(row.bound),
                std::to_string(row.limit), proved ? "impossible" : "not ruled out"},
               proved ? Tone::kPlain : Tone::kWarning);
  }
  return (report.placement.empty() ? "" : placement.Render(style) + "\n") +
         (report.accumulators.empty() ? "" : bounds.Render(style) + "\n");
}

std::string PlacementSummary(const CheckReport& report) {
  if (report.placement.empty() && report.subgraphs == 0) return "";
  std::map<std::string, int> counts;
  for (const Placement& place : report.placement) ++counts[place.unit];
  std::vector<std::string> parts = {Counted(report.subgraphs, "subgraph")};
  for (const auto& [unit, count] : counts)
    parts.push_back(Counted(count, "layer") + (unit == "none" ? " unused" : " on " + unit));
  return "Placement: " + Join(parts, ", ") + "\n";
}

}  // namespace

std::string CheckText(const CheckReport& report, bool layers, const TextStyle& style) {
  std::string text = (layers ? TablesText(report, style) : "") +
                     FindingsText(report.findings, style) + PlacementSummary(report) +
                     FactsText(report.facts);
  for (const std::string& part : report.unchecked)
    text += fmt::format("Not checked: {}\n", Printable(part));
  const int errors = report.Count(Severity::kError);
  const std::string counts = fmt::format("{}, {} and {}", Counted(errors, "error"),
                                         Counted(report.Count(Severity::kWarning), "warning"),
                                         Counted(report.Count(Severity::kNote), "note"));
  const Tone tone = errors > 0                 ? Tone::kBad
                    : report.unchecked.empty() ? Tone::kGood
                                               : Tone::kWarning;
  return text + fmt::format("{} on {}: {}\n", Printable(report.file), report.target,
                            style.Paint(tone, counts));
}

}  // namespace bittrue
