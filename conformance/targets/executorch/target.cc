#include "conformance/targets/executorch/target.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/check/node.h"
#include "formats/ethosu/containers.h"
#include "formats/executorch/reader.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue {
namespace checks {
namespace {

bool IsExecuTorch(const CheckSubject& subject) {
  return subject.stream && executorch::IsProgram(*subject.stream);
}

// Takes each command stream for a step that gives its outputs.
class UncheckedStreams : public graph::Delegate {
 public:
  std::string_view operator_name() const override { return ethosu::kOperatorName; }

  void Lower(graph::Graph& graph, int index) override {
    for (const int tensor : graph.subgraph().operators[index].outputs)
      graph.Define(graph.value(tensor), graph.value(tensor).stored->info.shape);
  }
};

// Lowering checks each kernel's arguments against its operands.
void CheckKernels(const std::shared_ptr<const graph::Model>& model, CheckReport& report) {
  const std::map<int, Shape> inputs = graph::InputShapes(model->subgraphs[0]);
  UncheckedStreams streams;
  const std::shared_ptr<const Program> program =
      tflite::LowerModel(model, report.file, inputs, {.marks_unsupported = true}, &streams);
  for (const Hazard& hazard : program->hazards) {
    report.Add({"hazard", Severity::kError, hazard.kind + ": " + hazard.message, hazard.advice,
                hazard.kind});
  }
  for (const Layer& layer : program->layers) {
    const Node node(*model, 0, layer.index);
    if (layer.basis == Basis::kUnsupported && layer.op.starts_with(executorch::kOtherDelegate)) {
      report.unchecked.push_back(fmt::format("{}: {}", Describe(layer), layer.not_simulated));
    } else if (layer.basis == Basis::kUnsupported) {
      node.Report(report, {"not-simulated", Severity::kNote, layer.not_simulated,
                           "Nothing, for deployment. `run` stops at this layer; `compare` "
                           "continues past it if you dump its output."});
    } else if (!layer.defect.empty()) {
      node.Report(report,
                  {"kernel-defect", Severity::kError, layer.defect,
                   "Make its operands and its output all contiguous, or all channels-last."});
    } else if (layer.outputs.empty() && node.In(0).is_variable && node.In(0).data.empty()) {
      node.Report(report, {"state-without-first-value", Severity::kWarning,
                           "the file has no first value for its state, so the first frame reads "
                           "whatever the planned memory holds",
                           "Clear the planned memory before the method is loaded, or export with "
                           "InitializedMutableBufferPass."});
    }
  }
}

// These kernels ask that all their tensors be contiguous, or all channels-last. One of another rank
// than 4 counts as contiguous.
void CheckOrdersOfAxes(const Node& node, CheckReport& report) {
  if (!node.name().starts_with("aten::")) return;
  const std::string name = node.name().substr(node.name().rfind(':') + 1);
  const bool takes_either =
      IsOneOf(name,
              "_log_softmax _softmax abs add argmax argmin clamp div hardtanh maximum minimum mul "
              "neg permute_copy relu sigmoid slice_copy sub transpose_copy upsample_bilinear2d");
  if (!takes_either && !IsOneOf(name, "avg_pool2d cat expand_copy squeeze_copy view_copy")) return;
  std::set<bool> contiguous;
  for (const std::vector<int>* tensors : {&node.op().inputs, &node.op().outputs}) {
    for (const int tensor : *tensors)
      contiguous.insert(std::ranges::is_sorted(node.subgraph().tensors[tensor].axis_order));
  }
  if (!contiguous.contains(false) || (takes_either && contiguous.size() == 1)) return;
  node.Report(report, {"dim-order", Severity::kError,
                       takes_either
                           ? "its kernel fails on a mixture of contiguous and channels-last tensors"
                           : "its kernel fails on a channels-last tensor",
                       "Call .contiguous() on its input before the export."});
}

void CheckProgram(const CheckSubject& subject, const CheckRequest& /*request*/,
                  CheckReport& report) {
  if (!IsExecuTorch(subject)) return;
  const graph::Model& model = *subject.stream;
  report.files = model.files;
  for (const std::string& method : model.other_entry_points)
    report.unchecked.push_back(fmt::format("the method '{}'; --method checks one method", method));
  std::set<std::string> kernels;
  for (const graph::Operator& op : model.subgraphs[0].operators) {
    if (executorch::IsKernel(op))
      kernels.insert(op.name + (op.options.overload.empty() ? "" : "." + op.options.overload));
  }
  for (const Node& node : NodesOf(model)) CheckOrdersOfAxes(node, report);
  report.facts.push_back({"kernels", "Kernels that the firmware must link",
                          std::vector(kernels.begin(), kernels.end())});
  try {
    CheckKernels(subject.stream, report);
  } catch (const Error& error) {
    const std::string cause =
        error.place().empty() ? error.cause() : error.place() + ": " + error.cause();
    if (error.kind() == Error::Kind::kUnsupported || limits::IsExcess(error))
      return report.unchecked.push_back("the kernels' arguments: " + cause);
    report.Add({"invalid-operands", Severity::kError, cause, "Export the model again."});
  }
}

void CheckWithoutNpu(const CheckSubject& subject, const CheckRequest& /*request*/,
                     CheckReport& report) {
  Require(IsExecuTorch(subject), "expected a .pte program for the target {}", report.target);
  Require(!graph::Uses(*subject.stream, ethosu::kOperatorName),
          "it has an Ethos-U delegate, so its target is ethos-u or one NPU");
  for (const Node& node : NodesOf(*subject.stream)) {
    if (executorch::IsKernel(node.op()))
      report.placement.push_back({node.index(), node.name(), "CPU"});
  }
}

}  // namespace
}  // namespace checks

Target ExecuTorchTarget() {
  return {.names = {"executorch"},
          .is_default_for = checks::IsExecuTorch,
          .check_format = checks::CheckProgram,
          .check = checks::CheckWithoutNpu,
          .finding_ids = "dim-order kernel-defect state-without-first-value"};
}

}  // namespace bittrue
