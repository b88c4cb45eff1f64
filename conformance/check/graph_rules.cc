// What makes a TFLite graph invalid, apart from its quantisation and the shapes that it implies.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "conformance/check/rules.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using graph::Tensor;
using tflite::Defect;

void ReportUnreadable(const CheckSubject& subject, CheckReport& report) {
  for (const Defect& defect : subject.defects) {
    const auto [graph, is_tensor, index] = defect.place;
    if (defect.kind == Defect::kTooLarge)
      report.unchecked.push_back(
          fmt::format("the operators that use tensor {}: {}", index, defect.cause));
    if (defect.kind == Defect::kLongBuffer) {
      report.Add(AtTensor(*subject.tflite, graph, index,
                          {"buffer-size", kWarning, defect.cause + ". Runtimes ignore the rest",
                           "Make sure that the tensor's shape and type are the intended ones."}));
    }
    if (defect.kind != Defect::kInvalid) continue;
    const Finding finding{is_tensor ? "invalid-tensor" : "invalid-operator", kError, defect.cause,
                          kConvertAgain};
    report.Add(is_tensor ? AtTensor(*subject.tflite, graph, index, finding)
                         : Node(*subject.tflite, graph, index).Locate(finding));
  }
}

void CheckWiring(const graph::Model& model, int graph, CheckReport& report) {
  const graph::Subgraph& subgraph = model.subgraphs[graph];
  std::vector<bool> written(subgraph.tensors.size());
  for (const int input : subgraph.inputs) written[input] = true;
  const auto has_value = [&](int index) {
    const Tensor& tensor = subgraph.tensors[index];
    return written[index] || !tensor.data.empty() || tensor.is_variable ||
           tensor.info.elements() == 0 || !tensor.unsupported.empty();
  };
  for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
    const Node node(model, graph, index);
    if (node.name() == tflite::kUnreadable) return;  // It may have written anything.
    for (const int input : node.op().inputs) {
      // A custom operator may take scratch memory as an input.
      if (input < 0 || has_value(input) || node.IsCustom()) continue;
      node.Report(
          report,
          {"unwritten-tensor", kError,
           fmt::format("it reads tensor {}, which has no data and which no earlier operator writes",
                       input),
           "Restore the constant, or put the operators in the order in which they run."});
    }
    for (const int output : node.op().outputs) {
      if (written[output] && !subgraph.tensors[output].is_variable && !node.IsCustom()) {
        node.Report(
            report,
            {"tensor-written-twice", kError,
             fmt::format(
                 "its output, tensor {}, is an input of the graph or an earlier operator's output",
                 output),
             "Give each operator an output tensor of its own."});
      }
      if (IsConstant(subgraph.tensors[output]) && !node.IsCustom()) {
        node.Report(report,
                    {"constant-written", kWarning,
                     fmt::format("its output, tensor {}, has data in the file. Runtimes write "
                                 "there, which fails where the model lies in read-only memory",
                                 output),
                     "Give that tensor an empty buffer."});
      }
      written[output] = true;
    }
  }
  for (const int output : subgraph.outputs) {
    if (has_value(output)) continue;
    report.Add({.id = "unwritten-tensor",
                .message = fmt::format("no operator writes the output tensor {}", output),
                .advice = kConvertAgain,
                .graph = graph});
  }
}

