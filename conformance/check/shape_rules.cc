// Shapes that do not follow. The simulator's lowering knows each operator's rules, so each operator
// is lowered as a model of its own: one fault then hides no other.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/check/rules.h"
#include "sim/arithmetics/arithmetics.h"
#include "sim/graph/graph.h"
#include "sim/graph/operators.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using graph::Tensor;

// What has been worked out about a tensor.
struct Inferred {
  Shape shape;
  bool certain = true;         // False where it depends on data, or on sizes that are left open.
  std::optional<Bytes> value;  // Of one that may be a shape.
};

struct Trial {
  std::vector<std::optional<Inferred>> outputs;
  std::string invalid, unsupported;  // The cause, if the lowering gave up.
};

enum class Types {
  kStored,
  kPlainScales,  // Leaves all but the quantisation to be wrong.
  kFloat,        // Leaves only geometry to be wrong.
};

Tensor AsFloat(Tensor tensor) {
  if (!tensor.info.quantized() && tensor.unsupported.empty() && SizeOf(tensor.info.type) > 1)
    return tensor;
  if (tensor.info.type == ElementType::kBool || tensor.is_resource) return tensor;
  return {{tensor.info.name, ElementType::kFloat32, tensor.info.shape}, tensor.dynamic};
}

// The id of what is wrong with a tensor's quantisation, for an operator that computes with it.
const char* QuantizationFault(const Tensor& tensor) {
  if (!HasNarrowType(tensor)) return nullptr;
  const std::vector<Affine>& channels = tensor.info.quantization.channels;
  if (channels.empty()) return "quantization-missing";
  if (channels.size() > 1 && !IsConstant(tensor)) return "quantization-channels";
  for (const Affine& affine : channels) {
    if (!(affine.scale > 0) || std::isinf(affine.scale)) return "quantization-scale";
    if (!RangeOf(tensor.info.type).Contains(affine.zero_point)) return "quantization-zero-point";
  }
  return nullptr;
}

Tensor Retyped(Tensor tensor, Types types) {
  if (types == Types::kPlainScales && QuantizationFault(tensor) != nullptr)
    tensor.info.quantization = {{{0x1p-4F, 0}}};
  const bool is_index = IsConstant(tensor) && graph::CouldBeShape(tensor.info);
  return types == Types::kFloat && !is_index ? AsFloat(tensor) : tensor;
}

Trial LowerAlone(const Node& node, const std::vector<Inferred>& inputs, Types types,
                 std::string_view arithmetic = "") {
  graph::Model model;
  graph::Subgraph& graph = model.subgraphs.emplace_back();
  graph::Operator& op = graph.operators.emplace_back(WithoutSurplus(node));
  for (std::vector<int>* list : {&op.inputs, &op.outputs, &op.intermediates}) {
    for (int& index : *list) {
      if (index < 0) continue;
      graph.tensors.push_back(Retyped(node.subgraph().tensors[index], types));
      index = static_cast<int>(graph.tensors.size()) - 1;
    }
  }
  std::vector<int> bound;
  for (int i = 0; i < std::ssize(op.inputs); ++i) {
    if (!node.Has(i) || !graph.tensors[op.inputs[i]].data.empty() ||
        graph.tensors[op.inputs[i]].is_variable)
      continue;
    bound.push_back(i);
    graph.inputs.push_back(op.inputs[i]);
  }

  Program program;
  graph::Lowering lowering{model, graph::FindArithmetic(arithmetic), program};
  Trial trial{std::vector<std::optional<Inferred>>(op.outputs.size())};
  std::optional<graph::Graph> lowered;
  try {
    lowered.emplace(lowering, 0, 0);
    for (size_t k = 0; k < bound.size(); ++k)
      lowered->BindInput(k, inputs[bound[k]].shape).known = inputs[bound[k]].value;
    lowered->LowerOperators();
  } catch (const Error& error) {
    const bool invalid = error.kind() == Error::Kind::kBadInput && !limits::IsExcess(error);
    (invalid ? trial.invalid : trial.unsupported) = error.cause();
  }
  for (size_t k = 0; k < op.outputs.size() && lowered; ++k) {
    const graph::Value& value = lowered->value(op.outputs[k]);
    if (value.defined) trial.outputs[k] = {program.info(value.id).shape, true, value.known};
  }
  return trial;
}

// The recurrent operators have forms that only one runtime's arithmetic takes.
Trial LowerAsStored(const Node& node, const std::vector<Inferred>& inputs) {
  Trial trial = LowerAlone(node, inputs, Types::kStored);
  if (trial.unsupported.empty() || !node.Is("SVDF UNIDIRECTIONAL_SEQUENCE_LSTM")) return trial;
  Trial other = LowerAlone(node, inputs, Types::kStored, "tflm");
  return other.unsupported.empty() ? std::move(other) : std::move(trial);
}

bool HasOpenSize(const Tensor& tensor) {
  return tensor.dynamic.size() > 1 &&
         std::count(tensor.dynamic.begin() + 1, tensor.dynamic.end(), true) > 0;
}

