#include "conformance/accuracy/baseline.h"

#include <cfloat>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "conformance/report/json_reading.h"

namespace bittrue {
namespace {

constexpr size_t kBaselineBytes = 256 << 20;

std::optional<double> NumberIn(const nlohmann::json& parent, const char* key) {
  return parent.is_null() ? std::nullopt : std::optional(parent.at(key).get<double>());
}

accuracy::Coding CodingIn(const nlohmann::json& row) {
  using enum ElementType;
  for (const ElementType type : {kInt8, kUint8, kInt16}) {
    if (row.at("dtype").get<std::string>() != Name(type) || row.at("scale").is_null()) continue;
    const double scale = row.at("scale");
    Require(scale > 0 && scale <= FLT_MAX, "expected a positive scale, found {}", scale);
    return {type, Affine{static_cast<float>(scale),
                         WholeNumber<int32_t>(row.at("zero_point"), "zero_point", INT32_MIN)}};
  }
  return {};
}

// A place in the float model: by number while its graph is the same, otherwise by name.
using FloatPlace = std::tuple<int, std::string, std::string, Shape>;

FloatPlace FloatPlaceOf(bool same_graph, int index, const std::string& op, const std::string& name,
                        const Shape& shape) {
  return same_graph ? FloatPlace{index, "", op, shape} : FloatPlace{0, name, op, shape};
}

// A layer's own fall says more than one that it inherits, and that more than a count of hits.
std::vector<size_t> LeadingFalls(const AccuracyReport& report, const std::vector<Regression>& all) {
  const auto order = [&](size_t k) {
    const Regression& fall = all[k];
    const int kind = fall.metric == "isolated" ? 0 : fall.is_top1() ? 2 : 1;
    // The row with the wrong scale comes before the reader that it ruins.
    const bool is_victim = report.rows[fall.row].charged_to.has_value();
    double size = std::min(fall.before, kAsGoodAsExact) - fall.after;
    for (const Regression& other : all) {
      if (kind == 0 && other.metric == "isolated" && report.rows[other.row].charged_to == fall.row)
        size = std::max(size, std::min(other.before, kAsGoodAsExact) - other.after);
    }
    return std::tuple(kind, -size, is_victim);
  };
  std::multimap<std::tuple<int, double, bool>, size_t> sorted;
  for (size_t k = 0; k < all.size(); ++k) sorted.emplace(order(k), k);
  std::vector<size_t> leading;
  for (const auto& [key, k] : sorted) {
    if (leading.empty() || std::get<0>(key) == 0) leading.push_back(k);
  }
  return leading;
}

}  // namespace

Baseline::Row Baseline::ReadRow(const nlohmann::json& row) {
  EarlierLayer figures{NumberIn(row.at("cumulative"), "sqnr_db"),
                       NumberIn(row.at("isolated"), "sqnr_db"), CodingIn(row)};
  if (row.contains("weight_scales") && !row.at("weight_scales").is_null())
    figures.weight_scales = WholeNumber<int>(row.at("weight_scales"), "weight_scales");
  return {WholeNumber(row.at("float_index"), "float_index", -1),
          WholeNumber(row.at("float_tensor"), "float_tensor", -1),
          row.at("float_op"),
          row.at("float_name"),
          WholeNumbers(row, "float_shape"),
          TraitsOf(row.at("op").get<std::string>()).converts,
          WholeNumbers(row, "float_layers"),
          figures};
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
      Require(json.at("schema") == kAccuracySchema, "expected schema {}, found {}", kAccuracySchema,
              json.at("schema").dump());
      baseline.data_sha256_ = json.at("data_sha256");
      for (const nlohmann::json& row : json.at("layers")) {
        if (!row.at("cumulative").is_null()) baseline.layers_.push_back(ReadRow(row));
      }
      for (const nlohmann::json& row : json.at("inputs")) {
        if (row.at("cumulative").is_null()) continue;
        // Release 0.1.0 gave an input no isolated figure.
        EarlierLayer& figures = baseline.inputs_.emplace_back(ReadRow(row)).figures;
        figures.isolated = figures.cumulative;
      }
      for (const nlohmann::json& output : json.at("outputs")) {
        baseline.outputs_.push_back({NumberIn(output.at("cumulative"), "sqnr_db"),
                                     NumberIn(output.at("agreement"), "top1"),
                                     NumberIn(output.at("accuracy"), "top1")});
      }
    } catch (const nlohmann::json::exception& error) {
      Fail("expected the JSON report of `accuracy`: {}", CauseOf(error));
    }
    return baseline;
  });
}

bool Baseline::HasGraphOf(const Program& original) const {
  const std::vector<Layer>& layers = original.layers;
  return std::ranges::all_of(layers_, [&](const Row& row) {
    return row.float_index < 0 ||
           (row.float_index < std::ssize(layers) && layers[row.float_index].op == row.float_op);
  });
}

// Converters give the ends of every model the same names, so a few matches prove nothing. The float
// model is asked, since a compiler may fuse any number of layers.
bool Baseline::IsMostlyIn(const Program& original) const {
  const bool same_graph = HasGraphOf(original);
  std::set<FloatPlace> places;
  for (const Layer& layer : original.layers) {
    for (const TensorId id : layer.outputs) {
      const TensorInfo& info = original.info(id);
      places.insert(FloatPlaceOf(same_graph, layer.index, layer.op, info.name, info.shape));
    }
  }
  int lead = 0;
  for (const Row& row : layers_) {
    if (row.float_index < 0) continue;
    const FloatPlace place =
        FloatPlaceOf(same_graph, row.float_index, row.float_op, row.float_name, row.float_shape);
    lead += places.contains(place) ? 1 : -1;
  }
  return lead > 0;
}

