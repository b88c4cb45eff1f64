// Running a program over all frames of its inputs, and keeping the results.
#pragma once

#include <map>
#include <optional>

#include "base/output_guard.h"
#include "base/progress.h"
#include "sim/inputs.h"

namespace bittrue {

struct RunOptions {
  // Gets output_<k>.bin, frames joined. With `layers`, also a .npy per layer output in layers/.
  std::optional<Path> folder;
  bool layers = false;
  OutputGuard guard;
  // Each takes whole frames. With state, or fewer frames than threads, they share large layers.
  int threads = 1;
  Progress progress;
  // With `layers`: files named as the target's board names them, which hold the last frame.
  bool board_names = false;
};

struct RunResult {
  int64_t frames = 0;
  std::vector<Hazard> hazards;
  // Of the first frame.
  std::vector<Bytes> outputs;
  std::map<TensorId, std::string> layer_hashes;  // SHA-256, with `layers`.
  std::map<TensorId, ScaleRecord> scales;        // If they are dynamic.

  std::vector<std::string> doubts;  // ScaleDoubts() after the last frame.
};

RunResult RunFrames(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                    const RunOptions& options);

}  // namespace bittrue