// Whether the stored shape makes a claim that `shape` refutes. A shape may be left out.
bool Contradicts(const Tensor& stored, const Shape& shape) {
  if (stored.info.rank() == 0) return false;
  if (stored.info.shape.size() != shape.size()) return true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!stored.dynamic[axis] && stored.info.shape[axis] != shape[axis]) return true;
  }
  return false;
}

class ShapeCheck {
 public:
  ShapeCheck(const graph::Subgraph& graph, Disputes disputes, CheckReport& report)
      : graph_(graph), disputes_(disputes), report_(report) {
    for (const Tensor& tensor : graph.tensors)
      tensors_.push_back({tensor.info.shape, !HasOpenSize(tensor)});
  }

  void SetInputs(const std::vector<Shape>& shapes) {
    Require(shapes.size() == graph_.inputs.size(), "expected {}, found {}",
            Counted(std::ssize(graph_.inputs), "input shape"), shapes.size());
    for (size_t k = 0; k < shapes.size(); ++k)
      tensors_[graph_.inputs[k]] = {
          tflite::WithShape(graph_.tensors[graph_.inputs[k]], shapes[k]).shape};
  }

  // `explained` says that another rule has found an error in the operator.
  void Visit(const Node& node, bool explained) {
    // The stored shapes stand until better is known.
    for (const int output : node.op().outputs) {
      const Tensor& stored = graph_.tensors[output];
      tensors_[output].certain =
          stored.info.rank() > 0 && std::ranges::count(stored.dynamic, true) == 0;
    }
    if (node.Is("IF") && node.Has(0)) CheckCondition(node);
    if (!node.IsReadable() ||
        node.Is("CUSTOM:ethos-u IF WHILE CALL_ONCE STABLEHLO_COMPOSITE VAR_HANDLE READ_VARIABLE "
                "ASSIGN_VARIABLE"))
      return;
    if (!graph::Operators().contains(node.name()))
      return ReportNotSimulated(
          node, node.op().unsupported.empty()
                    ? "bittrue does not know this operator, so its shapes are not checked"
                    : node.op().unsupported);

    std::vector<Inferred> inputs;
    for (const int input : node.op().inputs)
      inputs.push_back(input < 0 ? Inferred() : tensors_[input]);
    const bool certain = std::ranges::all_of(inputs, &Inferred::certain);
    Verdict verdict = Judge(node, inputs);
    // After a dispute over an input's shape, one fault is reported once, whichever side is wrong.
    if (verdict.faulty && disputes_ != Disputes::kInferredWins &&
        UseStoredWhereDisputed(node, inputs)) {
      if (Verdict other = Judge(node, inputs); !other.faulty) verdict = std::move(other);
    }
    if (!verdict.unsupported.empty() && !explained)
      ReportNotSimulated(node, "bittrue cannot simulate it: " + verdict.unsupported);
    if (!certain || DependsOnData(node, inputs)) return;
    const bool repeats = explained && (node.Is("CONCATENATION") || verdict.geometry.empty());
    if (!verdict.geometry.empty() && !repeats) {
      node.Report(report_,
                  {"operand-shapes", kError, verdict.geometry,
                   "Correct the shapes or the options, so that the operands fit each other."});
    } else if (!verdict.other.empty() && !repeats) {
      node.Report(report_, {OtherId(node, inputs), kError, verdict.other, kConvertAgain});
    }
    for (size_t k = 0; k < verdict.outputs.size(); ++k) {
      if (verdict.outputs[k])
        Accept(node, static_cast<int>(k), *verdict.outputs[k],
               explained && node.Is("CONCATENATION"));
    }
  }

 private:
  struct Verdict {
    std::vector<std::optional<Inferred>> outputs;
    std::string geometry, other, unsupported;  // Causes.
    bool faulty = false;
  };

  static Verdict Judge(const Node& node, const std::vector<Inferred>& inputs) {
    const Trial stored = LowerAsStored(node, inputs);
    Verdict verdict{stored.outputs, "", stored.invalid, stored.unsupported};
    const bool stopped = !stored.invalid.empty() || !stored.unsupported.empty();
    if (stopped && node.Is("QUANTIZE DEQUANTIZE") && inputs.size() == 1 &&
        verdict.outputs.size() == 1) {
      verdict.outputs[0] = {inputs[0].shape};
    } else if (stopped && !node.Is("QUANTIZE DEQUANTIZE SVDF UNIDIRECTIONAL_SEQUENCE_LSTM")) {
      const Trial floats = LowerAlone(node, inputs, Types::kFloat);
      verdict.geometry = floats.invalid;
      for (size_t k = 0; k < floats.outputs.size(); ++k) {
        if (floats.outputs[k] && !verdict.outputs[k])
          verdict.outputs[k] = {floats.outputs[k]->shape};
      }
    }
    verdict.faulty = !verdict.geometry.empty();
    for (int k = 0; k < std::ssize(verdict.outputs); ++k) {
      verdict.faulty |= verdict.outputs[k] && Contradicts(node.Out(k), verdict.outputs[k]->shape);
    }
    return verdict;
  }

