// Running the cases of a suite. It takes a folder of cases and a device, its saved results or the
// simulator, and gives each case's outcome. `suite run` calls it. `suite score` calls score.h, and
// `suite make` calls make/.
#pragma once

#include <optional>
#include <set>

#include "conformance/compare/compare.h"
#include "conformance/device/device.h"
#include "conformance/evidence/evidence.h"
#include "conformance/suite/board_log.h"
#include "conformance/suite/run_report.h"
#include "sim/model.h"

namespace bittrue::suite {

// Without a device or results, the outputs are the simulator's, or a case's own dumps.
struct SuiteOptions {
  const Device* device = nullptr;
  std::optional<Path> keep;     // Gets the device's outputs, as `results` takes them.
  std::optional<Path> results;  // A folder of <case>/output_<k>.bin, or a board's log.
  // A name passes a filter that it contains, or that it fits as a pattern with * ? [].
  std::vector<std::string> filters, exclusions;
  Shard shard;
  int jobs = 1;
  std::optional<Path> journal;
  CompileOptions simulation;
  bool skip_diagnosis = false;
  Progress progress;
  std::set<std::string> diagnose_anyway;  // By name.
  bool partial = false;
  OutputGuard guard{kKeepCommand, false};   // For `keep` and the journal.
  TargetFileReader target_files = nullptr;  // For the dumps of cases and devices.
  void (*point_to_findings)(const Model&, ComparisonReport&) = nullptr;  // Before a diagnosis.
};

// Fails if writing to `path` would change the suite.
void RequireOutsideSuite(const Path& path, const Path& root);

SuiteReport RunSuite(const Path& root, const SuiteOptions& options = {});

// For RunSuite. `log` is `options.results` as it was read, if that is no folder. A fault of the
// case or of the device is part of the result. Fails only if the device's command cannot be
// started, or its outputs cannot be kept.
CaseResult JudgeCase(const Path& folder, const std::string& name, const SuiteOptions& options,
                     const BoardLog* log);

}  // namespace bittrue::suite
