// What `compare` and `verify` share.
#pragma once

#include "conformance/compare/compare.h"
#include "tools/cli/reporting.h"

namespace bittrue::cli {

struct JudgingArguments : Arguments {
  std::vector<std::string> tolerances;
  bool require_all = false;
  ReportPaths reports;
};

Options JudgingOptions(JudgingArguments& arguments);

// Prints a comparison, writes its reports, and gives its status.
ExitStatus Conclude(const ComparisonReport& report, const JudgingArguments& arguments,
                    const Reports& reports);

}  // namespace bittrue::cli
