#include "conformance/report/document_parts.h"

#include <fmt/core.h>

#include <set>

#include "base/text.h"

namespace bittrue {
namespace {

std::string FormatValue(const Fact& fact) {
  if (const auto* number = std::get_if<int64_t>(&fact.value)) return std::to_string(*number);
  if (const auto* text = std::get_if<std::string>(&fact.value)) return *text;
  const auto& list = std::get<std::vector<std::string>>(fact.value);
  return list.empty() ? "none" : Join(list, "; ");
}

}  // namespace

std::string OutputName(const Layer& layer, const ProgramTensor& output) {
  return Describe(layer) +
         (layer.outputs.size() > 1 ? fmt::format(" tensor {}", output.index) : "");
}

std::string FormatTensor(const ProgramTensor& tensor) {
  return fmt::format("Tensor {}, {}: {}", tensor.index, Describe(tensor.info), tensor.info.name);
}

void AddFacts(const std::vector<Fact>& facts, report::Document& document) {
  for (const Fact& fact : facts) {
    document.facts.emplace_back(fact.label, FormatValue(fact));
    document.AddDigest({fmt::format("{}: {}", fact.label, document.facts.back().second)});
  }
}

void AddWarnings(const std::vector<std::string>& warnings, report::Document& document) {
  for (const std::string& warning : warnings)
    document.AddNote({"Warning: " + warning, Tone::kWarning});
}

void AddHazards(const std::vector<Hazard>& hazards, report::Document& document) {
  using report::Status;
  std::set<std::string> advised;
  for (size_t i = 0; i < hazards.size(); ++i) {
    const Hazard& hazard = hazards[i];
    document.rows.push_back(
        {"hazard", "hazard " + hazard.kind, Status::kFail, "hazard", hazard.message});
    if (i >= report::kMostListed) continue;
    document.sections.push_back({.status = Status::kFail,
                                 .title = fmt::format("Hazard ({})", hazard.kind),
                                 .parts = {hazard.message},
                                 .row = document.rows.size() - 1,
                                 .run_in = true});
    if (hazard.advice.empty() || !advised.insert(hazard.advice).second) continue;
    document.sections.back().parts.emplace_back("  " + hazard.advice);
  }
  if (hazards.size() > report::kMostListed) {
    document.AddDigest(
        {fmt::format("... and {} more, which --json lists", hazards.size() - report::kMostListed)});
  }
}

}  // namespace bittrue
