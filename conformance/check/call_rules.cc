// What makes a call of a subgraph invalid: in a branch, a loop, a composite or an initialiser.
#include "base/text.h"
#include "conformance/check/rules.h"

namespace bittrue::checks {
namespace {

void ReportCall(const Node& node, const std::string& message, CheckReport& report) {
  node.Report(report, {"invalid-call", Severity::kError, message, kConvertAgain});
}

// `role` is the position of `callee` among the operator's subgraphs.
void CheckEnds(const graph::Model& model, const Node& node, size_t role, int callee,
               CheckReport& report) {
  // The first input of a branch is its condition, and a loop's first subgraph gives one.
  const int64_t arguments = node.input_count() - (node.Is("IF") ? 1 : 0);
  const int64_t results = node.Is("WHILE") && role == 0 ? 1 : std::ssize(node.op().outputs);
  const graph::Subgraph& called = model.subgraphs[callee];
  if (std::ssize(called.inputs) == arguments && std::ssize(called.outputs) == results) return;
  ReportCall(node,
             fmt::format("it needs a subgraph with {} and {}, but subgraph {} has {} and {}",
                         Counted(arguments, "input"), Counted(results, "output"), callee,
                         called.inputs.size(), called.outputs.size()),
             report);
}

}  // namespace

// A runtime prepares each subgraph that a call names, taken or not, so it never gets out of a
// circle. It leaves the others alone.
void CheckSubgraphCalls(const graph::Model& model, CheckReport& report) {
  enum State { kUnseen, kOnPath, kDone };
  struct Call {
    int graph = 0, index = 0;
    size_t role = 0;
  };
  std::vector<State> states(model.subgraphs.size(), kUnseen);
  std::vector<Call> path = {{}};
  states[0] = kOnPath;
  while (!path.empty()) {
    Call& at = path.back();
    if (at.index == std::ssize(model.subgraphs[at.graph].operators)) {
      states[at.graph] = kDone;
      path.pop_back();
      continue;
    }
    const Node node(model, at.graph, at.index);
    const std::span<const int> callees = graph::Callees(node.op());
    if (callees.empty() && node.Is("STABLEHLO_COMPOSITE"))
      ReportCall(node, "it names no subgraph as its decomposition", report);
    if (at.role == callees.size()) {
      at = {at.graph, at.index + 1};
      continue;
    }
    const size_t role = at.role++;
    const int callee = callees[role];
    if (states[callee] == kOnPath) {
      ReportCall(node, fmt::format("it calls subgraph {}, within which it runs itself", callee),
                 report);
      continue;
    }
    CheckEnds(model, node, role, callee, report);
    if (states[callee] == kUnseen) {
      states[callee] = kOnPath;
      path.push_back({callee});
    }
  }
}

}  // namespace bittrue::checks
