// A model's graph in Graphviz's DOT language.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/program.h"

namespace bittrue {

// Labels are plain text, which may come from a model.
struct Diagram {
  struct Node {
    std::vector<std::string> lines;
    bool is_end = false;  // An input or an output.
    std::optional<int> group;
  };
  struct Edge {
    size_t from = 0, to = 0;  // Positions in `nodes`.
    std::string label;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

Diagram DiagramOf(const Program& program);

// With a cluster for each group.
std::string DotText(const Diagram& diagram);

}  // namespace bittrue
