// The operators that look along whole axes.
#include <bit>
#include <cmath>

#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;
using Kind = Reduction::Kind;

// Divides by `count` after moving the fraction up as far as it will come down again.
Multiplier DividedBy(Multiplier multiplier, int64_t count) {
  const int log2_count = 63 - std::countl_zero(static_cast<uint64_t>(count));
  const int shift = std::min(log2_count, 31 + multiplier.exponent);
  return {static_cast<int32_t>((int64_t{multiplier.fraction} << shift) / count),
          multiplier.exponent - shift};
}

bool IsRescaled(const Op& op, Kind kind) {
  const TensorInfo& input = op.In();
  if (kind == Kind::kMean) return IsNarrow(input.type);
  if (kind == Kind::kSum) return IsQuantized(op);
  return kind == Kind::kProduct && input.quantized() &&
         (input.type == kInt8 || input.type == kInt16);
}

void LowerReduction(Op& op, Kind kind) {
  const bool rescaled = IsRescaled(op, kind);
  const ReductionGeometry geometry = FoldAxes(op, rescaled);
  if (rescaled) return op.Emit(RescaledReduction(op, geometry));
  op.Emit(Reduction{kind, op.In().type, geometry});
}

void LowerArgExtreme(Op& op, bool largest) {
  op.RequireInputCount(2, 2);
  RequireIndexType(op.Out());
  Shape shape = op.In().shape;
  const int axis = op.KnownAxis(1, op.In().rank());
  Require(shape[axis] > 0, "expected values along axis {}, found none", axis);
  shape.erase(shape.begin() + axis);
  op.SetShape(shape);
  op.Emit(ArgExtreme{largest, op.In().type, op.Out().type, SplitAt(op.In().shape, axis)});
}

void LowerCumulativeSum(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportTypes({kInt32, kInt64, kFloat32});
  op.SupportSameType(op.Out());
  op.SetShape(op.In().shape);
  op.Emit(CumulativeSum{op.In().type, SplitAt(op.In().shape, op.KnownAxis(1, op.In().rank())),
                        op.options().exclusive, op.options().reverse});
}

Rows RowsOf(Op& op) {
  op.RequireInputCount(1, 1);
  const Shape& shape = op.In().shape;
  Require(!shape.empty(), "expected at least one axis, found a scalar");
  op.SetShape(shape);
  return {ElementCount(shape, 0, shape.size() - 1), shape.back()};
}

// These operators never read the output's quantisation, and runtimes refuse any other.
void SupportOutput(const Op& op, float scale, int64_t zero_point) {
  const Affine found = PerTensor(op.Out());
  if (std::abs(found.scale / scale - 1) <= 0.001F && found.zero_point == zero_point) return;
  Refuse(
      "the output is supported with the scale {:g} and the zero point {} only, found {:g} and {}",
      scale, zero_point, found.scale, found.zero_point);
}

void LowerSoftmax(Op& op) {
  const auto [rows, logarithmic, beta, scale] = DescribeSoftmax(op);
  if (op.In().type == kFloat32) return op.Emit(FloatSoftmax{rows, beta, logarithmic});
  if (op.In().type == kInt16) {
    Softmax16 layer = MakeSoftmax16<double>(rows, scale * beta);
    layer.rounding = op.rules().rounding;
    return op.Emit(layer);
  }
  Softmax8 layer = MakeSoftmax8(double{scale} * beta, logarithmic);
  layer.rows = rows;
  layer.input_type = op.In().type;
  layer.output_type = op.Out().type;
  if (!logarithmic && op.graph().depth() == 0)
    op.program().layers.back().formula.softmax = std::make_shared<const Softmax8>(layer);
  op.Emit(layer);
}

void LowerL2Normalization(Op& op) {
  op.SupportTypes({kInt8, kUint8, kFloat32});
  op.SupportSameType(op.Out());
  if (op.options().activation != Activation::kNone) Refuse("a fused activation is not supported");
  L2Normalization layer{RowsOf(op), op.In().type};
  if (layer.type != kFloat32) {
    SupportOutput(op, 0x1p-7F, RangeOf(layer.type).min + 128);
    layer.input_zero_point = PerTensor(op.In()).zero_point;
    layer.rounding = op.rules().rounding;
  }
  op.Emit(layer);
}

}  // namespace

