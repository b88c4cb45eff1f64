// Pooling and resizing.
#include "base/limits.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

WindowAxis MakeAxis(int input, int taps, int stride, int dilation, bool valid) {
  for (const auto& [what, size] :
       {std::pair{"window", taps}, std::pair{"stride", stride}, std::pair{"dilation", dilation}}) {
    Require(size >= 1 && size <= limits::kWindowStep, "expected a {} from 1 to {}, found {}", what,
            limits::kWindowStep, size);
  }
  WindowAxis axis{input, 0, taps, stride, dilation};
  const auto extent = static_cast<int>(axis.Span(1));
  axis.output = DivideUp(std::max(valid ? input - extent + 1 : input, 0), stride);
  axis.padding = static_cast<int>(std::max<int64_t>(axis.Span(axis.output) - input, 0) / 2);
  return axis;
}

void CheckImage(const Op& op, int inputs) {
  op.RequireInputCount(inputs, inputs);
  op.RequireRank(0, 4);
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  op.SupportSameType(op.Out());
}

// Gives the axes y and x.
std::array<ResizeAxis, 2> SetResizedShape(Op& op) {
  CheckImage(op, 2);
  const Options& options = op.options();
  const TensorInfo& input = op.In();
  const Shape& stored = op.Out().shape;
  const Integers size =
      op.Known(1, stored.size() == 4 ? Integers{stored[1], stored[2]} : Integers{});
  Require(size.size() == 2 && size[0] > 0 && size[1] > 0, "expected a positive height and width");
  const Shape shape = CheckedShape({input.shape[0], size[0], size[1], input.shape[3]});
  op.SetShape(shape);
  return {{{input.shape[1], shape[1], options.align_corners, options.half_pixel_centers},
           {input.shape[2], shape[2], options.align_corners, options.half_pixel_centers}}};
}

void LowerNearestResize(Op& op) {
  const auto [y, x] = SetResizedShape(op);
  const Shape& input = op.In().shape;
  op.Emit(
      AxisMapping{SizeOf(op.In().type),
                  input,
                  {NearestSources({input[0], input[0]}), NearestSources(y), NearestSources(x)}});
}

}  // namespace

Window MakeWindow(const Shape& input, std::array<int, 2> taps, const Options& options) {
  const auto axis = [&](size_t i) {
    return MakeAxis(input[i + 1], taps[i], options.stride[i], options.dilation[i],
                    options.valid_padding);
  };
  return {input[0], axis(0), axis(1)};
}

Pooling DescribePool(Op& op, Pooling::Kind kind) {
  CheckImage(op, 1);
  if (kind == Pooling::Kind::kRootMeanSquare) op.SupportTypes({kFloat32});
  const TensorInfo& input = op.In();
  Pooling layer{kind, input.type, MakeWindow(input.shape, op.options().taps, op.options()),
                input.shape[3]};
  layer.real_range = RealRangeOf(op.options().activation);
  if (input.type != kFloat32) layer.range = StoredRange(op.Out(), layer.real_range);
  op.SetShape({input.shape[0], layer.window.y.output, layer.window.x.output, layer.channels});
  const auto cells = [](const WindowAxis& axis) -> double {
    return std::min(axis.taps, axis.input);
  };
  op.program().CountWork(cells(layer.window.y) * cells(layer.window.x) *
                         static_cast<double>(limits::kTapWork * op.Out().elements()));
  return layer;
}

BilinearResize DescribeBilinearResize(Op& op) {
  using enum BilinearResize::Method;
  const auto [y, x] = SetResizedShape(op);
  Require(!y.align_corners || !y.half_pixel_centers,
          "align_corners and half_pixel_centers exclude each other");
  return {op.In().type,
          op.In().shape[0],
          op.In().shape[3],
          y,
          x,
          op.rules().rounding == Rounding::kSingle ? kTiesUp : kReference};
}

// The step through the input has 10 fraction bits. Rounded up, it can carry the last positions a
// whole cell past the edge, which the runtime does not check.
static void LowerBilinearResize(Op& op) {
  const BilinearResize layer = DescribeBilinearResize(op);
  const auto overshoots = [&](const ResizeAxis& axis) {
    return NeighboursOf<int64_t>(axis, axis.output - 1, layer.method).low_weight <= 0;
  };
  if ((layer.type == ElementType::kInt8 || layer.type == ElementType::kInt16) &&
      (overshoots(layer.y) || overshoots(layer.x))) {
    op.Qualify(Basis::kDocumented,
               "at this size the runtime reads past the image for the last rows or columns; the "
               "edge is repeated there");
  }
  op.Emit(layer);
}

OperatorTable SpatialOperators() {
  return {
      {"AVERAGE_POOL_2D", [](Op& op) { op.Emit(DescribePool(op, Pooling::Kind::kAverage)); }},
      {"L2_POOL_2D", [](Op& op) { op.Emit(DescribePool(op, Pooling::Kind::kRootMeanSquare)); }},
      {"MAX_POOL_2D", [](Op& op) { op.Emit(DescribePool(op, Pooling::Kind::kMaximum)); }},
      {"RESIZE_BILINEAR", LowerBilinearResize},
      {"RESIZE_NEAREST_NEIGHBOR", LowerNearestResize},
  };
}

}  // namespace bittrue::graph
