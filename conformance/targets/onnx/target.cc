#include "conformance/targets/onnx/target.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/check/rules.h"
#include "formats/onnx/reader.h"
#include "sim/description.h"
#include "sim/onnx/onnx_model.h"
#include "sim/unsupported.h"

namespace bittrue {
namespace checks {
namespace {

bool IsOnnx(const CheckSubject& subject) {
  return subject.stream && onnx::IsModel(*subject.stream);
}

void ReportAt(const Layer& layer, Finding finding, CheckReport& report) {
  finding.layer = layer.index;
  finding.op = layer.op;
  report.Add(std::move(finding));
}

// Null, and the report says why, if its nodes do not fit each other.
std::shared_ptr<const Program> Lowered(const CheckSubject& subject, const CheckRequest& request,
                                       CheckReport& report) {
  api::ModelOptions options{request.model};
  options.input_shapes = request.input_shapes;
  const std::unique_ptr<Model> model = onnx::MakeModel(subject.stream, options);
  try {
    return model->Compile({.marks_unsupported = true});
  } catch (const Error& error) {
    const std::string cause =
        error.place().empty() ? error.cause() : error.place() + ": " + error.cause();
    if (error.kind() == Error::Kind::kUnsupported || limits::IsExcess(error)) {
      report.unchecked.push_back("the nodes' operands: " + cause);
    } else {
      report.Add(
          {"invalid-operands", Severity::kError, cause, "Export or quantise the model again."});
    }
    return nullptr;
  }
}

void CheckInputs(const graph::Subgraph& graph, const CheckRequest& request, CheckReport& report) {
  for (const int tensor : graph.inputs) {
    const graph::Tensor& input = graph.tensors[tensor];
    if (!request.input_shapes.empty() || std::ranges::count(input.dynamic, true) == 0) continue;
    report.Add({"open-input-shape", Severity::kNote,
                fmt::format("the input '{}' has open sizes, and was checked as {}", input.info.name,
                            ToString(input.info.shape)),
                "Give --input-shape to check another shape."});
  }
}

// A mask may hold infinities.
void CheckConstants(const Program& program, const Layer& layer, CheckReport& report) {
  for (const TensorId id : layer.inputs) {
    const ProgramTensor& tensor = program.tensors[id];
    if (tensor.storage != Storage::kConstant || tensor.info.type != ElementType::kFloat32) continue;
    const std::span values(reinterpret_cast<const float*>(tensor.data.data()),
                           tensor.data.size() / sizeof(float));
    if (std::ranges::none_of(
            values, [&](float x) { return std::isnan(x) || (layer.macs > 0 && std::isinf(x)); }))
      continue;
    ReportAt(layer,
             {"non-finite-constant", Severity::kWarning,
              fmt::format("the constant '{}' holds NaN or infinity", tensor.info.name),
              "Look for a diverged training run, or a fault in the export."},
             report);
  }
}

void CheckModel(const CheckSubject& subject, const CheckRequest& request, CheckReport& report) {
  if (!IsOnnx(subject)) return;
  report.files = subject.stream->files;
  CheckInputs(subject.stream->subgraphs[0], request, report);
  const std::shared_ptr<const Program> program = Lowered(subject, request, report);
  if (!program) return;
  for (const Layer& layer : program->layers) {
    CheckConstants(*program, layer, report);
    if (layer.basis != Basis::kUnsupported) continue;
    ReportAt(layer,
             {"not-simulated", Severity::kNote, layer.not_simulated,
              "Nothing, for deployment. `run` stops at this layer; `compare` continues past it if "
              "you dump its output."},
             report);
  }
  if (program->stops_at)
    report.unchecked.push_back(fmt::format("the operands of {}, and of what depends on it",
                                           Describe(program->layers[*program->stops_at])));
}

void CheckOnCpu(const CheckSubject& subject, const CheckRequest& request, CheckReport& report) {
  Require(IsOnnx(subject), "expected an ONNX model for the target {}", report.target);
  CheckReport reported_already;
  const std::shared_ptr<const Program> marked = Lowered(subject, request, reported_already);
  if (!marked) return;
  const Session session(SkipUnknownLayers(marked, {}, 1));
  std::vector<AccumulatorBound> bounds;
  for (const Layer& layer : session.program().layers) {
    const bool dequantizes = std::ranges::count(layer.parts, "DequantizeLinear") > 0;
    report.placement.push_back({layer.index, layer.op, "CPU", {}, Join(layer.parts, ", ")});
    if (layer.describe)
      bounds.push_back(
          {layer.index, layer.op, LargestSum(*layer.describe(session).convolution()), INT32_MAX});
    if (!dequantizes || layer.macs == 0 || !layer.unmodelled) continue;
    ReportAt(layer,
             {"onnx-float-layer", Severity::kWarning,
              "its input is quantised, but ONNX Runtime sums its products in float32, which is "
              "slower and not exact",
              "Use uint8 activations: with int8, a tensor that has two readers keeps the nodes on "
              "both sides in float32. "
              "16-bit and transposed convolutions always stay so."},
             report);
  }
  ReportAccumulators(std::move(bounds), report);
}

}  // namespace
}  // namespace checks

Target OnnxTarget() {
  return {.names = {"onnx"},
          .runs_source_models = true,
          .is_default_for = checks::IsOnnx,
          .check_format = checks::CheckModel,
          .check = checks::CheckOnCpu,
          .finding_ids = "onnx-float-layer"};
}

}  // namespace bittrue
