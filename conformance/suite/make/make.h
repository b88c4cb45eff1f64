// Generating a suite.
#pragma once

#include <optional>

#include "base/progress.h"
#include "conformance/case/case.h"

namespace bittrue::suite {

// Rises whenever the same options give other cases.
inline constexpr int kSuiteVersion = 1;

inline constexpr char kMakeCommand[] = "suite-make";  // In manifests.

struct MakeOptions {
  std::string target;
  std::string arithmetic;  // Empty for the target's own.
  uint32_t seed = 1;
  std::vector<std::string> filters;  // Of the cases' names.
  bool c_arrays = false;
  std::string vela = "vela";  // The command, with any options of the user's.
  int jobs = 1;
  Progress progress;

  // Its layers take the place of the recipes. Without inputs it is run on a random frame.
  const Model* from = nullptr;
  std::optional<Inputs> from_inputs;
  OutputGuard guard{kMakeCommand, false};
};

struct SkippedCase {
  std::string name, reason;
};

struct MadeSuite {
  std::string target;
  std::vector<std::string> cases;
  int64_t frames = 0, bytes = 0;
  std::vector<SkippedCase> skipped;
  std::vector<std::string> assumed;      // Cases whose expected values rest on an assumed rule.
  std::vector<std::string> miscompiled;  // Cases that Vela made to differ from their source.
  std::string sha256;                    // Over the names and files of all cases.
};

// `folder` must be new or empty, or hold only an earlier generated suite, which is replaced. The
// cases appear once all are made.
MadeSuite MakeSuite(const MakeOptions& options, const Path& folder);

}  // namespace bittrue::suite
