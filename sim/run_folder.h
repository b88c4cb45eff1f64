// The names of the files that a run writes.
#pragma once

#include "base/output_folder.h"
#include "sim/program.h"

namespace bittrue {

inline constexpr char kLayersFolder[] = "layers";

// "layer_007_CONV_2D_tensor_34.npy". It has no tensor's or custom operator's name.
std::string LayerFileName(const Program& program, const Layer& layer, TensorId id);

// Files of an earlier run would pass for this one's. Those named as a board names them may be the
// board's own, so they go only if this run writes such files.
void DiscardEarlierRun(OutputFolder& folder, bool board_names);

}  // namespace bittrue
