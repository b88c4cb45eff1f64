// Cuts blocks into pieces of one tensor in one inference each.
#pragma once

#include "conformance/evidence/logs/inferences.h"

namespace bittrue {

// Hands the pieces of every block that has a tensor to `inferences`, in order.
void CutBlocks(LogContext& context, const std::vector<BlockSubject>& subjects,
               std::optional<int64_t> named_frame);

}  // namespace bittrue
