// Quantisation that is missing, absurd, or at odds with that of the other operands.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "conformance/check/rules.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using graph::Tensor;

constexpr const char* kCalibrate =
    "Quantise again with a representative data set that reaches this layer.";

// Returns whether the tensor's scales can be computed with.
bool CheckTensor(const Node& node, const Tensor& tensor, bool needed, CheckReport& report) {
  if (!HasNarrowType(tensor) || !tensor.unsupported.empty()) return false;
  const TensorInfo& info = tensor.info;
  const std::vector<Affine>& channels = info.quantization.channels;
  const size_t before = report.findings.size();
  const Severity severity = needed ? kError : kWarning;
  if (channels.empty() && needed) {
    node.Report(
        report,
        {"quantization-missing", kError,
         fmt::format(
             "'{}' is {} but has no quantisation, and this operator computes with its scale",
             info.name, TypeOf(tensor)),
         kCalibrate, "no scale", "a scale and a zero point"});
  }
  const bool per_channel = channels.size() > 1;
  const int axis = info.quantization.axis;
  if (per_channel &&
      (axis < 0 || axis >= info.rank() || info.shape[axis] != std::ssize(channels))) {
    node.Report(report, {"quantization-channels", kError,
                         fmt::format("'{}' ({}) has {} scales along axis {}", info.name,
                                     ToString(info.shape), channels.size(), axis),
                         "Give it one scale, or one for each channel.",
                         std::to_string(channels.size()), "1, or the size of that axis"});
  }
  // A pruned channel may have the scale 0.
  const auto bad_scale = std::find_if(channels.begin(), channels.end(), [&](const Affine& affine) {
    return !std::isfinite(affine.scale) || affine.scale < 0 || (affine.scale == 0 && !per_channel);
  });
  if (bad_scale != channels.end()) {
    node.Report(report,
                {"quantization-scale", severity,
                 fmt::format("'{}' has the quantisation scale {:g}", info.name, bad_scale->scale),
                 kCalibrate, fmt::format("{:g}", bad_scale->scale), "finite and above 0"});
  }
  const Range range = RangeOf(info.type);
  const auto bad_zero = std::ranges::find_if(
      channels, [&](const Affine& affine) { return !range.Contains(affine.zero_point); });
  if (bad_zero != channels.end()) {
    node.Report(report, {"quantization-zero-point", severity,
                         fmt::format("'{}' has the zero point {}, which {} cannot hold", info.name,
                                     bad_zero->zero_point, TypeOf(tensor)),
                         "Convert again. Between uint8 and int8 a zero point moves by 128.",
                         std::to_string(bad_zero->zero_point),
                         fmt::format("{} to {}", range.min, range.max)});
  }
  return !channels.empty() && report.findings.size() == before;
}

// The largest factor by which the operator rescales, and the power of two that it must stay below.
std::pair<double, int> LargestMultiplier(const Node& node) {
  const double input = AffineOf(node.Data()).scale;
  const double output = AffineOf(node.Out()).scale;
  double second = 0;
  for (const Affine& channel : node.In(1).info.quantization.channels)
    second = std::max<double>(second, channel.scale);
  if (node.HasWeights() || node.Is("MUL BATCH_MATMUL")) return {input * second / output, 30};
  // Operands are shifted left by 20 bits, or int16 by 15, and their sum may only be scaled down.
  if (node.Is("ADD SUB"))
    return {std::max(input, second) / output, TypeOf(node.Data()) == "int16" ? 14 : 19};
  if (node.Is("QUANTIZE RELU RELU6 LEAKY_RELU PRELU ABS")) return {input / output, 30};
  return {0, 30};
}

void CheckMultiplier(const Node& node, CheckReport& report) {
  const auto [multiplier, bits] = LargestMultiplier(node);
  const std::string value = fmt::format("{:.3g}", multiplier);
  if (multiplier >= std::ldexp(1, bits)) {
    node.Report(report,
                {"quantization-multiplier", kError,
                 fmt::format("the output scale {:g} is far too small: it needs a multiplier of {}, "
                             "on which runtimes abort or overflow a shift",
                             AffineOf(node.Out()).scale, value),
                 kCalibrate, value, fmt::format("below 2^{}", bits)});
  } else if (multiplier > 0 && multiplier < 0x1p-32) {
    node.Report(
        report,
        {"quantization-multiplier", kWarning,
         fmt::format(
             "the scales ask for a multiplier of {}, which rounds to 0, so the output is constant",
             value),
         kCalibrate, value, "at least 2^-32"});
  }
}

