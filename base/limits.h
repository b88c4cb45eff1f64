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

extern const Limit kFileBytes;      // Of a file that is read whole.
extern const Limit kTextBytes;      // Of a log.
extern const Limit kRepeatedBytes;  // That the repeats in a log stand for.
extern const Limit kUnpackedBytes;  // Of an archive.
extern const Limit kRank;
extern const Limit kTensorElements;
extern const Limit kMemory;     // Of a program and one session.
extern const Limit kOperators;  // Or tensors, counting every call of a subgraph.
extern const Limit kSubgraphDepth;
extern const Limit kWork;      // Of a frame, with each loop's body counted once.
extern const Limit kLoopWork;  // Of all further iterations in a frame.
extern const Limit kLoopIterations;
extern const Limit kFrames;  // That a file may ask for beyond those it holds.
extern const Limit kNpuCommands;
extern const Limit kNpuElements;     // Of one operation's feature map or weights.
extern const Limit kNpuMemory;       // Of each of its memories.
extern const Limit kEmbeddedModels;  // In one firmware image.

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
