// Which operators Vela gives to the NPU, and how their order cuts them into subgraphs.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/ethosu/vela_rules.h"

namespace bittrue::checks {
namespace {

using enum Severity;

constexpr int kNobody = -1;
constexpr std::string_view kReshapes = "RESHAPE SQUEEZE EXPAND_DIMS";

enum class Unit {
  kNpu,
  kCpu,
  kMerged,  // Part of a neighbour on the NPU.
  kUnused,  // No output depends on it, so Vela drops it.
};

// Whether one of `tensors` is a bool among `ends`. The NPU's true is -1, so Vela adds an NPU
// operation for each such input and output of a graph, even beside an operator on the CPU.
bool ConvertsBool(const Node& node, const std::vector<int>& tensors, const std::vector<int>& ends) {
  return std::any_of(tensors.begin(), tensors.end(), [&](int index) {
    if (index < 0) return false;
    const TensorInfo& info = node.subgraph().tensors[index].info;
    return info.type == ElementType::kBool && info.rank() > 0 &&
           std::count(ends.begin(), ends.end(), index) > 0;
  });
}

class Partition {
 public:
  Partition(const graph::Model& model, int graph, const ethosu::Npu& npu)
      : graph_(model.subgraphs[graph]),
        writer_(graph_.tensors.size(), kNobody),
        readers_(graph_.tensors.size()) {
    for (int index = 0; index < std::ssize(graph_.operators); ++index) {
      nodes_.emplace_back(model, graph, index);
      for (const int output : graph_.operators[index].outputs) writer_[output] = index;
    }
    units_.assign(nodes_.size(), Unit::kUnused);
    subgraph_.resize(nodes_.size());
    for (const Node& node : nodes_) obstacles_.push_back(ObstaclesOf(node, npu));
    Order();
    for (const int node : order_) {
      units_[node] = obstacles_[node].empty() ? Unit::kNpu : Unit::kCpu;
      const std::vector<int> inputs = InputsOf(node);
      for (const int input : std::set(inputs.begin(), inputs.end()))
        readers_[input].push_back(node);
    }
    for (const Node& node : nodes_) {
      if (units_[node.index()] == Unit::kUnused) continue;
      if (node.Is("CONV_2D DEPTHWISE_CONV_2D")) MergeDilation(node, npu);
      if (node.Is("VAR_HANDLE") && npu.is_u85()) MergeVariable(node);
    }
  }

  // Numbers this graph's subgraphs from the report's count on.
  void Report(CheckReport& report) {
    bool open = false;
    for (const int node : Schedule()) {
      if (!IsOnCpu(node) && !open) ++report.subgraphs;
      open = !IsOnCpu(node);
      if (open && node != kNobody) subgraph_[node] = report.subgraphs - 1;
    }
    for (const Node& node : nodes_) {
      const Unit unit = units_[node.index()];
      std::vector<std::string> reasons;
      for (const Obstacle& obstacle :
           unit == Unit::kCpu ? obstacles_[node.index()] : std::vector<Obstacle>()) {
        reasons.push_back(obstacle.what);
        node.Report(report, {"cpu-fallback", kWarning, "it falls back to the CPU: " + obstacle.what,
                             obstacle.advice, obstacle.value, obstacle.limit});
      }
      if (unit == Unit::kUnused) reasons = {"no output depends on it"};
      report.placement.push_back({node.index(), node.name(),
                                  unit == Unit::kCpu      ? "CPU"
                                  : unit == Unit::kUnused ? "none"
                                                          : "NPU",
                                  SubgraphOf(node.index()), Join(reasons, "; "), node.graph()});
    }
  }

 private:
  // On the NPU these take their sizes from the stored shapes, so what computes them is dropped.
  std::vector<int> InputsOf(int node) const {
    std::vector<int> inputs = nodes_[node].op().inputs;
    if (obstacles_[node].empty() &&
        nodes_[node].Is("RESHAPE EXPAND_DIMS RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"))
      inputs.resize(1, -1);
    std::erase(inputs, -1);
    return inputs;
  }

