// Reports for people.
#pragma once

#include "conformance/report/table.h"
#include "sim/runner.h"

namespace bittrue {

struct CheckReport;

// `commands` are the lines of a disassembly, if one is wanted.
std::string InspectionText(const Program& program, const std::vector<std::string>& commands = {},
                           const TextStyle& style = {});
std::string RunText(const Program& program, const RunResult& result, const TextStyle& style = {});

// `layers` adds the tables of placement and accumulators.
std::string CheckText(const CheckReport& report, bool layers, const TextStyle& style = {});

std::string WarningLines(const std::vector<std::string>& warnings, const TextStyle& style);
std::string FactsText(const std::vector<Fact>& facts);
// A line for each of the program's warnings.
std::string WarningsText(const Program& program, const TextStyle& style);
// A line for each of the first few hazards.
std::string HazardsText(const std::vector<Hazard>& hazards, const TextStyle& style);

}  // namespace bittrue
