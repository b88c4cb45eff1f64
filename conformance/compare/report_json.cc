#include <cmath>

#include "base/lists.h"
#include "conformance/compare/report.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Json;

// JSON has no infinity or NaN, so they become strings.
Json NumberJson(const Number& number) {
  if (const auto* integer = std::get_if<int64_t>(&number)) return *integer;
  return std::isfinite(std::get<float>(number)) ? Json(std::get<float>(number))
                                                : Json(Format(number));
}

Json WitnessJson(const Program& program, const Witness& witness) {
  constexpr int64_t kMostValues = 1 << 16;
  Json inputs = Json::array();
  for (size_t k = 0; k < witness.inputs.size(); ++k) {
    const TensorInfo& info = program.info(witness.inputs[k]);
    Json& input = inputs.emplace_back(report::TensorFields(program, witness.inputs[k]));
    Json& values = input["values"];
    for (int64_t i = 0; info.elements() <= kMostValues && i < info.elements(); ++i)
      values.push_back(NumberJson(LoadNumber(info.type, witness.values[k].data(), i)));
  }
  const Difference& first = witness.found.first[0];
  return {{"layer", witness.layer},
          {"parameter", witness.parameter.empty() ? Json() : Json(witness.parameter)},
          {"coordinates", first.coordinates},
          {"expected", NumberJson(first.expected)},
          {"actual", NumberJson(first.actual)},
          {"inputs", std::move(inputs)}};
}

Json ProofJson(const Program& program, const Proof& proof) {
  return {{"standing", Name(proof.standing)},
          {"how", proof.how.empty() ? Json() : Json(proof.how)},
          {"judged_with", proof.judged_with ? Json(*proof.judged_with) : Json()},
          {"bound", report::Magnitude(proof.bound)},
          {"witness", proof.witness ? WitnessJson(program, *proof.witness) : Json()}};
}

Json RowJson(const Program& program, const TensorComparison& row) {
  Json json = row.layer == nullptr ? report::TensorFields(program, row.tensor)
                                   : report::LayerFields(program, *row.layer, row.tensor);
  const bool counted = row.dumped() && row.cumulative.counted() &&
                       (row.cumulative.compared > 0 || row.elements == 0);
  const bool isolated = row.isolated && row.isolated->counted();
  json.update({{"elements", row.elements},
               {"compared", row.cumulative.compared},
               {"errors", counted ? Json(row.cumulative.errors) : Json()},
               {"max_abs", counted ? report::Magnitude(row.cumulative.max_abs) : Json()},
               {"isolated_errors", isolated ? Json(row.isolated->errors) : Json()},
               {"isolated_max_abs", isolated ? report::Magnitude(row.isolated->max_abs) : Json()},
               {"tolerance", report::Magnitude(row.tolerance)},
               {"tolerated", row.cumulative.tolerated},
               {"unmodelled", row.cumulative.unmodelled},
               {"checksummed", row.cumulative.checksummed},
               {"wrong_checksum", row.cumulative.wrong_checksum.has_value()},
               {"rounded", row.cumulative.rounded},
               {"files", row.sources}});
  if (row.proof) json["proof"] = ProofJson(program, *row.proof);
  return json;
}

Json RowsJson(const Program& program, const std::vector<TensorComparison>& rows) {
  return Mapped(rows, [&](const TensorComparison& row) { return RowJson(program, row); });
}

Json FirstMismatchJson(const ComparisonReport& comparison) {
  const TensorComparison* row = comparison.first_mismatch();
  if (row == nullptr) return nullptr;
  Json json = RowJson(*comparison.program, *row);
  json["unseen_layers"] = comparison.unseen_layers();
  const bool in_frames = row->cumulative.differ();
  if (!in_frames) {
    json.update({{"compared", row->shown().compared},
                 {"errors", row->shown().errors},
                 {"max_abs", report::Magnitude(row->shown().max_abs)}});
  }
  for (const Difference& difference : row->shown().first) {
    json["differences"].push_back({{"frame", in_frames ? Json(difference.frame) : Json()},
                                   {"coordinates", difference.coordinates},
                                   {"expected", NumberJson(difference.expected)},
                                   {"actual", NumberJson(difference.actual)}});
  }
  return json;
}

Json ScaleJson(const Program& program, const ScaleComparison& row) {
  const bool single = row.subject == ScaleComparison::Subject::kScale;
  return {{"index", row.layer->index},
          {"op", row.layer->op},
          {"tensor", program.tensors[row.tensor].index},
          {"subject", Name(row.subject)},
          {"outcome", Name(row.outcome)},
          {"simulated", single ? Json(row.simulated.min) : report::RangeJson(row.simulated)},
          {"reported", single ? Json(row.reported.min) : report::RangeJson(row.reported)},
          {"file", row.source}};
}

