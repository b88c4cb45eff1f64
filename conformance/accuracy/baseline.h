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
  // Sets report.baseline, and gives rows and outputs their earlier figures.
  void Judge(AccuracyReport& report, const BaselineOptions& options) const;

 private:
  struct Row {
    int float_index = -1, float_tensor = -1;
    std::string float_op, float_name;
    Shape float_shape;
    bool converts = false;
    std::vector<int> float_layers;
    EarlierLayer figures;
  };

  static Row ReadRow(const nlohmann::json& row);
  bool HasGraphOf(const Program& original) const;
  bool IsMostlyIn(const Program& original) const;
  std::vector<const Row*> FindLayers(const AccuracyReport& report) const;
  void FindInputs(const AccuracyReport& report, std::vector<const Row*>& found) const;
  void JudgeOutputs(AccuracyReport& report, double points, BaselineComparison& result) const;

  std::string file_, data_sha256_;
  std::vector<Row> inputs_, layers_;
  std::vector<EarlierOutput> outputs_;
};

}  // namespace bittrue
