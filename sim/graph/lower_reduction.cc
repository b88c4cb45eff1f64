// The operators that look along whole axes.
#include <bit>
#include <cmath>

#include "layers/normalization.h"
#include "layers/reduction.h"
#include "sim/arithmetics/optimized.h"
#include "sim/arithmetics/xnnpack.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {
namespace {

using enum ElementType;
using Kind = Reduction::Kind;

ReductionGeometry Fold(Op& op) {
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
  return {Walk::Broadcast({kept}, input.shape), ElementCount(shape), terms};
}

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
  if (kind == Kind::kSum && input.type == kInt16) {
    return input.quantized() && (op.profile().sums != Profile::Sums::kMisreadsInt8 ||
                                 input.quantization.channels != op.Out().quantization.channels);
  }
  if (kind == Kind::kSum) return input.type == kInt8 || input.type == kUint8;
  return kind == Kind::kProduct && input.quantized() &&
         (input.type == kInt8 || input.type == kInt16);
}

void LowerReduction(Op& op, Kind kind) {
  const ReductionGeometry geometry = Fold(op);
  if (!IsRescaled(op, kind)) return op.Emit(Reduction{kind, op.In().type, geometry});
  if (geometry.terms == 0) Refuse("reducing an empty quantised tensor is not supported");
  const bool mean = kind == Kind::kMean;
  if (op.Uses(Kernels::kXnnpack)) return op.Emit(xnnpack::Reduce(op, geometry, mean));
  if (op.Uses(Kernels::kOptimized) && kind != Kind::kProduct) {
    if (const auto layer = optimized::Reduce(op, geometry, mean)) return op.Emit(*layer);
  }
  const Profile::Sums sums = op.profile().sums;
  const bool misread = op.In().type == kInt8
                           ? sums != Profile::Sums::kRescales
                           : op.In().type == kInt16 && sums == Profile::Sums::kMisreadsBoth;
  if (kind == Kind::kSum && misread) {
    op.Qualify(Basis::kDocumented,
               fmt::format("the reference kernel misreads {} as uint8; this is the sum of the "
                           "signed values",
                           Name(op.In().type)));
  }
  const Affine input = PerTensor(op.In());
  const float output_scale = PerTensor(op.Out()).scale;
  Rule rule = op.profile().reduce;
  Multiplier multiplier;
  if (kind == Kind::kProduct) {
    // Each factor takes an equal share of the output scale.
    const double share = std::pow(double{output_scale}, 1 / static_cast<double>(geometry.terms));
    multiplier = QuantizeMultiplier(input.scale / share);
    rule.rounding = op.profile().wide_sums;
  } else {
    multiplier = DeriveMultiplier(input.scale, 1, output_scale, rule.derivation);
  }
  if (mean) multiplier = DividedBy(multiplier, geometry.terms);
  op.Emit(QuantizedReduction{kind == Kind::kProduct, op.In().type, input.zero_point, geometry,
                             MakeStage(op.Out(), {multiplier}, rule.rounding)});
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

void LowerSoftmax(Op& op, bool logarithmic) {
  const Rows rows = RowsOf(op);
  const ElementType type = op.In().type;
  const float beta = logarithmic ? 1 : op.options().beta;
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  const bool widens = !logarithmic && SizeOf(type) == 1 && op.Out().type == kInt16;
  if (!widens) op.SupportSameType(op.Out());
  if (type == kFloat32) return op.Emit(FloatSoftmax{rows, beta, logarithmic});
  const float scale = PerTensor(op.In()).scale;
  if (type == kInt16) {
    if (logarithmic) op.RefuseTypes();
    SupportOutput(op, 0x1p-15F, 0);
    // TFLite Micro fills its tables in float32, but applies beta in double.
    Softmax16 layer = op.profile().float_softmax_tables
                          ? MakeSoftmax16<float>(rows, double{scale} * beta)
                          : MakeSoftmax16<double>(rows, scale * beta);
    layer.rounding = op.profile().rounding;
    return op.Emit(layer);
  }
  if (logarithmic) SupportOutput(op, 0x1p-4F, RangeOf(type).max);
  if (!logarithmic && op.Out().type == kInt8) SupportOutput(op, 0x1p-8F, INT8_MIN);
  if (op.Uses(Kernels::kOptimized)) {
    return op.Emit(SoftmaxByFloatTable{rows, type, op.Out().type, logarithmic, scale * beta,
                                       PerTensor(op.Out())});
  }
  Softmax8 layer = MakeSoftmax8(double{scale} * beta, logarithmic);
  layer.rows = rows;
  layer.input_type = type;
  layer.output_type = op.Out().type;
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
    layer.rounding = op.profile().rounding;
  }
  op.Emit(layer);
}

}  // namespace

OperatorTable ReductionOperators() {
  const auto reduce = [](Kind kind) { return [kind](Op& op) { LowerReduction(op, kind); }; };
  return {
      {"ARG_MAX", [](Op& op) { LowerArgExtreme(op, true); }},
      {"ARG_MIN", [](Op& op) { LowerArgExtreme(op, false); }},
      {"CUMSUM", LowerCumulativeSum},
      {"L2_NORMALIZATION", LowerL2Normalization},
      {"LOG_SOFTMAX", [](Op& op) { LowerSoftmax(op, true); }},
      {"MEAN", reduce(Kind::kMean)},
      {"REDUCE_ALL", reduce(Kind::kMinimum)},
      {"REDUCE_ANY", reduce(Kind::kMaximum)},
      {"REDUCE_MAX", reduce(Kind::kMaximum)},
      {"REDUCE_MIN", reduce(Kind::kMinimum)},
      {"REDUCE_PROD", reduce(Kind::kProduct)},
      {"SOFTMAX", [](Op& op) { LowerSoftmax(op, false); }},
      {"SUM", reduce(Kind::kSum)},
  };
}

}  // namespace bittrue::graph
