// Vela cuts a layer into depth slices and stripes, interleaves those with other layers' stripes,
// and may keep only a few rows in memory. This finds which operations make up one tensor.
#pragma once

#include "sim/ethosu/plan.h"

namespace bittrue::ethosu {

struct Piece {
  int operation = 0;
  FeatureMap map;
  int y = 0, x = 0, c = 0;  // Its corner in the tensor.
};

struct Assembly {
  enum class Kind {
    kComputed,
    kCopied,  // By DMA, as bytes.
    kJoined,  // An operation's input, which several others wrote. It is taken before that one runs.
  };

  Kind kind = Kind::kComputed;
  std::vector<Piece> pieces;  // In the stream's order.
  int height = 0, width = 0, depth = 0;
  uint32_t weight_digest = 0;
  std::optional<int> output;  // The call's output tensor that it is, if no operation reads it.

  ElementType type() const { return pieces[0].map.type; }
  int64_t elements() const { return int64_t{height} * width * depth; }
};

// By the index of each ethos-u operator of the main graph.
using Assemblies = std::map<int, std::vector<Assembly>>;

// In the order in which they become whole.
std::vector<Assembly> Assemble(const Plan& plan, const Stream& stream);

}  // namespace bittrue::ethosu
