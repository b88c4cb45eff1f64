// Reports for people.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/report/table.h"
#include "sim/runner.h"

namespace bittrue {

struct CheckReport;

std::string ComparisonText(const ComparisonReport& report, const TextStyle& style = {});
// What was compared, and what the verdict rests on.
std::string CoverageText(const ComparisonReport& report);
// `commands` are the lines of a disassembly, if one is wanted.
std::string InspectionText(const Program& program, const std::vector<std::string>& commands = {},
                           const TextStyle& style = {});
std::string RunText(const Program& program, const RunResult& result, const TextStyle& style = {});

std::string CauseTitle(const Cause& cause);
std::vector<std::string> CauseLines(const Cause& cause);
// Each cause, then the effect on each output.
std::string DiagnosisText(const Diagnosis& diagnosis, const TextStyle& style = {});
// `layers` adds the tables of placement and accumulators.
std::string CheckText(const CheckReport& report, bool layers, const TextStyle& style = {});

std::string FactsText(const std::vector<Fact>& facts);
// A line for each of the program's warnings.
std::string WarningsText(const Program& program, const TextStyle& style);
// A line for each of the first few hazards.
std::string HazardsText(const std::vector<Hazard>& hazards, const TextStyle& style);

}  // namespace bittrue