void CheckTypes(const Node& node, CheckReport& report) {
  const bool keeps_type = node.Is(
      "ADD SUB MUL DIV POW MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE ADD_N "
      "CONCATENATION PACK UNPACK SPLIT SPLIT_V RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE PAD PADV2 "
      "SLICE STRIDED_SLICE GATHER CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV AVERAGE_POOL_2D "
      "MAX_POOL_2D RELU RELU6 LEAKY_RELU PRELU LOGISTIC TANH HARD_SWISH ABS "
      "BATCH_TO_SPACE_ND BROADCAST_TO CEIL COS CUMSUM DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE ELU EXP "
      "FILL FLOOR "
      "GATHER_ND GELU L2_NORMALIZATION L2_POOL_2D LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR "
      "LOG_SOFTMAX MEAN MIRROR_PAD NEG "
      "REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU_0_TO_1 RELU_N1_TO_1 "
      "RESIZE_BILINEAR "
      "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SCATTER_ND SELECT SELECT_V2 SIN "
      "SPACE_TO_BATCH_ND SPACE_TO_DEPTH "
      "SQRT SQUARE SUM TILE ZEROS_LIKE");
  const bool compares = node.Is("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL");
  const std::string type = TypeOf(node.Data());
  if ((!keeps_type && !compares) || IsOneOf(type, "none int4")) return;
  for (const Tensor* tensor : node.Activations()) {
    const std::string other = TypeOf(*tensor);
    if (compares && tensor == &node.Out()) break;
    // TFLite's MUL narrows int16 to 8 bits.
    if (other == type || (node.Is("MUL") && type == "int16" && tensor == &node.Out() &&
                          IsOneOf(other, "int8 uint8")))
      continue;
    return node.Report(
        report,
        {"type-mismatch", kError,
         fmt::format("'{}' is {}, but this operator needs its {} to be all {}", tensor->info.name,
                     other, compares ? "inputs" : "data and its outputs", type),
         "Insert a QUANTIZE, DEQUANTIZE or CAST, or quantise the whole model to one type.", other,
         type});
  }
}

void CheckSurplus(const Node& node, CheckReport& report) {
  const graph::Operator needed = WithoutSurplus(node);
  for (const auto list : {&graph::Operator::inputs, &graph::Operator::outputs}) {
    const size_t found = (node.op().*list).size(), most = (needed.*list).size();
    if (found == most) continue;
    node.Report(report, {"surplus-operand", kError,
                         fmt::format("it has {} {}, and this operator has at most {}", found,
                                     list == &graph::Operator::inputs ? "inputs" : "outputs", most),
                         kConvertAgain, std::to_string(found), std::to_string(most)});
  }
}

void CheckActivation(const Node& node, CheckReport& report) {
  if (node.options().activation < graph::Activation::kTanh ||
      node.Is("SVDF UNIDIRECTIONAL_SEQUENCE_LSTM"))
    return;
  node.Report(
      report,
      {"fused-activation", kWarning,
       "its fused activation is not of the RELU family, and kernels that accept it leave it out",
       "Make the activation an operator of its own."});
}

bool IsOpen(const Tensor& tensor, int axis) { return tensor.dynamic[axis]; }

void CheckConcatenation(const Node& node, CheckReport& report) {
  const Tensor& first = node.In(0);
  const int rank = first.info.rank();
  if (rank == 0) return;  // Scalars join into a vector, and a shape may be left out.
  const int given = node.options().axis;
  const bool has_axis = given >= -rank && given < rank;
  if (!has_axis) {
    node.Report(report, {"concatenation-axis", kError,
                         fmt::format("the axis is {}, but the inputs have rank {}", given, rank),
                         "Join along an axis that the inputs have.", std::to_string(given),
                         fmt::format("{} to {}", -rank, rank - 1)});
  }
  const int axis = has_axis ? (given + rank) % rank : -1;
  const auto compare = [&](const Tensor& other, const std::string& role) {
    if (other.info.rank() == 0) return;
    if (other.info.rank() != rank) {
      return node.Report(report, {"concatenation-rank", kError,
                                  fmt::format("{} has rank {}, but input 0 has rank {}", role,
                                              other.info.rank(), rank),
                                  "Reshape the inputs to one rank.",
                                  std::to_string(other.info.rank()), std::to_string(rank)});
    }
    for (int i = 0; i < rank && has_axis; ++i) {
      if (i == axis || IsOpen(first, i) || IsOpen(other, i) ||
          other.info.shape[i] == first.info.shape[i])
        continue;
      return node.Report(
          report,
          {"concatenation-dimension", kError,
           fmt::format(
               "{} ({}) and input 0 ({}) differ in dimension {}, but are joined along axis {}",
               role, ToString(other.info.shape), ToString(first.info.shape), i, axis),
           "Pad, crop or resize the inputs so that only the joined axis differs.",
           std::to_string(other.info.shape[i]), std::to_string(first.info.shape[i])});
    }
  };
  for (int i = 1; i < node.input_count(); ++i) compare(node.In(i), fmt::format("input {}", i));
  compare(node.Out(), "the output");
}

