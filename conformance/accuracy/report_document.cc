#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/accuracy/loss.h"
#include "conformance/accuracy/report.h"
#include "conformance/report/document_parts.h"

namespace bittrue {
namespace {

using report::Cell;
using report::Document;
using report::Row;
using report::Status;

constexpr size_t kListed = 5;  // Of the ranking, and of the regressions.
constexpr size_t kLabelWidth = 64;

Cell PercentCell(std::optional<double> share) { return share ? Cell(100 * *share) : Cell(); }

// An exact layer would dwarf the others in a chart.
Cell SqnrCell(std::optional<double> decibels) {
  return decibels ? Cell(*decibels >= kExactSqnr ? INFINITY : *decibels) : Cell();
}

void AddLoss(const std::optional<Loss>& loss, std::vector<Cell>& cells) {
  if (!loss) {
    cells.resize(cells.size() + 5);
    return;
  }
  cells.insert(cells.end(), {SqnrCell(loss->sqnr_db), loss->cosine, loss->max_error,
                             PercentCell(loss->saturated), PercentCell(loss->range_used)});
}

std::string SqnrOrUnknown(const std::optional<Loss>& loss) {
  return loss ? FormatSqnr(loss->sqnr_db) : "unknown";
}

// Adding 0 drops the sign of a negative zero.
std::string FormatGain(const OutputGain& gain) {
  return fmt::format("{:+.1f}", std::round(10 * gain.decibels()) / 10 + 0.0);
}

// An input has no layer's number, so it shows its own.
std::string OperatorCell(const AccuracyReport& accuracy, size_t row) {
  const LayerAccuracy& layer = accuracy.rows[row];
  return layer.layer ? layer.op() : fmt::format("{} {}", layer.op(), row);
}

// The document has the layers first, and then the inputs.
size_t DocumentRow(const AccuracyReport& accuracy, size_t row) {
  return (row + accuracy.layers().size()) % accuracy.rows.size();
}

// Its quantisation, beside the float model's values and the baseline's quantisation.
std::string RangesOf(const LayerAccuracy& row) {
  const auto describe = [](const accuracy::Coding& coding) {
    if (!coding.affine) return std::string("not quantised");
    return fmt::format("{} in {}", FormatRange(accuracy::RealLimits(coding)), Name(coding.type));
  };
  std::string line = "Range: " + describe(row.coding);
  if (row.earlier) {
    line += row.earlier->coding == row.coding
                ? ", as in the baseline"
                : "; the baseline's: " + describe(row.earlier->coding);
  }
  if (row.float_range) line += "; the float values: " + FormatRange(*row.float_range);
  if (row.earlier && row.earlier->weight_scales && row.weight_scales &&
      row.earlier->weight_scales != row.weight_scales) {
    line += fmt::format(". The weights have {}, and had {}", Counted(*row.weight_scales, "scale"),
                        *row.earlier->weight_scales);
  }
  return line;
}

std::string GainOf(const AccuracyReport& accuracy, const OutputGain& gain) {
  std::string line =
      fmt::format("If it alone were exact, output {} would go from {:.1f} to {:.1f} dB",
                  gain.output, gain.sqnr_db, gain.sqnr_db_if_exact);
  if (gain.agreement != gain.agreement_if_exact) {
    line += fmt::format(", and its top-1 agreement from {} to {}", FormatShare(gain.agreement),
                        FormatShare(gain.agreement_if_exact));
  }
  if (accuracy.sampled_frames < accuracy.frames)
    line += fmt::format(", on {} of the frames", accuracy.sampled_frames);
  if (!gain.is_typical) return line + ", which are not typical of the data";
  if (gain.decibels() < -0.5) line += ": its error happens to cancel others there";
  return line;
}

// What was measured of an examined row, a line for each fact.
std::vector<std::string> Measurements(const AccuracyReport& accuracy, const LayerAccuracy& row) {
  std::vector<std::string> lines = {RangesOf(row)};
  if (row.cause && row.cause->of_small_values) {
    lines.push_back("Quantised for their own range, those values would have " +
                    FormatSqnr(row.cause->cured_sqnr_db));
  } else if (row.cause) {
    lines.push_back(fmt::format("With that fixed, its isolated SQNR would go from {} to {}",
                                SqnrOrUnknown(row.isolated), FormatSqnr(row.cause->cured_sqnr_db)));
  }
  if (!row.if_exact.empty()) lines.push_back(GainOf(accuracy, row.if_exact[0]));
  return lines;
}

void AddCauseCells(const AccuracyReport& accuracy, const LayerAccuracy& layer,
                   std::vector<Cell>& cells) {
  const EarlierLayer earlier = layer.earlier.value_or(EarlierLayer());
  cells.insert(cells.end(),
               {LabelOf(accuracy, layer), SqnrCell(earlier.cumulative), SqnrCell(earlier.isolated),
                layer.if_exact.empty() ? Cell() : Cell(layer.if_exact[0].decibels())});
  if (!layer.cause) return;
  cells.insert(cells.end(), {std::string(Name(layer.cause->kind)), layer.cause->cure,
                             SqnrCell(layer.cause->cured_sqnr_db)});
}

Row LayerRow(const AccuracyReport& accuracy, size_t position) {
  const LayerAccuracy& layer = accuracy.rows[position];
  const ProgramTensor& tensor = accuracy.program->tensors[layer.tensor];
  Row row{"input", fmt::format("input tensor {}", tensor.index)};
  if (layer.layer != nullptr) {
    row = {"layer", OutputName(*layer.layer, tensor)};
    row.layer = layer.index();
  }
  row.details = {FormatTensor(tensor)};
  row.cells = {row.layer ? Cell(int64_t{*row.layer}) : Cell(), layer.op(), int64_t{tensor.index},
               tensor.info.name};
  AddLoss(layer.cumulative, row.cells);
  AddLoss(layer.isolated, row.cells);
  row.cells.emplace_back();
  if (const auto rank = std::ranges::find(accuracy.ranking, position);
      rank != accuracy.ranking.end()) {
    row.cells.back() = int64_t{rank - accuracy.ranking.begin() + 1};
    row.urgency = static_cast<int>(accuracy.ranking.end() - rank);
  }
  AddCauseCells(accuracy, layer, row.cells);
  if (!layer.cumulative) {
    row.result = "not compared";
    row.message = "It has no counterpart in the float model";
    return row;
  }
  row.status = Status::kNote;
  row.result = "measured";
  row.message = fmt::format("SQNR {} isolated, {} cumulative", SqnrOrUnknown(layer.isolated),
                            SqnrOrUnknown(layer.cumulative));
  row.details.push_back("In the float model: " +
                        FormatTensor(accuracy.float_program->tensors[layer.float_tensor]));
  Append(row.details, Measurements(accuracy, layer));
  if (layer.cause) row.details.push_back("Cure: " + layer.cause->cure);
  if (layer.fitted) row.details.emplace_back("The file has no scale for it, so that is estimated");
  if (layer.charged_to) {
    row.details.push_back("Its isolated loss is due to the scale of " +
                          Describe(accuracy, accuracy.rows[*layer.charged_to]));
  }
  if (layer.cause || !layer.finding.empty()) {
    row.status = Status::kWarning;
    row.result = "suspect";
    row.message += ": " + (layer.cause ? layer.cause->description : layer.finding);
  }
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
    line += output.row ? "SQNR " + SqnrOrUnknown(accuracy.rows[*output.row].cumulative)
                       : "the quantised model has no counterpart";
    if (output.agreement) {
      line += fmt::format("; agreement {} in {}", Shares(*output.agreement),
                          Counted(output.predictions, "prediction"));
    }
    section.parts.emplace_back(line);
    if (TrendOf(accuracy, output))
      section.parts.emplace_back("  Against the baseline it " + DescribeChange(accuracy, output));
    if (!output.float_accuracy || !output.quantized_accuracy) continue;
    section.parts.emplace_back("  Accuracy of the float model:     " +
                               Shares(*output.float_accuracy));
    section.parts.emplace_back("  Accuracy of the quantised model: " +
                               Shares(*output.quantized_accuracy));
  }
  document.sections.push_back(std::move(section));
}

// The headline has the largest fall.
void AddRegressions(const AccuracyReport& accuracy, const BaselineComparison& baseline,
                    Document& document) {
  if (baseline.leading.empty()) return;
  std::set<size_t> unlisted;
  for (const Regression& regression : baseline.regressions) {
    Row& row = document.rows[DocumentRow(accuracy, regression.row)];
    if (row.status != Status::kFail)
      row.status = regression.metric == "cumulative" ? Status::kInherited : Status::kFail;
    row.result = row.status == Status::kFail ? "worse" : "worse in sum";
    row.details.insert(row.details.begin(), Describe(accuracy, regression));
    if (!regression.is_top1()) unlisted.insert(regression.row);
  }
  report::Section section{
      .status = Status::kFail,
      .title = "Worse than " + baseline.file,
      .parts = {{document.summary, ToneOf(Status::kFail)}},
      .row = DocumentRow(accuracy, baseline.regressions[baseline.leading[0]].row),
      .bare = true};
  for (size_t k = 0; k < std::min(kListed, baseline.leading.size()); ++k) {
    const Regression& regression = baseline.regressions[baseline.leading[k]];
    if (k > 0) section.parts.emplace_back("  Also " + Describe(accuracy, regression));
    unlisted.erase(regression.row);
  }
  if (!unlisted.empty()) {
    section.parts.emplace_back(fmt::format("  And {} that fell less, or only in cumulative SQNR",
                                           Counted(std::ssize(unlisted), "layer")));
  }
  document.sections.push_back(std::move(section));
}

// The headline's row, then those that fell, then those that lose most. Each follows its root.
std::vector<size_t> ExaminedRows(const AccuracyReport& accuracy) {
  std::vector<size_t> rows;
  const auto add = [&](size_t row) {
    for (const size_t each : {accuracy.rows[row].root.value_or(row), row}) {
      if (accuracy.rows[each].examined && std::ranges::count(rows, each) == 0) rows.push_back(each);
    }
  };
  if (const std::optional<size_t> leading = accuracy.leading_row()) add(*leading);
  if (const std::optional<BaselineComparison>& baseline = accuracy.baseline) {
    for (const size_t k : baseline->leading) add(baseline->regressions[k].row);
  }
  for (const size_t row : accuracy.ranking) add(row);
  return rows;
}

// A section for each kind of cause, which tells of its first row and lists the others. A fall that
// has no cause gets one too, so that nobody takes another row's cause for its own.
void AddCauses(const AccuracyReport& accuracy, Document& document) {
  std::map<LossCause::Kind, size_t> section_of;
  const bool is_worse = accuracy.verdict() == AccuracyReport::Verdict::kWorse;
  for (const size_t position : ExaminedRows(accuracy)) {
    const LayerAccuracy& row = accuracy.rows[position];
    if (!row.cause && (row.root || !is_worse || position != accuracy.leading_row())) continue;
    const std::optional<LossCause>& first = accuracy.rows[row.root.value_or(position)].cause;
    if (row.cause && section_of.contains(first->kind)) {
      document.sections[section_of.at(first->kind)].parts.emplace_back(
          fmt::format("Also in {}: {}", Describe(accuracy, row), row.cause->description));
      continue;
    }
    const std::string label = LabelOf(accuracy, row);
    report::Section section{
        .status = Status::kWarning,
        .title = "Cause in " + Describe(accuracy, row) + (label.empty() ? "" : ", " + label),
        .parts = {row.cause              ? row.cause->description
                  : !row.finding.empty() ? row.finding
                                         : "no single cause explains the fall"},
        .row = DocumentRow(accuracy, position),
        .run_in = true};
    for (const std::string& line : Measurements(accuracy, row)) section.parts.emplace_back(line);
    document.AddDigest({""});
    if (row.cause) {
      section.parts.emplace_back("Cure: " + row.cause->cure);
      section_of[row.cause->kind] = document.sections.size();
    }
    document.sections.push_back(std::move(section));
  }
}

void AddRanking(const AccuracyReport& accuracy, Document& document) {
  if (accuracy.ranking.empty()) return;
  Table table({">rank", ">layer", "operator", ">SQNR dB", ">saturated", ">range used",
               ">output gain dB", "name"});
  std::vector<std::string> in_words;
  std::vector<report::Part> findings;
  for (size_t rank = 0; rank < std::min(kListed, accuracy.ranking.size()); ++rank) {
    const Row& row = document.rows[DocumentRow(accuracy, accuracy.ranking[rank])];
    const LayerAccuracy& layer = accuracy.rows[accuracy.ranking[rank]];
    const Loss loss = layer.isolated.value_or(Loss());
    const bool has_gain = !layer.if_exact.empty();
    table.Add({rank + 1, layer.layer ? std::to_string(layer.index()) : "",
               OperatorCell(accuracy, accuracy.ranking[rank]), FormatDecibels(layer.isolated),
               FormatShare(loss.saturated), FormatShare(loss.range_used),
               has_gain ? FormatGain(layer.if_exact[0]) : "-",
               Shorten(LabelOf(accuracy, layer), kLabelWidth)});
    in_words.push_back(row.name + ": " + row.message +
                       (has_gain ? ". " + GainOf(accuracy, layer.if_exact[0]) : ""));
    if (!layer.finding.empty() && !layer.cause)
      findings.emplace_back(fmt::format("  {}: {}", Describe(accuracy, layer), layer.finding));
  }
  const std::vector<OutputGain>& gains = accuracy.rows[accuracy.ranking[0]].if_exact;
  findings.emplace_back(fmt::format(
      "  Output gain: the rise in the output's SQNR if that layer alone were exact, over {}{}",
      Counted(accuracy.sampled_frames, "frame"),
      std::ranges::all_of(gains, &OutputGain::is_typical) ? ""
                                                          : ", which are not typical of the data"));
  document.AddDigest({""});
  document.sections.push_back({.title = "The layers that lose most by themselves",
                               .parts = {{std::move(table), std::move(in_words)}},
                               .row = DocumentRow(accuracy, accuracy.ranking[0]),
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
  const std::optional<size_t> leading = accuracy.leading_row();
  for (size_t k = 0; k < accuracy.rows.size(); ++k) {
    const LayerAccuracy& row = accuracy.rows[k];
    if (!row.cumulative) continue;
    std::string counterpart = row.float_layer ? std::to_string(row.float_layer->index) : "input";
    if (!row.float_layers.empty()) counterpart = FormatRanges(row.float_layers);
    Table::Cells cells = {row.layer ? std::to_string(row.index()) : "", OperatorCell(accuracy, k),
                          counterpart};
    AddCells(row.cumulative, cells);
    AddCells(row.isolated, cells);
    table.Add(std::move(cells), k == leading ? Tone::kWarning : Tone::kPlain);
  }
  document.AddDigest(
      {"",
       std::move(table),
       {"  dB: signal to quantisation noise ratio (SQNR). Each 6 dB is about one bit of precision",
        Tone::kFaint},
       {"  cumulative: with earlier layers' loss. isolated: the layer alone, on the "
        "float model's values",
        Tone::kFaint},
       {"  float: the float model's layer. saturated: values clipped. range: share "
        "of the type used",
        Tone::kFaint}});
  std::set<int> unmeasured;
  for (const LayerAccuracy& row : accuracy.layers()) {
    if (!row.cumulative) unmeasured.insert(row.index());
  }
  if (unmeasured.empty()) return;
  document.AddNote(
      "Layers not measured, since no float layer corresponds (their loss counts in the next "
      "measured layer): " +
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
      "SQNR is the signal to quantisation noise ratio: 6 dB is about one bit, and inf is exact. "
      "Figures include the loss of earlier layers, unless they say isolated: the layer alone, on "
      "the float model's values. Rank 1 loses most.";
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
                      {"rank", "Rank"},
                      {"label", "Name"},
                      {"baseline_sqnr_db"},
                      {"baseline_isolated_sqnr_db"},
                      {"output_gain_db", "Output gain if exact, dB"},
                      {"cause", "Cause"},
                      {"cure"},
                      {"cured_sqnr_db"}};
  document.charts = {
      {"SQNR, dB (higher is better)", "sqnr_db", "isolated_sqnr_db", false, true},
      {"Largest error", "max_error", "isolated_max_error"},
      {"Saturated, %", "saturated_percent", "isolated_saturated_percent"},
      {"Range used, %", "range_used_percent", "isolated_range_used_percent", false, true}};
  if (accuracy.baseline) {
    document.charts[0].baseline_cumulative = "baseline_sqnr_db";
    document.charts[0].baseline_isolated = "baseline_isolated_sqnr_db";
  }
  document.charts_inputs = true;
  document.overlay_column = "isolated_sqnr_db";
  document.overlay_higher_is_better = true;
  document.rows.resize(accuracy.rows.size());
  for (size_t k = 0; k < accuracy.rows.size(); ++k)
    document.rows[DocumentRow(accuracy, k)] = LayerRow(accuracy, k);
  if (accuracy.baseline) AddRegressions(accuracy, *accuracy.baseline, document);
  if (verdict != Verdict::kWorse) document.AddDigest({{document.summary, ToneOf(document.status)}});
  const Program& program = *accuracy.program;
  document.AddDigest({fmt::format(
      "{} ({}, {} arithmetic) against {}: {} of {} measured over {}", program.file, program.target,
      program.arithmetic, accuracy.float_program->file, accuracy.measured_layers(),
      Counted(std::ssize(accuracy.layers()), "layer"), Counted(accuracy.frames, "frame"))});
  AddOutputs(accuracy, document);
  AddCauses(accuracy, document);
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
