// What quantisation loses, layer by layer. docs/regression.md defines each figure.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "conformance/report/document.h"
#include "sim/program.h"

namespace bittrue {

// Of the JSON, which is read again as a baseline.
inline constexpr int kAccuracySchema = 1;

// Stands for no error at all. No SQNR is above it, or below its negative.
inline constexpr double kExactSqnr = 200;

// Over all inputs, in real values.
struct Loss {
  double sqnr_db = 0;
  double cosine = 0;
  double max_error = 0;
  std::optional<double> saturated, range_used;  // Shares of 1. Null unless the tensor is quantised.
};

// A tensor of the quantised model. Its loss is null where it has no counterpart.
struct LayerAccuracy {
  const Layer* layer = nullptr;  // Null for a model input.
  TensorId tensor = kNoTensor;
  const Layer* float_layer = nullptr;  // Null too where the counterpart is a model input.
  TensorId float_tensor = kNoTensor;
  std::optional<Affine> affine;
  bool fitted = false;  // The file has no scale for it, so `affine` is an estimate.

  std::optional<Loss> cumulative, isolated;
  std::vector<int> float_layers;  // The indices of those that `isolated` spans.
  // Another row, whose scale this layer misreads: that one answers for this one's isolated loss.
  std::optional<size_t> charged_to;
  std::string finding;  // What is wrong with its scale, if that can be told.
  // Of the first frame, in real values, if they were asked for.
  std::shared_ptr<const DifferenceMap> cumulative_map, isolated_map;

  int index() const { return layer == nullptr ? -1 : layer->index; }
  std::string op() const { return layer == nullptr ? "INPUT" : layer->op; }
};

// Shares of 1. The second is null for an output that holds classes and not scores.
struct TopShares {
  double top1 = 0;
  std::optional<double> top5;
};

struct OutputAccuracy {
  size_t output = 0;          // Its position in the float model.
  std::optional<size_t> row;  // In AccuracyReport::layers; null without a counterpart.
  int64_t predictions = 0;
  std::optional<TopShares> agreement;
  std::optional<TopShares> float_accuracy, quantized_accuracy;  // Given labels.
};

struct Regression {
  size_t row = 0;
  std::string metric;  // "isolated" or "cumulative", in dB; "top-1 ...", as a share of 1.
  double before = 0, after = 0;
};

struct BaselineComparison {
  std::string file;
  int compared = 0, of_layers = 0;  // Of the baseline's layers.
  // In the order of execution, at most one a layer; then the outputs' top-1 figures.
  std::vector<Regression> regressions;
  bool require_all = false;
  bool outputs_compared = true;
};

struct AccuracyReport {
  enum class Verdict { kMeasured, kNoWorse, kWorse, kInconclusive };

  std::shared_ptr<const Program> float_program, program;
  int64_t frames = 0;
  std::string data_sha256;
  std::vector<LayerAccuracy> inputs;
  std::vector<LayerAccuracy> layers;  // A row per output tensor, in the order of execution.
  std::vector<size_t> ranking;        // Rows that lose anything by themselves, worst first.
  std::vector<OutputAccuracy> outputs;
  std::optional<BaselineComparison> baseline;
  std::vector<Hazard> hazards;
  std::vector<std::string> notes;

  Verdict verdict() const;
  int measured_layers() const;
};

// "measured", "no-worse", "worse" or "inconclusive".
std::string_view Name(AccuracyReport::Verdict verdict);

// "12.5%" and "38.1", or "-" for what is unknown.
std::string FormatShare(std::optional<double> share);
std::string FormatDecibels(const std::optional<Loss>& loss);
// "layer 7 (<operator>): isolated SQNR fell from 38.1 to 20.3 dB"
std::string Describe(const AccuracyReport& report, const Regression& regression);
// The verdict and its cause, in one sentence.
std::string Headline(const AccuracyReport& report);

nlohmann::ordered_json ToJson(const AccuracyReport& report);
report::Document ToDocument(const AccuracyReport& accuracy);

}  // namespace bittrue