  bool IsOutput(int tensor) const { return std::ranges::count(graph_.outputs, tensor) > 0; }
  bool IsOnCpu(int node) const { return node != kNobody && units_[node] == Unit::kCpu; }

  // Depth first from the last output, taking each operator's last input first.
  void Order() {
    struct Visit {
      int node;
      bool finish;
    };
    std::vector<Visit> stack;
    const auto push = [&](int tensor) {
      if (writer_[tensor] != kNobody) stack.push_back({writer_[tensor], false});
    };
    for (const int output : graph_.outputs) push(output);
    for (const Node& node : nodes_) {
      if (node.op().outputs.empty()) stack.push_back({node.index(), false});
    }
    std::vector<bool> seen(nodes_.size());
    while (!stack.empty()) {
      const auto [node, finish] = stack.back();
      stack.pop_back();
      if (finish) order_.push_back(node);
      if (finish || seen[node]) continue;
      seen[node] = true;
      stack.push_back({node, true});
      for (const int input : InputsOf(node)) push(input);
    }
  }

  // The operator before `node`, or after it, through one that only adds or drops axes of size 1.
  std::vector<int> Neighbours(const Node& node, bool after) const {
    std::vector<int> path;
    for (const Node* at = &node; path.size() < 2;) {
      const std::vector<int>& tensors = after ? at->op().outputs : at->op().inputs;
      if (tensors.empty() || tensors[0] < 0 || readers_[tensors[0]].size() != 1) return {};
      const int next = after ? readers_[tensors[0]][0] : writer_[tensors[0]];
      if (next == kNobody) return {};
      at = &nodes_[path.emplace_back(next)];
      if (!at->Is(kReshapes)) break;
    }
    return path;
  }

  // SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND become one dilated convolution.
  void MergeDilation(const Node& node, const ethosu::Npu& npu) {
    const std::vector<int> before = Neighbours(node, false);
    const std::vector<int> after = Neighbours(node, true);
    if (before.empty() || after.empty() || !nodes_[before.back()].Is("SPACE_TO_BATCH_ND") ||
        !nodes_[after.back()].Is("BATCH_TO_SPACE_ND") || !ObstaclesOf(node, npu, true).empty())
      return;
    for (const int merged : {before.back(), after.back()}) units_[merged] = Unit::kMerged;
  }

  void MergeVariable(const Node& handle) {
    if (handle.op().outputs.empty()) return;
    const std::vector<int>& users = readers_[handle.op().outputs[0]];
    if (std::none_of(users.begin(), users.end(), [&](int user) { return IsOnCpu(user); })) {
      units_[handle.index()] = Unit::kMerged;
      return;
    }
    obstacles_[handle.index()] = {
        {"an operator on the CPU uses its variable", "", "", "Move that operator to the NPU."}};
  }

  // A reshape costs the NPU nothing, unless both of its tensors lie outside the subgraph.
  bool LeavesNoStep(const Node& node) const {
    if (units_[node.index()] == Unit::kMerged) return true;
    if (units_[node.index()] != Unit::kNpu || !node.Is(kReshapes) || !node.Has(0) ||
        node.op().outputs.empty())
      return false;
    const int input = node.op().inputs[0];
    const int output = node.op().outputs[0];
    if (readers_[input].size() > 1 && node.In(0).info.shape != node.Out().info.shape) return false;
    const bool from_outside =
        writer_[input] == kNobody || IsOnCpu(writer_[input]) || IsOutput(input);
    const bool to_outside =
        IsOutput(output) || std::any_of(readers_[output].begin(), readers_[output].end(),
                                        [&](int reader) { return IsOnCpu(reader); });
    return !from_outside || !to_outside;
  }

