// What the kernels of LiteRT and TFLite Micro ask of scales and zero points.
#include <cmath>

#include "conformance/targets/tflite/kernel.h"

namespace bittrue::checks {
namespace {

using enum CpuRuntime;
using Call = const KernelCall&;
using graph::Tensor;

bool AreCentred(Call call) {
  return call.AllActivations([&](const Tensor& one) { return call.Seen(one).zero_point == 0; });
}

bool AreAlike(Call call) {
  return call.AllActivations([&](const Tensor& one) { return call.Seen(one) == call.output(); });
}

bool AreAlikeForPooling(Call call) {
  return std::abs(call.input().scale - call.output().scale) <= 1e-6 &&
         call.input().zero_point == call.output().zero_point;
}

bool AreAllQuantized(Call call) {
  return call.AllActivations([&](const Tensor& one) { return call.IsQuantized(one); });
}

bool FitsType(Call call, const Tensor& tensor) {
  return !HasNarrowType(tensor) || RangeOf(tensor.info.type).Contains(call.Seen(tensor).zero_point);
}

bool ZeroPointsFit(Call call) {
  return call.AllActivations([&](const Tensor& one) { return FitsType(call, one); });
}

bool OutputIsNear(Call call, double scale, int32_t zero_point) {
  return std::abs(call.output().scale - scale) <= 1e-3 * scale &&
         call.output().zero_point == zero_point;
}

// Within a thousandth in the exponent, as the kernels round it.
std::optional<double> PowerOfTwo(double scale) {
  const double exponent = std::log2(scale);
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3)) return {};
  return std::round(exponent);
}

bool HasSoftmaxOutput(Call call) {
  const std::string output = TypeOf(call.Out());
  if (call.type() == "int16") return OutputIsNear(call, 0x1p-15, 0);
  if (call.On(kLite)) return output != "int8" || OutputIsNear(call, 0x1p-8, -128);
  return output == "int16" ? OutputIsNear(call, 0x1p-16, -32768)
                           : call.output() == Affine{0x1p-8F, -128};
}

// The fixed-point kernels scale differences up by 2^26, and abort unless that enlarges them.
bool HasSoftmaxGain(Call call) {
  const double beta = call.Is("SOFTMAX") ? call.options().beta : 1;
  return beta * call.input().scale * 0x1p26 > 1;
}

bool IsFraction(double multiplier) { return multiplier > 0 && multiplier < 1; }

// Operands are shifted left by 20 bits, or int16 by 15, and may then only be scaled down.
bool HasSumMultipliers(Call call) {
  if (call.type() == "int16" && call.On(kLite) && !call.IsQuantized(call.In(0)) &&
      !call.IsQuantized(call.Out()))
    return true;  // Plain integers.
  const double first = call.Seen(call.In(0)).scale, second = call.Seen(call.In(1)).scale;
  const double common = 2 * std::max(first, second);
  return IsFraction(first / common) && IsFraction(second / common) &&
         IsFraction(common / (call.type() == "int16" ? 0x1p15 : 0x1p20) / call.output().scale);
}

// With pot_scale_int16 and three powers of two, the kernel only shifts one operand right.
bool HasSumShifts(Call call) {
  const auto first = PowerOfTwo(call.Seen(call.In(0)).scale);
  const auto second = PowerOfTwo(call.Seen(call.In(1)).scale);
  const auto output = PowerOfTwo(call.output().scale);
  if (!call.options().power_of_two || !first || !second || !output) return true;
  return std::max(*first, *second) == *output;
}

// That kernel does not broadcast in an ADD.
bool ShiftsEqualSizes(Call call) {
  return !call.options().power_of_two || call.In(0).info.elements() == call.In(1).info.elements() ||
         !call.AllActivations([&](const graph::Tensor& one) {
           return PowerOfTwo(call.Seen(one).scale).has_value();
         });
}

