// What `compare` and `verify` share.
#pragma once

#include "conformance/diagnose/diagnose.h"
#include "tools/cli/reporting.h"

namespace bittrue::cli {

struct JudgingArguments : Arguments {
  std::vector<std::string> tolerances;
  bool require_all = false;
  bool no_diagnosis = false;
  ReportPaths reports;
};

Options JudgingOptions(JudgingArguments& arguments);

// Compiles the model for diagnosis, as for `inputs`.
Recompile Recompiler(const Arguments& arguments, const std::optional<Inputs>& inputs);

// Says on standard error why there is no verdict, if there is none.
ExitStatus StatusOf(const ComparisonReport& report);

// Prints a comparison, writes its reports, and gives its status.
ExitStatus Conclude(const ComparisonReport& report, const JudgingArguments& arguments,
                    const Reports& reports);

}  // namespace bittrue::cli
