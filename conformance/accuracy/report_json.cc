// The JSON of `accuracy`, which is also a baseline. docs/reports.md gives its fields.
#include "conformance/accuracy/loss.h"
#include "conformance/accuracy/report.h"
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

Json ExtremesJson(const std::optional<accuracy::Extremes>& range) {
  return range ? Json{range->lowest, range->highest} : Json();
}

Json LimitsJson(const accuracy::Coding& coding) {
  return coding.affine ? ExtremesJson(accuracy::RealLimits(coding)) : Json();
}

Json EarlierJson(const std::optional<EarlierLayer>& earlier) {
  if (!earlier) return nullptr;
  return {{"sqnr_db", OrNull(earlier->cumulative)},
          {"isolated_sqnr_db", OrNull(earlier->isolated)},
          {"range", LimitsJson(earlier->coding)},
          {"weight_scales", OrNull(earlier->weight_scales)}};
}

Json EarlierJson(const AccuracyReport& report, const OutputAccuracy& output) {
  const std::optional<OutputTrend> trend = TrendOf(report, output);
  if (!trend) return nullptr;
  return {{"trend", Name(*trend)},
          {"sqnr_db", OrNull(output.earlier->sqnr_db)},
          {"agreement", OrNull(output.earlier->agreement)},
          {"accuracy", OrNull(output.earlier->accuracy)}};
}

Json LossCauseJson(const std::optional<LossCause>& cause) {
  if (!cause) return nullptr;
  return {{"id", Name(cause->kind)},
          {"description", cause->description},
          {"cure", cause->cure},
          {"cured_sqnr_db", cause->cured_sqnr_db}};
}

Json GainsJson(const std::vector<OutputGain>& gains) {
  Json json = Json::array();
  for (const OutputGain& gain : gains) {
    json.push_back({{"output", gain.output},
                    {"gain_db", gain.decibels()},
                    {"sqnr_db", gain.sqnr_db},
                    {"sqnr_db_if_exact", gain.sqnr_db_if_exact},
                    {"agreement", OrNull(gain.agreement)},
                    {"agreement_if_exact", OrNull(gain.agreement_if_exact)}});
  }
  return json;
}

// Enough to find a row among the inputs and the layers.
Json PlaceJson(const AccuracyReport& report, size_t row) {
  return {{"index", report.rows[row].index()},
          {"op", report.rows[row].op()},
          {"tensor", report.program->tensors[report.rows[row].tensor].index}};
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
               {"scale", row.coding.affine ? Json(row.coding.affine->scale) : Json()},
               {"zero_point", row.coding.affine ? Json(row.coding.affine->zero_point) : Json()},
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
  json["charged_to"] = row.charged_to ? Json(report.rows[*row.charged_to].index()) : Json();
  json["finding"] = row.finding.empty() ? Json() : Json(row.finding);
  json["label"] = LabelOf(report, row);
  json["range"] = LimitsJson(row.coding);
  json["float_range"] = ExtremesJson(row.float_range);
  json["weight_scales"] = OrNull(row.weight_scales);
  json["baseline"] = EarlierJson(row.earlier);
  json["examined"] = row.examined;
  json["cause"] = LossCauseJson(row.cause);
  json["if_exact"] = GainsJson(row.if_exact);
  return json;
}

Json BaselineJson(const AccuracyReport& report) {
  if (!report.baseline) return nullptr;
  Json regressions = Json::array();
  for (const Regression& regression : report.baseline->regressions) {
    Json json = PlaceJson(report, regression.row);
    json["metric"] = regression.metric;
    json["before"] = regression.before;
    json["after"] = regression.after;
    regressions.push_back(std::move(json));
  }
  const std::vector<size_t>& leading = report.baseline->leading;
  return {{"file", report.baseline->file},
          {"compared", report.baseline->compared},
          {"of_layers", report.baseline->of_layers},
          {"first_regression", regressions.empty() ? Json() : regressions[0]},
          {"largest_regression", leading.empty() ? Json() : regressions[leading[0]]},
          {"regressions", regressions}};
}

}  // namespace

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
      {"sampled_frames", report.sampled_frames},
      {"data_sha256", report.data_sha256},
      {"verdict", Name(report.verdict())},
      {"summary", Headline(report)},
      {"coverage", {{"layers", report.measured_layers()}, {"of_layers", report.layers().size()}}},
      {"baseline", BaselineJson(report)}};
  for (const char* key : {"ranking", "worst", "outputs", "inputs", "layers", "hazards"})
    json[key] = Json::array();
  for (const size_t row : report.ranking) {
    if (report.rows[row].layer != nullptr) json["ranking"].push_back(report.rows[row].index());
    json["worst"].push_back(PlaceJson(report, row));
  }
  for (const OutputAccuracy& output : report.outputs) {
    const LayerAccuracy row = output.row ? report.rows[*output.row] : LayerAccuracy();
    json["outputs"].push_back({{"output", output.output},
                               {"index", output.row ? Json(row.index()) : Json()},
                               {"cumulative", LossJson(row.cumulative)},
                               {"predictions", output.predictions},
                               {"agreement", SharesJson(output.agreement)},
                               {"float_accuracy", SharesJson(output.float_accuracy)},
                               {"accuracy", SharesJson(output.quantized_accuracy)},
                               {"baseline", EarlierJson(report, output)}});
  }
  for (const LayerAccuracy& row : report.rows)
    json[row.layer == nullptr ? "inputs" : "layers"].push_back(RowJson(report, row));
  for (const Hazard& hazard : report.hazards)
    json["hazards"].push_back({{"kind", hazard.kind}, {"message", hazard.message}});
  return json;
}

}  // namespace bittrue
