// Sizes past which a file is refused. docs/commands.md lists them.
#pragma once

#include <cstdint>

namespace bittrue::limits {

inline constexpr uint64_t kFileBytes = uint64_t{8} << 30;  // Of a file that is read whole.
inline constexpr int kRank = 8;
inline constexpr int64_t kTensorElements = int64_t{1} << 29;
inline constexpr int64_t kSessionBytes = int64_t{8} << 30;
inline constexpr int kTensors = 1 << 20;
inline constexpr int kSubgraphDepth = 16;
inline constexpr int64_t kLoopIterationsPerFrame = 1'000'000;
inline constexpr int kWindowStep = 1 << 15;  // Strides, dilations and pooling windows.

}  // namespace bittrue::limits
