// The fault hypotheses as devices, to measure what a suite would catch.
#pragma once

#include <set>

#include "conformance/faults/fault.h"
#include "sim/inputs.h"

namespace bittrue {

// The usual faults, and one example of each memory fault that diagnosis knows only by its
// signature.
const std::vector<Fault>& Mutants();

std::set<Need> NeedsMetBy(const Program& program);
// "no operator is a convolution"
std::string_view DescribeLack(Need need);

// For each of Mutants(): the model's outputs, frames joined, from a device that has the fault in
// every layer that can have it. Null where none can, or where the outputs cannot be simulated.
std::vector<std::optional<std::vector<Bytes>>> RunMutants(
    const std::shared_ptr<const Program>& program, const Inputs& inputs);

}  // namespace bittrue
