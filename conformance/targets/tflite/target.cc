#include "conformance/targets/tflite/target.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/targets/tflite/cmsis_nn.h"
#include "conformance/targets/tflite/input_reuse.h"
#include "conformance/targets/tflite/memory_plan.h"
#include "sim/arithmetics/arithmetics.h"

namespace bittrue {
namespace checks {
namespace {

using enum Severity;

void CheckArena(const graph::Model& model, const CheckRequest& request, CheckReport& report) {
  const int64_t least = ArenaLowerBound(model);
  report.facts.push_back({"arena_lower_bound", "Arena bytes, a lower bound", least});
  if (!request.arena) return;
  if (least > *request.arena) {
    return report.Add(
        {"arena-too-small", kError,
         fmt::format("its tensors alone need at least {} bytes, but the arena has {}", least,
                     *request.arena),
         "Enlarge the arena beyond that lower bound, or make the largest tensors smaller.",
         std::to_string(least), std::to_string(*request.arena)});
  }
  report.Add(
      {"arena-lower-bound", kNote,
       fmt::format(
           "its tensors alone need at least {} of the arena's {} bytes. That is a lower bound: "
           "the interpreter and its kernels need more, so the arena may still be too small",
           least, *request.arena),
       "Read arena_used_bytes() on the device for the real need.", std::to_string(least),
       std::to_string(*request.arena)});
}

void CheckForMicro(const graph::Model& model, const CheckRequest& request, CheckReport& report) {
  std::set<std::string> operators;
  for (const Node& node : NodesOf(model)) {
    operators.insert(node.name());
    if (node.Is("CUSTOM:ethos-u")) {
      node.Report(report, {"tflm-needs-npu", kWarning,
                           "it runs only in a build of TFLite Micro with the Ethos-U driver",
                           "Run `check` again with --target ethos-u."});
    }
  }
  AddResolverCalls(operators, report);
  CheckArena(model, request, report);
}

void CheckOnRuntime(const CheckSubject& subject, const CheckRequest& request, CheckReport& report) {
  Require(subject.tflite != nullptr, "expected a TFLite model for the target {}", report.target);
  const CpuRuntime runtime = report.target == "tflm" ? CpuRuntime::kMicro : CpuRuntime::kLite;
  Require(runtime == CpuRuntime::kMicro || !request.arena, "{}", kArenaOption.refusal);
  Append(report.findings, RuntimeFindings(runtime, subject, request));
  if (runtime == CpuRuntime::kMicro) CheckForMicro(*subject.tflite, request, report);
  WeighForRuntime(runtime, subject, request, report);
}

// The layers that are wrong, or that nothing shows to be right before the first that is.
std::set<int> SuspectLayers(const ComparisonReport& report) {
  std::set<int> layers;
  if (const TensorComparison* first = report.first_mismatch()) layers.insert(first->layer->index);
  for (const std::vector<int>& more : {report.faulty_layers(), report.unseen_layers()})
    layers.insert(more.begin(), more.end());
  return layers;
}

void PointToBatchPadding(const graph::Model& model, const std::set<int>& suspects,
                         ComparisonReport& report) {
  for (const int layer : suspects) {
    if (!PadsItsBatches({model, 0, layer})) continue;
    report.notes.push_back(
        fmt::format("TFLite Micro leaves the padding of layer {} uninitialised "
                    "(tflm-space-to-batch-padding in `bittrue check --target tflm`). If the device "
                    "runs it, give --arithmetic tflm to compare only the other values",
                    layer));
    return;
  }
}

// The default arithmetic says nothing of the device. Any other names its runtime.
void PointToFindings(const Model& model, ComparisonReport& report) {
  const graph::Arithmetic& arithmetic = graph::FindArithmetic(report.program->arithmetic);
  const bool is_default = &arithmetic == &graph::FindArithmetic("");
  const std::shared_ptr<const graph::Model> stored = model.stored_graph();
  if (stored == nullptr || (!is_default && arithmetic.target != "tflm")) return;
  const std::set<int> suspects = SuspectLayers(report);
  PointToCmsisFindings(*stored, suspects, report);
  if (is_default) PointToBatchPadding(*stored, suspects, report);
}

}  // namespace

std::vector<std::string> RuntimeWarnings(const Model& model, const Program& program) {
  const std::shared_ptr<const graph::Model> stored = model.stored_graph();
  if (stored == nullptr || stored->extension != ".tflite") return {};
  const std::string_view runtime = graph::FindArithmetic(program.arithmetic).target;
  if (runtime.empty()) return {};
  const bool micro = runtime == "tflm";
  CheckSubject subject;
  subject.tflite = tflite::ReadAgain(stored, subject.defects);
  std::vector<Finding> errors =
      RuntimeFindings(micro ? CpuRuntime::kMicro : CpuRuntime::kLite, subject, {});
  // A custom operator stops the simulation, and the device may well have it.
  std::erase_if(errors, [](const Finding& finding) {
    return finding.severity != kError || finding.op.starts_with("CUSTOM:");
  });
  if (errors.empty()) return {};
  const Finding& first = errors[0];
  return {fmt::format(
      "the runtime may refuse this model, or give wrong values: {}{}. `bittrue check --target {}` "
      "lists {}",
      first.layer && first.graph == 0 ? fmt::format("at layer {}, ", *first.layer) : "",
      first.message, program.target != "tflite" ? program.target : std::string(runtime),
      Counted(std::ssize(errors), "such error"))};
}

}  // namespace checks

void NoteMicroArithmetic(DiagnosedComparison& result) {
  const std::vector<Cause>& causes = result.diagnosis.causes;
  if (causes.size() != 1 || std::ranges::count(causes[0].runtimes, "tflm") == 0) return;
  result.comparison.notes.emplace_back(
      "The source matches in TFLite Micro's arithmetic (--arithmetic tflm), so the runtimes "
      "differ and the compiler is not at fault");
}

Target TfliteTarget() {
  return {
      .names = {"tflite", "tflm"},
      .runs_source_models = true,
      .options = {checks::kArenaOption, checks::kCustomOpOption},
      .is_default_for = [](const CheckSubject& subject) { return subject.tflite != nullptr; },
      .check_format = checks::CheckRuntimeVersion,
      .check = checks::CheckOnRuntime,
      .finding_ids =
          "arena-lower-bound arena-too-small cmsis-nn-16x8 cmsis-nn-activation cmsis-nn-compiler "
          "cmsis-nn-groups cmsis-nn-int4-depthwise cmsis-nn-lstm-state cmsis-nn-rank "
          "cmsis-nn-scratch-index cmsis-nn-softmax cmsis-nn-strided-1d cmsis-nn-svdf-state "
          "cmsis-nn-transpose "
          "cmsis-nn-transpose-conv cmsis-nn-wide-sum concatenation-activation custom-operator "
          "flex-operator "
          "litert-assumed-quantization litert-operand litert-operator litert-option "
          "litert-quantization litert-tensor "
          "litert-type "
          "memory-plan-count memory-plan-offset memory-plan-overlap pad-rank quantized-dimension "
          "runtime-too-old runtime-unknown runtime-version tflm-assumed-quantization "
          "tflm-assertion tflm-bias-type tflm-buffer-offset "
          "tflm-buffer-zero "
          "tflm-depth-multiplier tflm-dequantize-channels tflm-dynamic-operand tflm-hybrid "
          "tflm-needs-npu tflm-operand "
          "tflm-operator tflm-option tflm-placeholder-shape tflm-quantization tflm-rank "
          "tflm-relu6-scale "
          "tflm-resolver tflm-space-to-batch-padding tflm-type tflm-variable-data "
          "tflm-varying-shape tflm-zero-point",
      .runtime_warnings = checks::RuntimeWarnings,
      .point_to_findings = checks::PointToFindings,
      .input_reuse = MicroInputReuse,
      .suite =
          [](const std::string& name) {
            return std::optional(suite::TfliteSuite(
                name, name, name == "tflm" ? suite::Runtime::kMicro : suite::Runtime::kLite));
          },
      .name_known_faults = [](const Model&, const Model&,
                              DiagnosedComparison& result) { NoteMicroArithmetic(result); }};
}

}  // namespace bittrue
