// The overlays, and the page's data.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/lists.h"
#include "conformance/report/table.h"
#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

using Json = nlohmann::ordered_json;

// With '<' escaped, no text can close an element that the JSON is put in.
std::string Serialize(const Json& json, int indent) {
  std::string text;
  for (const char c : json.dump(indent)) text += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  return text + "\n";
}

// JSON has no infinity or NaN, so they become strings.
Json CellJson(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return nullptr;
  if (const auto* integer = std::get_if<int64_t>(&cell)) return *integer;
  const std::optional<double> number = NumberIn(cell);
  return number && std::isfinite(*number) ? Json(*number) : Json(Legible(Format(cell)));
}

// The worst row stands for a layer.
std::map<int, const Row*> RowsByLayer(const Document& document) {
  std::map<int, const Row*> worst;
  for (const Row& row : document.rows) {
    if (!row.layer) continue;
    const Row*& chosen = worst[*row.layer];
    if (chosen == nullptr || row.status > chosen->status) chosen = &row;
  }
  return worst;
}

// A character per cell: '-' not compared, '.' equal, and 'a' to 'z' for a mean distance of up to
// peak * (letter / 26)^2.
Json HeatMapJson(const HeatMap& map) {
  if (map.cells.empty()) return nullptr;
  const auto mean = [](const HeatMap::Cell& cell) {
    return cell.distance / static_cast<double>(cell.compared);
  };
  double peak = 0;
  for (const HeatMap::Cell& cell : map.cells) {
    if (cell.distance > 0 && std::isfinite(cell.distance)) peak = std::max(peak, mean(cell));
  }
  std::string cells;
  for (const HeatMap::Cell& cell : map.cells) {
    if (cell.distance == 0) {
      cells += cell.compared == 0 ? '-' : '.';
    } else {
      const double share = std::isfinite(cell.distance) ? mean(cell) / peak : 1;
      cells += static_cast<char>('a' - 1 + static_cast<int>(std::ceil(26 * std::sqrt(share))));
    }
  }
  return {{"width", map.width}, {"height", map.height}, {"columns", map.columns},
          {"rows", map.rows},   {"peak", peak},         {"cells", cells}};
}

Json HistogramJson(const DifferenceMap& map) {
  const DifferenceHistogram& histogram = map.histogram();
  return {{"integers", map.integers()}, {"width", histogram.width},
          {"below", histogram.below},   {"above", histogram.above},
          {"equal", histogram.equal},   {"notFinite", histogram.not_finite}};
}

Json ViewJson(const Document& document, const View& view) {
  Json json = {{"title", Legible(view.title)}, {"first", Json::array()}};
  for (const Difference& difference : view.first) {
    json["first"].push_back(
        Json::array({FormatPlace(document, difference), bittrue::Format(difference.expected),
                     bittrue::Format(difference.actual)}));
  }
  if (view.map) {
    json["channels"] = HeatMapJson(view.map->channels());
    json["plane"] = HeatMapJson(view.map->plane());
    json["histogram"] = HistogramJson(*view.map);
  }
  return json;
}

Json SeriesJson(const Document& document, const std::string& key) {
  const std::optional<size_t> column = document.FindColumn(key);
  if (key.empty() || !column) return nullptr;
  return Mapped(document.rows, [&](const Row& row) { return CellJson(row.cell(*column)); });
}

}  // namespace

std::string PageData(const Document& document) {
  const auto view_json = [&](const View& view) { return ViewJson(document, view); };
  Json rows = Json::array(), charts = Json::array();
  for (const Row& row : document.rows) {
    Json json = {{"kind", Legible(row.kind)},
                 {"name", Legible(row.name)},
                 {"status", Name(row.status)},
                 {"result", Legible(row.result)},
                 {"message", Legible(row.message)},
                 {"details", Mapped(row.details, Legible)},
                 {"views", Mapped(row.views, view_json)}};
    if (row.layer) json["layer"] = *row.layer;
    rows.push_back(std::move(json));
  }
  for (const Chart& chart : document.charts) {
    charts.push_back({{"title", Legible(chart.title)},
                      {"logarithmic", chart.logarithmic},
                      {"higherIsBetter", chart.higher_is_better},
                      {"cumulative", SeriesJson(document, chart.cumulative)},
                      {"isolated", SeriesJson(document, chart.isolated)},
                      {"baselineCumulative", SeriesJson(document, chart.baseline_cumulative)},
                      {"baselineIsolated", SeriesJson(document, chart.baseline_isolated)}});
  }
  return Serialize({{"rows", std::move(rows)},
                    {"charts", std::move(charts)},
                    {"chartsInputs", document.charts_inputs}},
                   -1);
}

std::string ModelExplorerOverlay(const Document& document) {
  constexpr std::array<std::string_view, 7> kColors = {"#ceead6", "#d2e3fc", "#dadce0", "#feefc3",
                                                       "#fcc68d", "#d7aefb", "#f2776b"};
  const std::optional<size_t> column = document.FindColumn(document.overlay_column);
  Json results = Json::object();
  for (const auto& [layer, row] : RowsByLayer(document)) {
    const Json value = column ? CellJson(row->cell(*column)) : Json();
    // A count of 0 would make a row that did not pass look as if it had.
    const bool shows = value.is_number() && (row->status <= Status::kNote || value != 0);
    Json& result = results[std::to_string(layer)];
    result["value"] = shows ? value : Json(Legible(row->result));
    if (!shows || row->status != Status::kNote)
      result["bgColor"] = kColors[static_cast<size_t>(row->status)];
  }
  const bool rising = document.overlay_higher_is_better;
  const Json gradient = Json::array({{{"stop", 0}, {"bgColor", rising ? "#f9ab00" : "#ffffff"}},
                                     {{"stop", 1}, {"bgColor", rising ? "#ffffff" : "#f9ab00"}}});
  const std::string name = "bittrue " + document.command + ": " + document.verdict +
                           (column ? " (" + document.overlay_column + ")" : "");
  return Serialize({{"name", Legible(name)}, {"results", results}, {"gradient", gradient}}, 1);
}

std::string NetronOverlay(const Document& document) {
  Json metrics = Json::array();
  const auto add = [&](std::optional<int> layer, const std::string& name, const Cell& value) {
    // Netron drops an entry that selects nothing. A model is selected by its name, usually empty.
    Json metric = layer ? Json{{"kind", "node"}, {"identifier", std::to_string(*layer)}}
                        : Json{{"kind", "model"}, {"target", ""}};
    metric["name"] = Legible(name);
    metric["value"] = CellJson(value);
    metrics.push_back(std::move(metric));
  };
  add(std::nullopt, "verdict", document.verdict);
  add(std::nullopt, "summary", document.summary);
  for (const auto& [layer, row] : RowsByLayer(document)) {
    add(layer, "result", row->result);
    if (!row->message.empty()) add(layer, "message", row->message);
    for (size_t i = 0; i < document.columns.size(); ++i) {
      if (!document.columns[i].heading.empty() && NumberIn(row->cell(i)))
        add(layer, document.columns[i].key, row->cell(i));
    }
  }
  return Serialize(
      {{"generator", "bittrue"}, {"signature", "netron:attachment"}, {"metrics", metrics}}, 1);
}

}  // namespace bittrue::report
