// How the operators that TIDL 11.2 accepts fall into subgraphs.
#include <algorithm>
#include <array>
#include <queue>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/check.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/reader.h"
#include "sim/offload/onnx_source.h"

namespace bittrue::checks {
namespace {

constexpr int kMaxSubgraphs = 16;
constexpr int kLastOpset = 19;

// Null for an ONNX model whose nodes do not fit each other, which has its own finding.
std::shared_ptr<const graph::Model> SourceOf(const CheckSubject& subject,
                                             const CheckRequest& options, CheckReport& report) {
  if (subject.tflite) return subject.tflite;
  std::map<int, Shape> shapes = graph::InputShapes(subject.stream->subgraphs[0]);
  for (int k = 0; k < std::ssize(options.input_shapes); ++k)
    shapes[k] = CheckedShape(options.input_shapes[k]);
  try {
    return ForC7xChecks(c7x::Surveyed(subject.stream, shapes));
  } catch (const Error& error) {
    report.unchecked.push_back("the partition is not predicted: " + error.cause());
    return nullptr;
  }
}

void CheckOnnxImport(const graph::Model& model, const c7x::Soc* soc, CheckReport& report) {
  int opset = 0;
  bool has_zero_points = false;
  std::vector<int> unknown;
  for (const Node& node : NodesOf(model)) {
    if (c7x::IsGap(node.op())) continue;
    opset = node.options().onnx->opset;
    has_zero_points |= node.Is("QuantizeLinear") && AffineOf(node.Out()).zero_point != 0;
    if (!c7x::HasKnownShape(node.In(0))) unknown.push_back(node.index());
  }
  if (opset > kLastOpset) {
    report.Add({"c7x-opset", Severity::kWarning,
                "Release 11.2 comes with ONNX Runtime 1.15, which cannot load this operator set",
                "Export the model with an earlier one", std::to_string(opset),
                std::to_string(kLastOpset)});
  }
  if (has_zero_points && soc != nullptr && soc->is_first_generation()) {
    report.Add({"c7x-prequantized", Severity::kError,
                "The model has zero points other than 0, which TIDL does not support on TDA4VM",
                "Quantise it symmetrically, or compile the float model"});
  }
  if (!unknown.empty())
    report.unchecked.push_back(fmt::format("TIDL's limits for {}, whose shapes are not known",
                                           FormatRanges("node", unknown)));
}

}  // namespace

c7x::NodeGroups GroupForDelegate(const graph::Subgraph& graph,
                                 const std::vector<std::string>& rejections) {
  const int count = static_cast<int>(graph.operators.size());
  std::vector<int> producer(graph.tensors.size(), -1), waiting(count);
  std::vector<std::vector<int>> readers(count);
  // The operators whose inputs are all placed: rejected ones, then accepted ones.
  std::array<std::priority_queue<int, std::vector<int>, std::greater<>>, 2> ready;
  const auto enqueue = [&](int i) { ready[rejections[i].empty() ? 1 : 0].push(i); };
  for (int i = 0; i < count; ++i) {
    for (const int tensor : graph.operators[i].inputs) {
      if (tensor < 0 || producer[tensor] < 0) continue;
      readers[producer[tensor]].push_back(i);
      ++waiting[i];
    }
    for (const int tensor : graph.operators[i].outputs) producer[tensor] = i;
    if (waiting[i] == 0 && !c7x::IsGap(graph.operators[i])) enqueue(i);
  }
  c7x::NodeGroups groups;
  while (!ready[0].empty() || !ready[1].empty()) {
    const bool accepted =
        ready[0].empty() || (!ready[1].empty() && ready[1].top() < ready[0].top());
    if (accepted) groups.emplace_back();
    for (auto& queue = ready[accepted ? 1 : 0]; !queue.empty();) {
      const int i = queue.top();
      queue.pop();
      if (accepted) groups.back().push_back(i);
      for (const int reader : readers[i]) {
        if (--waiting[reader] == 0) enqueue(reader);
      }
    }
  }
  return groups;
}

void PlaceOnC7x(const std::vector<SourceNode>& nodes, const c7x::NodeGroups& groups,
                CheckReport& report) {
  for (const SourceNode& node : nodes)
    report.placement.push_back(
        {static_cast<int>(report.placement.size()), node.op, "CPU", {}, node.reason});
  int first = INT32_MAX, last = -1;
  for (int k = 0; k < std::ssize(groups); ++k) {
    for (const int index : groups[k]) {
      first = std::min(first, index);
      last = std::max(last, index);
      if (index < std::ssize(nodes)) report.placement[index] = {index, nodes[index].op, "C7x", k};
    }
  }
  std::erase_if(report.placement,
                [&](const Placement& placed) { return nodes[placed.layer].is_gap; });
  std::vector<int> cuts;
  for (const Placement& placed : report.placement) {
    if (placed.subgraph) continue;
    const bool cut = groups.size() > 1 && first < placed.layer && placed.layer < last;
    if (cut) cuts.push_back(placed.layer);
    report.Add(
        {"c7x-cpu-operator", cut ? Severity::kWarning : Severity::kNote,
         fmt::format("It stays on the CPU{}: {}", cut ? ", between subgraphs" : "", placed.reason),
         cut ? "Replace it, or move it to the start or end of the model"
             : "Nothing, unless it is slow there",
         "", "", placed.layer, placed.op});
  }
  if (groups.size() < 2) return;
  const std::string cause =
      cuts.empty()
          ? "No node between them stays on the CPU, so an option such as "
            "max_num_subgraph_nodes divided them"
          : fmt::format("They are cut apart by {}, on the CPU", FormatRanges("node", cuts));
  report.Add({"c7x-several-subgraphs", Severity::kWarning,
              fmt::format("There are {} subgraphs, which is legal and only costs time. {}",
                          groups.size(), cause),
              "If speed matters, remove what divides the subgraphs", std::to_string(groups.size()),
              "1"});
}

std::vector<SourceNode> CompareWithEstimate(const graph::Model& model,
                                            const c7x::NodeGroups& groups,
                                            const std::vector<C7xPair>& pairs, const c7x::Soc* soc,
                                            const CheckRequest& options, CheckReport& report) {
  // A quantised model may have been calibrated anew.
  const bool prequantized =
      IsPrequantized(model) && std::ranges::none_of(pairs, [](const C7xPair& pair) {
        return pair.header && pair.header->settings &&
               pair.header->settings->style != c7x::Style::kPrequantized;
      });
  const std::vector<std::string> rejections =
      C7xRejections(model, soc, prequantized, options, report);
  std::vector<SourceNode> nodes;
  for (const graph::Operator& op : model.subgraphs[0].operators) {
    const std::string& why = rejections[nodes.size()];
    nodes.push_back({op.name,
                     why.empty()
                         ? "release 11.2 would take it, so suspect a deny list or an older release"
                         : "by estimate, " + why,
                     c7x::IsGap(op)});
  }
  const auto sorted = [](c7x::NodeGroups lists) {
    for (std::vector<int>& list : lists) std::ranges::sort(list);
    return lists;
  };
  if (!TakesDetectionPath(model) &&
      sorted(GroupForDelegate(model.subgraphs[0], rejections)) != sorted(groups)) {
    report.Add({"c7x-partition-differs", Severity::kNote,
                "allowedNode.txt divides the model differently from bittrue's estimate",
                "Trust the file, unless the model is not the one that was compiled",
                Counted(std::ssize(groups), "subgraph")});
  }
  return nodes;
}

void EstimateC7xPartition(const CheckSubject& subject, const c7x::Soc* soc,
                          const CheckRequest& options, CheckReport& report) {
  const std::shared_ptr<const graph::Model> source = SourceOf(subject, options, report);
  if (!source) return;
  const graph::Model& model = *source;
  const bool prequantized = IsPrequantized(model);
  const bool is_onnx = onnx::IsModel(model);
  if (is_onnx) {
    CheckOnnxImport(model, soc, report);
  } else if (prequantized && soc != nullptr && soc->is_first_generation()) {
    report.Add({"c7x-prequantized", Severity::kError,
                "TIDL does not support pre-quantised models on TDA4VM",
                "Compile the float model, which TIDL calibrates itself"});
  }
  std::vector<std::string> rejections = C7xRejections(model, soc, prequantized, options, report);
  if (TakesDetectionPath(model)) {
    report.unchecked.emplace_back(
        "the partition is not predicted: with a custom operator or non-max suppression, "
        "TIDL takes a detection path that can absorb the post-processing");
    return;
  }
  c7x::NodeGroups groups = GroupForDelegate(model.subgraphs[0], rejections);
  const int limit = options.max_subgraphs.value_or(kMaxSubgraphs);
  Require(limit >= 1 && limit <= kMaxSubgraphs, "expected 1 to {} for --max-subgraphs, found {}",
          kMaxSubgraphs, limit);
  if (std::ssize(groups) > limit) {
    report.Add({"c7x-subgraph-limit", Severity::kWarning,
                "The subgraphs past the limit run on the CPU",
                "Replace the CPU operators between the first subgraphs, so that those merge",
                std::to_string(groups.size()), std::to_string(limit)});
    for (; std::ssize(groups) > limit; groups.pop_back()) {
      for (const int index : groups.back())
        rejections[index] = fmt::format("its subgraph is past the limit of {}", limit);
    }
  }
  std::vector<SourceNode> nodes;
  for (const graph::Operator& op : model.subgraphs[0].operators)
    nodes.push_back({op.name, rejections[nodes.size()], c7x::IsGap(op)});
  PlaceOnC7x(nodes, groups, report);
  std::vector<int> offloaded;
  for (const std::vector<int>& group : groups) Append(offloaded, group);
  for (const int index : SubtractionsOfVariables(model.subgraphs[0], offloaded)) {
    report.Add(
        {"c7x-sub-as-sum", Severity::kWarning,
         is_onnx ? "Release 11.0 leaves a Sub of two variable tensors on the CPU, and release 10.0 "
                   "may compile it as their sum, as it does in a TFLite model"
                 : "Release 10.0 compiles a SUB of two variable tensors as their sum, and calls it "
                   "supported. Releases 10.1 and 11.0 are expected to leave it on the CPU",
         kAvoidSubtraction, "", "", index, nodes[index].op});
  }
  report.subgraphs = static_cast<int>(groups.size());
  if (groups.empty()) {
    report.Add({"c7x-offload", Severity::kError, "Nothing runs on the C7x",
                "Fix what keeps the operators on the CPU; --layers lists the reasons", "0",
                "at least 1"});
  }
  report.Add(
      {"c7x-estimate", Severity::kNote,
       fmt::format(
           "This partition into {} is an estimate, from the rules of release 11.2 for a {} model{}",
           Counted(report.subgraphs, "subgraph"), prequantized ? "pre-quantised" : "float",
           is_onnx ? ". ONNX Runtime first rewrites the graph, and TIDL may divide it further"
                   : ""),
       "After compiling, check the artifacts folder: allowedNode.txt has the real one"});
}

}  // namespace bittrue::checks
