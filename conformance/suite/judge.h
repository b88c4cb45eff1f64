// Running one case, and holding the outputs to what it expects.
#pragma once

#include <optional>

#include "conformance/device/device.h"
#include "conformance/evidence/evidence.h"
#include "conformance/suite/board_log.h"
#include "conformance/suite/run_report.h"
#include "sim/model.h"

namespace bittrue::suite {

// Where outputs come from. With none of the first three: the simulator, or a case's own dumps.
struct Runner {
  const Device* device = nullptr;
  std::optional<Path> results;  // Holds <case>/output_<k>.bin.
  const BoardLog* log = nullptr;
  std::optional<Path> keep;  // Gets the device's outputs, laid out as `results`.
  CompileOptions simulation;
  bool diagnose = true;
  bool partial = false;  // As in CompareOptions.
  OutputGuard guard;     // For `keep`.
  TargetFileReader target_files = nullptr;
};

// A fault of the case or of the device is part of the result. Fails only if the device's command
// cannot be started, or its outputs cannot be kept.
CaseResult JudgeCase(const Path& folder, const std::string& name, const Runner& runner);

}  // namespace bittrue::suite
