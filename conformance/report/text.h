// Reports for people.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/report/table.h"
#include "sim/runner.h"

namespace bittrue {

std::string ComparisonText(const ComparisonReport& report, const TextStyle& style = {});
std::string InspectionText(const Program& program, const TextStyle& style = {});
std::string RunText(const Program& program, const RunResult& result, const TextStyle& style = {});

// A line for each of the program's warnings.
std::string WarningsText(const Program& program, const TextStyle& style);

}  // namespace bittrue
