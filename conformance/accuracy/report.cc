// What follows from a report's rows, the sentences that say so, and its JSON.
#include "conformance/accuracy/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Json;

Json LossJson(const std::optional<Loss>& loss) {
  if (!loss) return nullptr;
  return {{"sqnr_db", loss->sqnr_db},
          {"cosine", loss->cosine},
          {"max_error", loss->max_error},
          {"saturated", OrNull(loss->saturated)},
          {"range_used", OrNull(loss->range_used)}};
}

Json SharesJson(const std::optional<TopShares>& shares) {
  return shares ? Json{{"top1", shares->top1}, {"top5", OrNull(shares->top5)}} : Json();
}

Json RowJson(const AccuracyReport& report, const LayerAccuracy& row) {
  const ProgramTensor& tensor = report.program->tensors[row.tensor];
  Json json = {{"index", row.index()},
               {"op", row.op()},
               {"tensor", tensor.index},
               {"name", tensor.info.name},
               {"dtype", Name(tensor.info.type)},
               {"shape", tensor.info.shape},
               {"basis", Name(row.fitted  ? Basis::kAssumed
                              : row.layer ? row.layer->basis
                                          : Basis::kConfirmed)},
               {"scale", row.affine ? Json(row.affine->scale) : Json()},
               {"zero_point", row.affine ? Json(row.affine->zero_point) : Json()},
               {"fitted", row.fitted}};
  for (const char* key : {"float_index", "float_op", "float_tensor", "float_name", "float_shape"})
    json[key] = nullptr;
  if (row.float_tensor != kNoTensor) {
    const ProgramTensor& partner = report.float_program->tensors[row.float_tensor];
    json["float_index"] = row.float_layer ? row.float_layer->index : -1;
    json["float_op"] = row.float_layer ? row.float_layer->op : "INPUT";
    json["float_tensor"] = partner.index;
    json["float_name"] = partner.info.name;
    json["float_shape"] = partner.info.shape;
  }
  json["float_layers"] = row.float_layers;
  json["cumulative"] = LossJson(row.cumulative);
  json["isolated"] = LossJson(row.isolated);
  json["charged_to"] = row.charged_to ? Json(report.layers[*row.charged_to].index()) : Json();
  json["finding"] = row.finding.empty() ? Json() : Json(row.finding);
  return json;
}

Json BaselineJson(const AccuracyReport& report) {
  if (!report.baseline) return nullptr;
  Json regressions = Json::array();
  for (const Regression& regression : report.baseline->regressions) {
    const LayerAccuracy& row = report.layers[regression.row];
    regressions.push_back({{"index", row.index()},
                           {"op", row.op()},
                           {"tensor", report.program->tensors[row.tensor].index},
                           {"metric", regression.metric},
                           {"before", regression.before},
                           {"after", regression.after}});
  }
  return {{"file", report.baseline->file},
          {"compared", report.baseline->compared},
          {"of_layers", report.baseline->of_layers},
          {"first_regression", regressions.empty() ? Json() : regressions[0]},
          {"regressions", regressions}};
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

int AccuracyReport::measured_layers() const {
  const auto is_measured = [](const LayerAccuracy& row) { return row.cumulative.has_value(); };
  return static_cast<int>(std::ranges::count_if(layers, is_measured));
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
  return std::array{"measured", "no-worse", "worse", "inconclusive"}[static_cast<size_t>(verdict)];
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

Json ToJson(const AccuracyReport& report) {
  const Program& program = *report.program;
  Json json = {
      {"schema", kAccuracySchema},
      {"report", "accuracy"},
      {"model", program.file},
      {"float_model", report.float_program->file},
      {"target", program.target},
      {"arithmetic", program.arithmetic},
      {"kernels", Name(program.kernels)},
      {"warnings", program.warnings},
      {"notes", report.notes},
      {"frames", report.frames},
      {"data_sha256", report.data_sha256},
      {"verdict", Name(report.verdict())},
      {"summary", Headline(report)},
      {"coverage", {{"layers", report.measured_layers()}, {"of_layers", report.layers.size()}}},
      {"baseline", BaselineJson(report)}};
  for (const char* key : {"ranking", "outputs", "inputs", "layers", "hazards"})
    json[key] = Json::array();
  for (const size_t row : report.ranking) json["ranking"].push_back(report.layers[row].index());
  for (const OutputAccuracy& output : report.outputs) {
    const LayerAccuracy row = output.row ? report.layers[*output.row] : LayerAccuracy();
    json["outputs"].push_back({{"output", output.output},
                               {"index", output.row ? Json(row.index()) : Json()},
                               {"cumulative", LossJson(row.cumulative)},
                               {"predictions", output.predictions},
                               {"agreement", SharesJson(output.agreement)},
                               {"float_accuracy", SharesJson(output.float_accuracy)},
                               {"accuracy", SharesJson(output.quantized_accuracy)}});
  }
  for (const LayerAccuracy& row : report.inputs) json["inputs"].push_back(RowJson(report, row));
  for (const LayerAccuracy& row : report.layers) json["layers"].push_back(RowJson(report, row));
  for (const Hazard& hazard : report.hazards)
    json["hazards"].push_back({{"kind", hazard.kind}, {"message", hazard.message}});
  return json;
}

}  // namespace bittrue
