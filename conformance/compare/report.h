// A comparison as programs and people read it. diagnose/report.h adds the causes.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>

#include "conformance/compare/compare.h"
#include "conformance/report/document.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const ComparisonReport& comparison);

// What a diagnosis adds to a comparison's document.
struct Explained {
  // Layers that differ on their dumped inputs and yet are not faulty, and what to call each.
  std::map<int, std::string> excuses;
  std::string remark;  // For the verdict's line.
  // Called once the layers have their rows, and before the verdict is added.
  std::function<void(report::Document&)> add_causes;
};
report::Document ToDocument(const ComparisonReport& comparison, const Explained& explained = {});

// The parts of a comparison's document that are not about its tensors.

// How each line of each log was read.
void AddTranscripts(const Account& account, report::Document& document);
// The device's failures, what was not read, the gaps, and a count of the noise.
void AddAccount(const Program& program, const Account& account, report::Document& document);
// Against a second model.
std::string Describe(const Witness& witness);
std::string Describe(const Proof& proof);
std::string InBrief(const Proof& proof);
std::string Describe(const ProofCounts& counts);
void AddLimitsOfProofs(const ComparisonReport& comparison, report::Document& document);
// The frames, scales and ranges of a program with dynamic scales.
void AddFrameLog(const ComparisonReport& comparison, report::Document& document);

}  // namespace bittrue
