// From a request's options to a model, its program and its inputs.
#pragma once

#include "base/error.h"
#include "base/include/bittrue/options.h"
#include "base/text.h"
#include "conformance/evidence/evidence.h"
#include "sim/load/load.h"

namespace bittrue::commands {

inline std::optional<Path> GivenPath(const std::string& name) {
  return name.empty() ? std::nullopt : std::optional<Path>(name);
}

inline std::vector<Path> Paths(const std::vector<std::string>& names) {
  return {names.begin(), names.end()};
}

CompileOptions CompileOptionsOf(const api::ModelOptions& options, bool marks_unsupported = false);
CompileOptions CompileOptionsOf(const api::ModelOptions& options, const Inputs& inputs,
                                bool marks_unsupported = false);

bool HasStreamOptions(const api::ModelOptions& options);

std::shared_ptr<const Program> LoadProgram(const api::ModelOptions& options);

inline bool HasInputs(const api::InputOptions& options) {
  return !options.inputs.empty() || !options.input_arrays.empty();
}
Inputs OpenInputs(const Model& model, const api::InputOptions& options);

// With no evidence yet.
ObservedRun LoadJob(const api::ModelOptions& options, const api::InputOptions& inputs,
                    bool marks_unsupported = false);
ObservedRun LoadJob(const Model& model, const api::ModelOptions& options,
                    const api::InputOptions& inputs, bool marks_unsupported = false);

// Adds what the runtime of its arithmetic would refuse or get wrong to its warnings, and `more`.
std::shared_ptr<const Program> WithRuntimeWarnings(const Model& model,
                                                   std::shared_ptr<const Program> program,
                                                   std::vector<std::string> more = {});

}  // namespace bittrue::commands
