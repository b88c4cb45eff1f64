#include "conformance/accuracy/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "conformance/accuracy/text.h"
#include "conformance/report/text.h"

namespace bittrue {
namespace {

constexpr size_t kListed = 5;  // Of the ranking, and of the regressions.

std::string Percent(std::optional<double> share) {
  if (!share) return "-";
  return *share > 0 && *share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * *share);
}

std::string Decibels(const std::optional<Loss>& loss) {
  if (!loss) return "-";
  return loss->sqnr_db >= kExactSqnr ? "exact" : fmt::format("{:.1f}", loss->sqnr_db);
}

void AddCells(const std::optional<Loss>& loss, std::vector<std::string>& cells) {
  if (!loss) {
    cells.insert(cells.end(), 5, "-");
    return;
  }
  cells.insert(cells.end(), {Decibels(loss), fmt::format("{:.5f}", loss->cosine),
                             fmt::format("{:.3g}", loss->max_error), Percent(loss->saturated),
                             Percent(loss->range_used)});
}

std::string Shares(const TopShares& shares) {
  return "top-1 " + Percent(shares.top1) + (shares.top5 ? ", top-5 " + Percent(shares.top5) : "");
}

std::string OutputsText(const AccuracyReport& report) {
  std::string text;
  for (const OutputAccuracy& output : report.outputs) {
    text += fmt::format("Output {}: ", output.output);
    if (!output.row) {
      text += "the quantised model has no counterpart\n";
      continue;
    }
    const std::optional<Loss>& loss = report.layers[*output.row].cumulative;
    text += "SQNR " + Decibels(loss) + (loss && loss->sqnr_db < kExactSqnr ? " dB" : "");
    if (output.agreement) {
      text += fmt::format("; agreement {} in {}", Shares(*output.agreement),
                          Counted(output.predictions, "prediction"));
    }
    text += "\n";
    if (!output.float_accuracy || !output.quantized_accuracy) continue;
    text += fmt::format("  Accuracy of the float model:     {}\n", Shares(*output.float_accuracy));
    text +=
        fmt::format("  Accuracy of the quantised model: {}\n", Shares(*output.quantized_accuracy));
  }
  return text;
}

// The float model's name, where a compiled layer has none of its own.
std::string NameOf(const AccuracyReport& report, const LayerAccuracy& row) {
  return Shorten(row.fitted ? report.float_program->info(row.float_tensor).name
                            : report.program->info(row.tensor).name);
}

std::string RankingText(const AccuracyReport& report, const TextStyle& style) {
  if (report.ranking.empty()) return "";
  Table table({">rank", ">layer", "operator", ">SQNR dB", ">saturated", ">range used", "name"});
  std::string findings;
  for (size_t rank = 0; rank < std::min(kListed, report.ranking.size()); ++rank) {
    const LayerAccuracy& row = report.layers[report.ranking[rank]];
    const Loss loss = row.isolated.value_or(Loss());
    table.Add({std::to_string(rank + 1), std::to_string(row.index()), row.op(),
               Decibels(row.isolated), Percent(loss.saturated), Percent(loss.range_used),
               NameOf(report, row)});
    if (!row.finding.empty())
      findings += fmt::format("  {}\n", Printable(Describe(*row.layer) + ": " + row.finding));
  }
  return "\nThe layers that lose most by themselves\n" + table.Render(style) + findings;
}

std::string LayersText(const AccuracyReport& report, const TextStyle& style) {
  Table table({">layer", "operator", ">float", ">cumulative dB", ">cosine", ">max error",
               ">saturated", ">range", ">isolated dB", ">cosine", ">max error", ">saturated",
               ">range"});
  for (const auto* rows : {&report.inputs, &report.layers}) {
    for (const LayerAccuracy& row : *rows) {
      if (!row.cumulative) continue;
      std::string counterpart = row.float_layer ? std::to_string(row.float_layer->index) : "input";
      if (!row.float_layers.empty()) counterpart = SpellRanges(row.float_layers);
      std::vector<std::string> cells = {row.layer ? std::to_string(row.index()) : "", row.op(),
                                        counterpart};
      AddCells(row.cumulative, cells);
      AddCells(row.isolated, cells);
      const bool worst = !report.ranking.empty() && &row == &report.layers[report.ranking[0]];
      table.Add(std::move(cells), worst ? Tone::kWarning : Tone::kPlain);
    }
  }
  std::vector<int> unmeasured;
  for (const LayerAccuracy& row : report.layers) {
    if (!row.cumulative) unmeasured.push_back(row.index());
  }
  std::sort(unmeasured.begin(), unmeasured.end());
  unmeasured.erase(std::unique(unmeasured.begin(), unmeasured.end()), unmeasured.end());
  std::string text = "\n" + table.Render(style);
  if (unmeasured.empty()) return text;
  return text + fmt::format(
                    "Not measured, having no counterpart; the next layer that has one "
                    "carries their loss: {}\n",
                    SpellRanges(unmeasured));
}

std::string RegressionsText(const AccuracyReport& report) {
  if (!report.baseline) return "";
  const std::vector<Regression>& all = report.baseline->regressions;
  std::string text;
  size_t listed = 1;
  for (size_t k = 1; k < all.size(); ++k) {
    // The rest follow from those above them.
    if (all[k].metric == "cumulative" || (all[k].metric == "isolated" && listed >= kListed))
      continue;
    text += fmt::format("  Also {}\n", Printable(Describe(report, all[k])));
    ++listed;
  }
  if (all.size() > listed)
    text += fmt::format("  And {} further on\n",
                        Counted(static_cast<int64_t>(all.size() - listed), "layer"));
  return text;
}

}  // namespace

