// Sizes past which a file is refused. docs/commands.md lists them.
#pragma once

#include <cstdint>

namespace bittrue::limits {

inline constexpr uint64_t kFileBytes = uint64_t{8} << 30;      // Of a file that is read whole.
inline constexpr uint64_t kUnpackedBytes = uint64_t{1} << 30;  // Of an archive.
inline constexpr int kRank = 8;
inline constexpr int64_t kTensorElements = int64_t{1} << 29;
inline constexpr int64_t kSessionBytes = int64_t{8} << 30;
inline constexpr int kTensors = 1 << 20;
inline constexpr int kSubgraphDepth = 16;
inline constexpr int64_t kLoopIterationsPerFrame = 1'000'000;
inline constexpr int kWindowStep = 1 << 15;  // Strides, dilations and pooling windows.

// For one operation of an NPU: a feature map or its weights, and its multiplications.
inline constexpr int64_t kNpuOperationElements = int64_t{1} << 26;
inline constexpr int64_t kNpuOperationWork = int64_t{1} << 36;
inline constexpr int64_t kNpuMemoryBytes = int64_t{1} << 28;  // Of each of its memories.

}  // namespace bittrue::limits
