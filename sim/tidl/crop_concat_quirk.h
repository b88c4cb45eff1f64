// The Crop-then-Concat quirk. Where a Crop feeds a Concat, the library loses the inputs' scales:
// the importer stores a range of 0 to 65025000, every value of every input becomes
// round(255 x / 65536), which is 0 or 1, and the output's scale is 1. This reproduces the one such
// layer that TI ships. The cause is unknown, so the stored range is the only sign of it.
#pragma once

#include "formats/tidl/network.h"

namespace bittrue::tidl::crop_concat_quirk {

inline constexpr int64_t kInputFactor = 255;
inline constexpr int32_t kMultiplier = 1;
inline constexpr int64_t kOutputScale = 1;

inline bool AppliesTo(const Layer& layer) {
  return layer.type == LayerType::kConcat && layer.outputs[0].range.max == 65025000;
}

}  // namespace bittrue::tidl::crop_concat_quirk
