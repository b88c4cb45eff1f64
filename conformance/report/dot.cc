#include "conformance/report/dot.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "conformance/report/table.h"

namespace bittrue {
namespace {

// Graphviz reads backslash escapes and HTML entities inside a quoted string.
std::string Quoted(const std::vector<std::string>& lines) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char c : Printable(line)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c == '&' ? "&amp;" : std::string(1, c);
    }
  }
  return '"' + Join(escaped, "\\n") + '"';
}

}  // namespace

Diagram DiagramOf(const Program& program) {
  Diagram diagram;
  std::map<TensorId, size_t> producers;
  const auto add = [&](Diagram::Node node, const std::vector<TensorId>& inputs,
                       const std::vector<TensorId>& outputs) {
    for (const TensorId id : inputs) {
      if (!producers.contains(id)) continue;
      diagram.edges.push_back({producers[id], diagram.nodes.size(), Describe(program.info(id))});
    }
    for (const TensorId id : outputs) producers[id] = diagram.nodes.size();
    diagram.nodes.push_back(std::move(node));
  };
  const auto end_node = [&](std::string_view role, size_t k, TensorId id) {
    return Diagram::Node{{fmt::format("{} {}", role, k), Shorten(program.info(id).name)}, true};
  };
  for (size_t k = 0; k < program.inputs.size(); ++k) {
    add(end_node("input", k, program.inputs[k]), {}, {program.inputs[k]});
  }
  for (const Layer& layer : program.layers) {
    Diagram::Node node{{fmt::format("{}: {}", layer.index, layer.op)}};
    if (!layer.not_simulated.empty()) node.lines.emplace_back("(cannot run)");
    if (!layer.outputs.empty()) node.lines.push_back(Shorten(program.info(layer.outputs[0]).name));
    add(std::move(node), layer.inputs, layer.outputs);
  }
  for (size_t k = 0; k < program.outputs.size(); ++k) {
    add(end_node("output", k, program.outputs[k]), {program.outputs[k]}, {});
  }
  return diagram;
}

std::string DotText(const Diagram& diagram) {
  std::map<std::optional<int>, std::string> groups;
  for (size_t i = 0; i < diagram.nodes.size(); ++i) {
    const Diagram::Node& node = diagram.nodes[i];
    groups[node.group] += fmt::format("{}  {} [label={}{}];\n", node.group ? "  " : "", i,
                                      Quoted(node.lines), node.is_end ? ", shape=ellipse" : "");
  }
  std::string text = "digraph model {\n  node [shape=box, style=rounded];\n  edge [fontsize=10];\n";
  for (const auto& [group, nodes] : groups) {
    text += group ? fmt::format("  subgraph cluster_{0} {{\n    label=\"Group {0}\";\n{1}  }}\n",
                                *group, nodes)
                  : nodes;
  }
  for (const Diagram::Edge& edge : diagram.edges) {
    text += fmt::format("  {} -> {} [label={}];\n", edge.from, edge.to, Quoted({edge.label}));
  }
  return text + "}\n";
}

}  // namespace bittrue
