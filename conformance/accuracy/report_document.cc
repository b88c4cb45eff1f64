#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/text.h"
#include "conformance/accuracy/report.h"
#include "conformance/report/document_parts.h"

namespace bittrue {
namespace {

using report::Cell;
using report::Document;
using report::Row;
using report::Status;

constexpr size_t kListed = 5;  // Of the ranking, and of the regressions.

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

std::string FormatSqnr(const std::optional<Loss>& loss) {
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
  row.details = {FormatTensor(tensor)};
  row.cells = {row.layer ? Cell(int64_t{*row.layer}) : Cell(), layer.op(), int64_t{tensor.index},
               tensor.info.name};
  if (!layer.cumulative) {
    row.result = "not compared";
    row.message = "It has no counterpart in the float model";
    return row;
  }
  row.status = Status::kNote;
  row.result = "measured";
  row.message = fmt::format("SQNR {} isolated, {} cumulative", FormatSqnr(layer.isolated),
                            FormatSqnr(layer.cumulative));
  row.details.push_back("In the float model: " +
                        FormatTensor(accuracy.float_program->tensors[layer.float_tensor]));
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

std::string Shares(const TopShares& shares) {
  return "top-1 " + FormatShare(shares.top1) +
         (shares.top5 ? ", top-5 " + FormatShare(shares.top5) : "");
}

void AddOutputs(const AccuracyReport& accuracy, Document& document) {
  report::Section section{.title = "Outputs", .urgency = -2, .bare = true};
  for (const OutputAccuracy& output : accuracy.outputs) {
    std::string line = fmt::format("Output {}: ", output.output);
    line += output.row ? "SQNR " + FormatSqnr(accuracy.layers[*output.row].cumulative)
                       : "the quantised model has no counterpart";
    if (output.agreement) {
      line += fmt::format("; agreement {} in {}", Shares(*output.agreement),
                          Counted(output.predictions, "prediction"));
    }
    section.parts.emplace_back(line);
    if (!output.float_accuracy || !output.quantized_accuracy) continue;
    section.parts.emplace_back("  Accuracy of the float model:     " +
                               Shares(*output.float_accuracy));
    section.parts.emplace_back("  Accuracy of the quantised model: " +
                               Shares(*output.quantized_accuracy));
  }
  document.sections.push_back(std::move(section));
}

// The document's first rows are the report's layers, in their order. The headline has the first
// regression.
void AddRegressions(const AccuracyReport& accuracy, const BaselineComparison& baseline,
                    Document& document) {
  if (baseline.regressions.empty()) return;
  report::Section section{.status = Status::kFail,
                          .title = "Worse than " + baseline.file,
                          .row = baseline.regressions[0].row,
                          .bare = true};
  int64_t unlisted = 0;
  for (const Regression& regression : baseline.regressions) {
    Row& row = document.rows[regression.row];
    if (row.status != Status::kFail)
      row.status = regression.metric == "cumulative" ? Status::kInherited : Status::kFail;
    row.result = row.status == Status::kFail ? "worse" : "worse in sum";
    row.details.insert(row.details.begin(), Describe(accuracy, regression));
    if (section.parts.empty()) {
      section.parts.emplace_back(document.summary, ToneOf(Status::kFail));
    } else if (regression.metric == "cumulative" ||
               (regression.metric == "isolated" && section.parts.size() >= kListed)) {
      ++unlisted;  // It follows from those above it.
    } else {
      section.parts.emplace_back("  Also " + row.details[0]);
    }
  }
  if (unlisted > 0)
    section.parts.emplace_back(fmt::format("  And {} further on", Counted(unlisted, "layer")));
  document.sections.push_back(std::move(section));
}

// The float model's name, where a compiled layer has none of its own.
std::string NameOf(const AccuracyReport& accuracy, const LayerAccuracy& row) {
  return Shorten(row.fitted ? accuracy.float_program->info(row.float_tensor).name
                            : accuracy.program->info(row.tensor).name);
}

void AddRanking(const AccuracyReport& accuracy, Document& document) {
  if (accuracy.ranking.empty()) return;
  Table table({">rank", ">layer", "operator", ">SQNR dB", ">saturated", ">range used", "name"});
  std::vector<std::string> in_words;
  std::vector<report::Part> findings;
  for (size_t rank = 0; rank < accuracy.ranking.size(); ++rank) {
    Row& row = document.rows[accuracy.ranking[rank]];
    row.cells.resize(document.columns.size());
    row.cells.back() = static_cast<int64_t>(rank + 1);
    row.urgency = static_cast<int>(accuracy.ranking.size() - rank);
    if (rank >= kListed) continue;
    const LayerAccuracy& layer = accuracy.layers[accuracy.ranking[rank]];
    const Loss loss = layer.isolated.value_or(Loss());
    table.Add({rank + 1, layer.index(), layer.op(), FormatDecibels(layer.isolated),
               FormatShare(loss.saturated), FormatShare(loss.range_used), NameOf(accuracy, layer)});
    in_words.push_back(row.name + ": " + row.message);
    if (!layer.finding.empty())
      findings.emplace_back(fmt::format("  {}: {}", Describe(*layer.layer), layer.finding));
  }
  document.AddDigest({""});
  document.sections.push_back({.title = "The layers that lose most by themselves",
                               .parts = {{std::move(table), std::move(in_words)}},
                               .row = accuracy.ranking[0],
                               .urgency = -1});
  document.AddDigest(std::move(findings));
}

void AddCells(const std::optional<Loss>& loss, Table::Cells& cells) {
  if (!loss) {
    cells.insert(cells.end(), 5, "-");
    return;
  }
  cells.insert(cells.end(), {FormatDecibels(loss), fmt::format("{:.5f}", loss->cosine),
                             fmt::format("{:.3g}", loss->max_error), FormatShare(loss->saturated),
                             FormatShare(loss->range_used)});
}

void AddLayerDigest(const AccuracyReport& accuracy, Document& document) {
  Table table({">layer", "operator", ">float", ">cumulative dB", ">cosine", ">max error",
               ">saturated", ">range", ">isolated dB", ">cosine", ">max error", ">saturated",
               ">range"});
  for (const auto* rows : {&accuracy.inputs, &accuracy.layers}) {
    for (const LayerAccuracy& row : *rows) {
      if (!row.cumulative) continue;
      std::string counterpart = row.float_layer ? std::to_string(row.float_layer->index) : "input";
      if (!row.float_layers.empty()) counterpart = FormatRanges(row.float_layers);
      Table::Cells cells = {row.layer ? std::to_string(row.index()) : "", row.op(), counterpart};
      AddCells(row.cumulative, cells);
      AddCells(row.isolated, cells);
      const bool worst = !accuracy.ranking.empty() && &row == &accuracy.layers[accuracy.ranking[0]];
      table.Add(std::move(cells), worst ? Tone::kWarning : Tone::kPlain);
    }
  }
  document.AddDigest({"", std::move(table)});
  std::set<int> unmeasured;
  for (const LayerAccuracy& row : accuracy.layers) {
    if (!row.cumulative) unmeasured.insert(row.index());
  }
  if (unmeasured.empty()) return;
  document.AddNote(
      "Not measured, having no counterpart; the next layer that has one carries their loss: " +
      FormatRanges({unmeasured.begin(), unmeasured.end()}));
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
  if (accuracy.baseline) AddRegressions(accuracy, *accuracy.baseline, document);
  if (verdict != Verdict::kWorse) document.AddDigest({{document.summary, ToneOf(document.status)}});
  const Program& program = *accuracy.program;
  document.AddDigest({fmt::format(
      "{} ({}, {} arithmetic) against {}: {} of {} measured over {}", program.file, program.target,
      program.arithmetic, accuracy.float_program->file, accuracy.measured_layers(),
      Counted(std::ssize(accuracy.layers), "layer"), Counted(accuracy.frames, "frame"))});
  AddOutputs(accuracy, document);
  AddRanking(accuracy, document);
  AddLayerDigest(accuracy, document);
  for (const std::string& note : accuracy.notes) document.AddNote("Note: " + note);
  AddWarnings(program.warnings, document);
  AddHazards(accuracy.hazards, document);
  document.facts = {{"Float model", accuracy.float_program->file},
                    {"Quantised model", accuracy.program->file},
                    {"Arithmetic", accuracy.program->arithmetic},
                    {"Inputs", std::to_string(accuracy.frames)}};
  return document;
}

}  // namespace bittrue
