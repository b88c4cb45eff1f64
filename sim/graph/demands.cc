#include "sim/graph/demands.h"

#include <set>

#include "base/limits.h"

namespace bittrue::graph {
namespace {

// Of a subgraph and all that it calls.
struct Expansion {
  int depth = 0;
  double operators = 0, tensors = 0, bytes = 0;
};

// Each use of a constant may unpack it anew, to 16 bits and again for its kernel.
double UnpackedBytes(const Subgraph& graph, const Operator& op) {
  if (op.name == "GATHER" || op.name == "EMBEDDING_LOOKUP" || op.name == "CUSTOM:ethos-u") return 0;
  // A function of one int16 value becomes a table.
  const bool tabulated = op.inputs.size() == 1 && op.inputs[0] >= 0 &&
                         graph.tensors[op.inputs[0]].info.type == ElementType::kInt16;
  double bytes = tabulated ? 2 << 16 : 0;
  for (const int input : op.inputs) {
    if (input < 0 || graph.tensors[input].data.empty()) continue;
    bytes += 4 * static_cast<double>(graph.tensors[input].info.elements());
  }
  return bytes;
}

// `known` has the subgraphs that have been expanded so far.
Expansion Expand(const Model& model, int subgraph, int depth, std::map<int, Expansion>& known) {
  const bool is_known = known.contains(subgraph);
  limits::kSubgraphDepth.Check(depth + (is_known ? known[subgraph].depth : 0),
                               "the nesting of subgraphs");
  if (is_known) return known[subgraph];
  const Subgraph& graph = model.subgraphs[subgraph];
  Expansion all{0, static_cast<double>(graph.operators.size()),
                static_cast<double>(graph.tensors.size())};
  for (const Tensor& tensor : graph.tensors) {
    // A variable has an initial value beside its own.
    const size_t bytes = tensor.info.name.size() +
                         tensor.info.quantization.channels.size() * sizeof(Affine) +
                         (tensor.is_variable ? 2 * tensor.info.bytes() : 0);
    all.bytes += static_cast<double>(bytes);
  }
  for (const Operator& op : graph.operators) {
    all.bytes += UnpackedBytes(graph, op);
    for (const int called : Callees(op)) {
      const Expansion callee = Expand(model, called, depth + 1, known);
      all = {std::max(all.depth, callee.depth + 1), all.operators + callee.operators,
             all.tensors + callee.tensors, all.bytes + callee.bytes};
    }
  }
  return known[subgraph] = all;
}

}  // namespace

void CheckCalls(const Model& model) {
  std::map<int, Expansion> known;
  const Expansion all = Expand(model, 0, 0, known);
  limits::kOperators.Check(std::max(all.operators, all.tensors),
                           "the model, with every call of a subgraph counted,");
  limits::kMemory.Check(all.bytes, "a need for {:.0f} bytes of weights and variables", all.bytes);
}

double WorkOf(const Op& op) {
  static const std::set<std::string_view> kMoving = {"CONCATENATION",
                                                     "DYNAMIC_UPDATE_SLICE",
                                                     "EMBEDDING_LOOKUP",
                                                     "EXPAND_DIMS",
                                                     "GATHER",
                                                     "PACK",
                                                     "RESHAPE",
                                                     "SHAPE",
                                                     "SLICE",
                                                     "SPLIT",
                                                     "SPLIT_V",
                                                     "SQUEEZE",
                                                     "STRIDED_SLICE",
                                                     "UNPACK"};
  // These only copy, which is counted where it is emitted.
  if (!Callees(op.stored()).empty() || op.output_count() == 0 ||
      op.stored().name.ends_with("_VARIABLE"))
    return limits::kStepWork;
  int64_t elements = 0, bytes = 0;
  for (int k = 0; k < op.output_count(); ++k) {
    const TensorInfo& output = op.program().info(op.OutId(k));
    elements += output.elements();
    bytes += static_cast<int64_t>(output.bytes());
  }
  if (kMoving.contains(op.stored().name)) return static_cast<double>(limits::kStepWork + 8 * bytes);
  // Weights count as multiplications, but a constant that is reduced is read like any input.
  for (int k = 0; k < op.input_count(); ++k) {
    if (op.Has(k) && (k == 0 || !op.IsConstant(k)))
      elements = std::max(elements, op.program().info(op.InId(k)).elements());
  }
  return static_cast<double>(limits::kStepWork + limits::kElementWork * elements);
}

}  // namespace bittrue::graph
