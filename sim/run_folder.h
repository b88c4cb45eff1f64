// The files that a run writes.
#pragma once

#include "base/output_folder.h"
#include "sim/program.h"

namespace bittrue {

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

}  // namespace bittrue