void CheckBiasScale(const Node& node, CheckReport& report) {
  const std::vector<Affine>& weights = node.In(1).info.quantization.channels;
  const std::vector<Affine>& bias = node.In(node.bias_input()).info.quantization.channels;
  const double input = AffineOf(node.Data()).scale;
  // On a layer with one multiplier, TFLite refuses a difference above 2% of an output step.
  const bool one_multiplier =
      weights.size() == 1 && (node.Is("FULLY_CONNECTED") || TypeOf(node.Data()) == "uint8");
  for (size_t channel = 0; channel < std::max(weights.size(), bias.size()) && !bias.empty();
       ++channel) {
    const double expected = input * weights[channel % weights.size()].scale;
    const double found = bias[channel % bias.size()].scale;
    const double difference = std::abs(found - expected);
    if (difference <= 1e-3 * expected || expected < 0x1p-126) continue;
    const bool refused = one_multiplier && !(difference <= 0.02 * AffineOf(node.Out()).scale);
    return node.Report(
        report,
        {"bias-scale", refused ? kError : kWarning,
         fmt::format(
             "the bias scale of channel {} is {:g}, but input scale x weight scale is {:g}. {}",
             channel, found, expected,
             refused ? "TFLite refuses that"
                     : "Kernels ignore the bias scale, so the bias is not what the model says"),
         "Quantise the bias again, with input scale x weight scale.", fmt::format("{:g}", found),
         fmt::format("{:g}", expected)});
  }
}

void CheckBiasType(const Node& node, CheckReport& report) {
  const std::string type = TypeOf(node.In(node.bias_input()));
  if (TypeOf(node.Data()) != "int16" || !IsOneOf(type, "int32 int64") ||
      (type == "int32") == node.options().int32_bias)
    return;
  node.Report(report, {"bias-type", kWarning,
                       fmt::format("the bias is {}, but quantized_bias_type says otherwise, so "
                                   "TensorFlow's reference kernels misread it without an error",
                                   type),
                       "Set quantized_bias_type to the bias's type, or use an int64 bias.", type,
                       type == "int32" ? "int64" : "int32"});
}

void CheckJoinedScales(const Node& node, CheckReport& report) {
  const Affine output = AffineOf(node.Out());
  for (const int input : node.DataInputs()) {
    const Affine affine = AffineOf(node.In(input));
    if (affine == output) continue;
    const auto spell = [](Affine a) {
      return fmt::format("scale {:g}, zero point {}", a.scale, a.zero_point);
    };
    return node.Report(
        report,
        {"concatenation-quantization", kError,
         fmt::format(
             "input {} ({}) is not quantised as the output is, which int8 concatenation requires",
             input, spell(affine)),
         "Insert a QUANTIZE before that input.", spell(affine), spell(output)});
  }
}

}  // namespace

bool ComputesWithScales(const Node& node) {
  if (node.Is("ADD SUB MUL ABS") && TypeOf(node.Data()) == "int16") {
    // These also have kernels for plain integers.
    return std::ranges::any_of(node.Activations(),
                               [](const Tensor* tensor) { return tensor->info.quantized(); });
  }
  return node.HasWeights() ||
         node.Is(
             "ADD SUB MUL DIV ABS SQUARED_DIFFERENCE BATCH_MATMUL QUANTIZE DEQUANTIZE SOFTMAX "
             "LOG_SOFTMAX LOGISTIC TANH HARD_SWISH GELU ELU EXP LOG RSQRT PRELU LEAKY_RELU RELU "
             "RELU6 RELU_0_TO_1 RELU_N1_TO_1 L2_NORMALIZATION SVDF UNIDIRECTIONAL_SEQUENCE_LSTM");
}

void CheckQuantization(const Node& node, CheckReport& report) {
  if (node.IsCustom()) return;
  const bool needed = ComputesWithScales(node);
  bool usable = true;
  std::vector<const Tensor*> tensors = node.Activations();
  if (node.HasWeights() || node.Is("PRELU")) tensors.push_back(&node.In(1));
  std::set<const Tensor*> seen;
  for (const Tensor* tensor : tensors) {
    if (seen.insert(tensor).second) usable = CheckTensor(node, *tensor, needed, report) && usable;
  }
  if (!usable) return;
  CheckMultiplier(node, report);
  if (node.HasWeights()) {
    CheckBiasScale(node, report);
    CheckBiasType(node, report);
  }
  if (node.Is("CONCATENATION") && TypeOf(node.Out()) == "int8") CheckJoinedScales(node, report);
}

}  // namespace bittrue::checks
