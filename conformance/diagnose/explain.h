// One output element's arithmetic, step by step.
#pragma once

#include "sim/inputs.h"

namespace bittrue {

// How one value comes out of an output stage.
struct Working {
  struct Term {
    std::vector<int> coordinates;  // In the input.
    int64_t stored = 0;
    int64_t value = 0;  // Less the zero point.
    int64_t weight = 1;
  };
  struct Line {
    std::string key;  // In JSON.
    int64_t value = 0;
    std::string how;
  };

  std::vector<int> coordinates;
  std::vector<Term> terms;
  int64_t padded_terms = 0;  // They add nothing.
  std::vector<Line> lines;
  std::string rounding;
  // What the layer would give under other rules.
  std::vector<std::pair<std::string, int64_t>> other_roundings;
};

struct ExplainedValue {
  const Layer* layer = nullptr;
  int64_t frame = 0;
  std::vector<int> coordinates;
  std::vector<Working> workings;  // Several where the layer goes on to pool them.
  std::string post_op;            // What the layer then does, if anything.
  int64_t value = 0;
  std::shared_ptr<const Program> program;  // Which owns the layer.
};

// `position` is a flat index, or coordinates; leading axes of size 1 may be left out. Refuses a
// layer that has no description.
ExplainedValue Explain(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                       int64_t frame, int layer_index, const std::vector<int>& position);

}  // namespace bittrue
