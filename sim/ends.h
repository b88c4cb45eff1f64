// Whether two programs take and give the same tensors.
#pragma once

#include "sim/program.h"

namespace bittrue {

// Fails unless both have inputs and outputs of the same sizes.
void RequireSameEnds(const Program& source, const Program& other);

// Whether the other can be given the source's inputs.
bool TakeSameInputs(const Program& source, const Program& other);

// For each output of the source, the other's that stands for it, or kNoTensor. Where their numbers
// differ, they go by name, and then by size.
std::vector<TensorId> PairOutputs(const Program& source, const Program& other);

// For each input or output that only one has, or that the two files give another type, shape, scale
// or zero point, where both state it. The application converts its values by those.
std::vector<Hazard> EndHazards(const Program& source, const Program& other);

// A copy of `other` whose inputs and outputs have the order that agrees with the source in most
// outputs, with a warning if that is not their own. For a file that states no order.
std::shared_ptr<const Program> InSourceOrder(const std::shared_ptr<const Program>& source,
                                             const std::shared_ptr<const Program>& other);

}  // namespace bittrue
