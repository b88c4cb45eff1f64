// What an invalid graph means on LiteRT and on TFLite Micro, which each let some of it pass.
#include <cmath>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/check/rules.h"
#include "conformance/targets/tflite/runtimes.h"

namespace bittrue::checks {
namespace {

using enum CpuRuntime;
using enum Severity;

struct Weight {
  std::string_view ids;
  Severity severity;
  KernelRule when;  // Its `need` completes "LiteRT ...", and says why.
};

bool Always(const KernelCall& /*call*/) { return true; }

// What a NaN or an infinity becomes as an integer differs from one processor to the next.
bool HasFiniteScales(const KernelCall& call) {
  const auto is_finite = [](const graph::Tensor& tensor) {
    return std::ranges::all_of(tensor.info.quantization.channels,
                               [](const Affine& one) { return std::isfinite(one.scale); });
  };
  return call.AllActivations(is_finite) && is_finite(call.In(1));
}

bool InputsShareType(const KernelCall& call) {
  return std::ranges::all_of(call.DataInputs(),
                             [&](int input) { return TypeOf(call.In(input)) == call.type(); });
}

bool InputsJoin(const KernelCall& call) {
  const Shape& first = call.In(0).info.shape;
  const int rank = call.In(0).info.rank();
  return std::ranges::all_of(call.DataInputs(), [&](int input) {
    Shape shape = call.In(input).info.shape;
    const int axis = call.options().axis + (call.options().axis < 0 ? rank : 0);
    if (std::ssize(shape) == rank && axis >= 0 && axis < rank) shape[axis] = first[axis];
    return shape == first;
  });
}

// For a stored shape of the right size. Other kernels only count their output's elements, or work
// its shape out anew.
bool MindsOutputShape(const KernelCall& call) {
  if (call.Is("FULLY_CONNECTED")) return SizeAt(call.Out(), -1) != SizeAt(call.In(1), 0);
  if (call.Is("SOFTMAX")) {
    // It looks for the depth at the input's last axis, counted from the front.
    const int last = std::min(call.In(0).info.rank(), call.Out().info.rank()) - 1;
    return SizeAt(call.Out(), last) != SizeAt(call.In(0), -1);
  }
  if (call.Is("ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE EQUAL NOT_EQUAL GREATER "
              "GREATER_EQUAL LESS "
              "LESS_EQUAL LOGICAL_AND LOGICAL_OR FLOOR_DIV FLOOR_MOD PRELU")) {
    // Broadcasting aligns the last axes.
    const auto fits = [&](int axis) {
      return SizeAt(call.Out(), axis) ==
             std::max(SizeAt(call.In(0), axis), SizeAt(call.In(1), axis));
    };
    return call.In(0).info.shape != call.In(1).info.shape &&
           !std::ranges::all_of(std::array{-1, -2, -3, -4, -5, -6}, fits);
  }
  if (call.Is("SQUEEZE"))
    return call.Out().info.rank() <
           call.In(0).info.rank() - std::ranges::count(call.In(0).info.shape, 1);
  return call.Is(
      "AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CEIL "
      "CONCATENATION CONV_2D CUMSUM "
      "DEPTHWISE_CONV_2D DEPTH_TO_SPACE EXP EXPAND_DIMS FILL L2_NORMALIZATION L2_POOL_2D "
      "LOG_SOFTMAX MAX_POOL_2D MIRROR_PAD "
      "PACK PAD PADV2 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR ROUND SELECT_V2 SPACE_TO_BATCH_ND "
      "SPACE_TO_DEPTH "
      "STRIDED_SLICE SVDF TRANSPOSE TRANSPOSE_CONV");
}

bool KeepsElements(const KernelCall& call) {
  return call.Has(0) && call.In(0).unsupported.empty() && call.op().outputs.size() == 1 &&
         call.In(0).info.elements() == call.Out().info.elements();
}

// These kernels read their axes and sizes as int32, whatever the type. So that only does harm where
// the buffer is too short.
bool OnlyMistypesIndices(const KernelCall& call) {
  const std::vector<tflite::Defect> longer = call.Defects(tflite::Defect::kLongBuffer);
  return std::ranges::any_of(call.op().inputs, [&](int index) {
    if (index < 0) return false;
    const graph::Tensor& tensor = call.subgraph().tensors[index];
    const bool is_long = std::ranges::any_of(
        longer, [&](const tflite::Defect& one) { return one.place.index == index; });
    return &tensor != &call.Data() && IsConstant(tensor) &&
           (TypeOf(tensor) == "float32" || (is_long && SizeOf(tensor.info.type) < 4));
  });
}

constexpr std::string_view kComputesAnyway =
    "runs it all the same, so check that the results make sense";

constexpr Weight kWeights[] = {
    {"quantization-missing quantization-scale quantization-zero-point quantization-channels",
     kWarning,
     {kBoth, "", "", kComputesAnyway, HasFiniteScales}},
    {"output-shape",
     kWarning,
     {kLite, "", "", "recomputes the shape", [](const KernelCall& c) { return !c.Is("SLICE"); }}},
    {"output-shape", kError, {kLite, "SLICE", "", "refuses that", Always}},
    {"operand-shapes output-shape",
     kWarning,
     {kMicro, "RESHAPE", "", "uses only the stored shape", KeepsElements}},
    {"concatenation-rank concatenation-dimension",
     kWarning,
     {kLite, "", "", "recomputes the shape", InputsJoin}},
    {"output-shape",
     kError,
     {kMicro, "", "", "refuses the stored shape, or misplaces values by it", MindsOutputShape}},
    {"type-mismatch",
     kWarning,
     {kLite, kSetOutputType, "", "gives the output the input's type",
      [](const KernelCall& c) { return InputsShareType(c) && !c.IsOutputTypeReliedOn(); }}},
    {"type-mismatch",
     kWarning,
     {kLite, "LOGICAL_AND LOGICAL_OR", "bool", "makes the output bool", InputsShareType}},
    {"operand-shapes",
     kWarning,
     {kLite, "ARG_MAX ARG_MIN SHAPE", "", "takes the output's type from the options",
      [](const KernelCall& c) { return !IsOneOf(TypeOf(c.Out()), "none int16 int32 int64"); }}},
    {"operand-shapes",
     kWarning,
     {kBoth, "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND SPLIT TRANSPOSE", "", "reads it as int32",
      OnlyMistypesIndices}},
    {"surplus-operand", kWarning, {kLite, "CONCATENATION MIRROR_PAD", "", "ignores it", Always}},
    {"surplus-operand",
     kWarning,
     {kMicro,
      "ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D CONCATENATION DIV EQUAL FILL FLOOR FULLY_CONNECTED "
      "GREATER GREATER_EQUAL LESS "
      "LESS_EQUAL LOGICAL_AND LOGICAL_OR LOGISTIC MAXIMUM MAX_POOL_2D MINIMUM MIRROR_PAD NEG "
      "NOT_EQUAL PACK PRELU RELU "
      "RELU6 SPLIT SUB UNPACK",
      "", "ignores it", Always}},
};

// LiteRT hands the next operator the shape that it has worked out, whatever is stored.
void AddFaultsOfTrueShapes(const CheckSubject& subject, const CheckRequest& request,
                           CheckReport& report) {
  if (std::ranges::count(report.findings, "output-shape", &Finding::id) == 0) return;
  CheckReport anew;
  const auto shapes = Mapped(request.input_shapes, [](auto& shape) { return CheckedShape(shape); });
  CheckShapes(*subject.tflite, shapes, anew, Disputes::kInferredWins);
  for (const Finding& finding : anew.findings) {
    if (finding.id != "operand-shapes") continue;
    const bool is_known = std::ranges::any_of(report.findings, [&](const Finding& other) {
      return other.severity == kError && other.id != "output-shape" &&
             other.graph == finding.graph && other.layer == finding.layer;
    });
    if (!is_known) report.Add(finding);
  }
}

// Moves the finding to the severity that it has on the runtime.
void Weigh(CpuRuntime runtime, const CheckSubject& subject,
           const std::set<std::pair<int, int>>& refused, Finding& finding) {
  if (!finding.layer || refused.contains({finding.graph, *finding.layer})) return;
  const KernelCall call(runtime, subject, {*subject.tflite, finding.graph, *finding.layer});
  for (const auto& [ids, severity, when] : kWeights) {
    if (finding.severity == severity || !IsOneOf(finding.id, ids) || !when.Covers(call) ||
        !when.holds(call))
      continue;
    finding.severity = severity;
    finding.message += fmt::format(". {} {}", call.runtime_name(), when.need);
  }
}

// TFLite Micro hands the next operator the stored shape, even if the kernel that wrote it did not
// mind.
void AddFaultsOfStoredShapes(const CheckSubject& subject, const CheckRequest& request,
                             CheckReport& report) {
  if (std::ranges::none_of(report.findings, [](const Finding& finding) {
        return finding.id == "output-shape" && finding.severity == kWarning;
      }))
    return;
  CheckReport anew;
  const auto shapes = Mapped(request.input_shapes, [](auto& shape) { return CheckedShape(shape); });
  CheckShapes(*subject.tflite, shapes, anew, Disputes::kStoredWins);
  for (Finding& finding : anew.findings) {
    if (!IsOneOf(finding.id, "operand-shapes output-shape placeholder-shape")) continue;
    const bool is_known = std::ranges::any_of(report.findings, [&](const Finding& other) {
      return (other.severity == kError || other.id == finding.id) && other.graph == finding.graph &&
             other.layer == finding.layer;
    });
    if (is_known) continue;
    finding.message.insert(0, "with the stored shapes of its inputs, ");
    finding.advice =
        "Correct the stored shape of the earlier operator that has an output-shape warning.";
    if (finding.id == "placeholder-shape")
      std::tie(finding.id, finding.severity) = std::pair("tflm-placeholder-shape", kError);
    Weigh(kMicro, subject, {}, finding);
    if (finding.severity == kError) report.Add(finding);
  }
}

}  // namespace

void WeighForRuntime(CpuRuntime runtime, const CheckSubject& subject, const CheckRequest& request,
                     CheckReport& report) {
  if (runtime == kLite) AddFaultsOfTrueShapes(subject, request, report);
  // Where the runtime stops at an operator, the other findings there may say why.
  std::set<std::pair<int, int>> refused;
  for (Finding& finding : report.findings) {
    if (finding.id == "placeholder-shape" && runtime == kMicro) {
      finding.id = "tflm-placeholder-shape";
      finding.severity = kError;
      finding.message +=
          ". TFLite Micro keeps stored shapes, so it refuses the model or overruns the tensor";
    }
    if (finding.severity == kError && finding.layer && !IsOneOf(finding.id, kCommonFindingIds))
      refused.emplace(finding.graph, *finding.layer);
  }
  for (Finding& finding : report.findings) Weigh(runtime, subject, refused, finding);
  if (runtime == kMicro) AddFaultsOfStoredShapes(subject, request, report);
}

}  // namespace bittrue::checks