std::vector<const Baseline::Row*> Baseline::FindLayers(const AccuracyReport& report) const {
  const bool same_graph = HasGraphOf(*report.float_program);
  using Key = std::pair<FloatPlace, bool>;
  const auto key = [&](int index, const std::string& op, const std::string& name,
                       const Shape& shape, bool converts) {
    return Key{FloatPlaceOf(same_graph, index, op, name, shape), converts};
  };
  std::multimap<Key, const Row*> left;
  for (const Row& row : layers_) {
    left.emplace(key(row.float_index, row.float_op, row.float_name, row.float_shape, row.converts),
                 &row);
  }
  std::vector<const Row*> found(report.rows.size());
  for (size_t k = 0; k < found.size(); ++k) {
    const LayerAccuracy& row = report.rows[k];
    if (!row.cumulative || row.layer == nullptr) continue;
    const TensorInfo& partner = report.float_program->info(row.float_tensor);
    const auto [first, last] =
        left.equal_range(key(row.float_layer ? row.float_layer->index : -1,
                             row.float_layer ? row.float_layer->op : "INPUT", partner.name,
                             partner.shape, row.layer->traits.converts));
    if (first != last) found[k] = left.extract(first).mapped();
  }
  return found;
}

// One model may take an input quantised, and the other quantise it in a layer. So each input is
// compared where it is first quantised.
void Baseline::FindInputs(const AccuracyReport& report, std::vector<const Row*>& found) const {
  for (size_t k = 0; k < report.program->inputs.size(); ++k) {
    if (!report.rows[k].cumulative) continue;
    const TensorId id = report.rows[k].float_tensor;
    const ProgramTensor& partner = report.float_program->tensors[id];
    const auto likeness = [&](const Row& row) {
      if (row.float_shape != partner.info.shape) return 0;
      return 2 * (row.float_name == partner.info.name) + (row.float_tensor == partner.index);
    };
    const auto input = std::ranges::max_element(inputs_, {}, likeness);
    if (input == inputs_.end() || likeness(*input) == 0) continue;
    const auto conversion = std::ranges::find_if(layers_, [&](const Row& row) {
      return row.converts && row.float_tensor == input->float_tensor;
    });
    const bool is_converted = !input->figures.coding.affine && conversion != layers_.end();
    const auto ours = std::ranges::find_if(report.rows, [&](const LayerAccuracy& row) {
      return row.holds_input() && row.float_tensor == id && row.coding.affine;
    });
    if (ours == report.rows.end()) continue;
    const Row*& earlier = found[ours - report.rows.begin()];
    if (earlier == nullptr) earlier = is_converted ? &*conversion : &*input;
  }
}

void Baseline::JudgeOutputs(AccuracyReport& report, double points,
                            BaselineComparison& result) const {
  for (size_t k = 0; k < outputs_.size(); ++k) {
    if (k >= report.outputs.size() || !report.outputs[k].row) {
      result.outputs_compared &= !outputs_[k].sqnr_db;
      continue;
    }
    OutputAccuracy& output = report.outputs[k];
    output.earlier = outputs_[k];
    const auto judge = [&](const char* metric, std::optional<double> before,
                           std::optional<TopShares> after) {
      // The margin keeps a fall of just the tolerance within it.
      if (before && after && 100 * (*before - after->top1) > points + 1e-9)
        result.regressions.push_back({*output.row, metric, *before, after->top1});
    };
    judge("top-1 agreement", outputs_[k].agreement, output.agreement);
    judge("top-1 accuracy", outputs_[k].accuracy, output.quantized_accuracy);
    if (outputs_[k].accuracy && !output.quantized_accuracy)
      report.notes.emplace_back(
          "The baseline's accuracy was not compared, since no labels were given");
  }
}

void Baseline::Judge(AccuracyReport& report, const BaselineOptions& options) const {
  Require(options.decibels >= 0 && options.points >= 0, "a tolerance cannot be negative");
  std::vector<const Row*> found = FindLayers(report);
  BaselineComparison result{
      .file = file_,
      .compared = static_cast<int>(std::ssize(found) - std::ranges::count(found, nullptr)),
      .of_layers = static_cast<int>(layers_.size()),
      .require_all = options.require_all};
  result.is_related = result.compared > 0 && IsMostlyIn(*report.float_program);
  if (!result.is_related) {
    report.baseline = std::move(result);
    return;
  }
  FindInputs(report, found);
  const auto fell = [&](std::optional<double> before, const std::optional<Loss>& after) {
    return before && after && std::min(*before, kAsGoodAsExact) - after->sqnr_db > options.decibels;
  };
  for (size_t k = 0; k < found.size(); ++k) {
    if (found[k] == nullptr) continue;
    LayerAccuracy& row = report.rows[k];
    EarlierLayer& before = row.earlier.emplace(found[k]->figures);
    // An isolated figure means something else once it spans other layers.
    if (found[k]->float_layers.size() != row.float_layers.size()) before.isolated.reset();
    if (fell(before.isolated, row.isolated)) {
      result.regressions.push_back({k, "isolated", *before.isolated, row.isolated->sqnr_db});
    } else if (fell(before.cumulative, row.cumulative)) {
      result.regressions.push_back({k, "cumulative", *before.cumulative, row.cumulative->sqnr_db});
    }
  }
  JudgeOutputs(report, options.points, result);
  result.leading = LeadingFalls(report, result.regressions);
  if (data_sha256_ != report.data_sha256)
    report.notes.emplace_back(
        "The baseline was measured on other data, which can change the figures by itself");
  report.baseline = std::move(result);
}

}  // namespace bittrue
