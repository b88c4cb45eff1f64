#include <fmt/core.h>

#include <cmath>

#include "conformance/accuracy/report.h"
#include "conformance/report/document_parts.h"
#include "conformance/report/documents.h"

namespace bittrue {
namespace {

using report::Cell;
using report::Document;
using report::Row;
using report::Status;

constexpr size_t kRanked = 5;

Cell PercentCell(std::optional<double> share) { return share ? Cell(100 * *share) : Cell(); }

void AddLoss(const std::optional<Loss>& loss, std::vector<Cell>& cells) {
  if (!loss) {
    cells.resize(cells.size() + 5);
    return;
  }
  // An exact layer would dwarf the others in a chart.
  const double sqnr = loss->sqnr_db >= kExactSqnr ? INFINITY : loss->sqnr_db;
  cells.insert(cells.end(), {sqnr, loss->cosine, loss->max_error, PercentCell(loss->saturated),
                             PercentCell(loss->range_used)});
}

std::string SpellSqnr(const std::optional<Loss>& loss) {
  if (!loss) return "unknown";
  return loss->sqnr_db >= kExactSqnr ? "exact" : fmt::format("{:.1f} dB", loss->sqnr_db);
}

Row LayerRow(const AccuracyReport& accuracy, const LayerAccuracy& layer) {
  const ProgramTensor& tensor = accuracy.program->tensors[layer.tensor];
  Row row{"input", fmt::format("input tensor {}", tensor.index)};
  if (layer.layer != nullptr) {
    row = {"layer", OutputName(*layer.layer, tensor)};
    row.layer = layer.index();
  }
  row.details = {SpellTensor(tensor)};
  row.cells = {row.layer ? Cell(int64_t{*row.layer}) : Cell(), layer.op(), int64_t{tensor.index},
               tensor.info.name};
  if (!layer.cumulative) {
    row.result = "not compared";
    row.message = "It has no counterpart in the float model";
    return row;
  }
  row.status = Status::kNote;
  row.result = "measured";
  row.message = fmt::format("SQNR {} isolated, {} cumulative", SpellSqnr(layer.isolated),
                            SpellSqnr(layer.cumulative));
  row.details.push_back("In the float model: " +
                        SpellTensor(accuracy.float_program->tensors[layer.float_tensor]));
  if (layer.fitted) row.details.emplace_back("The file has no scale for it, so that is estimated");
  if (layer.charged_to) {
    row.details.push_back(fmt::format("Its isolated loss is due to the scale of layer {}",
                                      accuracy.layers[*layer.charged_to].index()));
  }
  if (!layer.finding.empty()) {
    row.status = Status::kWarning;
    row.result = "suspect";
    row.message += ". " + layer.finding;
  }
  AddLoss(layer.cumulative, row.cells);
  AddLoss(layer.isolated, row.cells);
  for (const auto& [title, map] : {std::pair("Isolated, first input", layer.isolated_map),
                                   std::pair("Cumulative, first input", layer.cumulative_map)}) {
    if (map && map->differs()) row.views.push_back({title, map, map->first()});
  }
  return row;
}

std::string SpellShares(const TopShares& shares) {
  return fmt::format("top-1 {:.2f}%{}", 100 * shares.top1,
                     shares.top5 ? fmt::format(", top-5 {:.2f}%", 100 * *shares.top5) : "");
}

void HighlightOutputs(const AccuracyReport& accuracy, Document& document) {
  report::Section highlight{Status::kNote, "Outputs"};
  for (const OutputAccuracy& output : accuracy.outputs) {
    std::string line = fmt::format("Output {}: ", output.output);
    line += output.row ? "SQNR " + SpellSqnr(accuracy.layers[*output.row].cumulative)
                       : "not compared, since it has no counterpart";
    if (output.agreement) line += "; agreement " + SpellShares(*output.agreement);
    if (output.float_accuracy && output.quantized_accuracy) {
      line +=
          fmt::format("; accuracy in float {}, quantised {}", SpellShares(*output.float_accuracy),
                      SpellShares(*output.quantized_accuracy));
    }
    highlight.parts.push_back(line);
  }
  document.sections.push_back(highlight);
}

// The document's first rows are the report's layers, in their order.
void AddRegressions(const AccuracyReport& accuracy, Document& document) {
  report::Section highlight{Status::kFail, "Worse than " + accuracy.baseline->file};
  for (const Regression& regression : accuracy.baseline->regressions) {
    Row& row = document.rows[regression.row];
    if (row.status != Status::kFail)
      row.status = regression.metric == "cumulative" ? Status::kInherited : Status::kFail;
    row.result = row.status == Status::kFail ? "worse" : "worse in sum";
    highlight.parts.push_back(Describe(accuracy, regression));
    row.details.insert(row.details.begin(), highlight.parts.back().text);
    if (!highlight.row) highlight.row = regression.row;
  }
  if (highlight.row) document.sections.push_back(highlight);
}

void AddRanking(const AccuracyReport& accuracy, Document& document) {
  report::Section highlight{Status::kNote, "The layers that lose most"};
  for (size_t rank = 0; rank < accuracy.ranking.size(); ++rank) {
    Row& row = document.rows[accuracy.ranking[rank]];
    row.cells.resize(document.columns.size());
    row.cells.back() = static_cast<int64_t>(rank + 1);
    row.urgency = static_cast<int>(accuracy.ranking.size() - rank);
    if (rank < kRanked) highlight.parts.push_back(row.name + ": " + row.message);
    if (rank == 0) highlight.row = accuracy.ranking[rank];
  }
  if (highlight.row) document.sections.push_back(highlight);
}

}  // namespace

Document ToDocument(const AccuracyReport& accuracy) {
  using Verdict = AccuracyReport::Verdict;
  const Verdict verdict = accuracy.verdict();
  Document document;
  document.status = verdict == Verdict::kWorse || !accuracy.hazards.empty() ? Status::kFail
                    : verdict == Verdict::kInconclusive                     ? Status::kNoVerdict
                    : verdict == Verdict::kNoWorse                          ? Status::kPass
                                                                            : Status::kNote;
  document.verdict = Name(verdict);
  document.summary = Headline(accuracy);
  document.table_title = "Layers";
  document.table_legend =
      "Figures are cumulative, against the float model from its input, unless they say isolated: "
      "of the layer alone, on the float model's values. An SQNR of inf is exact. Rank 1 loses "
      "most.";
  document.columns = {{"index"},
                      {"op"},
                      {"tensor"},
                      {"name"},
                      {"sqnr_db", "SQNR, dB"},
                      {"cosine", "Cosine"},
                      {"max_error", "Largest error"},
                      {"saturated_percent", "Saturated, %"},
                      {"range_used_percent", "Range used, %"},
                      {"isolated_sqnr_db", "Isolated SQNR, dB"},
                      {"isolated_cosine"},
                      {"isolated_max_error"},
                      {"isolated_saturated_percent"},
                      {"isolated_range_used_percent"},
                      {"rank", "Rank"}};
  document.charts = {
      {"SQNR, dB (higher is better)", "sqnr_db", "isolated_sqnr_db", false, true},
      {"Largest error", "max_error", "isolated_max_error"},
      {"Saturated, %", "saturated_percent", "isolated_saturated_percent"},
      {"Range used, %", "range_used_percent", "isolated_range_used_percent", false, true}};
  document.overlay_column = "isolated_sqnr_db";
  document.overlay_higher_is_better = true;
  for (const auto* layers : {&accuracy.layers, &accuracy.inputs}) {
    for (const LayerAccuracy& layer : *layers) document.rows.push_back(LayerRow(accuracy, layer));
  }
  if (accuracy.baseline) AddRegressions(accuracy, document);
  AddHazards(accuracy.hazards, document);
  AddRanking(accuracy, document);
  HighlightOutputs(accuracy, document);
  document.facts = {{"Float model", accuracy.float_program->file},
                    {"Quantised model", accuracy.program->file},
                    {"Arithmetic", accuracy.program->arithmetic},
                    {"Inputs", std::to_string(accuracy.frames)}};
  document.AddNotes(accuracy.notes);
  return document;
}

}  // namespace bittrue
