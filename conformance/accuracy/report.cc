// What follows from a report's rows, and the sentences that say so.
#include "conformance/accuracy/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace bittrue {
namespace {

// An output that moves by no more than this, in dB or in points of top-1, is about the same.
constexpr double kSlightChange = 0.5;
// By so many dB of output gain, a row with a cause goes before one that loses more by itself.
constexpr double kClearMargin = 3;

// An output's figure in the baseline and now.
struct OutputChange {
  const char* name;
  double before, after;
  bool is_share;

  double rise() const {
    return is_share ? 100 * (after - before)
                    : std::min(after, kAsGoodAsExact) - std::min(before, kAsGoodAsExact);
  }
};

std::vector<OutputChange> ChangesOf(const AccuracyReport& report, const OutputAccuracy& output) {
  std::vector<OutputChange> changes;
  if (!output.earlier || !output.row) return changes;
  const auto& [sqnr_db, agreement, accuracy] = *output.earlier;
  if (const std::optional<Loss>& loss = report.rows[*output.row].cumulative; loss && sqnr_db)
    changes.push_back({"SQNR", *sqnr_db, loss->sqnr_db, false});
  if (agreement && output.agreement)
    changes.push_back({"top-1 agreement", *agreement, output.agreement->top1, true});
  if (accuracy && output.quantized_accuracy)
    changes.push_back({"top-1 accuracy", *accuracy, output.quantized_accuracy->top1, true});
  return changes;
}

// Of several outputs it names the one that fared worst, unless that one is about the same.
std::string OutputsInBrief(const AccuracyReport& report) {
  std::multimap<std::pair<OutputTrend, double>, const OutputAccuracy*> sorted;
  for (const OutputAccuracy& output : report.outputs) {
    if (const std::optional<OutputTrend> trend = TrendOf(report, output))
      sorted.emplace(std::pair(*trend, ChangesOf(report, output)[0].rise()), &output);
  }
  if (sorted.empty()) return "";
  const bool none_fell = sorted.begin()->first.first >= OutputTrend::kSame;
  const auto& [key, output] = none_fell ? *sorted.rbegin() : *sorted.begin();
  if (key.first == OutputTrend::kSame)
    return sorted.size() > 1 ? ". The outputs are about the same"
                             : ". The output is about the same";
  return fmt::format(
      ". {} {}",
      report.outputs.size() > 1 ? fmt::format("Output {}", output->output) : "The output",
      DescribeChange(report, *output));
}

std::string BaselineHeadline(const AccuracyReport& report, const BaselineComparison& baseline) {
  if (!baseline.leading.empty()) {
    return "Worse than the baseline, most in " +
           Describe(report, baseline.regressions[baseline.leading[0]]) + OutputsInBrief(report);
  }
  const std::string coverage = fmt::format("{} of the baseline's {}", baseline.compared,
                                           Counted(baseline.of_layers, "layer"));
  if (report.verdict() == AccuracyReport::Verdict::kNoWorse)
    return "No worse in " + coverage + OutputsInBrief(report);
  if (!baseline.is_related && baseline.compared > 0)
    return fmt::format("No verdict: only {} matched, so the baseline may be another model's",
                       coverage);
  return fmt::format("No verdict: {} could be compared{}", coverage,
                     baseline.outputs_compared ? "" : ", and not all of its outputs");
}

}  // namespace

std::string FormatShare(std::optional<double> share) {
  if (!share) return "-";
  return *share > 0 && *share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * *share);
}

std::string FormatDecibels(const std::optional<Loss>& loss) {
  if (!loss) return "-";
  return loss->sqnr_db >= kExactSqnr ? "exact" : fmt::format("{:.1f}", loss->sqnr_db);
}

std::string FormatSqnr(double decibels) {
  return decibels >= kExactSqnr ? "exact" : fmt::format("{:.1f} dB", decibels);
}

std::string FormatRange(const accuracy::Extremes& range) {
  // Adding 0 drops the sign of a negative zero.
  const auto format = [](float end) {
    return std::abs(end) >= 100 && std::abs(end) < 1e6F ? fmt::format("{:.0f}", end)
                                                        : fmt::format("{:.3g}", end + 0.0F);
  };
  return format(range.lowest) + " to " + format(range.highest);
}

// A tensor whose few large values hide its loss ranks low, yet may cost the outputs most.
std::optional<size_t> AccuracyReport::leading_row() const {
  if (baseline && !baseline->leading.empty())
    return baseline->regressions[baseline->leading[0]].row;
  if (ranking.empty()) return std::nullopt;
  const auto gain = [&](size_t row) {
    return rows[row].if_exact.empty() ? 0 : rows[row].if_exact[0].decibels();
  };
  size_t leading = ranking[0];
  if (!rows[leading].finding.empty()) return leading;
  for (const size_t row : ranking) {
    const std::optional<LossCause>& cause = rows[row].cause;
    const std::optional<LossCause>& other = rows[leading].cause;
    if (cause && !(other && other->kind == cause->kind) && gain(row) > gain(leading) + kClearMargin)
      leading = row;
  }
  return rows[leading].root.value_or(leading);
}

int AccuracyReport::measured_layers() const {
  const auto is_measured = [](const LayerAccuracy& row) { return row.cumulative.has_value(); };
  return static_cast<int>(std::ranges::count_if(layers(), is_measured));
}

