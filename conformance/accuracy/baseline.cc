#include "conformance/accuracy/baseline.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "conformance/report/json_reading.h"
#include "conformance/report/json_text.h"

namespace bittrue {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;
constexpr size_t kBaselineBytes = 256 << 20;
// Above this, a layer's error is float32's own rounding.
constexpr double kAsGoodAsExact = 100;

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

std::optional<double> NumberIn(const nlohmann::json& parent, const char* key) {
  return parent.is_null() ? std::nullopt : std::optional(parent.at(key).get<double>());
}

}  // namespace

std::string AccuracyJson(const AccuracyReport& report) {
  const Program& program = *report.program;
  Json json = {
      {"schema", kSchema},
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
  return JsonText(json);
}

Baseline Baseline::Read(const Path& path) {
  return InFile(path.string(), [&] {
    Require(InputFile(path).size() <= kBaselineBytes, "it exceeds the limit of {} bytes",
            kBaselineBytes);
    const Bytes bytes = ReadFile(path);
    Baseline baseline;
    baseline.file_ = path.string();
    try {
      const nlohmann::json json = ParseJsonObject(PlainText(bytes));
      Require(json.value("report", "") == "accuracy",
              "expected the JSON report of `accuracy`, found other JSON");
      Require(json.at("schema") == kSchema, "expected schema {}, found {}", kSchema,
              json.at("schema").dump());
      baseline.data_sha256_ = json.at("data_sha256");
      for (const nlohmann::json& row : json.at("layers")) {
        if (row.at("cumulative").is_null()) continue;
        baseline.rows_.push_back(
            {WholeNumber(row.at("float_index"), "float_index", -1), row.at("float_op"),
             row.at("float_name"), WholeNumbers(row, "float_shape"),
             TraitsOf(row.at("op").get<std::string>()).converts, WholeNumbers(row, "float_layers"),
             NumberIn(row.at("cumulative"), "sqnr_db"), NumberIn(row.at("isolated"), "sqnr_db")});
      }
      for (const nlohmann::json& output : json.at("outputs")) {
        baseline.outputs_.push_back({!output.at("cumulative").is_null(),
                                     NumberIn(output.at("agreement"), "top1"),
                                     NumberIn(output.at("accuracy"), "top1")});
      }
    } catch (const Json::exception& error) {
      Fail("expected the JSON report of `accuracy`: {}", CauseOf(error));
    }
    return baseline;
  });
}

// By number while the float graph is the same; otherwise by the float tensors' names.
std::vector<std::optional<size_t>> Baseline::FindRows(const AccuracyReport& report) const {
  const std::vector<Layer>& layers = report.float_program->layers;
  const bool same_graph = std::all_of(rows_.begin(), rows_.end(), [&](const Row& row) {
    return row.float_index < 0 ||
           (row.float_index < std::ssize(layers) && layers[row.float_index].op == row.float_op);
  });
  using Key = std::tuple<int, std::string, std::string, Shape, bool>;
  const auto key = [&](int index, const std::string& op, const std::string& name,
                       const Shape& shape, bool converts) {
    return same_graph ? Key{index, "", op, shape, converts} : Key{0, name, op, shape, converts};
  };
  std::multimap<Key, size_t> left;
  for (size_t k = 0; k < rows_.size(); ++k) {
    const Row& row = rows_[k];
    left.emplace(key(row.float_index, row.float_op, row.float_name, row.float_shape, row.converts),
                 k);
  }
  std::vector<std::optional<size_t>> found(report.layers.size());
  for (size_t k = 0; k < found.size(); ++k) {
    const LayerAccuracy& row = report.layers[k];
    if (!row.cumulative) continue;
    const TensorInfo& partner = report.float_program->info(row.float_tensor);
    const auto [first, last] =
        left.equal_range(key(row.float_layer ? row.float_layer->index : -1,
                             row.float_layer ? row.float_layer->op : "INPUT", partner.name,
                             partner.shape, row.layer->traits.converts));
    if (first != last) found[k] = left.extract(first).mapped();
  }
  return found;
}

void Baseline::Judge(AccuracyReport& report, const BaselineOptions& options) const {
  Require(options.decibels >= 0 && options.points >= 0, "a tolerance cannot be negative");
  BaselineComparison result{file_, 0, static_cast<int>(rows_.size()), {}, options.require_all};
  const auto fell = [&](std::optional<double> before, const std::optional<Loss>& after) {
    return before && after && std::min(*before, kAsGoodAsExact) - after->sqnr_db > options.decibels;
  };
  const std::vector<std::optional<size_t>> earlier = FindRows(report);
  for (size_t k = 0; k < earlier.size(); ++k) {
    if (!earlier[k]) continue;
    ++result.compared;
    const Row& before = rows_[*earlier[k]];
    const LayerAccuracy& row = report.layers[k];
    // An isolated figure means something else once it spans other layers.
    if (before.float_layers.size() == row.float_layers.size() &&
        fell(before.isolated, row.isolated)) {
      result.regressions.push_back({k, "isolated", *before.isolated, row.isolated->sqnr_db});
    } else if (fell(before.cumulative, row.cumulative)) {
      result.regressions.push_back({k, "cumulative", *before.cumulative, row.cumulative->sqnr_db});
    }
  }
  for (size_t k = 0; k < outputs_.size(); ++k) {
    if (k >= report.outputs.size() || !report.outputs[k].row) {
      result.outputs_compared &= !outputs_[k].measured;
      continue;
    }
    const OutputAccuracy& output = report.outputs[k];
    const auto judge = [&](const char* metric, std::optional<double> before,
                           std::optional<TopShares> after) {
      // The margin keeps a fall of just the tolerance within it.
      if (before && after && 100 * (*before - after->top1) > options.points + 1e-9)
        result.regressions.push_back({*output.row, metric, *before, after->top1});
    };
    judge("top-1 agreement", outputs_[k].agreement, output.agreement);
    judge("top-1 accuracy", outputs_[k].accuracy, output.quantized_accuracy);
    if (outputs_[k].accuracy && !output.quantized_accuracy)
      report.notes.emplace_back("The baseline's accuracy was not compared, for want of labels");
  }
  if (data_sha256_ != report.data_sha256)
    report.notes.emplace_back(
        "The baseline was measured on other data, which alone moves the figures");
  report.baseline = std::move(result);
}

std::optional<std::string> JsonAsLines(std::string_view text) {
  const size_t start = text.find_first_of("[{");
  if (start == std::string_view::npos || start != text.find_first_not_of(" \t\r\n"))
    return std::nullopt;
  Json json;
  try {
    json = ParseShallowJson<Json>(text);
  } catch (const Json::exception& error) {
    Fail("expected JSON, as it starts with '{}': {}", text[start], CauseOf(error));
  }
  std::string lines;
  for (const auto& [key, value] : json.items()) {
    if (json.is_object()) lines += key + "\t";
    lines += (value.is_string() ? value.get<std::string>() : value.dump()) + "\n";
  }
  return lines;
}

}  // namespace bittrue
