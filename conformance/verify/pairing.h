// Pairing tensors by where they stand. Values pair most of them (sim/alignment.h), but a tensor
// that is wrong equals none, and one that is constant equals many.
#pragma once

#include "conformance/verify/groups.h"

namespace bittrue::verify {

// Adds the pairs that lie inside groups, whatever their values: two tensors that layers with the
// same weights make from the same inputs, and two that the layers after them treat alike.
void PairByStructure(Sides& sides, Partners& partners);

}  // namespace bittrue::verify
