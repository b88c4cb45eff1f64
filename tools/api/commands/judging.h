// What `compare`, `verify` and `bisect` share.
#pragma once

#include "conformance/diagnose/diagnose.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {

CompareOptions CompareOptionsOf(const api::JudgingOptions& options, const Reports& reports,
                                const Progress& progress = {});

// Compiles the model for diagnosis, as for `inputs`.
Recompile Recompiler(const api::ModelOptions& options, const std::optional<Inputs>& inputs);

// The options of the command line with which `compare` loads the same program.
std::vector<std::string> WordsToLoad(const api::ModelOptions& options);

// Writes a comparison's report files, and gives its result.
Result Conclude(DiagnosedComparison diagnosed, const api::ModelOptions& options,
                const Reports& reports);
// The same for the result of a larger report, which holds `comparison`.
Result Conclude(Result result, const ComparisonReport& comparison, const api::ModelOptions& options,
                const Reports& reports);

}  // namespace bittrue::commands
