// Cuts blocks into pieces of one tensor in one inference each.
#pragma once

#include "conformance/evidence/logs/inferences.h"

namespace bittrue {

// Makes dumps of every block that has a tensor. `named_frame` is the one that the file's name
// gives.
void CutBlocks(LogContext& context, const std::vector<BlockSubject>& subjects,
               std::optional<int64_t> named_frame);

}  // namespace bittrue