ReductionGeometry FoldAxes(Op& op, bool rescaled) {
  op.RequireInputCount(2, 2);
  op.SupportSameType(op.Out());
  const TensorInfo& input = op.In();
  std::vector<bool> folded(input.rank());
  for (const int64_t axis : op.Known(1)) {
    if (input.rank() > 0) folded[NormalizeAxis(axis, input.rank())] = true;
  }
  Shape kept = input.shape;
  Shape shape;
  int64_t terms = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (folded[axis]) terms *= std::exchange(kept[axis], 1);
    if (!folded[axis] || op.options().keep_dims) shape.push_back(kept[axis]);
  }
  op.SetShape(shape);
  if (rescaled && terms == 0) Refuse("reducing an empty quantised tensor is not supported");
  return {Walk::Broadcast({kept}, input.shape), ElementCount(shape), terms};
}

QuantizedReduction RescaledReduction(const Op& op, const ReductionGeometry& geometry) {
  const bool product = op.name() == "REDUCE_PROD";
  const Affine input = PerTensor(op.In());
  const float output_scale = PerTensor(op.Out()).scale;
  Rule rule = op.rules().reduce;
  Multiplier multiplier;
  if (product) {
    // Each factor takes an equal share of the output scale.
    const double share = std::pow(double{output_scale}, 1 / static_cast<double>(geometry.terms));
    multiplier = QuantizeMultiplier(input.scale / share);
    rule.rounding = op.rules().wide_sums;
  } else {
    multiplier = DeriveMultiplier(input.scale, 1, output_scale, rule.derivation);
  }
  if (op.name() == "MEAN") multiplier = DividedBy(multiplier, geometry.terms);
  return {product, op.In().type, input.zero_point, geometry,
          MakeStage(op.Out(), {multiplier}, rule.rounding)};
}

SoftmaxForm DescribeSoftmax(Op& op) {
  const bool logarithmic = op.name() == "LOG_SOFTMAX";
  SoftmaxForm form{RowsOf(op), logarithmic, logarithmic ? 1 : op.options().beta};
  const ElementType type = op.In().type;
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  const bool widens = !logarithmic && SizeOf(type) == 1 && op.Out().type == kInt16;
  if (!widens) op.SupportSameType(op.Out());
  if (type == kFloat32) return form;
  form.input_scale = PerTensor(op.In()).scale;
  if (type == kInt16 && logarithmic) op.RefuseTypes();
  if (type == kInt16) SupportOutput(op, 0x1p-15F, 0);
  if (logarithmic) SupportOutput(op, 0x1p-4F, RangeOf(type).max);
  if (!logarithmic && op.Out().type == kInt8) SupportOutput(op, 0x1p-8F, INT8_MIN);
  return form;
}

OperatorTable ReductionOperators() {
  const auto reduce = [](Kind kind) { return [kind](Op& op) { LowerReduction(op, kind); }; };
  return {
      {"ARG_MAX", [](Op& op) { LowerArgExtreme(op, true); }},
      {"ARG_MIN", [](Op& op) { LowerArgExtreme(op, false); }},
      {"CUMSUM", LowerCumulativeSum},
      {"L2_NORMALIZATION", LowerL2Normalization},
      {"LOG_SOFTMAX", LowerSoftmax},
      {"MEAN", reduce(Kind::kMean)},
      {"REDUCE_ALL", reduce(Kind::kMinimum)},
      {"REDUCE_ANY", reduce(Kind::kMaximum)},
      {"REDUCE_MAX", reduce(Kind::kMaximum)},
      {"REDUCE_MIN", reduce(Kind::kMinimum)},
      {"REDUCE_PROD", reduce(Kind::kProduct)},
      {"SOFTMAX", LowerSoftmax},
      {"SUM", reduce(Kind::kSum)},
  };
}

}  // namespace bittrue::graph
