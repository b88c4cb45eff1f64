// Reports for programs. docs/reports.md gives their fields; fields may be added, never changed.
#pragma once

#include "sim/runner.h"

namespace bittrue {

struct CheckReport;

std::string CheckJson(const CheckReport& report);
std::string InspectionJson(const Program& program, const std::vector<std::string>& commands = {});
std::string RunJson(const Program& program, const RunResult& result, bool with_layers);

}  // namespace bittrue
