// Vela's known faults by which a stream has other scales, roundings, limits or tables.
#include <cmath>
#include <set>

#include "conformance/targets/ethosu/vela_faults.h"
#include "layers/activations.h"
#include "sim/ethosu/datapath.h"

namespace bittrue::vela {
namespace {

using ethosu::Operation;
using ethosu::RoundingMode;
using ethosu::Scale;
using TableUse = ethosu::Activation::Function;

bool ReadsType(const Operation& op, ElementType type) {
  return op.is_kernel() && op.operands[0].map && op.operands[0].map->type == type;
}

bool IsElementwiseOn(const Operation& op, ElementType type, std::initializer_list<int> modes) {
  return op.code == ethosu::code::kElementwise && std::ranges::count(modes, op.mode) > 0 &&
         ReadsType(op, type);
}

int64_t TapsOf(const Operation& op) { return int64_t{op.window.y.taps} * op.window.x.taps; }

double GainOf(const Scale& scale) {
  return std::ldexp(static_cast<double>(scale.multiplier), -scale.shift);
}

double RatioOf(const Suspect& s, size_t k = 0) {
  return double{AffineOf(s.In(k)).scale} / AffineOf(s.Out()).scale;
}

// Up to a shift of 31 the two are the same.
bool RoundsOnceNotTwice(const Scale& scale) {
  return scale.mode == RoundingMode::kNatural && scale.shift > 31;
}

// Whether an operation takes input `k` to the output's scale, and some value not to `wanted`.
bool RescalesOtherwise(const Suspect& s, size_t k, const std::function<int64_t(int64_t)>& wanted) {
  const ElementType type = s.In(k).info.type;
  const int32_t from = AffineOf(s.In(k)).zero_point, to = AffineOf(s.Out()).zero_point;
  return IsNarrow(type) && s.Any([&](const Operation& op) {
    if (op.code != ethosu::code::kPool || TapsOf(op) != 1 || !ReadsType(op, type) ||
        op.operands[0].map->zero_point != from || op.activation.zero_point != to ||
        !IsAbout(op.scales[0], RatioOf(s, k))) {
      return false;
    }
    const Range stored = RangeOf(type), limits = s.Limits();
    for (int64_t x = stored.min; x <= stored.max; ++x) {
      if (limits.Clamp(op.scales[0].Apply(x - from) + to) != limits.Clamp(wanted(x) + to))
        return true;
    }
    return false;
  });
}

// The reference kernels sum in 32 bits then, and keep all 31 bits of the multiplier.
bool Has16BitsAndNarrowBias(const Suspect& s) {
  const graph::Tensor& bias = s.In(s.Is({"TRANSPOSE_CONV"}) ? 3 : 2);
  return s.Is({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}) &&
         s.Out().info.type == ElementType::kInt16 &&
         (s.op.options.int32_bias || bias.info.type == ElementType::kInt32);
}

// The record keeps the shift of a 31-bit multiplier, and has room for 15 bits.
bool MultiplierIsCut(const Suspect& s) {
  if (!Has16BitsAndNarrowBias(s)) return false;
  const double ratio = RatioOf(s, s.Is({"TRANSPOSE_CONV"}) ? 2 : 0);
  return s.Any([&](const Operation& op) {
    const auto is_cut = [&](const Affine& weights) {
      const double whole = std::ldexp(ratio * weights.scale, op.scales[0].shift);
      return whole >= 0x1p30 && whole <= 0x1p31 && op.scales[0].multiplier < 1 << 15;
    };
    return op.convolves() && op.accumulator_bits == 48 && !op.bias.empty() &&
           std::ranges::any_of(s.In(1).info.quantization.channels, is_cut);
  });
}

// As the reference does for an int64 bias: in one rounding, or with 15 bits of the multiplier.
bool NarrowSumIsScaledAsWide(const Suspect& s) {
  const auto as_wide = [](const Scale& scale) {
    return RoundsOnceNotTwice(scale) || scale.multiplier < 1 << 15;
  };
  return Has16BitsAndNarrowBias(s) && s.AnyConvolution([&](const Operation& op) {
    return std::ranges::any_of(op.scales, as_wide);
  });
}

// The reference rounds the finer operand to the output's scale first.
bool PowersOfTwoAreSummedExactly(const Suspect& s) {
  const auto is_power = [](const graph::Tensor& tensor) {
    int exponent = 0;
    return std::frexp(AffineOf(tensor).scale, &exponent) == 0.5F;
  };
  if (!s.Is({"ADD", "SUB"}) || !s.op.options.power_of_two || !is_power(s.In(0)) ||
      !is_power(s.In(1)) || !is_power(s.Out())) {
    return false;
  }
  const double finer = std::min(RatioOf(s, 0), RatioOf(s, 1));
  return finer < 1 && s.Any([&](const Operation& op) {
    const double gain = std::min(GainOf(op.operands[0].scale), GainOf(op.operands[1].scale));
    return IsElementwiseOn(op, ElementType::kInt16, {ethosu::kAdd, ethosu::kSub}) && gain >= 1 &&
           IsAbout(op.scales[0], finer / gain);
  });
}

bool IsComparison(const Suspect& s) {
  return s.Is({"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"});
}

bool ComparisonMergesValues(const Suspect& s) {
  using namespace ethosu;
  return IsComparison(s) && s.In().info.type == ElementType::kInt16 &&
         s.Any([](const Operation& op) {
           return IsElementwiseOn(op, ElementType::kInt16,
                                  {kEqual, kNotEqual, kGreaterEqual, kGreater}) &&
                  GainOf(op.operands[0].scale) < 1;
         });
}

// The reference moves each side up by 8 bits, and rounds it twice. Some value that the stream
// rounds otherwise must tie with one of the other side, on the NPU or in the reference.
bool ComparisonRoundsOnce(const Suspect& s) {
  using namespace ethosu;
  const ElementType type = s.In().info.type;
  if (!IsComparison(s) || SizeOf(type) != 1 || !s.In().info.quantized()) return false;
  const auto ties = [&](const auto& scaled) {
    std::set<std::pair<int64_t, int64_t>> pairs;
    std::multimap<int64_t, int64_t> firsts;
    for (int64_t a = RangeOf(type).min; a <= RangeOf(type).max; ++a)
      firsts.emplace(scaled(0, a), a);
    for (int64_t b = RangeOf(type).min; b <= RangeOf(type).max; ++b) {
      for (auto [at, end] = firsts.equal_range(scaled(1, b)); at != end; ++at)
        pairs.emplace(at->second, b);
    }
    return pairs;
  };
  const auto in_reference = [&](size_t k, int64_t value) {
    const Affine affine = AffineOf(s.In(k));
    return int64_t{Rescale((value - affine.zero_point) * 256, QuantizeMultiplier(affine.scale))};
  };
  return s.Any([&](const Operation& op) {
    const size_t first = IsAbout(op.operands[0].scale, 256.0 * AffineOf(s.In()).scale) ? 0 : 1;
    const auto on_npu = [&](size_t k, int64_t value) {
      return op.operands[k ^ first].scale.Apply(value - AffineOf(s.In(k)).zero_point);
    };
    return op.compares() && IsAbout(op.operands[first].scale, 256.0 * AffineOf(s.In()).scale) &&
           IsAbout(op.operands[1 - first].scale, 256.0 * AffineOf(s.In(1)).scale) &&
           ties(on_npu) != ties(in_reference);
  });
}

// Nearly, but not quite, what float32 makes of the input's scale * factor / the output's.
bool HasOtherLastBits(const Suspect& s, float factor, std::initializer_list<int> modes) {
  const double wanted =
      DeriveScale(AffineOf(s.In()).scale, factor, AffineOf(s.Out()).scale, Derivation::kFloat);
  const auto differs = [&](const Scale& scale) {
    return IsAbout(scale, wanted) && GainOf(scale) != wanted;
  };
  return s.In().info.type == ElementType::kInt16 && s.Any([&](const Operation& op) {
    return IsElementwiseOn(op, ElementType::kInt16, modes) &&
           (differs(op.scales[0]) || differs(op.operands[0].scale) ||
            differs(op.operands[1].scale));
  });
}

// Differences are brought onto the scale 10/65535 by a constant operand. Float32 leaves its last
// seven bits 0.
bool SoftmaxHasFloatMultiplier(const Suspect& s) {
  if (!s.Is({"SOFTMAX"}) || s.In().info.type != ElementType::kInt16) return false;
  const int64_t wanted =
      QuantizeMultiplier(double{AffineOf(s.In()).scale} * s.op.options.beta / (10.0 / 65535))
          .fraction;
  return s.AnyWithConstant(1, [&](const Operation& op, ByteSpan constant) {
    if (!IsElementwiseOn(op, ElementType::kInt32, {ethosu::kMul}) || constant.size() < 4)
      return false;
    const int64_t found = LoadAt<int32_t>(constant.data());
    return found != wanted && found % 128 == 0 && std::abs(found - wanted) <= 256;
  });
}

bool AbsHasOtherMultiplier(const Suspect& s) {
  return s.Is({"ABS"}) && HasOtherLastBits(s, 1, {ethosu::kAbs});
}

bool LeakyReluHasOtherMultiplier(const Suspect& s) {
  const std::initializer_list<int> modes = {ethosu::kLeakyRelu, ethosu::kMul};
  return s.Is({"LEAKY_RELU"}) &&
         (HasOtherLastBits(s, 1, modes) || HasOtherLastBits(s, s.op.options.alpha, modes));
}

bool HardSwishTableIsOff(const Suspect& s) {
  if (!s.Is({"HARD_SWISH"}) || s.In().info.type != ElementType::kUint8) return false;
  const IntegerFunction wanted = HardSwish8({AffineOf(s.In()), AffineOf(s.Out())});
  return s.Any([&](const Operation& op) {
    if (op.activation.function != TableUse::kLookUp || op.output.type != ElementType::kUint8)
      return false;
    int64_t largest = 0;
    for (int x = 0; x < 256; ++x) {
      const int64_t entry = ethosu::LookUp(op.activation, op.output.type, x);
      largest = std::max(largest, std::abs(entry - Range{0, 255}.Clamp(wanted(x))));
    }
    return largest == 1;
  });
}

bool ExpTableIsOff(const Suspect& s) {
  if (!s.Is({"EXP"}) || s.In().info.type != ElementType::kInt16) return false;
  const InterpolatedTable wanted =
      Interpolate<float>(AffineOf(s.In()).scale, 0, AffineOf(s.Out()).scale, expf);
  return s.Any([&](const Operation& op) {
    if (op.activation.function != TableUse::kInterpolate) return false;
    int64_t largest = 0;
    for (int x = INT16_MIN; x < INT16_MAX; x += 128) {
      const int64_t knot = ethosu::LookUp(op.activation, ElementType::kInt16, x);
      largest = std::max(largest, std::abs(knot - wanted(x)));
    }
    return largest == 1;
  });
}

bool PartIsRescaledInFixedPoint(const Suspect& s) {
  if (!s.Is({"CONCATENATION"}) || s.Out().info.type != ElementType::kUint8) return false;
  for (size_t k = 0; k < s.op.inputs.size(); ++k) {
    const Affine from = AffineOf(s.In(k));
    const float ratio = from.scale * (1 / AffineOf(s.Out()).scale);
    const float offset = static_cast<float>(-from.zero_point) * ratio;
    const auto wanted = [&](int64_t x) {
      return TruncateSaturating(std::round(static_cast<float>(x) * ratio + offset), {-512, 512});
    };
    if (RescalesOtherwise(s, k, wanted)) return true;
  }
  return false;
}

// TFLite's gates have fixed-point functions of their own. The NPU's are those of TFLite Micro.
bool GatesAreTfliteMicros(const Suspect& s) {
  const auto index = static_cast<int>(&s.op - s.graph.operators.data());
  return s.Is({"UNIDIRECTIONAL_SEQUENCE_LSTM"}) && IsTfliteMicrosWay(s.diagnosis, index) &&
         s.Any([](const Operation& op) {
           return op.activation.function == TableUse::kBuiltInSigmoid ||
                  op.activation.function == TableUse::kTableSigmoid;
         });
}

// An operation that adds up as many cells as go into each value of a MEAN.
bool AddsUpMean(const Suspect& s, const Operation& op) {
  const auto is_one = [](int16_t weight) { return weight == 1; };
  const bool adds = op.code == ethosu::code::kPool
                        ? op.mode == ethosu::kPoolAverage
                        : op.weights && std::ranges::all_of(op.weights->values, is_one);
  return adds && ReadsType(op, s.In().info.type) &&
         TapsOf(op) * s.Out().info.elements() == s.In().info.elements();
}

// The reference keeps the whole sum, and multiplies it once.
bool MeanIsRoundedEarly(const Suspect& s) {
  return s.Is({"MEAN"}) && s.Any([&](const Operation& op) {
    return AddsUpMean(s, op) && op.output.element_size() < 4;
  });
}

bool MeanIsScaledTwice(const Suspect& s) {
  return s.Is({"MEAN"}) && s.Any([&](const Operation& op) {
    return AddsUpMean(s, op) && op.output.element_size() == 4 && !op.scales[0].is_one() &&
           IsAbout(op.scales[0], AffineOf(s.In()).scale);
  });
}

bool SumRoundsOnce(const Suspect& s) {
  return s.Is({"SUM"}) && IsNarrow(s.Out().info.type) && s.Any([&](const Operation& op) {
    return op.is_kernel() && op.output.type == s.Out().info.type &&
           IsAbout(op.scales[0], RatioOf(s)) && RoundsOnceNotTwice(op.scales[0]);
  });
}

// The reference averages the stored values, so its ties go away from the stored 0. Only an even
// number of cells gives a tie.
bool AverageIsCentred(const Suspect& s) {
  const int32_t zero_point = AffineOf(s.In()).zero_point;
  return s.Is({"AVERAGE_POOL_2D"}) && zero_point != 0 && s.Any([&](const Operation& op) {
    return op.code == ethosu::code::kPool && op.mode == ethosu::kPoolAverage &&
           (TapsOf(op) % 2 == 0 || op.divides) &&
           std::array{op.window.y.taps, op.window.x.taps} == s.op.options.taps &&
           ReadsType(op, s.In().info.type) && op.operands[0].map->zero_point == zero_point;
  });
}

bool ReluRescalesOtherwise(const Suspect& s) {
  if (!s.Is({"RELU", "RELU6", "RELU_N1_TO_1"}) || !IsNarrow(s.In().info.type)) return false;
  const Affine from = AffineOf(s.In());
  const Multiplier ratio =
      DeriveMultiplier(from.scale, 1, AffineOf(s.Out()).scale, Derivation::kFloat);
  return RescalesOtherwise(s, 0, [&](int64_t x) { return Rescale(x - from.zero_point, ratio); });
}

bool WideReluHasNarrowLimit(const Suspect& s) {
  return s.Out().info.type == ElementType::kInt32 &&
         s.op.options.activation == graph::Activation::kRelu && s.Any([](const Operation& op) {
           return op.output.type == ElementType::kInt32 && op.activation.range.min == 0 &&
                  op.activation.range.max == UINT16_MAX;
         });
}

bool TransposedIsNotClamped(const Suspect& s) {
  if (!s.Is({"TRANSPOSE_CONV"}) || s.op.options.activation == graph::Activation::kNone)
    return false;
  const Range limits = s.Limits();
  return IsNarrow(s.Out().info.type) && s.AnyConvolution([&](const Operation& op) {
    return op.output.type == s.Out().info.type &&
           op.activation.zero_point == AffineOf(s.Out()).zero_point &&
           (op.activation.range.min < limits.min || op.activation.range.max > limits.max);
  });
}

// Two stripes of a sum with its scales, of which only the earlier rounds as the reference does.
bool LaterStripesRoundOnce(const Suspect& s) {
  const Operation* first = nullptr;
  return s.Is({"ADD", "SUB"}) && s.Any([&](const Operation& op) {
    if (!IsElementwiseOn(op, s.In().info.type, {ethosu::kAdd, ethosu::kSub})) return false;
    const Scale &a = op.operands[0].scale, &b = op.operands[1].scale;
    const double larger = std::max(GainOf(a), GainOf(b));
    if (larger <= 0 || !IsAbout(op.scales[0], std::max(RatioOf(s, 0), RatioOf(s, 1)) / larger))
      return false;
    if (a.double_shift > 0) first = &op;
    return a.double_shift == 0 && first != nullptr && first->scales == op.scales &&
           GainOf(first->operands[0].scale) == GainOf(a) &&
           GainOf(first->operands[1].scale) == GainOf(b);
  });
}

bool BytesAreClampedAsSigned(const Suspect& s) {
  const bool multiplies_depth = s.Is({"DEPTHWISE_CONV_2D"}) && s.In().info.rank() == 4 &&
                                s.In(1).info.rank() == 4 &&
                                s.In().info.shape[3] < s.In(1).info.shape[3];
  return (s.Is({"TRANSPOSE"}) || multiplies_depth) && s.Out().info.type == ElementType::kUint8 &&
         s.Any([](const Operation& op) {
           return op.code == ethosu::code::kPool && TapsOf(op) == 1 &&
                  op.output.type == ElementType::kInt8 && op.activation.range.min >= 0;
         });
}

bool QuotientIsUnscaled(const Suspect& s) {
  return s.Is({"DIV"}) && IsNarrow(s.In().info.type) && s.Any([&](const Operation& op) {
    return op.code == ethosu::code::kElementwise && op.mode == ethosu::kDiv &&
           op.output.type == s.Out().info.type && op.scales[0].is_one();
  });
}

}  // namespace

std::span<const SignedFault> ArithmeticFaults() {
  constexpr bool kOffByOne = true;
  constexpr const char* kWideBias = "Quantise the model with int64 biases.";
  static const std::vector<SignedFault> kAll = {
      {{"int16_int32_bias", "", "4.0-5.2", "A 16x8 convolution with an int32 bias, on U85",
        "its multiplier is cut to the lowest 15 bits, so nearly all values are wrong", kWideBias},
       MultiplierIsCut},
      {{"uint8_transpose", "", "5.1-5.2", "uint8 TRANSPOSE, or a depth multiplier, on U55 or U65",
        "it copies as int8, but clamps at the lower limit of a uint8, so values from 128 are lost",
        "Quantise the model to int8."},
       BytesAreClampedAsSigned},
      {{"mean_scaled_twice", "", "4.0-5.0", "MEAN after a PAD or a SPLIT",
        "it multiplies the sum by the input's scale once too often"},
       MeanIsScaledTwice},
      {{"int32_relu", "", "5.2", "An int32 operator with a fused RELU, on U85",
        "its upper limit is 65,535", "Use a MAXIMUM with 0 for the RELU."},
       WideReluHasNarrowLimit},
      {{"transposed_activation", "3.0-3.10", "", "TRANSPOSE_CONV with a fused activation",
        "it leaves the activation out"},
       TransposedIsNotClamped},
      {{"quantised_div", "", "4.0-5.2", "Quantised DIV on U85",
        "it divides the stored integers, without their scales and zero points",
        "Where the divisor is constant, multiply by its reciprocal."},
       QuotientIsUnscaled},
      {{"lstm", "3.8-5.2", "4.3-5.2", "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "by design, its gates have the sigmoid and tanh of TFLite Micro, not those of TFLite",
        "Verify with --arithmetic tflm."},
       GatesAreTfliteMicros},
      {{"int16_int32_bias_rounding", "3.0-5.2", "4.0-5.1", "A 16x8 convolution with an int32 bias",
        "it rounds as the reference does for an int64 bias, which is off by 1", kWideBias},
       NarrowSumIsScaledAsWide,
       kOffByOne},
      {{"int16_power_of_two", "3.6-5.2", "4.0-5.2", "int16 ADD or SUB with pot_scale_int16",
        "it rounds the sum where the reference rounds an operand, which is off by 1"},
       PowersOfTwoAreSummedExactly,
       kOffByOne},
      {{"striped_add_rounding", "", "4.1-5.0", "ADD or SUB in a cascade, on U85",
        "only the first stripe rounds its operands twice, so the others are rarely off by 1",
        "Compile with --optimise Performance and enough memory, so that there is no cascade."},
       LaterStripesRoundOnce,
       kOffByOne},
      {{"int16_comparison", "", "5.1-5.2", "An int16 comparison on U85",
        "it scales both sides down first, so close values become equal"},
       ComparisonMergesValues,
       kOffByOne},
      {{"comparison_rounding", "", "5.2", "An 8-bit comparison of two scales on U85",
        "it rounds each side once where the reference rounds twice, which changes a few results "
        "that are nearly ties",
        "Give both inputs one scale."},
       ComparisonRoundsOnce,
       kOffByOne},
      {{"int16_abs", "", "4.1-5.2", "int16 ABS that rescales",
        "its multiplier is not worked out in float32, which is rarely off by 1"},
       AbsHasOtherMultiplier,
       kOffByOne},
      {{"int16_leaky_relu", "3.0-3.1", "4.0-4.3", "int16 LEAKY_RELU",
        "its multipliers are not worked out in float32, which is rarely off by 1"},
       LeakyReluHasOtherMultiplier,
       kOffByOne},
      {{"int16_softmax", "4.0", "", "int16 SOFTMAX",
        "its multiplier is worked out in float32, which is rarely off by 1"},
       SoftmaxHasFloatMultiplier,
       kOffByOne},
      {{"uint8_hard_swish", "3.0-5.2", "4.0-5.2", "uint8 HARD_SWISH",
        "its table is off by 1 in places"},
       HardSwishTableIsOff,
       kOffByOne},
      {{"int16_exp", "3.8-5.2", "", "int16 EXP",
        "its table is not worked out in float32, which is rarely off by 1"},
       ExpTableIsOff,
       kOffByOne},
      {{"uint8_rescaled_concatenation", "", "5.1-5.2", "uint8 CONCATENATION of different scales",
        "it rescales in fixed point and the reference in float, which is off by 1",
        "Give the inputs the output's scale and zero point."},
       PartIsRescaledInFixedPoint,
       kOffByOne},
      {{"mean_rounding", "3.0-3.7", "", "MEAN",
        "it truncates or rounds as older releases of TFLite did, which is off by 1"},
       MeanIsRoundedEarly,
       kOffByOne},
      {{"sum_rounding", "", "4.5-5.2", "SUM that rescales",
        "it rounds once where the reference rounds twice, which is off by 1"},
       SumRoundsOnce,
       kOffByOne},
      {{"average_zero_point", "3.0-3.1", "", "AVERAGE_POOL_2D with a fused activation",
        "it takes the zero point off first, so some ties go the other way"},
       AverageIsCentred,
       kOffByOne},
      {{"relu_rescaling", "3.0-3.1", "", "RELU or RELU6 to another scale",
        "its multiplier has one bit too many, so it rounds twice and is off by 1"},
       ReluRescalesOtherwise,
       kOffByOne},
  };
  return kAll;
}

}  // namespace bittrue::vela
