// The functions of one value.
#include <cmath>
#include <numbers>

#include "quant/multiply_add.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;
using RealFunction = std::function<float(float)>;

// Checks the operator, and finishes it if it is on float32.
bool DoneAsFloat(Op& op, std::initializer_list<ElementType> other_types,
                 const RealFunction& function) {
  KeepTypeAndShape(op);
  if (op.In().type != kFloat32) {
    op.SupportTypes(other_types);
    return false;
  }
  op.Emit(FloatMap{op.In().elements(), function});
  return true;
}

// 8-bit values get a table entry each; int16 is interpolated.
IntegerFunction Sampled(const Op& op, const RealFunction& function) {
  const UnaryScales scales = ScalesOf(op);
  if (op.In().type != kInt16) return ThroughFloat(scales, function);
  return Interpolate(scales.input.scale, 0, scales.output.scale, function, op.rules().fused);
}

void LowerSampled(Op& op, std::initializer_list<ElementType> types, const RealFunction& function) {
  if (!DoneAsFloat(op, types, function)) op.Emit(TableOf(op, Sampled(op, function)));
}

void LowerUnquantized(Op& op, std::initializer_list<ElementType> types, const RealFunction& real,
                      std::function<int64_t(int64_t)> integer) {
  if (DoneAsFloat(op, types, real)) return;
  op.Emit(IntegerMap{op.In().type, op.In().elements(), std::move(integer)});
}

Multiplier ScaledBy(const Op& op, float factor) {
  const UnaryScales scales = ScalesOf(op);
  return DeriveMultiplier(scales.input.scale, factor, scales.output.scale,
                          op.rules().relu.derivation);
}

void LowerRelu(Op& op, RealRange range) {
  // Of this family only RELU6 turns -0 into 0.
  const auto real = [range](float x) { return range.max == 6 && x == 0 ? 0 : range.Clamp(x); };
  if (DoneAsFloat(op, {kInt8, kUint8, kInt16}, real)) return;
  op.Emit(Requantization{op.In().type, ScalesOf(op).input.zero_point, op.In().elements(),
                         MakeStage(op.Out(), {ScaledBy(op, 1)}, op.rules().relu.rounding, range)});
}

void LowerLeakyRelu(Op& op) {
  if (IsNarrow(op.In().type)) return op.Emit(LeakyReluTable(op, DescribeLeakyRelu(op)));
  DoneAsFloat(op, {}, [alpha = op.options().alpha](float x) { return x > 0 ? x : x * alpha; });
}

void LowerAbs(Op& op) {
  const auto real = [](float x) { return std::abs(x); };
  if (op.In().type == kInt32 || (op.In().type == kInt16 && !op.In().quantized())) {
    return LowerUnquantized(op, {kInt16, kInt32}, real, [](int64_t x) { return std::abs(x); });
  }
  if (DoneAsFloat(op, {kInt8, kInt16}, real)) return;
  const OutputStage stage = MakeStage(op.Out(), {ScaledBy(op, 1)}, op.rules().relu.rounding);
  const int32_t zero_point = ScalesOf(op).input.zero_point;
  op.Emit(TableOf(op, [&](int32_t x) { return stage.Apply(std::abs(x - zero_point)); }));
}

float Logistic(float x) { return 1 / (1 + std::exp(-x)); }

// The float32 operator takes short cuts in both tails.
float LogisticWithCutoffs(float x) {
  if (x > 16.619047F) return 1;
  return x < -9 ? std::exp(x) : Logistic(x);
}

void LowerSigmoidal(Op& op, const RealFunction& real, const RealFunction& sampled,
                    IntegerFunction (*on_int16)(float)) {
  if (DoneAsFloat(op, {kInt8, kUint8, kInt16}, real)) return;
  if (op.In().type != kInt16) return op.Emit(TableOf(op, Sampled(op, sampled)));
  const UnaryScales scales = ScalesOf(op);
  if (PowerOfTwo(scales.output.scale) != -15) {
    Refuse("int16 is supported with the output scale 2^-15 only, found {:g}", scales.output.scale);
  }
  op.Emit(TableOf(op, on_int16(scales.input.scale)));
}

void LowerHardSwish(Op& op) {
  const auto real = [](float x) { return x * std::min(6.0F, std::max(0.0F, x + 3)) / 6; };
  if (!DoneAsFloat(op, {kInt8, kUint8}, real)) op.Emit(TableOf(op, HardSwish8(ScalesOf(op))));
}

void LowerGelu(Op& op) {
  const auto by_erf = [](float x) {
    return 0.5F * x * std::erfc(x * (-std::numbers::sqrt2_v<float> / 2));
  };
  const auto by_tanh = [fused = op.rules().fused](float x) {
    constexpr auto kSlope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    return 0.5F * x * (1 + std::tanh(kSlope * MultiplyAdd(0.044715F * x * x, x, x, fused)));
  };
  LowerSampled(op, {kInt8, kUint8, kInt16},
               op.options().approximate ? RealFunction(by_tanh) : by_erf);
}

