// Pooling and resizing.
#include "base/limits.h"
#include "layers/movement.h"
#include "layers/resize.h"
#include "sim/arithmetics/xnnpack.h"
#include "sim/graph/geometry.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

void CheckImage(const Op& op, int inputs) {
  op.RequireInputCount(inputs, inputs);
  op.RequireRank(0, 4);
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  op.SupportSameType(op.Out());
}

void LowerPool(Op& op, Pooling::Kind kind) {
  CheckImage(op, 1);
  if (kind == Pooling::Kind::kRootMeanSquare) op.SupportTypes({kFloat32});
  const TensorInfo& input = op.In();
  Pooling layer{kind, input.type, MakeWindow(input.shape, op.options().taps, op.options()),
                input.shape[3]};
  layer.real_range = RealRangeOf(op.options().activation);
  if (input.type != kFloat32) layer.range = StoredRange(op.Out(), layer.real_range);
  if (op.Uses(Kernels::kXnnpack)) layer.range = xnnpack::FusedRange(op);
  op.SetShape(OutputShape(layer.window, layer.channels));
  const auto cells = [](const WindowAxis& axis) -> double {
    return std::min(axis.taps, axis.input);
  };
  op.program().CountWork(cells(layer.window.y) * cells(layer.window.x) *
                         static_cast<double>(limits::kTapWork * op.Out().elements()));
  op.Emit(layer);
}

BilinearResize::Method MethodOf(const Profile& profile) {
  using enum BilinearResize::Method;
  if (profile.kernels == Kernels::kXnnpack) return kQ11;
  if (profile.kernels == Kernels::kOptimized) return kWeightsFirst;
  return profile.rounding == Rounding::kSingle ? kTiesUp : kReference;
}

void LowerResize(Op& op, bool bilinear) {
  CheckImage(op, 2);
  const Options& options = op.options();
  const TensorInfo& input = op.In();
  const Shape& stored = op.Out().shape;
  const Integers size =
      op.Known(1, stored.size() == 4 ? Integers{stored[1], stored[2]} : Integers{});
  Require(size.size() == 2 && size[0] > 0 && size[1] > 0, "expected a positive height and width");
  const Shape shape = CheckedShape({input.shape[0], size[0], size[1], input.shape[3]});
  op.SetShape(shape);
  const ResizeAxis y{input.shape[1], shape[1], options.align_corners, options.half_pixel_centers};
  const ResizeAxis x{input.shape[2], shape[2], options.align_corners, options.half_pixel_centers};
  if (bilinear) {
    Require(!options.align_corners || !options.half_pixel_centers,
            "align_corners and half_pixel_centers exclude each other");
    op.Emit(BilinearResize{input.type, shape[0], shape[3], y, x, MethodOf(op.profile())});
  } else {
    op.Emit(
        AxisMapping{SizeOf(input.type),
                    input.shape,
                    {NearestSources({shape[0], shape[0]}), NearestSources(y), NearestSources(x)}});
  }
}

}  // namespace

OperatorTable SpatialOperators() {
  return {
      {"AVERAGE_POOL_2D", [](Op& op) { LowerPool(op, Pooling::Kind::kAverage); }},
      {"L2_POOL_2D", [](Op& op) { LowerPool(op, Pooling::Kind::kRootMeanSquare); }},
      {"MAX_POOL_2D", [](Op& op) { LowerPool(op, Pooling::Kind::kMaximum); }},
      {"RESIZE_BILINEAR", [](Op& op) { LowerResize(op, true); }},
      {"RESIZE_NEAREST_NEIGHBOR", [](Op& op) { LowerResize(op, false); }},
  };
}

}  // namespace bittrue::graph
