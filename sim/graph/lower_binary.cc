// The operators that combine tensors element by element.
#include <cfloat>
#include <cmath>

#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;
using Quantized = QuantizedBinary::Kind;
using Plain = PlainBinary::Kind;

void LowerPlain(Op& op, Plain kind) {
  const RealRange range = RealRangeOf(op.options().activation);
  PlainBinary layer = DescribePlain(op, kind);
  layer.range = range;
  // Even without an activation these clamp, to the finite floats.
  const bool clamps = kind == Plain::kAdd || kind == Plain::kSubtract || kind == Plain::kMultiply ||
                      kind == Plain::kDivide;
  if (clamps && layer.type == kFloat32)
    layer.range = {std::max(range.min, -FLT_MAX), std::min(range.max, FLT_MAX)};
  op.Emit(layer);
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
  return layer;
}

Quantized KindOfSum(const Op& op) {
  return op.name() == "ADD" ? Quantized::kAdd : Quantized::kSubtract;
}

std::optional<int> ExponentOf(const TensorInfo& tensor) {
  return PowerOfTwo(PerTensor(tensor).scale);
}

void LowerShiftedSum(Op& op) {
  op.SupportSameType(op.Out());
  const int a = *ExponentOf(op.In(0)), b = *ExponentOf(op.In(1)), output = *ExponentOf(op.Out());
  if (std::max(a, b) != output || std::min(a, b) < output - 31) {
    Refuse("with pot_scale_int16, the output must have the larger input scale");
  }
  QuantizedBinary layer = Start(op, KindOfSum(op), {Multiplier()}, Rounding::kDouble);
  for (int side = 0; side < 2; ++side) {
    // Doubling, then halving, leaves the final shift as the only rounding.
    layer.operands[side].left_shift = 1;
    layer.operands[side].multiplier.exponent = (side == 0 ? a : b) - output;
  }
  op.Emit(layer);
}

// Both operands go onto twice the larger scale, with `left_shift` fraction bits.
QuantizedBinary OnSharedScale(Op& op, Quantized kind, int left_shift) {
  op.SupportSameType(op.Out());
  const double shared = 2 * std::max(PerTensor(op.In(0)).scale, PerTensor(op.In(1)).scale);
  const double step = std::ldexp(shared, -left_shift);
  const double result_step = kind == Quantized::kSquaredDifference ? step * step : step;
  QuantizedBinary layer =
      Start(op, kind, {QuantizeMultiplier(result_step / PerTensor(op.Out()).scale)},
            op.rules().add.rounding);
  for (int side = 0; side < 2; ++side) {
    layer.operands[side].left_shift = left_shift;
    layer.operands[side].multiplier = QuantizeMultiplier(PerTensor(op.In(side)).scale / shared);
  }
  return layer;
}

void LowerSum(Op& op, Plain plain) {
  if (!IsQuantized(op)) return LowerPlain(op, plain);
  if (IsShiftedSum(op)) return LowerShiftedSum(op);
  op.Emit(DescribeSum(op));
}

void LowerSquaredDifference(Op& op) {
  if (!IsQuantized(op)) return LowerPlain(op, Plain::kSquaredDifference);
  op.SupportTypes({kInt8});
  op.Emit(OnSharedScale(op, Quantized::kSquaredDifference, 7));
}

Multiplier ProductMultiplier(const Op& op, Rule rule) {
  return DeriveMultiplier(PerTensor(op.In(0)).scale, PerTensor(op.In(1)).scale,
                          PerTensor(op.Out()).scale, rule.derivation);
}

void LowerMultiply(Op& op) {
  if (!IsQuantized(op)) return LowerPlain(op, Plain::kMultiply);
  op.Emit(DescribeMultiply(op, op.rules().multiply));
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
  op.Emit(Start(op, Quantized::kDivide, {QuantizeMultiplier(ratio)}, op.rules().rounding));
}

void LowerPrelu(Op& op) {
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  if (op.In().type == kFloat32) return LowerPlain(op, Plain::kPrelu);
  op.SupportSameType(op.Out());
  if (op.In().type == kInt16) {
    op.Qualify(Basis::kDocumented,
               "the reference kernels refuse int16; this is their rule for int8");
  }
  const Rule rule = op.rules().prelu;
  const Multiplier positive =
      DeriveMultiplier(PerTensor(op.In()).scale, 1, PerTensor(op.Out()).scale, rule.derivation);
  op.Emit(Start(op, Quantized::kPrelu, {positive, ProductMultiplier(op, rule)}, rule.rounding));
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

}  // namespace

bool IsQuantized(const Op& op) {
  const ElementType type = op.In().type;
  return type == kInt8 || type == kUint8 || (type == kInt16 && op.In().quantized());
}

bool IsShiftedSum(const Op& op) {
  return op.In().type == kInt16 && op.Out().type == kInt16 && op.options().power_of_two &&
         ExponentOf(op.In(0)) && ExponentOf(op.In(1)) && ExponentOf(op.Out());
}

Walk BroadcastPair(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportSameType(op.In(1));
  op.SetShape(BroadcastShapes(op.In(0).shape, op.In(1).shape));
  return Walk::Broadcast({op.In(0).shape, op.In(1).shape}, op.Out().shape);
}

QuantizedBinary DescribeSum(Op& op) {
  return OnSharedScale(op, KindOfSum(op), op.In().type == kInt16 ? 15 : 20);
}

QuantizedBinary DescribeMultiply(Op& op, Rule rule) {
  op.SupportSameType(op.Out());
  return Start(op, Quantized::kMultiply, {ProductMultiplier(op, rule)}, rule.rounding);
}

PlainBinary DescribePlain(Op& op, Plain kind) {
  op.SupportSameType(op.Out());
  if (op.In().type == kBool) op.RefuseTypes();
  return {kind, op.In().type, BroadcastPair(op)};
}

// Rescaled values are compared as reals with 8 fraction bits, so near ones can count as equal.
Comparison DescribeComparison(Op& op, Comparison::Kind kind, bool rescales) {
  op.SupportType(op.Out(), kBool);
  Comparison layer{kind, op.In().type, BroadcastPair(op)};
  const auto scaling = [&](int side) {
    const Affine affine = PerTensor(op.In(side));
    return OperandScaling{affine.zero_point, 8, QuantizeMultiplier(affine.scale),
                          op.rules().rounding};
  };
  if (rescales) layer.operands = {scaling(0), scaling(1)};
  return layer;
}

Summation DescribeAddN(Op& op) {
  op.SupportTypes({kFloat32, kInt32});
  op.SupportSameType(op.Out());
  for (int i = 1; i < op.input_count(); ++i) {
    op.SupportSameType(op.In(i));
    Require(op.In(i).shape == op.In().shape, "expected input {} to be {}, found {}", i,
            ToString(op.In().shape), ToString(op.In(i).shape));
  }
  op.SetShape(op.In().shape);
  return {op.In().type, op.In().elements()};
}

OperatorTable BinaryOperators() {
  const auto plain = [](Plain kind) { return [kind](Op& op) { LowerPlain(op, kind); }; };
  using Compare = Comparison::Kind;
  const auto compare = [](Compare kind) {
    return [kind](Op& op) {
      op.Emit(DescribeComparison(op, kind, op.In().type == kInt8 || op.In().type == kUint8));
    };
  };
  return {
      {"ADD", [](Op& op) { LowerSum(op, Plain::kAdd); }},
      {"ADD_N", [](Op& op) { op.Emit(DescribeAddN(op)); }},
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
      {"SUB", [](Op& op) { LowerSum(op, Plain::kSubtract); }},
  };
}

}  // namespace bittrue::graph
