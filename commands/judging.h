// What `compare`, `verify` and `bisect` share.
#pragma once

#include "commands/reporting.h"
#include "conformance/diagnose/diagnose.h"

namespace bittrue::commands {

CompareOptions CompareOptionsOf(const api::JudgingOptions& options, const Reports& reports,
                                const Progress& progress = {});

// Compiles the model for diagnosis, as for `inputs`.
Recompile Recompiler(const api::ModelOptions& options, const std::optional<Inputs>& inputs);

// Writes a comparison's report files, and gives its result.
Result Conclude(DiagnosedComparison diagnosed, const api::ModelOptions& options,
                const Reports& reports);

}  // namespace bittrue::commands
