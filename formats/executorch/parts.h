// Parts of a program that the reader gave, for `verify`.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::executorch {

// Only its delegates. What they take from the CPU becomes an input, and what they give it an
// output.
std::shared_ptr<const graph::Model> DelegatesAlone(
    const std::shared_ptr<const graph::Model>& model);

// Without the outputs that rest on one which a delegate has lost, unless a delegate needs that.
std::shared_ptr<const graph::Model> WithoutLostOutputs(
    const std::shared_ptr<const graph::Model>& model);

}  // namespace bittrue::executorch
