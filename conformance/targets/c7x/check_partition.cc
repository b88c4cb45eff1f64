// How the operators that TIDL 11.2 accepts fall into subgraphs.
#include <algorithm>
#include <array>
#include <queue>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/check.h"

namespace bittrue::checks {
namespace {

constexpr int kMaxSubgraphs = 16;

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
    if (waiting[i] == 0) enqueue(i);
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
  std::vector<int> cuts;
  for (const Placement& placed : report.placement) {
    if (placed.subgraph) continue;
    const bool cut = groups.size() > 1 && first < placed.layer && placed.layer < last;
    if (cut) cuts.push_back(placed.layer);
    report.Add(
        {"c7x-cpu-operator", cut ? Severity::kWarning : Severity::kNote,
         fmt::format("It stays on the CPU{}: {}", cut ? ", between subgraphs" : "", placed.reason),
         cut ? "Replace it, or move it to an end of the model" : "Nothing, unless it is slow there",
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
              "Remove the cuts if speed matters", std::to_string(groups.size()), "1"});
}

void EstimateC7xPartition(const graph::Model& model, const c7x::Soc* soc,
                          const CheckRequest& options, CheckReport& report) {
  const bool prequantized = IsPrequantized(model);
  if (prequantized && soc != nullptr && soc->is_first_generation()) {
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
                "The subgraphs past the limit run on the CPU", "Remove the earliest cuts",
                std::to_string(groups.size()), std::to_string(limit)});
    for (; std::ssize(groups) > limit; groups.pop_back()) {
      for (const int index : groups.back())
        rejections[index] = fmt::format("its subgraph is past the limit of {}", limit);
    }
  }
  std::vector<SourceNode> nodes;
  for (size_t i = 0; i < rejections.size(); ++i)
    nodes.push_back({model.subgraphs[0].operators[i].name, rejections[i]});
  PlaceOnC7x(nodes, groups, report);
  std::vector<int> offloaded;
  for (const std::vector<int>& group : groups) Append(offloaded, group);
  for (const int index : SubtractionsOfVariables(model.subgraphs[0], offloaded)) {
    report.Add({"c7x-sub-as-sum", Severity::kWarning,
                "Release 10.0 compiles a SUB of two variable tensors as their sum, and calls it "
                "supported. Releases 10.1 and 11.0 are expected to leave it on the CPU",
                kAvoidSubtraction, "", "", index, nodes[index].op});
  }
  report.subgraphs = static_cast<int>(groups.size());
  if (groups.empty()) {
    report.Add({"c7x-offload", Severity::kError, "Nothing runs on the C7x",
                "Remove the causes that keep the operators on the CPU", "0", "at least 1"});
  }
  report.Add(
      {"c7x-estimate", Severity::kNote,
       fmt::format(
           "This partition into {} is an estimate, from the rules of release 11.2 for a {} model",
           Counted(report.subgraphs, "subgraph"), prequantized ? "pre-quantised" : "float"),
       "After compiling, check the artifacts folder: allowedNode.txt has the real one"});
}

}  // namespace bittrue::checks
