// Values that no heading identifies.
#pragma once

#include "formats/logs/log.h"
#include "sim/program.h"

namespace bittrue {

// Regroups a log's blocks into the model's outputs, or into a run of its layers, if their sizes
// allow nothing else. Those get `listed` set. `bare` says that the file holds nothing but numbers.
void GroupUnheadedBlocks(const Program& program, int64_t frames, bool bare,
                         std::vector<LogBlock>& blocks);

}  // namespace bittrue