bool HasComparableScales(Call call) {
  return IsFraction(call.Seen(call.In(0)).scale) && IsFraction(call.Seen(call.In(1)).scale);
}

bool HasCentredWeights(Call call) {
  const std::vector<Affine>& channels = call.In(1).info.quantization.channels;
  return TypeOf(call.In(1)) == "uint8" ||
         std::ranges::all_of(channels, [](const Affine& one) { return one.zero_point == 0; });
}

bool HasScalesByChannel(Call call) {
  const TensorInfo& weights = call.In(1).info;
  const auto count = std::ssize(weights.quantization.channels);
  return count <= 1 ||
         (count == SizeAt(call.In(1), call.channel_axis()) &&
          count == SizeAt(call.In(1), weights.quantization.axis) &&
          (weights.quantization.axis == 0 || call.On(kMicro) || !call.Is("FULLY_CONNECTED")));
}

bool HasOneMultiplier(Call call) {
  return call.Is("FULLY_CONNECTED") ? call.In(1).info.quantization.channels.size() <= 1
                                    : call.type() == "uint8";
}

bool HasBiasScale(Call call) {
  const double product = double{call.input().scale} * call.Seen(call.In(1)).scale;
  if (!HasOneMultiplier(call)) return true;
  if (!(product >= 0)) return false;
  const double difference = std::abs(product - call.Seen(call.In(call.bias_input())).scale);
  return !call.Has(call.bias_input()) || difference / call.output().scale <= 0.02;
}

// The ends of a fused activation are quantised, and must fit 32 bits.
bool HasActivationRange(Call call) {
  using enum graph::Activation;
  const graph::Activation activation = call.options().activation;
  if (activation != kRelu && activation != kRelu6 && activation != kReluMinus1To1) return true;
  const double end = activation == kRelu ? 0 : activation == kRelu6 ? 6 : 1;
  if (call.type() == "int16" && !call.HasWeights() && !call.IsQuantized(call.Out())) return true;
  return std::abs(end / call.output().scale) <= INT32_MAX;
}

bool HasHardSwishGain(Call call) {
  const double gain = call.input().scale / 128.0 / call.output().scale;
  return !std::isfinite(gain) || std::abs(gain) < 1;
}

bool HasRelu6End(Call call) {
  const double six = 6.0 / call.input().scale + call.input().zero_point;
  const Range range = RangeOf(call.Data().info.type);
  return !std::isfinite(six) || std::abs(six) > INT32_MAX || six >= static_cast<double>(range.min);
}

constexpr std::string_view kQuantized = "int8 uint8 int16";
constexpr std::string_view kWeighted = "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED";
constexpr std::string_view kAlike = "its inputs and outputs quantised alike";

