// Two sets of dumps, of which the second stands in for the simulation.
#pragma once

#include "conformance/compare/expected.h"

namespace bittrue {

struct TwoSets {
  Evidence device;
  Recording reference;
};

// Fails if a file is in both.
void RequireSeparateSets(const std::vector<Path>& dumps, const std::vector<Path>& reference);

// Without `frames`, there are as many as the longer set has.
TwoSets ReadTwoSets(const Program& program, const std::vector<Path>& dumps,
                    const std::vector<Path>& reference, std::optional<int64_t> frames,
                    const ReadOptions& options);

// Over a copy of `program` that claims no arithmetic.
TwoSets MakeTwoSets(Program program, int64_t frames, Evidence device, Evidence reference);

}  // namespace bittrue
