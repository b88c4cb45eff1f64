// The forms of `compare` that have a second set of dumps, or C7x traces.
#pragma once

#include "conformance/compare/against.h"
#include "tools/cli/judging.h"

namespace bittrue::cli {

struct TraceArguments : JudgingArguments {
  std::vector<std::string> dumps, against;
  std::string artifacts;
};

Options TraceOptions(TraceArguments& arguments);

// Null for a call of neither form.
std::optional<ExitStatus> CompareTraces(const TraceArguments& arguments, MatchBy match,
                                        const Reports& reports);

}  // namespace bittrue::cli
