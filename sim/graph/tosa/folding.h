// TOSA spells a quantised layer out: it widens the operands, computes in 32 or 48 bits, rescales
// and clamps. An accelerator runs that as one operation, and so does the shared core.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::tosa {

// Each operator whose wide result only a RESCALE to 8 or 16 bits reads takes that in as one of its
// `parts`, with a CLAMP after it, and the RESCALEs that only widen its operands. It keeps its name
// and its origin.
std::shared_ptr<const graph::Model> Folded(const std::shared_ptr<const graph::Model>& model);

}  // namespace bittrue::tosa
