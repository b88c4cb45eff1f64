#include "conformance/report/dynamic_json.h"

#include <nlohmann/json.hpp>

namespace bittrue {
namespace {

using Json = nlohmann::ordered_json;

Json Ends(Range range) { return {range.min, range.max}; }

Json ScaleJson(const Program& program, const ScaleComparison& row) {
  const bool single = row.subject == ScaleComparison::Subject::kScale;
  return {{"index", row.layer->index},
          {"op", row.layer->op},
          {"tensor", program.tensors[row.tensor].index},
          {"subject", Name(row.subject)},
          {"outcome", Name(row.outcome)},
          {"simulated", single ? Json(row.simulated.min) : Ends(row.simulated)},
          {"reported", single ? Json(row.reported.min) : Ends(row.reported)},
          {"file", row.source}};
}

}  // namespace

void AddDynamicFields(const ComparisonReport& report, Json& json) {
  const Program& program = *report.program;
  if (program.scales.tensors.empty()) return;
  for (const std::string& doubt : report.log.doubts()) json["warnings"].push_back(doubt);
  json["per_frame"] = Json::array();
  for (const FrameComparison& frame : report.log.frames()) {
    json["per_frame"].push_back(
        {{"frame", frame.frame},
         {"compared", frame.compared},
         {"errors", frame.errors},
         {"first_mismatch",
          frame.first_mismatch == nullptr ? Json() : Json(frame.first_mismatch->index)},
         {"basis", Name(frame.basis)}});
  }
  json["scales"] = Json::array();
  for (const ScaleComparison& row : report.log.scales()) {
    json["scales"].push_back(ScaleJson(program, row));
  }
  const ScaleComparison* wrong = report.log.first_wrong_scale();
  if (wrong != nullptr && json["first_mismatch"].is_null()) {
    json["first_mismatch"] = ScaleJson(program, *wrong);
    json["first_mismatch"].update({{"errors", 1}, {"compared", 1}});
  }
}

void AddDynamicFields(const Program& program, const RunResult& result, Json& json) {
  for (const std::string& doubt : result.doubts) json["warnings"].push_back(doubt);
  if (result.scales.empty() || !json.contains("layers")) return;
  auto row = json["layers"].begin();
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      const ScaleRecord& record = result.scales.at(id);
      Json& fields = *row++;
      fields["data_q"] = record.q == 0 ? Json() : Json(record.q);
      if (!program.scales.tensors.at(id).stored) continue;
      fields["multiplier"] = record.multiplier;
      fields["range"] = Ends(record.measured);
    }
  }
}

}  // namespace bittrue
