// Running a program over all frames of its inputs, and keeping the results.
#pragma once

#include <map>
#include <optional>

#include "base/output_folder.h"
#include "base/output_guard.h"
#include "base/progress.h"
#include "sim/inputs.h"
#include "sim/program.h"

namespace bittrue {

// The files that a run writes.
inline constexpr char kLayersFolder[] = "layers";
inline constexpr char kOutputFiles[] = "output_+([0-9]).bin";  // As the shell's extglob reads it.
inline constexpr char kRunCommand[] = "run";                   // In manifests.

// "layer_007_CONV_2D_tensor_34.npy". It has no tensor's or custom operator's name.
std::string LayerFileName(const Program& program, const Layer& layer, TensorId id);

// Other files of the names that a run writes would pass for this one's, and so must go. Those named
// as a board names them are in the way only if this run writes such files.
void DiscardEarlierRun(OutputFolder& folder, bool board_names);

// Whether `bittrue run` wrote this file where it now lies, and it has not changed since. False for
// what `--keep` kept of a device, even if that device was `bittrue run`.
bool IsWrittenByRun(const Path& file);
// The same of them all. Each manifest is read once.
bool AreWrittenByRun(const std::vector<Path>& files);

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
