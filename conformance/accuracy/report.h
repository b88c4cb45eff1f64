// What quantisation loses, layer by layer. docs/accuracy-reference.md defines each figure.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conformance/report/document.h"
#include "sim/program.h"

namespace bittrue {

// Of the JSON, which is read again as a baseline.
inline constexpr int kAccuracySchema = 1;

// Stands for no error at all. No SQNR is above it, or below its negative.
inline constexpr double kExactSqnr = 200;
// Above this, an error is float32's own rounding.
inline constexpr double kAsGoodAsExact = 100;

namespace accuracy {

struct Extremes {
  float lowest = INFINITY, highest = -INFINITY;

  void Add(float low, float high) {
    lowest = std::min(lowest, low);
    highest = std::max(highest, high);
  }
  double width() const { return double{highest} - lowest; }
  double peak() const { return std::max(-lowest, highest); }
};

// Without `affine`, a stored value stands for itself.
struct Coding {
  ElementType type = ElementType::kFloat32;
  std::optional<Affine> affine;

  bool operator==(const Coding&) const = default;
};

}  // namespace accuracy

// Over all inputs, in real values.
struct Loss {
  double sqnr_db = 0;
  double cosine = 0;
  double max_error = 0;
  std::optional<double> saturated, range_used;  // Shares of 1. Null unless the tensor is quantised.
};

// Why a layer loses what it does.
struct LossCause {
  enum class Kind {
    kRangeMissed,
    kRangeWasted,
    kOutliers,
    kSharedScale,
    kPerTensor,
    kFewerBits,
    kWrongGain,
    kWrongOffset
  };

  Kind kind = Kind::kRangeMissed;
  std::string description, cure;
  // Isolated, with that one thing put right.
  double cured_sqnr_db = 0;
  bool of_small_values = false;  // That figure is of those alone that the description names.

  bool blames_calibration() const {
    return kind == Kind::kRangeMissed || kind == Kind::kRangeWasted;
  }
  bool blames_constants() const { return kind == Kind::kWrongGain || kind == Kind::kWrongOffset; }
};

// An output over the sampled frames: as it is, and if one layer had no error.
struct OutputGain {
  size_t output = 0;
  double sqnr_db = 0, sqnr_db_if_exact = 0;
  std::optional<double> agreement, agreement_if_exact;  // Top-1.
  bool is_typical = true;  // The sample's SQNR is near that of all frames.

  double decibels() const { return sqnr_db_if_exact - sqnr_db; }
};

// What a baseline says of a tensor.
struct EarlierLayer {
  std::optional<double> cumulative, isolated;  // SQNR. Null where the two do not compare.
  accuracy::Coding coding;
  std::optional<int> weight_scales;  // Release 0.1.0 did not store it.
};

// A tensor of the quantised model. Its loss is null where it has no counterpart.
struct LayerAccuracy {
  const Layer* layer = nullptr;  // Null for a model input.
  TensorId tensor = kNoTensor;
  const Layer* float_layer = nullptr;  // Null too where the counterpart is a model input.
  TensorId float_tensor = kNoTensor;
  accuracy::Coding coding;
  bool fitted = false;  // The file has no scale for it, so that is an estimate.
  std::optional<accuracy::Extremes> float_range;
  std::optional<int> weight_scales;  // How many its layer's weights have.

  std::optional<Loss> cumulative, isolated;
  std::vector<int> float_layers;  // The indices of those that `isolated` spans.
  // Another row, whose scale this layer misreads: that one answers for this one's isolated loss.
  std::optional<size_t> charged_to;
  std::string finding;  // What is wrong with its scale or constants, if that can be told.
  std::optional<EarlierLayer> earlier;
  bool examined = false;  // Only then may it have a cause and gains.
  std::optional<LossCause> cause;
  std::optional<size_t> root;  // The row of an input whose calibration spoiled this range too.
  std::vector<OutputGain> if_exact;  // The largest first.
  // Of the first frame, in real values, if they were asked for.
  std::shared_ptr<const DifferenceMap> cumulative_map, isolated_map;