  void CheckCondition(const Node& node) {
    const Inferred& condition = tensors_[node.op().inputs[0]];
    const bool is_excused =
        disputes_ != Disputes::kInferredWins && disputed_.contains(node.op().inputs[0]);
    if (!condition.certain || is_excused || ElementCount(condition.shape) == 1) return;
    node.Report(report_, {"operand-shapes", kError,
                          fmt::format("its condition has the shape {}, and must be one value",
                                      ToString(condition.shape)),
                          "Reduce the condition to one value."});
  }

  // For what the lowering refuses apart from geometry.
  static const char* OtherId(const Node& node, const std::vector<Inferred>& inputs) {
    for (const Tensor* tensor : node.Activations()) {
      const char* id = QuantizationFault(*tensor);
      if (id != nullptr && LowerAlone(node, inputs, Types::kPlainScales).invalid.empty()) return id;
    }
    return "invalid-operands";
  }

  bool UseStoredWhereDisputed(const Node& node, std::vector<Inferred>& inputs) const {
    bool any = false;
    for (int i = 0; i < node.input_count(); ++i) {
      if (!disputed_.contains(node.op().inputs[i])) continue;
      inputs[i] = {node.In(i).info.shape};
      any = true;
    }
    return any;
  }

  // The lowering then falls back on the stored shape, which may be a placeholder.
  static bool DependsOnData(const Node& node, const std::vector<Inferred>& inputs) {
    const Tensor& output = node.Out();
    if (output.info.rank() > 0 && std::ranges::count(output.dynamic, true) == 0) return false;
    for (int i = 0; i < node.input_count(); ++i) {
      if (node.Has(i) && node.In(i).data.empty() && graph::CouldBeShape(node.In(i).info) &&
          !inputs[i].value)
        return true;
    }
    return false;
  }

  void Accept(const Node& node, int k, const Inferred& inferred, bool explained) {
    const Tensor& stored = node.Out(k);
    tensors_[node.op().outputs[k]] = inferred;
    if (stored.info.shape == inferred.shape) return;
    const std::string found = ToString(stored.info.shape);
    const std::string expected = ToString(inferred.shape);
    const bool same_size = stored.info.elements() == ElementCount(inferred.shape);
    if (Contradicts(stored, inferred.shape)) {
      if (same_size && disputes_ == Disputes::kStoredWins) {
        tensors_[node.op().outputs[k]].shape = stored.info.shape;
      } else {
        disputed_.insert(node.op().outputs[k]);
      }
      if (explained) return;
      node.Report(
          report_,
          {"output-shape", same_size ? kWarning : kError,
           fmt::format("output {} is stored with the shape {}, but {} follows from the inputs", k,
                       found, expected),
           "Correct the stored shape or the operator's options. Compilers and TFLite Micro trust "
           "stored shapes.",
           found, expected});
    } else if (!same_size && !node.IsCustom()) {
      node.Report(report_,
                  {"placeholder-shape", kNote,
                   fmt::format("output {} is stored with the placeholder shape {}, but will be {}",
                               k, found, expected),
                   "Convert with fixed input shapes, batch included, for any runtime that does not "
                   "resize tensors.",
                   found, expected});
    }
  }

  void ReportNotSimulated(const Node& node, const std::string& message) {
    node.Report(report_, {"not-simulated", kNote, message,
                          "Nothing, for deployment. `run` stops at this layer; `compare` continues "
                          "past it if you dump its output."});
  }

  const graph::Subgraph& graph_;
  Disputes disputes_;
  CheckReport& report_;
  std::vector<Inferred> tensors_;
  std::set<int> disputed_;
};

}  // namespace

void CheckShapes(const graph::Model& model, const std::vector<Shape>& input_shapes,
                 CheckReport& report, Disputes disputes) {
  std::set<std::pair<int, int>> explained;
  for (const Finding& finding : report.findings) {
    if (finding.severity == kError && finding.layer)
      explained.emplace(finding.graph, *finding.layer);
  }
  for (int graph = 0; graph < std::ssize(model.subgraphs); ++graph) {
    const graph::Subgraph& subgraph = model.subgraphs[graph];
    ShapeCheck check(subgraph, disputes, report);
    if (graph == 0 && !input_shapes.empty()) check.SetInputs(input_shapes);
    for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
      check.Visit({model, graph, index}, explained.contains({graph, index}));
    }
  }
  const graph::Subgraph& main = model.subgraphs[0];
  for (size_t k = 0; k < main.inputs.size() && input_shapes.empty(); ++k) {
    if (!HasOpenSize(main.tensors[main.inputs[k]])) continue;
    report.Add(
        {"open-input-shape", kNote,
         fmt::format("input {} leaves sizes open, so the shapes that depend on it are not checked",
                     k),
         "Give the sizes with --input-shape."});
  }
}

}  // namespace bittrue::checks