AccuracyReport::Verdict AccuracyReport::verdict() const {
  if (baseline && !baseline->regressions.empty()) return Verdict::kWorse;
  const auto has_counterpart = [](const LayerAccuracy& row) {
    return row.cumulative && row.float_layer;
  };
  if (std::ranges::none_of(rows, has_counterpart)) return Verdict::kInconclusive;
  if (!baseline) return Verdict::kMeasured;
  const bool enough = baseline->is_related && baseline->outputs_compared &&
                      (!baseline->require_all || baseline->compared == baseline->of_layers);
  return enough ? Verdict::kNoWorse : Verdict::kInconclusive;
}

std::string_view Name(AccuracyReport::Verdict verdict) {
  return std::array{"measured", "no-worse", "worse", "inconclusive"}[static_cast<size_t>(verdict)];
}

std::string_view Name(LossCause::Kind kind) {
  return std::array{
      "range-missed",       "range-wasted", "outliers",   "shared-scale",
      "per-tensor-weights", "fewer-bits",   "wrong-gain", "wrong-offset"}[static_cast<size_t>(
      kind)];
}

std::string_view Name(OutputTrend trend) {
  return std::array{"worse", "mixed", "same", "better"}[static_cast<size_t>(trend)];
}

std::optional<OutputTrend> TrendOf(const AccuracyReport& report, const OutputAccuracy& output) {
  const std::vector<OutputChange> changes = ChangesOf(report, output);
  if (changes.empty()) return std::nullopt;
  bool rose = false, fell = false;
  for (const OutputChange& change : changes) {
    rose |= change.rise() > kSlightChange + 1e-9;
    fell |= change.rise() < -kSlightChange - 1e-9;
  }
  if (fell) return rose ? OutputTrend::kMixed : OutputTrend::kWorse;
  return rose ? OutputTrend::kBetter : OutputTrend::kSame;
}

std::string DescribeChange(const AccuracyReport& report, const OutputAccuracy& output) {
  std::vector<std::string> figures;
  for (const OutputChange& change : ChangesOf(report, output)) {
    const auto format = [&](double value) {
      return change.is_share ? FormatShare(value) : FormatSqnr(value);
    };
    const std::string before = format(change.before), after = format(change.after);
    figures.push_back(before == after ? fmt::format("{} still {}", change.name, after)
                                      : fmt::format("{} {} to {}", change.name, before, after));
  }
  constexpr std::array kWords = {"got worse", "both gained and lost", "is about the same",
                                 "got better"};
  const auto trend = static_cast<size_t>(TrendOf(report, output).value_or(OutputTrend::kSame));
  return fmt::format("{}: {}", kWords[trend], Join(figures, ", "));
}

std::string Describe(const AccuracyReport& report, const LayerAccuracy& row) {
  if (!row.holds_input()) return Describe(*row.layer);
  const std::span inputs(report.rows.data(), report.program->inputs.size());
  const auto input = std::ranges::find(inputs, row.float_tensor, &LayerAccuracy::float_tensor);
  const std::string name = fmt::format("input {}", input - inputs.begin());
  return row.layer == nullptr ? name
                              : fmt::format("{}, as {} stores it", name, Describe(*row.layer));
}

// A compiled layer has no name of its own, so it takes the float model's.
std::string LabelOf(const AccuracyReport& report, const LayerAccuracy& row) {
  const std::string& name = row.fitted ? report.float_program->info(row.float_tensor).name
                                       : report.program->info(row.tensor).name;
  const size_t start = std::min(name.find_first_not_of(';'), name.size());
  return name.substr(start, name.find(';', start) - start);
}

std::string Describe(const AccuracyReport& report, const Regression& regression) {
  const LayerAccuracy& row = report.rows[regression.row];
  if (regression.is_top1()) {
    return fmt::format("{}: {} fell from {} to {}", Describe(report, row), regression.metric,
                       FormatShare(regression.before), FormatShare(regression.after));
  }
  return fmt::format("{}: {}SQNR fell from {} to {:.1f} dB", Describe(report, row),
                     row.layer == nullptr ? "" : regression.metric + " ",
                     FormatDecibels(Loss{regression.before}), regression.after);
}

std::string Headline(const AccuracyReport& report) {
  if (report.baseline) return BaselineHeadline(report, *report.baseline);
  if (report.verdict() == AccuracyReport::Verdict::kInconclusive)
    return "No verdict: no layer of the quantised model could be measured against a float one";
  const std::optional<size_t> leading = report.leading_row();
  const auto is_isolated = [](const LayerAccuracy& row) { return row.isolated.has_value(); };
  if (std::ranges::none_of(report.layers(), is_isolated) &&
      !(leading && report.rows[*leading].cause))
    return "No layer of this model can run by itself, so only cumulative loss was measured";
  if (!leading) return "No layer that was measured loses anything by itself";
  const LayerAccuracy& worst = report.rows[*leading];
  const std::string span = worst.float_layers.size() > 1 ? ", which spans the float layers " +
                                                               FormatRanges(worst.float_layers)
                                                         : "";
  const bool loses_most = leading == report.ranking[0];
  if (!loses_most && std::ranges::count(report.rows, leading, &LayerAccuracy::root) > 0)
    return fmt::format("The loss starts in {}: {}", Describe(report, worst),
                       worst.cause->description);
  return fmt::format(
      "{} in {}{}: {}", loses_most ? "The largest loss is" : "The outputs lose most",
      Describe(report, worst), span,
      worst.finding.empty() ? FormatDecibels(worst.isolated) + " dB by itself" : worst.finding);
}

}  // namespace bittrue