void AddDynamicScales(const ComparisonReport& comparison, Json& json) {
  const Program& program = *comparison.program;
  if (program.scales.tensors.empty()) return;
  for (const std::string& doubt : comparison.log.doubts()) json["warnings"].push_back(doubt);
  json["per_frame"] = Json::array();
  for (const FrameComparison& frame : comparison.log.frames()) {
    json["per_frame"].push_back(
        {{"frame", frame.frame},
         {"compared", frame.compared},
         {"errors", frame.errors},
         {"first_mismatch",
          frame.first_mismatch == nullptr ? Json() : Json(frame.first_mismatch->index)},
         {"basis", Name(frame.basis)}});
  }
  json["scales"] =
      Mapped(comparison.log.scales(), [&](auto& row) { return ScaleJson(program, row); });
  const ScaleComparison* wrong = comparison.log.first_wrong_scale();
  if (wrong != nullptr && json["first_mismatch"].is_null()) {
    json["first_mismatch"] = ScaleJson(program, *wrong);
    json["first_mismatch"].update({{"errors", 1}, {"compared", 1}});
  }
}

Json LineJson(int64_t line) { return line == 0 ? Json() : Json(line); }

Json UnusedJson(const Account& account) {
  Json list = Json::array();
  for (const Account::Item& item : account.items) {
    if (item.use == Account::Use::kUsed) continue;
    list.push_back(
        {{"file", item.location.ToString()}, {"reason", item.reason}, {"use", Name(item.use)}});
  }
  return list;
}

Json GapsJson(const Program& program, const Account& account) {
  Json list = Json::array();
  for (const Gap& gap : account.gaps) {
    list.push_back({{"tensor", program.tensors[gap.tensor].index},
                    {"frame", gap.frame},
                    {"first_element", gap.first_element},
                    {"elements", gap.elements},
                    {"file", gap.file},
                    {"line", gap.line}});
  }
  return list;
}

Json ItemJson(const Program& program, const Account::Item& item) {
  const Location& place = item.location;
  const bool has_tensor = item.tensor != kNoTensor;
  return {{"use", Name(item.use)},
          {"file", place.file},
          {"line", LineJson(place.line)},
          {"last_line", LineJson(std::max(place.line, place.last_line))},
          {"reason", item.reason.empty() ? Json() : Json(item.reason)},
          {"tensor", has_tensor ? Json(program.tensors[item.tensor].index) : Json()},
          {"first_frame", item.frames > 0 ? Json(item.first_frame) : Json()},
          {"frames", item.frames}};
}

Json AccountJson(const Program& program, const Account& account) {
  Json json = {
      {"items", Mapped(account.items, [&](auto& item) { return ItemJson(program, item); })},
      {"noise_lines", account.noise_lines},
      {"failures", Json::array()},
      {"logs", Json::array()}};
  for (const Account::Failure& failure : account.failures) {
    json["failures"].push_back({{"file", failure.location.file},
                                {"line", LineJson(failure.location.line)},
                                {"text", failure.text}});
  }
  for (const Account::Transcript& transcript : account.transcripts) {
    Json lines = Json::array();
    for (const Account::Transcript::Line& line : transcript.lines)
      lines.push_back({{"line", line.number}, {"reading", line.reading}, {"text", line.text}});
    json["logs"].push_back({{"file", transcript.file}, {"lines", std::move(lines)}});
  }
  return json;
}

}  // namespace

Json ToJson(const ComparisonReport& comparison) {
  const Program& program = *comparison.program;
  const Coverage coverage = comparison.coverage();
  const Account& account = comparison.account;
  const std::string reason = comparison.WhyInconclusive();
  Json json = report::ProgramFields(program);
  json.update({{"frames", comparison.frames},
               {"verdict", Name(comparison.verdict())},
               {"inconclusive_reason", reason.empty() ? Json() : Json(reason)},
               {"first_mismatch", FirstMismatchJson(comparison)},
               {"coverage",
                {{"layers", coverage.layers},
                 {"of_layers", coverage.of_layers},
                 {"elements", coverage.elements},
                 {"of_elements", coverage.of_elements}}},
               {"layers", RowsJson(program, comparison.layers)},
               {"operands", RowsJson(program, comparison.operands)},
               {"faulty_layers", comparison.faulty_layers()},
               {"unused_files", UnusedJson(account)},
               {"gaps", GapsJson(program, account)},
               {"account", AccountJson(program, account)},
               {"dumps_transposed", comparison.dumps_transposed},
               {"arena", RowsJson(program, comparison.arena)},
               {"notes", comparison.notes},
               {"outputs_only", comparison.outputs_only},
               {"device_is_assumed", comparison.device_is_assumed},
               {"hazards", report::HazardsJson(comparison.hazards)}});
  if (const std::optional<ProofCounts> proofs = comparison.proofs()) {
    json["proofs"] = {{"proved", proofs->proved},
                      {"tested", proofs->tested},
                      {"wrong", proofs->wrong},
                      {"not_compared", proofs->not_compared}};
  }
  AddDynamicScales(comparison, json);
  return json;
}

}  // namespace bittrue
