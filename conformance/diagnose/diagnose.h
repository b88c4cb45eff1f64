// From a mismatch to its causes. It takes a comparison and its evidence, simulates faults and other
// arithmetics, and gives those that reproduce the wrong values. `compare`, `verify`, `bisect` and
// `suite run` call it.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/diagnose/diagnosis.h"

namespace bittrue {

struct DiagnosedComparison {
  ComparisonReport comparison;
  Diagnosis diagnosis;  // Empty where none was asked for.
};

// Compiles the report's model in another arithmetic.
using Recompile = std::function<std::shared_ptr<const Program>(const std::string& arithmetic)>;

// `report` is the comparison of `evidence` on `inputs`.
// Without `recompile`, no other runtime's arithmetic is tried.
Diagnosis Diagnose(const ComparisonReport& report, const Inputs& inputs, const Evidence& evidence,
                   const Recompile& recompile = {});

}  // namespace bittrue
