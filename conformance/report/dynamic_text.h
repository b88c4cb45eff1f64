// What text reports add for a program with dynamic scales. Empty for any other.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/report/table.h"

namespace bittrue {

std::string FrameLogText(const ComparisonReport& report, const TextStyle& style);
std::string Spell(ScaleComparison::Subject subject, Range value);
std::string WarningLines(const std::vector<std::string>& warnings, const TextStyle& style);

}  // namespace bittrue
