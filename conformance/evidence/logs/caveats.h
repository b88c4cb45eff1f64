// Whether a block is the device's values at all, and not weights, expected values or a summary.
#pragma once

#include "conformance/evidence/logs/subjects.h"

namespace bittrue {

// Lowers the standing of doubtful blocks, and puts those without a tensor in the account.
// `reasons` says why the search found none for a block.
void WeighCaveats(LogContext& context, const HeadingTensors& tensors,
                  const std::map<size_t, std::string>& reasons,
                  std::vector<BlockSubject>& subjects);

}  // namespace bittrue
