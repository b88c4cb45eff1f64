// What the solvers share. Each proposes faults, which Solve() then checks against all the values.
#pragma once

#include "conformance/faults/hints.h"
#include "conformance/faults/lists.h"
#include "conformance/faults/solve.h"

namespace bittrue {

using Proposals = std::vector<Fault>;

// solve_values.cc: from the right values alone.
Proposals SolveClamp(const Symptom& symptom);
Proposals SolveOutputOffset(const Symptom& symptom);
Proposals SolveStuckBits(const Symptom& symptom);
Proposals SolveTable(const Symptom& symptom);
// solve_places.cc
Proposals SolveRegion(const Symptom& symptom);
Proposals SolveShift(const Symptom& symptom);
Proposals SolveSliceOrder(const Symptom& symptom);
Proposals SolvePartOfLayer(const Symptom& symptom);
// solve_products.cc
Proposals SolveOffsets(const Symptom& symptom);
Proposals SolveMissingProducts(const Symptom& symptom);
Proposals SolveWeights(const Symptom& symptom);
// solve_stage.cc
Proposals SolveBiases(const Symptom& symptom);
Proposals SolveMultipliers(const Symptom& symptom);
Proposals SolveBiasesAndMultipliers(const Symptom& symptom);
// solve_input.cc
Proposals SolveInputChange(const Symptom& symptom);
Proposals SolveInput(const Symptom& symptom);

inline Fault Solved(Fault fault, int64_t parameters) {
  fault.rarity = Fault::Rarity::kSolved;
  fault.parameters = parameters;
  return fault;
}

// Of a type of up to 32 bits. A float gives its bits.
std::vector<int32_t> Widened(ElementType type, ByteSpan bytes);

// In order, those that hold a wrong value in any frame.
std::vector<int> WrongSlices(const Symptom& symptom, const Axis& axis);

// Keeps of `range` the numbers for which `gives` gives `value`. It must only rise, or only fall.
// False if none is left.
template <class Gives>
bool Narrow(Range& range, int64_t value, Gives gives) {
  const int64_t first = gives(range.min), last = gives(range.max);
  if (value < std::min(first, last) || value > std::max(first, last)) return false;
  const int64_t sign = last < first ? -1 : 1;
  // The first number in (low, high] at which the value is past `bound`, as it is at `high`.
  const auto past = [&](int64_t low, int64_t high, int64_t bound) {
    while (high - low > 1) {
      const int64_t middle = low + (high - low) / 2;
      (sign * gives(middle) > bound ? high : low) = middle;
    }
    return high;
  };
  const Range before = range;
  if (first != value) range.min = past(before.min, before.max, sign * value - 1);
  if (last != value) range.max = past(before.min, before.max, sign * value) - 1;
  return range.min <= range.max;
}

}  // namespace bittrue