void CheckFloatConstants(const Node& node, CheckReport& report) {
  for (int input = 0; input < node.input_count(); ++input) {
    const Tensor& tensor = node.In(input);
    if (tensor.info.type != ElementType::kFloat32) continue;
    const std::span values(reinterpret_cast<const float*>(tensor.data.data()),
                           tensor.data.size() / sizeof(float));
    // Masks and pads hold infinities on purpose.
    const auto count = std::ranges::count_if(values, [weights = node.HasWeights()](float x) {
      return weights ? !std::isfinite(x) : std::isnan(x);
    });
    if (count == 0) continue;
    node.Report(
        report,
        {"non-finite-constant", kWarning,
         fmt::format("{} of the {} values of '{}' are NaN or infinite", count, values.size(),
                     tensor.info.name),
         "Look for a diverged training run, or a batch normalisation with a negative variance.",
         std::to_string(count), "0"});
  }
}

}  // namespace

graph::Operator WithoutSurplus(const Node& node) {
  // Operators by their most inputs. All but those that split have one output.
  static constexpr std::pair<size_t, std::string_view> kInputs[] = {
      {1,
       "ABS AVERAGE_POOL_2D CAST CEIL COS DEPTH_TO_SPACE DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH "
       "L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LOG LOGICAL_NOT LOGISTIC LOG_SOFTMAX MAX_POOL_2D "
       "NEG QUANTIZE RELU "
       "RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SHAPE SIN SOFTMAX SPACE_TO_DEPTH SQRT SQUARE "
       "SQUEEZE TANH UNPACK ZEROS_LIKE"},
      {2,
       "ADD ARG_MAX ARG_MIN BATCH_MATMUL BROADCAST_ARGS BROADCAST_TO CUMSUM DIV EMBEDDING_LOOKUP "
       "EQUAL EXPAND_DIMS "
       "FILL FLOOR_DIV FLOOR_MOD GATHER GATHER_ND GREATER GREATER_EQUAL LESS LESS_EQUAL "
       "LOGICAL_AND LOGICAL_OR MAXIMUM "
       "MEAN MINIMUM MIRROR_PAD MUL NOT_EQUAL POW PRELU REDUCE_ALL REDUCE_ANY REDUCE_MAX "
       "REDUCE_MIN REDUCE_PROD RESHAPE "
       "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SPLIT SQUARED_DIFFERENCE SUB SUM TILE "
       "TRANSPOSE"},
      {3,
       "BATCH_TO_SPACE_ND CONV_2D DEPTHWISE_CONV_2D DYNAMIC_UPDATE_SLICE FULLY_CONNECTED PAD PADV2 "
       "SCATTER_ND SELECT "
       "SELECT_V2 SLICE SPACE_TO_BATCH_ND SPLIT_V"},
      {4, "STRIDED_SLICE TRANSPOSE_CONV"},
      {SIZE_MAX, "ADD_N CONCATENATION PACK"},
  };
  graph::Operator op = node.op();
  for (const auto& [most, operators] : kInputs) {
    if (!node.Is(operators)) continue;
    if (op.inputs.size() > most) op.inputs.resize(most);
    // Shuffled weights come with a second output, as a workspace.
    if (op.outputs.size() > 1 && !node.Is("SPLIT SPLIT_V UNPACK") && !op.options.shuffled_weights)
      op.outputs.resize(1);
  }
  return op;
}

void CheckForAnyTarget(const CheckSubject& subject, const std::vector<Shape>& input_shapes,
                       CheckReport& report) {
  const graph::Model& model = *subject.tflite;
  ReportUnreadable(subject, report);
  for (int graph = 0; graph < std::ssize(model.subgraphs); ++graph)
    CheckWiring(model, graph, report);
  CheckSubgraphCalls(model, report);
  std::vector<Node> nodes = NodesOf(model);
  std::erase_if(nodes, [](const Node& node) { return !node.IsReadable(); });
  for (const Node& node : nodes) {
    CheckSurplus(node, report);
    CheckActivation(node, report);
    CheckTypes(node, report);
    if (node.Is("CONCATENATION")) CheckConcatenation(node, report);
    CheckFloatConstants(node, report);
    CheckQuantization(node, report);
  }
  CheckShapes(model, input_shapes, report);
  BoundAccumulators(nodes, report);
}

}  // namespace bittrue::checks
