// A comparison as programs and people read it. diagnose/report.h adds the causes.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <set>

#include "conformance/compare/compare.h"
#include "conformance/report/document.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const ComparisonReport& comparison);

// What a diagnosis adds to a comparison's document.
struct Explained {
  std::set<int> healthy_layers;  // They differ only as a sound runtime does, so are not faulty.
  std::string remark;            // For the verdict's line.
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
