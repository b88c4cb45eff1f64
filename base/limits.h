// Sizes past which a file is refused. docs/limits.md lists them.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace bittrue::limits {

// The file may be valid: it only asks for more than is allowed.
struct Exceeded : Error {
  explicit Exceeded(std::string cause) : Error(Kind::kBadInput, std::move(cause)) {}
};

inline bool IsExcess(const Error& error) {
  return dynamic_cast<const Exceeded*>(&error) != nullptr;
}

// Its value is the default, unless BITTRUE_LIMITS or Set() gives another.
struct Limit {
  std::string_view name, unit;
  int64_t standard = 0;
  int64_t highest = INT64_MAX / 16;  // Up to which sums and indices cannot overflow.

  int64_t value() const;

  // Throws Exceeded if `found` is too much. The format says what is, as in "a tensor of 9x9".
  template <class Amount, class... Args>
  void Check(Amount found, fmt::format_string<Args...> what, Args&&... args) const {
    if (static_cast<double>(found) > static_cast<double>(value()))
      Throw(what, fmt::make_format_args(args...));
  }
  [[noreturn]] void Throw(fmt::string_view what, fmt::format_args args) const;
};

// Of a file that is read whole.
inline constexpr Limit kFileBytes{"file-bytes", "bytes", int64_t{8} << 30};
inline constexpr Limit kTextBytes{"text-bytes", "bytes", 1 << 28};  // Of a log.
// That the repeats in a log stand for.
inline constexpr Limit kRepeatedBytes{"repeated-bytes", "bytes", 1 << 26};
inline constexpr Limit kUnpackedBytes{"unpacked-bytes", "bytes", 1 << 30};  // Of an archive.
// STRIDED_SLICE's masks have a bit for each old and each new axis.
inline constexpr Limit kRank{"rank", "axes", 8, 16};
// Sizes are ints, and so is the sum of two.
inline constexpr Limit kTensorElements{"tensor-elements", "elements", 1 << 29, 1'000'000'000};
// Of a program and one session.
inline constexpr Limit kMemory{"memory", "bytes", int64_t{8} << 30};
// Or tensors, counting every call of a subgraph.
inline constexpr Limit kOperators{"operators", "operators or tensors", 1 << 20, 1 << 30};
// Lowering recurses for each level.
inline constexpr Limit kSubgraphDepth{"nesting", "levels", 16, 128};
// Of a frame, with each loop's body counted once.
inline constexpr Limit kWork{"work", "units", int64_t{1} << 38};
// Of all further iterations in a frame.
inline constexpr Limit kLoopWork{"loop-work", "units", int64_t{1} << 33};
inline constexpr Limit kLoopIterations{"loop-iterations", "iterations", 1'000'000};
// That a file may ask for beyond those it holds.
inline constexpr Limit kFrames{"frames", "frames", 100'000};
inline constexpr Limit kNpuCommands{"npu-commands", "words", 1 << 23};
// Of one operation's feature map or weights.
inline constexpr Limit kNpuElements{"npu-elements", "elements", 1 << 26, 1 << 29};
// Of each of its memories.
inline constexpr Limit kNpuMemory{"npu-memory", "bytes", 1 << 28, 1'000'000'000};
inline constexpr Limit kEmbeddedModels{"embedded-models", "models", 256};  // In one firmware image.

// Strides, dilations and pooling windows. It is fixed, so that the product of two fits an int.
inline constexpr int kWindowStep = 1 << 15;

// Work is counted in integer multiply-adds, or bytes copied. These take about as long as so many:
inline constexpr int64_t kStepWork = 512;    // Starting a kernel.
inline constexpr int64_t kElementWork = 64;  // Computing one element.
inline constexpr int64_t kTapWork = 16;      // One cell of a pooling window, or one pair of boxes.

// Changes limits for the whole process, as in "memory=16G,rank=10". "default" as a value restores
// one. Also fails if BITTRUE_LIMITS is malformed.
void Set(std::string_view settings);

}  // namespace bittrue::limits