int AccuracyReport::measured_layers() const {
  return static_cast<int>(std::count_if(layers.begin(), layers.end(), [](const LayerAccuracy& row) {
    return row.cumulative.has_value();
  }));
}

AccuracyReport::Verdict AccuracyReport::verdict() const {
  if (baseline && !baseline->regressions.empty()) return Verdict::kWorse;
  const auto has_counterpart = [](const LayerAccuracy& row) {
    return row.cumulative && row.float_layer;
  };
  if (std::none_of(layers.begin(), layers.end(), has_counterpart)) return Verdict::kInconclusive;
  if (!baseline) return Verdict::kMeasured;
  const bool enough = baseline->compared > 0 && baseline->outputs_compared &&
                      (!baseline->require_all || baseline->compared == baseline->of_layers);
  return enough ? Verdict::kNoWorse : Verdict::kInconclusive;
}

std::string_view Name(AccuracyReport::Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames = {"measured", "no-worse", "worse",
                                                      "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string Describe(const AccuracyReport& report, const Regression& regression) {
  const std::string layer = Describe(*report.layers[regression.row].layer);
  if (regression.metric.starts_with("top-1")) {
    return fmt::format("{}: {} fell from {} to {}", layer, regression.metric,
                       Percent(regression.before), Percent(regression.after));
  }
  return fmt::format("{}: {} SQNR fell from {:.1f} to {:.1f} dB", layer, regression.metric,
                     regression.before, regression.after);
}

std::string Headline(const AccuracyReport& report) {
  const AccuracyReport::Verdict verdict = report.verdict();
  if (const std::optional<BaselineComparison>& baseline = report.baseline) {
    if (!baseline->regressions.empty())
      return "Worse than the baseline, first in " + Describe(report, baseline->regressions[0]);
    const std::string coverage = fmt::format("{} of the baseline's {}", baseline->compared,
                                             Counted(baseline->of_layers, "layer"));
    if (verdict == AccuracyReport::Verdict::kNoWorse) return "No worse in " + coverage;
    return fmt::format("No verdict: {} could be compared{}", coverage,
                       baseline->outputs_compared ? "" : ", and not all of its outputs");
  }
  if (verdict == AccuracyReport::Verdict::kInconclusive)
    return "No verdict: no layer of the quantised model could be measured against a float one";
  const auto is_isolated = [](const LayerAccuracy& row) { return row.isolated.has_value(); };
  if (std::none_of(report.layers.begin(), report.layers.end(), is_isolated))
    return "No layer of this model can run by itself, so only cumulative loss was measured";
  if (report.ranking.empty()) return "No layer that was measured loses anything by itself";
  const LayerAccuracy& worst = report.layers[report.ranking[0]];
  const std::string span = worst.float_layers.size() > 1
                               ? ", which spans the float layers " + SpellRanges(worst.float_layers)
                               : "";
  return fmt::format(
      "The largest loss is in {}{}: {}", Describe(*worst.layer), span,
      worst.finding.empty() ? Decibels(worst.isolated) + " dB by itself" : worst.finding);
}

std::string AccuracyText(const AccuracyReport& report, const TextStyle& style) {
  constexpr std::array kTones = {Tone::kPlain, Tone::kGood, Tone::kBad, Tone::kWarning};
  std::string text =
      style.Paint(kTones[static_cast<size_t>(report.verdict())], Printable(Headline(report))) +
      "\n";
  text += RegressionsText(report);
  text += fmt::format("{} ({}, {} arithmetic) against {}: {} of {} measured over {}\n",
                      Printable(report.program->file), report.program->target,
                      report.program->arithmetic, Printable(report.float_program->file),
                      report.measured_layers(), Counted(std::ssize(report.layers), "layer"),
                      Counted(report.frames, "frame"));
  text += OutputsText(report) + RankingText(report, style) + LayersText(report, style);
  for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", Printable(note));
  return text + WarningsText(*report.program, style) + HazardsText(report.hazards, style);
}

}  // namespace bittrue
