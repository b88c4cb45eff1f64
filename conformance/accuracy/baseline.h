// An earlier report, in JSON, as the measure of a later one.
#pragma once

#include "conformance/accuracy/report.h"

namespace bittrue {

struct BaselineOptions {
  double decibels = 0.5;  // The fall in SQNR to accept.
  double points = 0.5;    // The same for top-1, in percent.
  bool require_all = false;
};

// Layers are known by their counterparts in the float model, so the quantised graph may change.
class Baseline {
 public:
  static Baseline Read(const Path& path);
  // Sets report.baseline.
  void Judge(AccuracyReport& report, const BaselineOptions& options) const;

 private:
  struct Row {
    int float_index = -1;
    std::string float_op, float_name;
    Shape float_shape;
    bool converts = false;
    std::vector<int> float_layers;
    std::optional<double> cumulative, isolated;
  };
  struct Output {
    bool measured = false;
    std::optional<double> agreement, accuracy;
  };

  std::vector<std::optional<size_t>> FindRows(const AccuracyReport& report) const;

  std::string file_, data_sha256_;
  std::vector<Row> rows_;
  std::vector<Output> outputs_;
};

}  // namespace bittrue