  // Vela runs first the CPU operators that need nothing from the NPU, and last those that nothing
  // needs. It delays each other one until its first reader, or the next CPU operator.
  // kNobody stands for the conversion of a bool.
  std::vector<int> Schedule() const {
    std::vector<int> first, middle, last;
    std::vector<bool> early(nodes_.size());
    for (const int node : order_) {
      const graph::Operator& op = nodes_[node].op();
      const bool converts_input = ConvertsBool(nodes_[node], op.inputs, graph_.inputs);
      const bool converts_output = ConvertsBool(nodes_[node], op.outputs, graph_.outputs);
      const auto is_ready = [&](int input) {
        return input < 0 || writer_[input] == kNobody || early[writer_[input]];
      };
      const auto is_final = [&](int output) {
        return IsOutput(output) && readers_[output].empty();
      };
      if (converts_input) middle.push_back(kNobody);
      if (IsOnCpu(node) && !converts_input && std::ranges::all_of(op.inputs, is_ready)) {
        early[first.emplace_back(node)] = true;
      } else if (IsOnCpu(node) && !converts_output && std::ranges::all_of(op.outputs, is_final)) {
        last.push_back(node);
      } else {
        middle.push_back(node);
      }
      if (converts_output) middle.push_back(kNobody);
    }
    for (size_t i = middle.size(); i-- > 0;) {
      for (size_t at = i; IsOnCpu(middle[at]) && at + 1 < middle.size() &&
                          !IsOnCpu(middle[at + 1]) && !Reads(middle[at + 1], middle[at]);
           ++at) {
        std::swap(middle[at], middle[at + 1]);
      }
    }
    std::erase_if(middle, [&](int node) { return node != kNobody && LeavesNoStep(nodes_[node]); });
    first.insert(first.end(), middle.begin(), middle.end());
    first.insert(first.end(), last.begin(), last.end());
    return first;
  }

  bool Reads(int reader, int writer) const {
    if (reader == kNobody)
      return ConvertsBool(nodes_[writer], nodes_[writer].op().outputs, graph_.outputs);
    const std::vector<int>& inputs = nodes_[reader].op().inputs;
    return std::any_of(inputs.begin(), inputs.end(),
                       [&](int input) { return input >= 0 && writer_[input] == writer; });
  }

  // One that leaves no step counts with a neighbour.
  std::optional<int> SubgraphOf(int node) {
    if (subgraph_[node] || units_[node] == Unit::kCpu || units_[node] == Unit::kUnused)
      return subgraph_[node];
    const graph::Operator& op = nodes_[node].op();
    if (nodes_[node].Has(0) && writer_[op.inputs[0]] != kNobody)
      subgraph_[node] = subgraph_[writer_[op.inputs[0]]];
    for (size_t hops = 0, at = node; !subgraph_[node] && hops < 4; ++hops) {
      const std::vector<int>& outputs = nodes_[at].op().outputs;
      if (outputs.empty() || readers_[outputs[0]].empty()) break;
      at = readers_[outputs[0]][0];
      subgraph_[node] = subgraph_[at];
    }
    return subgraph_[node];
  }

