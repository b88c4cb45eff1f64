// Pooling, resizing and reductions.
#include <algorithm>
#include <numeric>

#include "base/limits.h"
#include "base/lists.h"
#include "layers/checked.h"
#include "layers/interpolation.h"
#include "layers/movement.h"
#include "sim/graph/tosa/operands.h"

namespace bittrue::tosa {
namespace {

using enum ElementType;

Pooling DescribePooling(Op& op, Pooling::Kind kind, int inputs) {
  op.RequireInputCount(inputs, inputs);
  op.SupportTypes({kInt8, kInt16});
  op.RequireRank(0, 4);
  const Attributes& given = AttributesOf(op);
  const TensorInfo& input = op.In();
  Require(given.kernel.size() == 2, "expected a kernel of 2 axes, found {}", given.kernel.size());
  const Window window{input.shape[0], WindowAlong(op, 0, 2, given.kernel[0], false),
                      WindowAlong(op, 1, 2, given.kernel[1], false)};
  for (size_t side = 0; side < given.pad.size(); ++side) {
    Require(given.pad[side] < given.kernel[side / 2],
            "expected less padding than the kernel's {}, found {}", given.kernel[side / 2],
            given.pad[side]);
  }
  Declare(op, input.type, {window.batches, window.y.output, window.x.output, input.shape[3]});
  op.program().CountWork(static_cast<double>(op.Out().elements()) * limits::kTapWork *
                         window.y.taps * window.x.taps);
  return {kind, input.type, window, input.shape[3], RangeOf(input.type)};
}

void LowerMaxPool(Op& op) { op.Emit(DescribePooling(op, Pooling::Kind::kMaximum, 1)); }

Kernel Offsetting(const Op& op, ElementType from, ElementType to, int64_t count, int32_t offset) {
  const OutputStage stage{
      .type = to, .rounding = Rounding::kSingle, .zero_point = offset, .range = RangeOf(to)};
  return Prepare(Requantization{from, 0, count, stage}, op.program().kernels);
}

// TOSA multiplies by a reciprocal that is too large by up to 2^-30 of itself. For a sum below 2^29
// that is a division with ties away from zero.
void LowerAveragePool(Op& op) {
  const Pooling pooling = DescribePooling(op, Pooling::Kind::kAverage, 3);
  Require(AttributesOf(op).sum_bits == 32, "expected the accumulator type int32");
  const int32_t from = ZeroPointOf(op, 1, pooling.type), to = ZeroPointOf(op, 2, pooling.type);
  const auto inside = [](const WindowAxis& axis) {
    return int64_t{std::min(axis.taps, axis.input)};
  };
  const int64_t cells = inside(pooling.window.y) * inside(pooling.window.x);
  if (cells * LargestMagnitude(pooling.type, from) >= 1 << 29)
    Refuse("an average of {} values of {} is not supported", cells, Name(pooling.type));
  op.SetWindow(0, [=](const Session&) {
    WindowFormula formula = FormulaOf(pooling);
    formula.core.input_zero_point = from;
    formula.core.stage.zero_point = to;
    return formula;
  });
  if (from == 0 && to == 0) return EmitLayer(op, pooling);
  // Ties go away from the zero point, so that is taken off first.
  Pooling centred = pooling;
  centred.type = kInt16;
  centred.range = RangeOf(kInt16);
  Kernel average = WithPreambles(
      {{Offsetting(op, kInt8, kInt16, op.In().elements(), -from), 2 * op.In().bytes()}},
      Prepare(centred, op.program().kernels));
  EmitStep(op, WithPreambles({{std::move(average), 2 * op.Out().bytes()}},
                             Offsetting(op, kInt16, kInt8, op.Out().elements(), to)));
}

// Output i lies at (i * step + offset) / unit in the input.
Interpolation::Axis ResizedAxis(const Op& op, size_t axis) {
  const std::vector<int> scale = SizesOf(op, 1, 4);
  const int64_t unit = scale[2 * axis], step = scale[2 * axis + 1];
  const int64_t offset = SizesOf(op, 2, 2)[axis], border = SizesOf(op, 3, 2)[axis];
  const int input = op.In().shape[1 + axis], output = op.Out().shape[1 + axis];
  Require(unit >= 1 && unit <= 2048 && step >= 1 && step < 16 * unit && offset >= -unit &&
              offset < 16 * unit && border >= -16 * unit && border < unit,
          "the scale {}/{}, offset {} and border {} are out of TOSA's range", unit, step, offset,
          border);
  Require(std::max(input, output) < 16384, "expected sizes below 16384, found {} and {}", input,
          output);
  Require((input - 1) * unit - offset + border == (output - 1) * step,
          "the scale {}/{}, offset {} and border {} do not make {} cells of {}", unit, step, offset,
          border, output, input);
  Interpolation::Axis resized{input};
  for (int64_t i = 0; i < output; ++i) {
    // A unit further on, so that no position is negative.
    const int64_t position = i * step + offset + unit;
    const auto next = static_cast<int>(position / unit), past = static_cast<int>(position % unit);
    resized.taps.push_back({{{std::max(next - 1, 0), static_cast<int>(unit) - past},
                             {std::min(next, input - 1), past}}});
  }
  return resized;
}

void LowerResize(Op& op) {
  op.RequireInputCount(4, 4);
  op.SupportTypes({kInt8, kInt16});
  op.RequireRank(0, 4);
  const TensorInfo& input = op.In();
  Require(op.Out().rank() == 4, "expected an output of 4 axes, found {}", ToString(op.Out().shape));
  Interpolation layer{input.type, input.type == kInt8 ? kInt32 : kInt64, input.shape[0],
                      input.shape[3]};
  layer.y = ResizedAxis(op, 0);
  layer.x = ResizedAxis(op, 1);
  const bool bilinear = AttributesOf(op).bilinear;
  Declare(op, bilinear ? layer.output_type : input.type,
          {layer.batches, op.Out().shape[1], op.Out().shape[2], layer.channels});
  if (bilinear) return EmitLayer(op, std::move(layer));
  const auto nearest = [](const auto& taps) {
    return taps[taps[1].weight >= taps[0].weight ? 1 : 0].source;
  };
  std::vector<int> batches(layer.batches);
  std::iota(batches.begin(), batches.end(), 0);
  EmitLayer(op,
            AxisMapping{SizeOf(input.type),
                        input.shape,
                        {batches, Mapped(layer.y.taps, nearest), Mapped(layer.x.taps, nearest)}});
  op.program().layers.back().formula.copies = true;
}

// Declares the output, which keeps the axis.
AxisSplit DescribeReduction(Op& op, std::initializer_list<ElementType> types) {
  op.RequireInputCount(1, 1);
  op.SupportTypes(types);
  Shape shape = op.In().shape;
  shape[AxisOf(op)] = 1;
  Declare(op, op.In().type, shape);
  return SplitAt(op.In().shape, AxisOf(op));
}

auto Picking(Reduction::Kind kind, bool of_truths) {
  return [=](Op& op) {
    const AxisSplit split =
        of_truths ? DescribeReduction(op, {kBool}) : DescribeReduction(op, {kInt8, kInt16, kInt32});
    const TensorInfo &input = op.In(), &output = op.Out();
    Kernel kernel = ReferenceKernel(
        Reduction{kind,
                  input.type,
                  {Walk::Broadcast({output.shape}, input.shape), output.elements(), split.length}});
    // Any byte but 0 is true.
    if (of_truths) {
      kernel = WithPreambles({{std::move(kernel), output.bytes()}},
                             ReferenceKernel(Cast{kBool, kBool, output.elements()}));
    }
    EmitStep(op, std::move(kernel));
  };
}

void LowerReduceSum(Op& op) { EmitGuarded(op, CheckedReduction{DescribeReduction(op, {kInt32})}); }

void LowerArgMax(Op& op) {
  op.RequireInputCount(1, 1);
  op.SupportTypes({kInt8, kInt16});
  Shape shape = op.In().shape;
  shape.erase(shape.begin() + AxisOf(op));
  Declare(op, kInt32, shape);
  EmitLayer(op, ArgExtreme{true, op.In().type, kInt32, SplitAt(op.In().shape, AxisOf(op))});
}

}  // namespace

OperatorTable SpatialOperators() {
  using enum Reduction::Kind;
  return {
      {"ARGMAX", LowerArgMax},
      {"AVG_POOL2D", LowerAveragePool},
      {"MAX_POOL2D", LowerMaxPool},
      {"REDUCE_ALL", Picking(kMinimum, true)},
      {"REDUCE_ANY", Picking(kMaximum, true)},
      {"REDUCE_MAX", Picking(kMaximum, false)},
      {"REDUCE_MIN", Picking(kMinimum, false)},
      {"REDUCE_SUM", LowerReduceSum},
      {"RESIZE", LowerResize},
  };
}

}  // namespace bittrue::tosa