void LowerLog(Op& op) {
  if (DoneAsFloat(op, {kInt8, kInt16}, [](float x) { return std::log(x); })) return;
  const Affine output = ScalesOf(op).output;
  const float lowest =
      static_cast<float>(RangeOf(op.In().type).min - output.zero_point) * output.scale;
  op.Emit(TableOf(op, Sampled(op, [lowest](float x) { return x <= 0 ? lowest : std::log(x); })));
}

void LowerInverseSqrt(Op& op) {
  const auto real = [](float x) { return 1 / std::sqrt(x); };
  if (DoneAsFloat(op, {kInt8, kInt16}, real)) return;
  const UnaryScales scales = ScalesOf(op);
  const auto capped = [&](float x) { return x <= 0 ? INT16_MAX * scales.output.scale : real(x); };
  TableLookup table =
      TableOf(op, op.In().type == kInt8 ? QuantizedInverseSqrt(scales, false, op.rules().rounding)
                                        : Sampled(op, capped));
  table.lowest_valid = scales.input.zero_point;
  op.Emit(std::move(table));
}

void LowerLogicalNot(Op& op) {
  op.SupportTypes({kBool});
  LowerUnquantized(op, {kBool}, {}, [](int64_t x) { return x == 0 ? 1 : 0; });
}

// Ties go to even; a zero result is positive unless the input was -0.
float RoundToEven(float x) { return x == 0 ? x : std::nearbyint(x) + 0.0F; }

}  // namespace

void KeepTypeAndShape(Op& op) {
  op.RequireInputCount(1, 1);
  op.SupportSameType(op.Out());
  op.SetShape(op.In().shape);
}

UnaryScales ScalesOf(const Op& op) {
  const UnaryScales scales{PerTensor(op.In()), PerTensor(op.Out())};
  if (op.In().type == kInt16 && (scales.input.zero_point != 0 || scales.output.zero_point != 0)) {
    Refuse("int16 is supported with the zero point 0 only");
  }
  return scales;
}

TableLookup TableOf(const Op& op, const IntegerFunction& function) {
  return Tabulate(op.In().type, op.In().elements(), function);
}

OutputStage DescribeLeakyRelu(Op& op) {
  KeepTypeAndShape(op);
  return MakeStage(op.Out(), {ScaledBy(op, 1), ScaledBy(op, op.options().alpha)},
                   op.rules().relu.rounding);
}

TableLookup LeakyReluTable(const Op& op, const OutputStage& stage) {
  const int32_t zero_point = ScalesOf(op).input.zero_point;
  return TableOf(op,
                 [&](int32_t x) { return stage.Apply(x - zero_point, x >= zero_point ? 0 : 1); });
}

void LowerFixedInverseSqrt(Op& op, bool derive_in_double) {
  KeepTypeAndShape(op);
  op.SupportTypes({kInt8, kInt16});
  const UnaryScales scales = ScalesOf(op);
  TableLookup table =
      TableOf(op, QuantizedInverseSqrt(scales, derive_in_double, op.rules().rounding));
  table.lowest_valid = scales.input.zero_point;
  op.Emit(std::move(table));
}

OperatorTable ActivationOperators() {
  const auto relu = [](RealRange range) { return [range](Op& op) { LowerRelu(op, range); }; };
  const auto real = [](float (*function)(float)) {
    return [function](Op& op) { DoneAsFloat(op, {}, function); };
  };
  return {
      {"ABS", LowerAbs},
      {"CEIL", real(ceilf)},
      {"COS", real(cosf)},
      {"ELU",
       [](Op& op) {
         LowerSampled(op, {kInt8}, [](float x) { return x < 0 ? std::expm1(x) : x; });
       }},
      {"EXP",
       [](Op& op) {
         LowerSampled(op, {kInt8, kInt16}, expf);
       }},
      {"FLOOR", real(floorf)},
      {"GELU", LowerGelu},
      {"HARD_SWISH", LowerHardSwish},
      {"LEAKY_RELU", LowerLeakyRelu},
      {"LOG", LowerLog},
      {"LOGICAL_NOT", LowerLogicalNot},
      {"LOGISTIC", [](Op& op) { LowerSigmoidal(op, LogisticWithCutoffs, Logistic, Logistic16); }},
      {"NEG",
       [](Op& op) {
         LowerUnquantized(op, {kInt32, kInt64}, std::negate(), [](int64_t x) {
           return static_cast<int64_t>(0 - static_cast<uint64_t>(x));
         });
       }},
      {"RELU", relu({.min = 0})},
      {"RELU6", relu({0, 6})},
      {"RELU_0_TO_1", relu({0, 1})},
      {"RELU_N1_TO_1", relu({-1, 1})},
      {"ROUND", real(RoundToEven)},
      {"RSQRT", LowerInverseSqrt},
      {"SIN", real(sinf)},
      {"SQRT", real(sqrtf)},
      {"SQUARE", real([](float x) { return x * x; })},
      {"TANH", [](Op& op) { LowerSigmoidal(op, tanhf, tanhf, Tanh16); }},
  };
}

}  // namespace bittrue::graph
