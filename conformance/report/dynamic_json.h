// The fields that JSON reports gain for a program with dynamic scales.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/compare/compare.h"
#include "sim/runner.h"

namespace bittrue {

void AddDynamicFields(const ComparisonReport& report, nlohmann::ordered_json& json);
void AddDynamicFields(const Program& program, const RunResult& result,
                      nlohmann::ordered_json& json);

}  // namespace bittrue
