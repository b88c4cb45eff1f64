#include "sim/arithmetics/xnnpack.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/graph/scales.h"

namespace bittrue::graph::xnnpack {
namespace {

using enum ElementType;

constexpr int kMostAxes = 6;

bool IsLiteRt(const Op& op) { return op.graph().lowering().profile.release == Release::kLiteRt24; }

bool HasNormalScales(const TensorInfo& tensor) {
  const std::vector<Affine>& channels = tensor.quantization.channels;
  return !channels.empty() && std::all_of(channels.begin(), channels.end(), [](Affine affine) {
    return std::isnormal(affine.scale) && affine.scale > 0;
  });
}

bool IsBytes(const TensorInfo& tensor) {
  return (tensor.type == kInt8 || tensor.type == kUint8) && HasNormalScales(tensor) &&
         tensor.quantization.channels.size() == 1 && tensor.rank() <= kMostAxes;
}

bool KeepsBytes(const Op& op, int input = 0) {
  return op.Has(input) && IsBytes(op.In(input)) && IsBytes(op.Out()) &&
         op.In(input).type == op.Out().type;
}

float Ratio(const Op& op, int input = 0) {
  return PerTensor(op.In(input)).scale / PerTensor(op.Out()).scale;
}

float ProductRatio(const Op& op) {
  return PerTensor(op.In(0)).scale * PerTensor(op.In(1)).scale / PerTensor(op.Out()).scale;
}

bool HasConstantIntegers(const Op& op, int input) {
  return op.Has(input) && op.IsConstant(input) && op.In(input).type == kInt32;
}

bool HasUsableWeights(const Op& op) {
  const TensorInfo& weights = op.In(1);
  if (!HasNormalScales(weights)) return false;
  if (weights.type == kInt8 && weights.quantization.channels[0].zero_point != 0) return false;
  if (!op.InValue(1).stored->was_int4) return true;
  return IsLiteRt(op) && op.stored().name == "FULLY_CONNECTED" && weights.rank() == 2 &&
         weights.shape[1] % 2 == 0;
}

bool TakesMatrices(const Op& op) {
  return IsLiteRt(op) && KeepsBytes(op, 0) && KeepsBytes(op, 1) && HasUsableWeights(op);
}

bool TakesProducts(const Op& op, int input, int bias, bool needs_bias) {
  if (!KeepsBytes(op, input) || !op.IsConstant(1) || !HasUsableWeights(op)) return false;
  return op.Has(bias) ? HasConstantIntegers(op, bias) && op.In(bias).quantized() : !needs_bias;
}

bool TakesConvolution(const Op& op) { return TakesProducts(op, 0, 2, true); }

bool TakesTransposed(const Op& op) {
  if (!HasConstantIntegers(op, 0) || !TakesProducts(op, 2, 3, false) || op.In(0).elements() != 4 ||
      op.In(1).rank() != 4 || op.In(2).rank() != 4) {
    return false;
  }
  const Integers output = ReadIntegers(kInt32, op.Constant(0).data(), 4);
  const auto fits = [&](int axis) {
    const int64_t taps = op.In(1).shape[axis];
    const int64_t stride = op.options().stride[axis - 1];
    if (op.options().valid_padding) return taps <= output[axis];
    return stride > 0 && taps >= stride && DivideUp(output[axis], stride) == op.In(2).shape[axis];
  };
  return fits(1) && fits(2);
}

bool TakesConcatenation(const Op& op) {
  if (op.input_count() < 2 || op.input_count() > 5) return false;
  for (int input = 0; input < op.input_count(); ++input) {
    if (op.In(input).quantization.channels != op.Out().quantization.channels) return false;
  }
  return op.Out().type == kFloat32 || IsBytes(op.Out());
}

bool TakesSum(const Op& op) {
  const auto fits = [&](int input) {
    return KeepsBytes(op, input) && Ratio(op, input) >= 0x1p-10F && Ratio(op, input) < 256;
  };
  return fits(0) && fits(1);
}

bool TakesProduct(const Op& op) {
  return KeepsBytes(op, 0) && KeepsBytes(op, 1) && ProductRatio(op) >= 0x1p-16F &&
         ProductRatio(op) < 256;
}

bool FitsShortMultiplier(float ratio) { return ratio >= 0x1p-8F && ratio <= 128; }

bool TakesQuantize(const Op& op) {
  if (op.In().type == kFloat32) return IsBytes(op.Out());
  return KeepsBytes(op) && FitsShortMultiplier(Ratio(op));
}

bool TakesLeakyRelu(const Op& op) {
  if (!KeepsBytes(op)) return false;
  const float negative = Ratio(op) * op.options().alpha;
  return FitsShortMultiplier(Ratio(op)) && FitsShortMultiplier(std::abs(negative)) &&
         negative >= 0x1p-8F - 128;
}

bool TakesMaxPool(const Op& op) {
  const Options& options = op.options();
  return KeepsBytes(op) && options.stride[0] <= options.taps[0] &&
         options.stride[1] <= options.taps[1];
}

bool TakesUnary(const Op& op) { return KeepsBytes(op); }
bool TakesWithConstant(const Op& op) { return KeepsBytes(op) && HasConstantIntegers(op, 1); }

int64_t ToStored(float value, bool ties_to_even) {
  return TruncateSaturating(ties_to_even ? std::nearbyint(value) : std::round(value),
                            RangeOf(kInt32));
}

}  // namespace

bool Accepts(const Op& op) {
  // Operators that only move data give the same bytes either way, and are not listed.
  static const std::map<std::string, bool (*)(const Op&)> kTests = {
      {"ADD", TakesSum},
      {"BATCH_MATMUL", TakesMatrices},
      {"CONCATENATION", TakesConcatenation},
      {"CONV_2D", TakesConvolution},
      {"DEPTHWISE_CONV_2D", TakesConvolution},
      {"DEQUANTIZE", [](const Op& one) { return IsBytes(one.In()); }},
      {"ELU", TakesUnary},
      {"FULLY_CONNECTED", [](const Op& one) { return TakesProducts(one, 0, 2, false); }},
      {"LEAKY_RELU", TakesLeakyRelu},
      {"LOGISTIC", TakesUnary},
      {"MAX_POOL_2D", TakesMaxPool},
      {"MEAN", TakesWithConstant},
      {"MUL", TakesProduct},
      {"QUANTIZE", TakesQuantize},
      {"RESIZE_BILINEAR", TakesWithConstant},
      {"SUB", TakesSum},
      {"SUM", TakesWithConstant},
      {"TANH", TakesUnary},
      {"TRANSPOSE_CONV", TakesTransposed},
  };
  const auto test = kTests.find(op.stored().name);
  return test != kTests.end() && test->second(op);
}

Range FusedRange(const Op& op) {
  const RealRange range = RealRangeOf(op.options().activation);
  const Affine output = PerTensor(op.Out());
  const auto stored = [&](float bound) {
    const float steps = bound / output.scale + static_cast<float>(output.zero_point);
    return TruncateSaturating(std::nearbyint(steps), RangeOf(op.Out().type));
  };
  return {stored(range.min), stored(range.max)};
}

void AdaptConvolution(const Op& op, Convolution& layer) {
  const Window& window = layer.geometry.window;
  const auto skips_cells = [](const WindowAxis& axis) {
    return int64_t{axis.output - 1} * axis.stride + int64_t{axis.taps - 1} * axis.dilation + 1 <
           axis.input;
  };
  if (!IsLiteRt(op) && op.stored().name.ends_with("CONV_2D") && !op.options().valid_padding &&
      layer.geometry.taps() > 1 && (skips_cells(window.y) || skips_cells(window.x))) {
    op.QualifyUnmodelled(
        "SAME padding with a window that stops short of the edge, which XNNPACK gets wrong");
  }
  OutputStage& stage = layer.stage;
  stage.range = FusedRange(op);
  const auto too_large = [](Multiplier multiplier) { return multiplier.real() >= 256; };
  if (std::any_of(stage.multipliers.begin(), stage.multipliers.end(), too_large)) {
    op.QualifyUnmodelled("multipliers of 256 or more, on which XNNPACK fails");
  }
}

void UseIntegerWeights(const Op& op, QuantizedBinary& layer) {
  const int shift = 20 - std::ilogb(std::max(Ratio(op, 0), Ratio(op, 1)));
  for (int side = 0; side < 2; ++side) {
    layer.operands[side].left_shift = 0;
    layer.operands[side].multiplier =
        QuantizeMultiplier(std::nearbyint(std::ldexp(Ratio(op, side), shift)));
  }
  layer.stage.multipliers = {QuantizeMultiplier(std::ldexp(1.0, -shift))};
  layer.stage.rounding = Rounding::kSingle;
}

IntegerFunction PiecewiseLinear(UnaryScales scales, float negative_slope) {
  const float ratio = scales.input.scale / scales.output.scale;
  const int64_t positive = std::llrint(256 * ratio);
  const int64_t negative = std::llrint(256 * (ratio * negative_slope));
  return [=](int32_t stored) {
    const int32_t x = stored - scales.input.zero_point;
    return ShiftRightTiesUp(x * (x > 0 ? positive : negative), 8) + scales.output.zero_point;
  };
}

IntegerFunction Sampled(const Op& op, const std::function<float(float)>& function) {
  const auto logistic = [](float x) {
    const double rise = std::exp(double{std::min(x, 100.0F)});
    return static_cast<float>(rise / (1 + rise));
  };
  return [input = PerTensor(op.In()), output = PerTensor(op.Out()), even = IsLiteRt(op),
          real = op.stored().name == "LOGISTIC" ? logistic : function](int32_t stored) {
    const float x = static_cast<float>(stored - input.zero_point) * input.scale;
    return ToStored(real(x) * (1 / output.scale) + static_cast<float>(output.zero_point), even);
  };
}

MappedSum Reduce(const Op& op, const ReductionGeometry& geometry, bool mean) {
  const auto terms = static_cast<float>(geometry.terms);
  const float scale = Ratio(op) * (mean ? 1 / terms : 1);
  const float offset = static_cast<float>(PerTensor(op.Out()).zero_point) -
                       terms * static_cast<float>(PerTensor(op.In()).zero_point) * scale;
  return {op.In().type, geometry, [=, even = IsLiteRt(op)](int64_t sum, int64_t /*output*/) {
            return ToStored(static_cast<float>(sum) * scale + offset, even);
          }};
}

}  // namespace bittrue::graph::xnnpack