constexpr KernelRule kScaleRules[] = {
    {kLite,
     "ABS ADD BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D EXP "
     "EXPAND_DIMS FILL FULLY_CONNECTED LEAKY_RELU LOG LOGISTIC MEAN MIRROR_PAD MUL REDUCE_MAX "
     "REDUCE_MIN REDUCE_PROD RELU RELU6 RSQRT SOFTMAX SPACE_TO_BATCH_ND SQRT SUB SUM TANH "
     "TRANSPOSE_CONV",
     "int16", "the zero point 0 for int16",
     [](Call c) { return AreCentred(c) || (c.Is("MUL") && TypeOf(c.Out()) != "int16"); }},
    {kLite, "DEQUANTIZE", "int16", "the zero point 0 for int16", AreCentred},
    {kLite, "QUANTIZE", "int16", "the zero point 0 from int16 to int16",
     [](Call c) { return TypeOf(c.Out()) != "int16" || AreCentred(c); }},
    {kMicro,
     "ABS BATCH_MATMUL CONCATENATION LOGISTIC MUL RELU RSQRT SOFTMAX SQUARED_DIFFERENCE TANH",
     "int16", "the zero point 0 for int16", AreCentred},
    {kLite, "SUB SQUARED_DIFFERENCE", kQuantized, "zero points that its types can hold",
     ZeroPointsFit},
    {kMicro, "SQUARED_DIFFERENCE", kQuantized, "zero points that its types can hold",
     ZeroPointsFit},
    {kBoth, "PAD PADV2", kQuantized, "a zero point that its type can hold, to pad with",
     [](Call c) {
       return c.Has(2) || FitsType(c, c.Out()) || (c.On(kMicro) && c.type() != "int8");
     }},

    {kLite,
     "BATCH_TO_SPACE_ND EXPAND_DIMS FILL MIRROR_PAD PACK REDUCE_MAX REDUCE_MIN SPACE_TO_BATCH_ND "
     "UNPACK",
     kQuantized, kAlike, AreAlike},
    {kMicro, "ADD_N", "int8", "its inputs quantised alike",
     [](Call c) {
       return c.AllActivations(
           [&](const Tensor& one) { return &one == &c.Out() || c.Seen(one) == c.input(); });
     }},
    {kMicro, "REDUCE_MAX REDUCE_MIN", kQuantized, kAlike, AreAlike},
    {kBoth, "CONCATENATION", "int8", kAlike, AreAlike},
    {kMicro, "AVERAGE_POOL_2D MAX_POOL_2D", kQuantized, kAlike, AreAlikeForPooling},
    {kBoth, "PADV2", kQuantized, "its pad value quantised as its output",
     [](Call c) {
       return !c.Has(2) || c.Seen(c.In(2)) == c.output() || (c.On(kMicro) && c.type() != "int8");
     }},

    {kBoth, "QUANTIZE", "", "a quantised output", [](Call c) { return c.IsQuantized(c.Out()); }},
    {kMicro, "QUANTIZE", "", "an output with one scale",
     [](Call c) { return c.Out().info.quantization.channels.size() <= 1; }},
    {kBoth, "ABS LOG RSQRT SQRT", kQuantized, "a quantised input and output",
     [](Call c) {
       return AreAllQuantized(c) ||
              (c.Is("ABS") && c.type() == "int16" && !c.IsQuantized(c.Data()));
     }},
    {kMicro, "ADD SUB DIV", "int32", "int32 data without quantisation",
     [](Call c) { return !c.IsQuantized(c.In(0)) && !c.IsQuantized(c.In(1)); }},

    {kBoth, "SOFTMAX", kQuantized,
     "an output that spans 0 to 1: the scale 1/256 and zero point -128 for int8, and 2^-15 and 0 "
     "for int16",
     HasSoftmaxOutput},
    {kMicro, "SOFTMAX LOG_SOFTMAX", "int8", "beta x its input scale to be above 2^-26",
     HasSoftmaxGain},
    // Its optimised kernel goes on, and gives every class the same score.
    {kLite, "SOFTMAX", "int8 uint8", "its options, without which beta is 0",
     [](Call c) { return c.IsFreeOf(tflite::Defect::kNoOptions); }, kConvertAgain},
    {kBoth, "LOG_SOFTMAX", "int8 uint8", "the output scale 1/16, and its type's largest zero point",
     [](Call c) {
       return c.output() == Affine{0x1p-4F, c.type() == "int8" ? 127 : 255};
     }},
    {kLite, "LOGISTIC", "int8 uint8", "the output scale 1/256",
     [](Call c) { return c.output().scale == 0x1p-8F; }},
    {kMicro, "LOGISTIC", "int8", "the output zero point -128",
     [](Call c) { return c.output().zero_point == -128; }},
    {kBoth, "LOGISTIC TANH", "int16", "the output scale 2^-15",
     [](Call c) { return PowerOfTwo(c.output().scale) == -15; }},
    {kLite, "L2_NORMALIZATION", "int8 uint8",
     "the output scale 1/128, and the zero point in the middle",
     [](Call c) {
       return c.output() == Affine{0x1p-7F, c.type() == "int8" ? 0 : 128};
     }},
    {kMicro, "TANH", "int8",
     "the output scale 1/128 and zero point 0, which it uses whatever the file says",
     [](Call c) {
       return std::abs(c.output().scale * 128 - 1) <= 0x1p-7F &&
              std::abs(int64_t{c.output().zero_point}) <= 1;
     }},
    {kBoth, "SQUARED_DIFFERENCE", "int8", "a positive scale for each input",
     [](Call c) { return c.Seen(c.In(0)).scale > 0 && c.Seen(c.In(1)).scale > 0; }},
    {kLite, "REDUCE_PROD", "int8 int16", "its output without quantisation if its input is",
     [](Call c) { return c.IsQuantized(c.Data()) || !c.IsQuantized(c.Out()); }},
    {kBoth, "HARD_SWISH", "int8 uint8", "an output scale above 1/128 of its input's",
     HasHardSwishGain},
    {kMicro, "RELU6", kQuantized, "6 to lie within or above its input's range", HasRelu6End},

    {kBoth, "ADD SUB", kQuantized,
     "positive scales, and an output scale that is not far below its inputs'", HasSumMultipliers},
    {kLite, "ADD SUB", "int16",
     "its larger input scale to be its output's, where all are powers of two", HasSumShifts,
     "Set pot_scale_int16 to false."},
    {kLite, "ADD", "int16", "inputs of one size, where all scales are powers of two",
     ShiftsEqualSizes, "Set pot_scale_int16 to false."},
    {kMicro, "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "int8",
     "scales between 0 and 1", HasComparableScales},
    {kLite, "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "int8 uint8",
     "a positive scale for each input",
     [](Call c) { return c.Seen(c.In(0)).scale > 0 && c.Seen(c.In(1)).scale > 0; }},
    {kBoth, "ADD SUB DIV CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED", kQuantized,
     "an output scale in which its activation's ends can be stored", HasActivationRange},

    {kBoth, kWeighted, kQuantized, "quantised data and weights",
     [](Call c) {
       return (c.On(kMicro) && c.Is("FULLY_CONNECTED") && HasOneMultiplier(c)) ||
              (c.IsQuantized(c.Data()) && c.IsQuantized(c.In(1)));
     }},
    {kBoth, kWeighted, kQuantized, "one weight scale, or one for each output channel",
     HasScalesByChannel},
    {kLite, "CONV_2D", "int8 int16", "weights with the zero point 0", HasCentredWeights},

    {kLite, "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV", kQuantized, "a bias with the zero point 0",
     [](Call c) { return c.Seen(c.In(c.bias_input())).zero_point == 0; }},
    {kBoth, kWeighted, kQuantized,
     "the bias scale to be input scale x weight scale, within 2% of an output step", HasBiasScale},
    {kMicro, "FULLY_CONNECTED", "", "int4 weights to have one scale",
     [](Call c) { return !c.In(1).was_int4 || HasOneMultiplier(c); }},
};

constexpr KernelRule kAssumedScales[] = {
    {kMicro, "LOGISTIC", "int8", "the output scale 1/256",
     [](Call c) { return c.output().scale == 0x1p-8F; }},
    {kMicro, "L2_NORMALIZATION", "int8", "the output scale 1/128 and zero point 0",
     [](Call c) {
       return c.output() == Affine{0x1p-7F, 0};
     }},
    {kMicro, "CONV_2D", "int8 int16", "weights with the zero point 0", HasCentredWeights},
    {kBoth, "DEPTHWISE_CONV_2D TRANSPOSE_CONV", "int8 int16", "weights with the zero point 0",
     HasCentredWeights},
};

}  // namespace

std::span<const KernelRule> AssumedScales() { return kAssumedScales; }
std::span<const KernelRule> ScaleRules() { return kScaleRules; }

}  // namespace bittrue::checks
