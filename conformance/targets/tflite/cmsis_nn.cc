#include "conformance/targets/tflite/cmsis_nn.h"

#include <cmath>

#include "base/error.h"
#include "conformance/report/table.h"
#include "conformance/targets/tflite/cmsis_nn_shapes.h"

namespace bittrue::checks {
namespace {

enum class Effect {
  kWrongValues,  // With success status.
  kSimulated,    // The same, and the cmsis-nn arithmetic reproduces them.
  kLaterFrames,  // The same, from the second frame on.
  kStops,
};

struct CmsisRule {
  std::string_view id, operators, types;  // The types are those of the data. Empty for any.
  Effect effect;
  bool (*applies)(const Node&);
  std::string_view message, advice;
  // A note is for what is wrong only on some inputs, or with one compiler.
  Severity severity = Severity::kWarning;
};

constexpr std::string_view kBuildWithoutCmsis =
    "Build this operator from TFLite Micro's reference kernel.";

bool HasScalePerChannel(const Node& node) {
  return node.In(1).info.quantization.channels.size() > 1;
}

bool IsGroupedConvolution(const Node& node) {
  return SizeAt(node.In(1), 3) < SizeAt(node.In(0), 3);
}

// With the zero point at the type's lower end, RELU clamps nothing.
bool ActivationClamps(const Node& node) {
  using enum graph::Activation;
  const graph::Activation activation = node.options().activation;
  if (activation != kRelu && activation != kRelu6) return activation == kReluMinus1To1;
  const Affine output = AffineOf(node.Out());
  const Range type = RangeOf(node.Out().info.type);
  const auto steps_above = static_cast<float>(type.max - output.zero_point);
  return output.zero_point > type.min ||
         (activation == kRelu6 && std::round(6 / output.scale) < steps_above);
}

bool IsIdentityOfMatrix(const Node& node) {
  return node.Integers(1) == std::vector<int64_t>{0, 1} && SizeAt(node.In(0), 0) > 1 &&
         SizeAt(node.In(0), 1) > 1;
}

constexpr CmsisRule kCmsisRules[] = {
    {"cmsis-nn-strided-1d", "CONV_2D DEPTHWISE_CONV_2D", "int8", Effect::kWrongValues,
     [](const Node& n) { return RowKernelOutcome(n) == RowOutcome::kWrongEnd; },
     "with CMSIS-NN on Helium, this strided one-dimensional convolution gets its last columns "
     "wrong without an error. Builds without Helium are right",
     "Pad the input with a PAD layer, so that VALID windows end exactly at its last column."},
    {"cmsis-nn-strided-1d", "CONV_2D DEPTHWISE_CONV_2D", "int8", Effect::kStops,
     [](const Node& n) { return RowKernelOutcome(n) == RowOutcome::kFails; },
     "with CMSIS-NN on Helium, this strided one-dimensional convolution fails, since no window "
     "reaches the input's last two columns. It aborts, or with NDEBUG leaves its output "
     "unwritten. Builds without Helium are right",
     "Cut the unused columns off the input."},
    {"cmsis-nn-transpose-conv", "TRANSPOSE_CONV", "int8", Effect::kWrongValues, DisplacesRows,
     "with CMSIS-NN, with or without Helium, rows come out displaced without an error, since the "
     "top padding is no multiple of the vertical stride. That is so from release 7.0.0 until "
     "commit 4a8f5b5d",
     "Update CMSIS-NN to commit 4a8f5b5d of July 2026, or later."},
    {"cmsis-nn-transpose-conv", "TRANSPOSE_CONV", "int8", Effect::kWrongValues, OverrunsRowBuffer,
     "with CMSIS-NN, with or without Helium, it writes past its scratch buffer without an error, "
     "since the horizontal stride exceeds both the kernel's width and the vertical stride",
     "Widen the kernel to the stride with zero weights, or use the reference kernel."},
    {"cmsis-nn-transpose-conv", "TRANSPOSE_CONV", "int8", Effect::kWrongValues, OutgrowsRowBuffer,
     "with CMSIS-NN, with or without Helium, its last rows or columns are wrong without an error, "
     "since a side of the output exceeds (input - 1) x stride + max(kernel, stride)",
     "Remove the output padding, or use the reference kernel."},
    {"cmsis-nn-activation", "TRANSPOSE_CONV", "int8 int16", Effect::kSimulated, ActivationClamps,
     "with CMSIS-NN, with or without Helium, its fused activation is ignored without an error",
     "Make the activation a layer of its own."},
    {"cmsis-nn-int4-depthwise", "DEPTHWISE_CONV_2D", "int8", Effect::kWrongValues, MisreadsNibbles,
     "with CMSIS-NN, with or without Helium, these int4 weights are misread without an error: the "
     "input has an odd number of channels, and the layer a depth multiplier, or padding together "
     "with dilation or a batch",
     "Use int8 weights, or an even number of channels."},
    {"cmsis-nn-compiler", "DEPTHWISE_CONV_2D", "int8", Effect::kWrongValues,
     [](const Node& n) {
       return n.In(1).was_int4 && TakesFastDepthwiseKernel(n) && SizeAt(n.Out(), 3) > 1;
     },
     "with CMSIS-NN on Helium, GCC 12.2 miscompiles the kernel for these int4 weights, and odd "
     "channels are wrong without an error. Clang 14 and builds without Helium are right",
     "Build CMSIS-NN with Clang, or compare this layer on the device.", Severity::kNote},
    {"cmsis-nn-groups", "CONV_2D", "int8 int16", Effect::kWrongValues,
     [](const Node& n) {
       return IsGroupedConvolution(n) && (n.In(1).was_int4 || TypeOf(n.In(0)) == "int16");
     },
     "with CMSIS-NN, with or without Helium, a grouped convolution with int4 weights or int16 "
     "values is wrong without an error",
     "Use int8 for both, or split it into one convolution for each group."},
    {"cmsis-nn-16x8", "FULLY_CONNECTED", "int16", Effect::kStops, HasScalePerChannel,
     "with CMSIS-NN, with or without Helium, AllocateTensors() refuses a 16x8 FULLY_CONNECTED with "
     "per-channel weights",
     "Convert with _experimental_disable_per_channel_quantization_for_dense_layers = True."},
    {"cmsis-nn-16x8", "FULLY_CONNECTED DEPTHWISE_CONV_2D", "int16", Effect::kWrongValues,
     [](const Node& n) {
       return TypeOf(n.In(2)) == "int32" && !(n.Is("FULLY_CONNECTED") && HasScalePerChannel(n));
     },
     "with CMSIS-NN, with or without Helium, this int32 bias is read as int64, which gives wrong "
     "values without an error",
     "Use an int64 bias."},
    {"cmsis-nn-16x8", "TRANSPOSE_CONV", "int16", Effect::kStops,
     [](const Node& n) { return !n.Has(3); },
     "with CMSIS-NN, with or without Helium, a 16x8 TRANSPOSE_CONV without a bias crashes",
     "Give it a bias of zeros."},
    {"cmsis-nn-wide-sum", "CONV_2D", "int16", Effect::kWrongValues,
     [](const Node& n) { return TypeOf(n.In(2)) == "int64" && LastPixelMayWrap(n); },
     "with CMSIS-NN and without Helium, the last of this odd number of pixels is summed in 32 "
     "bits, which large inputs overflow without an error",
     kBuildWithoutCmsis, Severity::kNote},
    {"cmsis-nn-rank", "PAD PADV2", "int8", Effect::kWrongValues,
     [](const Node& n) { return n.Out().info.rank() == 5 && SizeAt(n.Out(), 0) > 1; },
     "with CMSIS-NN, with or without Helium, only the last four axes of this 5-D tensor are "
     "handled, without an error",
     "Merge neighbouring axes with a RESHAPE before it, and restore them with another after it."},
    {"cmsis-nn-rank", "TRANSPOSE", "int8", Effect::kWrongValues,
     [](const Node& n) { return n.In(0).info.rank() == 5; },
     "with CMSIS-NN, with or without Helium, a 5-D TRANSPOSE leaves its output unwritten, without "
     "an error",
     "Merge neighbouring axes with a RESHAPE before it, and restore them with another after it."},
    {"cmsis-nn-rank", "FULLY_CONNECTED MAXIMUM MINIMUM", "", Effect::kStops,
     [](const Node& n) { return n.Out().info.rank() > 4; },
     "with CMSIS-NN, with or without Helium, an assertion aborts at an output of more than four "
     "axes",
     "Merge neighbouring axes with a RESHAPE before it, and restore them with another after it."},
    {"cmsis-nn-rank", "FULLY_CONNECTED", "", Effect::kStops,
     [](const Node& n) { return n.Out().info.rank() == 1; },
     "with CMSIS-NN, with or without Helium, an assertion aborts at an output of one axis",
     "Give its input a batch axis."},
    {"cmsis-nn-rank", "BATCH_MATMUL", "", Effect::kStops,
     [](const Node& n) { return n.Out().info.rank() > 4; },
     "with CMSIS-NN, with or without Helium, AllocateTensors() refuses more than four axes",
     "Merge the batch axes with a RESHAPE before it, and restore them with another after it."},
    {"cmsis-nn-softmax", "SOFTMAX", "int16", Effect::kWrongValues,
     [](const Node& n) { return SizeAt(n.Out(), -1) == 1; },
     "with CMSIS-NN, with or without Helium, the probability 1 of a single class wraps to -1",
     "Remove this layer, whose result is constant."},
    // From a sum of 512 on, the last shift is by more than a word.
    {"cmsis-nn-softmax", "SOFTMAX", "int8", Effect::kWrongValues,
     [](const Node& n) { return SizeAt(n.Out(), -1) >= 512 && TypeOf(n.Out()) == "int8"; },
     "with CMSIS-NN, a softmax over 512 or more classes is wrong if their scores are nearly "
     "equal. TFLite Micro's own kernel then aborts",
     "Check that no real input gives such flat scores.", Severity::kNote},
    {"cmsis-nn-transpose", "TRANSPOSE", "int8", Effect::kWrongValues, IsIdentityOfMatrix,
     "with CMSIS-NN, with or without Helium, a matrix is transposed even by the permutation "
     "[0, 1], without an error",
     "Remove this layer, which changes nothing."},
    {"cmsis-nn-scratch-index", "FULLY_CONNECTED", "int8", Effect::kStops, FailsScratchAssertion,
     "with CMSIS-NN, with or without Helium, an assertion aborts at a FULLY_CONNECTED with one "
     "weight scale, three or four output axes and a depth that is a multiple of 4, unless earlier "
     "layers have asked for four scratch buffers. Here they may not have",
     "Build with NDEBUG, or quantise the weights per channel."},
    {"cmsis-nn-lstm-state", "UNIDIRECTIONAL_SEQUENCE_LSTM", "int8 int16", Effect::kLaterFrames,
     [](const Node&) { return true; },
     "with CMSIS-NN, with or without Helium, the LSTM's state starts afresh at every Invoke(). A "
     "model that streams is right on its first frame only",
     "If the state must carry over, build this operator from TFLite Micro's reference kernel.",
     Severity::kNote},
    {"cmsis-nn-svdf-state", "SVDF", "int8", Effect::kSimulated,
     [](const Node& n) { return TypeOf(n.In(4)) == "int8"; },
     "with CMSIS-NN, with or without Helium, a value too large for this int8 state wraps round, "
     "where the reference kernel saturates",
     kBuildWithoutCmsis, Severity::kNote},
};

bool Meets(const Node& node, const CmsisRule& rule) {
  return node.Is(rule.operators) &&
         (rule.types.empty() || IsOneOf(TypeOf(node.Data()), rule.types)) && rule.applies(node);
}

bool CouldExplain(const CmsisRule& rule, const Layer& layer, bool is_suspect,
                  const ComparisonReport& report) {
  if (rule.effect == Effect::kStops) return !report.account.failures.empty();
  if (rule.effect == Effect::kWrongValues) return is_suspect;
  return is_suspect && layer.defect.empty() &&
         (rule.effect == Effect::kSimulated || report.frames > 1);
}

}  // namespace

std::vector<Finding> CmsisFindings(const Node& node) {
  std::vector<Finding> findings;
  for (const CmsisRule& rule : kCmsisRules) {
    if (!Meets(node, rule)) continue;
    findings.push_back(
        {std::string(rule.id), rule.severity, std::string(rule.message), std::string(rule.advice)});
  }
  return findings;
}

void PointToCmsisFindings(const graph::Model& model, const std::set<int>& suspects,
                          ComparisonReport& report) {
  for (const CmsisRule& rule : kCmsisRules) {
    std::vector<int> indices;
    for (const Layer& layer : report.program->layers) {
      const Node node(model, 0, layer.index);
      if (CouldExplain(rule, layer, suspects.contains(layer.index), report) && node.IsReadable() &&
          Meets(node, rule))
        indices.push_back(layer.index);
    }
    if (indices.empty()) continue;
    if (rule.effect == Effect::kWrongValues)
      report.foretold_layers.insert(indices.begin(), indices.end());
    report.notes.push_back(fmt::format(
        "On a Cortex-M, {} may have met a known defect ({} in `bittrue check --target tflm`): {}",
        FormatRanges("layer", indices), rule.id, rule.message));
  }
}

}  // namespace bittrue::checks
