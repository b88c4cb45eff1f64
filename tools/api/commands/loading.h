// From a request's options to a model, its program and its inputs.
#pragma once

#include "base/error.h"
#include "base/include/bittrue/options.h"
#include "base/text.h"
#include "sim/load/load.h"

namespace bittrue::commands {

inline std::optional<Path> GivenPath(const std::string& name) {
  return name.empty() ? std::nullopt : std::optional<Path>(name);
}

inline std::vector<Path> Paths(const std::vector<std::string>& names) {
  return {names.begin(), names.end()};
}

// The value for a word, in any letter case. The first is the default.
template <class Value>
Value Choose(const std::string& word, const char* option,
             const std::vector<std::pair<std::string, Value>>& choices) {
  std::vector<std::string> words;
  for (const auto& [name, value] : choices) {
    if (word.empty() || Lowercase(word) == name) return value;
    words.push_back(name);
  }
  Fail("expected one of {} for {}, found '{}'", Join(words, ", "), option, Printable(word));
}

CompileOptions CompileOptionsOf(const api::ModelOptions& options);
CompileOptions CompileOptionsOf(const api::ModelOptions& options, const Inputs& inputs);

bool HasStreamOptions(const api::ModelOptions& options);

std::shared_ptr<const Program> LoadProgram(const api::ModelOptions& options);

inline bool HasInputs(const api::InputOptions& options) {
  return !options.inputs.empty() || !options.input_arrays.empty();
}
Inputs OpenInputs(const Model& model, const api::InputOptions& options);

struct Job {
  std::shared_ptr<const Program> program;
  Inputs inputs;
};

Job LoadJob(const api::ModelOptions& options, const api::InputOptions& inputs,
            bool marks_unsupported = false);

}  // namespace bittrue::commands
