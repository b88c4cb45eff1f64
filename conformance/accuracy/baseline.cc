#include "conformance/accuracy/baseline.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/lines.h"
#include "conformance/report/json_reading.h"

namespace bittrue {
namespace {

constexpr size_t kBaselineBytes = 256 << 20;
// Above this, a layer's error is float32's own rounding.
constexpr double kAsGoodAsExact = 100;

std::optional<double> NumberIn(const nlohmann::json& parent, const char* key) {
  return parent.is_null() ? std::nullopt : std::optional(parent.at(key).get<double>());
}

}  // namespace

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
      Require(json.at("schema") == kAccuracySchema, "expected schema {}, found {}", kAccuracySchema,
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
    } catch (const nlohmann::json::exception& error) {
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

}  // namespace bittrue
