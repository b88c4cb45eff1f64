// The operators that combine tensors element by element.
#include <cfloat>
#include <cmath>

#include "layers/activations.h"
#include "sim/arithmetics/optimized.h"
#include "sim/arithmetics/xnnpack.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {
namespace {

using enum ElementType;
using Quantized = QuantizedBinary::Kind;
using Plain = PlainBinary::Kind;

Walk BroadcastPair(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportSameType(op.In(1));
  op.SetShape(BroadcastShapes(op.In(0).shape, op.In(1).shape));
  return Walk::Broadcast({op.In(0).shape, op.In(1).shape}, op.Out().shape);
}

bool IsQuantized(const Op& op) {
  const ElementType type = op.In().type;
  return type == kInt8 || type == kUint8 || (type == kInt16 && op.In().quantized());
}

void LowerPlain(Op& op, Plain kind) {
  op.SupportSameType(op.Out());
  if (op.In().type == kBool) op.RefuseTypes();
  const bool activates =
      kind != Plain::kAdd || op.In().type != kInt32 || op.profile().int32_add_activates;
  RealRange range = activates ? RealRangeOf(op.options().activation) : RealRange{};
  // Even without an activation these clamp, to the finite floats. XNNPACK keeps infinities.
  const bool clamps = kind == Plain::kAdd || kind == Plain::kSubtract || kind == Plain::kMultiply ||
                      kind == Plain::kDivide;
  if (clamps && op.In().type == kFloat32 &&
      op.graph().lowering().profile.kernels != Kernels::kXnnpack)
    range = {std::max(range.min, -FLT_MAX), std::min(range.max, FLT_MAX)};
  op.Emit(PlainBinary{kind, op.In().type, BroadcastPair(op), range});
}

// The part that all quantised forms share; `multipliers` are the output stage's.
QuantizedBinary Start(Op& op, Quantized kind, std::vector<Multiplier> multipliers,
                      Rounding rounding) {
  QuantizedBinary layer{kind, op.In().type, BroadcastPair(op)};
  for (int side = 0; side < 2; ++side) {
    layer.operands[side].zero_point = PerTensor(op.In(side)).zero_point;
    layer.operands[side].rounding = rounding;
  }
  layer.stage =
      MakeStage(op.Out(), std::move(multipliers), rounding, RealRangeOf(op.options().activation));
  if (op.Uses(Kernels::kXnnpack)) layer.stage.range = xnnpack::FusedRange(op);
  return layer;
}

// int16 whose scales are all powers of two is only shifted.
bool LowerShiftedSum(Op& op, Quantized kind) {
  if (op.In().type != kInt16 || !op.options().power_of_two || !op.profile().reads_pot_scale_int16)
    return false;
  const std::optional<int> a = PowerOfTwo(PerTensor(op.In(0)).scale);
  const std::optional<int> b = PowerOfTwo(PerTensor(op.In(1)).scale);
  const std::optional<int> output = PowerOfTwo(PerTensor(op.Out()).scale);
  if (!a || !b || !output) return false;
  if (std::max(*a, *b) != *output || std::min(*a, *b) < *output - 31) {
    Refuse("with pot_scale_int16, the output must have the larger input scale");
  }
  QuantizedBinary layer = Start(op, kind, {Multiplier()}, Rounding::kDouble);
  for (int side = 0; side < 2; ++side) {
    // Doubling, then halving, leaves the final shift as the only rounding.
    layer.operands[side].left_shift = 1;
    layer.operands[side].multiplier.exponent = (side == 0 ? *a : *b) - *output;
  }
  op.Emit(layer);
  return true;
}

// Both operands go onto twice the larger scale, with `left_shift` fraction bits.
void LowerOnSharedScale(Op& op, Quantized kind, int left_shift) {
  const double shared = 2 * std::max(PerTensor(op.In(0)).scale, PerTensor(op.In(1)).scale);
  const double step = std::ldexp(shared, -left_shift);
  const double result_step = kind == Quantized::kSquaredDifference ? step * step : step;
  QuantizedBinary layer =
      Start(op, kind, {QuantizeMultiplier(result_step / PerTensor(op.Out()).scale)},
            op.profile().add.rounding);
  for (int side = 0; side < 2; ++side) {
    layer.operands[side].left_shift = left_shift;
    layer.operands[side].multiplier = QuantizeMultiplier(PerTensor(op.In(side)).scale / shared);
  }
  if (op.Uses(Kernels::kXnnpack)) xnnpack::UseIntegerWeights(op, layer);
  if (op.Uses(Kernels::kOptimized) && kind != Quantized::kSquaredDifference) {
    return optimized::EmitSum(op, layer);
  }
  op.Emit(layer);
}

void LowerSum(Op& op, Quantized quantized, Plain plain) {
  if (!IsQuantized(op)) return LowerPlain(op, plain);
  op.SupportSameType(op.Out());
  if (!LowerShiftedSum(op, quantized))
    LowerOnSharedScale(op, quantized, op.In().type == kInt16 ? 15 : 20);
}

void LowerSquaredDifference(Op& op) {
  if (!IsQuantized(op)) return LowerPlain(op, Plain::kSquaredDifference);
  op.SupportTypes({kInt8});
  op.SupportSameType(op.Out());
  LowerOnSharedScale(op, Quantized::kSquaredDifference, 7);
}

Multiplier ProductMultiplier(const Op& op, Rule rule) {
  return DeriveMultiplier(PerTensor(op.In(0)).scale, PerTensor(op.In(1)).scale,
                          PerTensor(op.Out()).scale, rule.derivation);
}

void LowerMultiply(Op& op) {
  if (!IsQuantized(op)) return LowerPlain(op, Plain::kMultiply);
  op.SupportSameType(op.Out());
  const Rule rule = op.profile().multiply;
  op.Emit(Start(op, Quantized::kMultiply, {ProductMultiplier(op, rule)}, rule.rounding));
}

void LowerDivide(Op& op) {
  if (!IsQuantized(op)) return LowerPlain(op, Plain::kDivide);
  op.SupportTypes({kUint8, kInt8});
  op.SupportSameType(op.Out());
  if (op.In().type == kInt8) {
    op.Qualify(Basis::kDocumented,
               "the reference kernels refuse int8; this is their rule for uint8");
  }
  const float ratio =
      PerTensor(op.In(0)).scale / (PerTensor(op.In(1)).scale * PerTensor(op.Out()).scale);
  op.Emit(Start(op, Quantized::kDivide, {QuantizeMultiplier(ratio)}, op.profile().rounding));
}

void LowerPrelu(Op& op) {
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  if (op.In().type == kFloat32) return LowerPlain(op, Plain::kPrelu);
  op.SupportSameType(op.Out());
  if (op.In().type == kInt16) {
    op.Qualify(Basis::kDocumented,
               "the reference kernels refuse int16; this is their rule for int8");
  }
  const Rule rule = op.profile().prelu;
  const Multiplier positive =
      DeriveMultiplier(PerTensor(op.In()).scale, 1, PerTensor(op.Out()).scale, rule.derivation);
  op.Emit(Start(op, Quantized::kPrelu, {positive, ProductMultiplier(op, rule)}, rule.rounding));
}

void LowerComparison(Op& op, Comparison::Kind kind) {
  op.SupportType(op.Out(), kBool);
  Comparison layer{kind, op.In().type, BroadcastPair(op)};
  // 8-bit values are compared as reals with 8 fraction bits, so near ones can count as equal. Later
  // releases of LiteRT test quantised int16 for equality in the same way.
  const bool equates_words =
      layer.type == kInt16 && op.In().quantized() &&
      (kind == Comparison::Kind::kEqual || kind == Comparison::Kind::kNotEqual);
  const Release release = op.profile().release;
  if (equates_words && release == Release::kLiteRt13)
    op.QualifyUnmodelled(
        "int16 operands, which are compared as stored up to 2.0; 2.3 rescales them");
  if (layer.type == kInt8 || layer.type == kUint8 ||
      (equates_words && release == Release::kLiteRt24)) {
    const auto scaling = [&](int side) {
      const Affine affine = PerTensor(op.In(side));
      return OperandScaling{affine.zero_point, 8, QuantizeMultiplier(affine.scale),
                            op.profile().rounding};
    };
    layer.operands = {scaling(0), scaling(1)};
  }
  op.Emit(layer);
}

void LowerSelect(Op& op, bool broadcasts) {
  op.RequireInputCount(3, 3);
  op.SupportTypes({kBool});
  op.SupportType(op.In(2), op.In(1).type);
  op.SupportType(op.Out(), op.In(1).type);
  Shape condition = op.In(0).shape;
  const Shape& a = op.In(1).shape;
  const Shape& b = op.In(2).shape;
  // The older operator reads a vector of conditions along the first axis.
  if (!broadcasts && condition.size() == 1 && !a.empty()) condition.resize(a.size(), 1);
  op.SetShape(BroadcastShapes(condition, BroadcastShapes(a, b)));
  op.Emit(Selection{SizeOf(op.Out().type), Walk::Broadcast({condition, a, b}, op.Out().shape)});
}

void LowerAddN(Op& op) {
  op.SupportTypes({kFloat32, kInt32});
  op.SupportSameType(op.Out());
  for (int i = 1; i < op.input_count(); ++i) {
    op.SupportSameType(op.In(i));
    Require(op.In(i).shape == op.In().shape, "expected input {} to be {}, found {}", i,
            ToString(op.In().shape), ToString(op.In(i).shape));
  }
  op.SetShape(op.In().shape);
  const Summation layer{op.In().type, op.In().elements()};
  if (layer.type != kFloat32 || !op.profile().add_n_starts_at_zero) return op.Emit(layer);
  // That makes 0 of a sum of -0.
  std::vector<TensorId> inputs(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = op.InId(i);
  const TensorId sum = op.Temporary(kFloat32, op.In().shape);
  op.Emit(layer, inputs, {sum});
  op.Emit(FloatMap{layer.count, [](float x) { return x + 0.0F; }}, {sum}, {op.OutId()});
}

}  // namespace

OperatorTable BinaryOperators() {
  const auto plain = [](Plain kind) { return [kind](Op& op) { LowerPlain(op, kind); }; };
  using Compare = Comparison::Kind;
  const auto compare = [](Compare kind) { return [kind](Op& op) { LowerComparison(op, kind); }; };
  return {
      {"ADD", [](Op& op) { LowerSum(op, Quantized::kAdd, Plain::kAdd); }},
      {"ADD_N", LowerAddN},
      {"DIV", LowerDivide},
      {"EQUAL", compare(Compare::kEqual)},
      {"FLOOR_DIV", plain(Plain::kFloorDivide)},
      {"FLOOR_MOD", plain(Plain::kFloorModulo)},
      {"GREATER", compare(Compare::kGreater)},
      {"GREATER_EQUAL", compare(Compare::kGreaterEqual)},
      {"LESS", compare(Compare::kLess)},
      {"LESS_EQUAL", compare(Compare::kLessEqual)},
      {"LOGICAL_AND", compare(Compare::kBoth)},
      {"LOGICAL_OR", compare(Compare::kEither)},
      {"MAXIMUM", plain(Plain::kMaximum)},
      {"MINIMUM", plain(Plain::kMinimum)},
      {"MUL", LowerMultiply},
      {"NOT_EQUAL", compare(Compare::kNotEqual)},
      {"POW",
       [](Op& op) {
         op.SupportTypes({kInt32, kFloat32});
         LowerPlain(op, Plain::kPower);
       }},
      {"PRELU", LowerPrelu},
      {"SELECT", [](Op& op) { LowerSelect(op, false); }},
      {"SELECT_V2", [](Op& op) { LowerSelect(op, true); }},
      {"SQUARED_DIFFERENCE", LowerSquaredDifference},
      {"SUB", [](Op& op) { LowerSum(op, Quantized::kSubtract, Plain::kSubtract); }},
  };
}

}  // namespace bittrue::graph
