// The forms of `compare` that have a second set of dumps, or C7x traces.
#pragma once

#include "commands/judging.h"

namespace bittrue::commands {

// Null for a request of neither form.
std::optional<DiagnosedComparison> CompareTraces(const api::CompareRequest& request, MatchBy match,
                                                 const CompareOptions& options);

}  // namespace bittrue::commands
