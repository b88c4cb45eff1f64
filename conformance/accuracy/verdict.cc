// What follows from a report's rows, and the sentences that say so.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "conformance/accuracy/report.h"

namespace bittrue {

std::string FormatShare(std::optional<double> share) {
  if (!share) return "-";
  return *share > 0 && *share < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * *share);
}

std::string FormatDecibels(const std::optional<Loss>& loss) {
  if (!loss) return "-";
  return loss->sqnr_db >= kExactSqnr ? "exact" : fmt::format("{:.1f}", loss->sqnr_db);
}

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
                       FormatShare(regression.before), FormatShare(regression.after));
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
  const std::string span = worst.float_layers.size() > 1 ? ", which spans the float layers " +
                                                               FormatRanges(worst.float_layers)
                                                         : "";
  return fmt::format(
      "The largest loss is in {}{}: {}", Describe(*worst.layer), span,
      worst.finding.empty() ? FormatDecibels(worst.isolated) + " dB by itself" : worst.finding);
}

}  // namespace bittrue