  const graph::Subgraph& graph_;
  std::vector<int> writer_;
  std::vector<std::vector<int>> readers_;
  std::vector<Node> nodes_;
  std::vector<int> order_;
  std::vector<Unit> units_;
  std::vector<std::vector<Obstacle>> obstacles_;
  std::vector<std::optional<int>> subgraph_;
};

void CheckOperatorAccepted(const CheckSubject& subject, const Node& node, const ethosu::Npu& npu,
                           CheckReport& report) {
  const auto rejects = [&](bool applies, const std::string& what, const std::string& advice) {
    if (applies)
      node.Report(report, {"vela-rejects", kError, "Vela rejects the whole model, because " + what,
                           advice});
  };
  const std::string type = TypeOf(node.Data());
  const auto takes_only = [&](std::string_view operators, std::string_view types) {
    rejects(node.Is(operators) && !IsOneOf(type, types),
            fmt::format("its {} is {}", node.name(), type), "Quantise this operator to int8.");
  };
  takes_only("HARD_SWISH ARG_MAX", "int8 uint8");
  takes_only("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8 int16");
  rejects(node.Is("UNIDIRECTIONAL_SEQUENCE_LSTM") &&
              (node.input_count() != 24 || node.op().intermediates.size() != 5),
          "this LSTM does not have 24 inputs and 5 intermediates",
          "Convert it with a current converter.");
  rejects(node.Is("SOFTMAX") && node.options().beta < 0, "this SOFTMAX has a negative beta",
          "Negate its input in place of beta.");
  rejects(node.Is("SOFTMAX") && type != TypeOf(node.Out()) &&
              !(type == "int8" && TypeOf(node.Out()) == "int16"),
          "this SOFTMAX changes the type", "Follow it with a QUANTIZE.");
  rejects(node.Is("MUL") && type == "int16" && TypeOf(node.Out()) == "uint8",
          "this MUL turns a signed type into an unsigned one", "Follow it with a QUANTIZE.");
  rejects(node.Is(kReshapes) && node.Data().info.quantized() && node.Out().info.quantized() &&
              AffineOf(node.Data()).scale != AffineOf(node.Out()).scale,
          "this reshape changes the scale", "Give its output the input's quantisation.");
  rejects(node.Is("CONCATENATION") && node.Data().info.rank() == 0 && node.Out().info.rank() > 0,
          "this CONCATENATION joins scalars", "Use PACK.");
  const std::vector<int>& inputs = node.op().inputs;
  rejects(
      std::any_of(inputs.begin(), inputs.end(),
                  [&](int input) { return input >= 0 && node.subgraph().tensors[input].was_int4; }),
      "it crashes on reading an int4 constant", "Quantise the weights to 8 bits.");
  rejects(!npu.is_u85() && (ConvertsBool(node, inputs, node.subgraph().inputs) ||
                            ConvertsBool(node, node.op().outputs, node.subgraph().outputs)),
          "it converts bool inputs and outputs on the NPU, which only Ethos-U85 can do",
          "Use int8 at the model's ends, with a CAST inside.");
  const int needed = node.Is("SPLIT") ? 0 : 1;
  rejects(node.Is("PAD SPLIT SPLIT_V") && node.In(needed).data.empty() &&
              std::count(node.Out().dynamic.begin(), node.Out().dynamic.end(), true) == 0,
          fmt::format("input {} of this {} is not a constant", needed, node.name()),
          "Convert with fixed input shapes.");
  for (const tflite::Defect& defect :
       node.Defects(subject.defects, tflite::Defect::kDepthMultiplier))
    rejects(true, defect.cause, "Correct depth_multiplier.");
}

}  // namespace

void PlaceAsVela(const CheckSubject& subject, const ethosu::Npu& npu, CheckReport& report) {
  for (int graph = 0; graph < std::ssize(subject.tflite->subgraphs); ++graph)
    Partition(*subject.tflite, graph, npu).Report(report);
}

void CheckVelaAccepts(const CheckSubject& subject, const ethosu::Npu& npu, CheckReport& report) {
  for (const Node& node : NodesOf(*subject.tflite)) {
    if (!node.IsReadable()) continue;
    CheckOperatorAccepted(subject, node, npu, report);
    int rank = 0;
    for (const graph::Tensor* tensor : node.Activations())
      rank = std::max(rank, tensor->info.rank());
    if (rank > 4) {
      node.Report(report,
                  {"vela-rank", kNote,
                   fmt::format("it has a {}-D tensor. Vela 5.2 accepts that, but earlier releases "
                               "have crashed on it",
                               rank),
                   "Use Vela 5.2 or later, or reshape to rank 4.", std::to_string(rank), "4"});
    }
    if (npu.is_u85() && TypeOf(node.Data()) == "int64" &&
        node.Is("SUM MINIMUM MAXIMUM EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL") &&
        ObstaclesOf(node, npu).empty()) {
      node.Report(report,
                  {"vela-int64", kWarning,
                   "Vela gives this int64 operator to the NPU, and then often fails to compile it",
                   "Compute it in int32.", "int64", "int32"});
    }
    if (TypeOf(node.Data()) == "int32" && !node.Data().info.quantized() &&
        node.Data().data.empty()) {
      node.Report(report,
                  {"vela-unquantized", kNote,
                   "it has int32 data without quantisation. Vela 5.2 accepts that, but earlier "
                   "releases have crashed on it",
                   "Use Vela 5.2 or later, or give the tensors the scale 1 and the zero point 0.",
                   "no scale"});
    }
  }
}

}  // namespace bittrue::checks
