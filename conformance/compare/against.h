// One set of dumps against another, exactly and with no simulation.
#pragma once

#include "conformance/compare/compare.h"
#include "sim/outline.h"

namespace bittrue {

// Fails if a file is in both sets, where it would match itself.
void RequireSeparateSets(const std::vector<Path>& dumps, const std::vector<Path>& reference);

// `reference` gives the expected values. The program only names and orders the layers, so an
// outline will do.
ComparisonReport CompareAgainst(const Program& program, const std::vector<Path>& dumps,
                                const std::vector<Path>& reference, MatchBy match);

// Once a report has its rows: a layer whose inputs are equal in both sets has its errors as its
// own. `program` is the report's, and loses what concerns a simulation.
void ConcludeAgainst(Program& program, ComparisonReport& report);

}  // namespace bittrue
