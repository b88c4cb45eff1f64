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
