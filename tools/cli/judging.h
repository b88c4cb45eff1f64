// What `compare` and `verify` share.
#pragma once

#include "conformance/compare/compare.h"
#include "tools/cli/arguments.h"

namespace bittrue::cli {

struct JudgingArguments : Arguments {
  std::vector<std::string> tolerances;
  bool require_all = false;
};

Options JudgingOptions(JudgingArguments& arguments);

// Prints a comparison, and gives its status.
ExitStatus Conclude(const ComparisonReport& report, const JudgingArguments& arguments);

}  // namespace bittrue::cli
