#include "sim/graph/tosa/folding.h"

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "sim/graph/tosa/scaling.h"

namespace bittrue::tosa {
namespace {

constexpr std::string_view kRescale = "tosa::RESCALE", kClamp = "tosa::CLAMP";

class Folder {
 public:
  explicit Folder(const graph::Subgraph& graph)
      : graph_(graph), writers_(graph.tensors.size(), -1), readers_(graph.tensors.size()) {
    for (int i = 0; i < std::ssize(graph.operators); ++i) {
      for (const int input : graph.operators[i].inputs) readers_[input].insert(i);
      for (const int output : graph.operators[i].outputs) writers_[output] = i;
    }
    for (const int output : graph.outputs) readers_[output].insert(-1);
  }

  std::vector<graph::Operator> Operators() const {
    std::map<int, std::vector<int>> groups;
    std::set<int> taken;
    for (int i = 0; i < std::ssize(graph_.operators); ++i) {
      const std::vector<int> parts = PartsOf(i);
      if (!parts.empty()) groups[i] = parts;
      taken.insert(parts.begin(), parts.end());
    }
    std::vector<graph::Operator> operators;
    for (int i = 0; i < std::ssize(graph_.operators); ++i) {
      if (groups.contains(i)) operators.push_back(Joined(i, groups[i]));
      if (!taken.contains(i)) operators.push_back(graph_.operators[i]);
    }
    return operators;
  }

 private:
  bool IsWide(int tensor) const { return SizeOf(graph_.tensors[tensor].info.type) > 2; }
  int OutputOf(int index) const { return graph_.operators[index].outputs[0]; }

  // Whether it has one output, and nothing that would stop it alone.
  bool IsPlain(const graph::Operator& op) const {
    const auto is_supported = [&](int tensor) {
      return graph_.tensors[tensor].unsupported.empty();
    };
    return !op.inputs.empty() && op.outputs.size() == 1 && is_supported(op.outputs[0]) &&
           std::ranges::all_of(op.inputs, is_supported);
  }

  // With constants for all inputs but the first, so that it can move to where that is written.
  bool IsStage(int index, std::string_view name) const {
    if (index < 0) return false;
    const graph::Operator& op = graph_.operators[index];
    return op.name == name && IsPlain(op) && !op.options.tosa->output_unsigned &&
           op.options.tosa->rounding != Attributes::Rounding::kInexact &&
           std::all_of(op.inputs.begin() + 1, op.inputs.end(),
                       [&](int tensor) { return !graph_.tensors[tensor].data.empty(); });
  }

  // -1 if there is none, or several.
  int OnlyReaderOf(int tensor) const {
    return readers_[tensor].size() == 1 ? *readers_[tensor].begin() : -1;
  }

  // Empty if nothing folds into this operator.
  std::vector<int> PartsOf(int index) const {
    static const std::set<std::string_view> kComputing = {"ADD",
                                                          "CONV2D",
                                                          "CONV3D",
                                                          "DEPTHWISE_CONV2D",
                                                          "MATMUL",
                                                          "MAXIMUM",
                                                          "MINIMUM",
                                                          "MUL",
                                                          "REDUCE_SUM",
                                                          "RESIZE",
                                                          "SUB",
                                                          "TABLE",
                                                          "TRANSPOSE_CONV2D"};
    const graph::Operator& op = graph_.operators[index];
    if (!kComputing.contains(op.origin->name) || !IsPlain(op) || !IsWide(op.outputs[0])) return {};
    const int rescale = OnlyReaderOf(op.outputs[0]);
    if (!IsStage(rescale, kRescale) || IsWide(OutputOf(rescale))) return {};
    std::vector<int> parts;
    // A later input is a bias or a parameter.
    for (const int input : std::span(op.inputs).first(std::min<size_t>(op.inputs.size(), 2))) {
      const int writer = writers_[input];
      if (IsWide(input) && OnlyReaderOf(input) == index && IsStage(writer, kRescale) &&
          !IsWide(graph_.operators[writer].inputs[0]) && std::ranges::count(parts, writer) == 0)
        parts.push_back(writer);
      // A product of wide values may wrap, which only a layer of its own can say.
      if (op.origin->name == "MUL" && IsWide(input) && graph_.tensors[input].data.empty() &&
          std::ranges::count(parts, writer) == 0)
        return {};
    }
    parts.insert(parts.end(), {index, rescale});
    if (const int clamp = OnlyReaderOf(OutputOf(rescale)); IsStage(clamp, kClamp))
      parts.push_back(clamp);
    return parts;
  }

  graph::Operator Joined(int index, const std::vector<int>& parts) const {
    graph::Operator whole = graph_.operators[index];
    whole.inputs.clear();
    for (const int part : parts) {
      const graph::Operator& op = whole.parts.emplace_back(graph_.operators[part]);
      std::ranges::copy_if(op.inputs, std::back_inserter(whole.inputs), [&](int tensor) {
        return std::ranges::count(parts, writers_[tensor]) == 0;
      });
      whole.outputs = op.outputs;
    }
    return whole;
  }

  const graph::Subgraph& graph_;
  std::vector<int> writers_;            // By tensor; -1 for none.
  std::vector<std::set<int>> readers_;  // By tensor; -1 stands for the model's caller.
};

// As one step where that is exact, and otherwise part by part.
void LowerFolded(Op& whole) {
  std::vector<Op> parts;
  for (const graph::Operator& part : whole.stored().parts) parts.emplace_back(whole.graph(), part);
  const auto at_part = [](const Op& part, auto action) {
    const graph::Origin& origin = *part.stored().origin;
    return AtPlace(fmt::format("its part {} ({})", origin.index, origin.name), action);
  };
  const auto own = std::ranges::find(parts, whole.name(), &Op::name);
  const std::span<Op> before(parts.begin(), own);
  for (Op& part : before) at_part(part, [&] { DescribeRescale(part); });
  CheckedRescale rescale = at_part(own[1], [&] { return DescribeRescale(own[1]); });
  if (Op& last = parts.back(); last.name() == kClamp)
    rescale.stage.range = at_part(last, [&] { return DescribeClamp(last); });
  if ((before.empty() && EmitScaledProducts(whole, *own, rescale)) ||
      EmitScaledBinary(whole, before, *own, rescale))
    return;
  for (Op& part : parts) graph::Operators().at(part.name())(part);
  whole.SetDescriber({});
}

}  // namespace

std::shared_ptr<const graph::Model> Folded(const std::shared_ptr<const graph::Model>& model) {
  const std::shared_ptr<graph::Model> copy = graph::EditableCopy(model);
  copy->subgraphs[0].operators = Folder(model->subgraphs[0]).Operators();
  return copy;
}

}  // namespace bittrue::tosa

namespace bittrue::graph {

OperatorTable TosaOperators() {
  OperatorTable all;
  for (const auto family :
       {tosa::ElementwiseOperators, tosa::MovementOperators, tosa::ProductOperators,
        tosa::ScalingOperators, tosa::SpatialOperators}) {
    for (auto& entry : family()) {
      all[std::string(tosa::kPrefix) + entry.first] = [lower = std::move(entry.second)](Op& op) {
        op.stored().parts.empty() ? lower(op) : tosa::LowerFolded(op);
      };
    }
  }
  return all;
}

}  // namespace bittrue::graph