  int index() const { return layer == nullptr ? -1 : layer->index; }
  std::string op() const { return layer == nullptr ? "INPUT" : layer->op; }
  // Whether it is a model input, or a conversion of one.
  bool holds_input() const {
    return layer == nullptr || (cumulative && float_layer == nullptr && layer->traits.converts);
  }
};

// Shares of 1. The second is null for an output that holds classes and not scores.
struct TopShares {
  double top1 = 0;
  std::optional<double> top5;
};

// What a baseline says of an output. The shares are top-1.
struct EarlierOutput {
  std::optional<double> sqnr_db, agreement, accuracy;
};

struct OutputAccuracy {
  size_t output = 0;          // Its position in the float model.
  std::optional<size_t> row;  // In AccuracyReport::rows; null without a counterpart.
  int64_t predictions = 0;
  std::optional<TopShares> agreement;
  std::optional<TopShares> float_accuracy, quantized_accuracy;  // Given labels.
  std::optional<EarlierOutput> earlier;
};

struct Regression {
  size_t row = 0;
  std::string metric;  // "isolated" or "cumulative", in dB; "top-1 ...", as a share of 1.
  double before = 0, after = 0;

  bool is_top1() const { return metric.starts_with("top-1"); }
};

struct BaselineComparison {
  std::string file;
  int compared = 0, of_layers = 0;  // Of the baseline's layers.
  // In the order of execution, at most one a layer; then the outputs' top-1 figures.
  std::vector<Regression> regressions;
  // Positions in those: the rows' own falls, the largest first. If there is none, the largest
  // other.
  std::vector<size_t> leading;
  bool require_all = false;
  bool outputs_compared = true;
  bool is_related = true;  // If not, it is another model's, and nothing was judged.
};

struct AccuracyReport {
  enum class Verdict { kMeasured, kNoWorse, kWorse, kInconclusive };

  std::shared_ptr<const Program> float_program, program;
  int64_t frames = 0;
  std::string data_sha256;
  int64_t sampled_frames = 0;  // Those on which the worst rows were examined.
  // The model's inputs, and then each output tensor of a layer, in the order of execution.
  std::vector<LayerAccuracy> rows;
  std::vector<size_t> ranking;  // Rows that lose anything by themselves, worst first.
  std::vector<OutputAccuracy> outputs;
  std::optional<BaselineComparison> baseline;
  std::vector<Hazard> hazards;
  std::vector<std::string> notes;

  Verdict verdict() const;
  std::span<const LayerAccuracy> layers() const {
    return std::span(rows).subspan(program->inputs.size());
  }
  int measured_layers() const;
  // The row that the headline names.
  std::optional<size_t> leading_row() const;
};

// "measured", "no-worse", "worse" or "inconclusive".
std::string_view Name(AccuracyReport::Verdict verdict);
// "range-missed", "per-tensor-weights", ...
std::string_view Name(LossCause::Kind kind);

// How an output compares with the baseline's, from worst to best. Null if it cannot be compared.
enum class OutputTrend { kWorse, kMixed, kSame, kBetter };
std::optional<OutputTrend> TrendOf(const AccuracyReport& report, const OutputAccuracy& output);
std::string_view Name(OutputTrend trend);

// "12.5%" and "38.1", or "-" for what is unknown.
std::string FormatShare(std::optional<double> share);
std::string FormatDecibels(const std::optional<Loss>& loss);
// "38.1 dB" or "exact".
std::string FormatSqnr(double decibels);
// "-0.5 to 6"
std::string FormatRange(const accuracy::Extremes& range);
// "input 0" or "layer 7 (<operator>)"
std::string Describe(const AccuracyReport& report, const LayerAccuracy& row);
// A converter joins the names of all that it fuses with ';'. This is the first of them.
std::string LabelOf(const AccuracyReport& report, const LayerAccuracy& row);
// "got better: SQNR 41.5 to 42.4 dB, top-1 agreement still 100.0%". It must have a trend.
std::string DescribeChange(const AccuracyReport& report, const OutputAccuracy& output);
// "layer 7 (<operator>): isolated SQNR fell from 38.1 to 20.3 dB"
std::string Describe(const AccuracyReport& report, const Regression& regression);
// The verdict and the largest loss or fall, in one line.
std::string Headline(const AccuracyReport& report);

nlohmann::ordered_json ToJson(const AccuracyReport& report);
report::Document ToDocument(const AccuracyReport& accuracy);

}  // namespace bittrue
