// All of them form the same kind of integer sum. They differ in how they quantise the input, and in
// the order of the float32 products that follow.
#include "sim/arithmetics/dynamic_range.h"

#include <algorithm>
#include <cmath>

namespace bittrue::graph {
namespace {

using Order = DynamicScaling::Order;

// It is symmetric whatever the option says, and takes an offset of the weights off in float32.
bool HasInt4Kernel(const Op& op, const ConvolutionGeometry& geometry) {
  return op.name() == "FULLY_CONNECTED" && op.InValue(1).stored->was_int4 &&
         geometry.output_channels >= 4 && geometry.depth() >= 32 && geometry.depth() % 2 == 0;
}

void OptimizedDynamicRange(Op& op) { EmitDynamicRange(op, DescribeOptimizedDynamicRange(op)); }

// The newer XNNPACK runs such a layer as a FULLY_CONNECTED, so each pixel has a range of its own.
void SplitPointwiseIntoPixels(DynamicRange& layer) {
  ConvolutionGeometry& geometry = layer.core.geometry;
  Window& window = geometry.window;
  if (geometry.taps() > 1 || window.y.stride > 1 || window.x.stride > 1 || geometry.groups > 1 ||
      geometry.input_channels + geometry.output_channels <= 2) {
    return;
  }
  layer.output.images = static_cast<int>(window.output_pixels());
  layer.output.pixels = 1;
  layer.input.window = window = {.batches = layer.output.images};
}

void XnnpackDynamicRange(Op& op, bool is_older) {
  DynamicRange layer = DescribeDynamicRange(op);
  layer.input.kind = DynamicQuantization::Kind::kAsymmetricEven;
  layer.input.by_way_of_uint8 = is_older;
  layer.output.order = Order::kInputFirst;
  layer.output.fused = true;
  if (!is_older) SplitPointwiseIntoPixels(layer);
  const Window& window = layer.input.window;
  const auto stops_short = [](const WindowAxis& axis) {
    return axis.Span(axis.output) < axis.input;
  };
  if (is_older && !op.options().valid_padding && layer.core.geometry.taps() > 1 &&
      (stops_short(window.y) || stops_short(window.x))) {
    op.QualifyUnmodelled(
        "SAME padding with a window that stops short of the edge, which XNNPACK gets wrong");
  }
  if (op.In().rank() == 0 || op.In().shape.back() != layer.input.channels)
    op.QualifyUnmodelled("a dynamic-range layer whose rows are not the input's last axis");
  EmitDynamicRange(op, std::move(layer));
}

}  // namespace

DynamicRange DescribeOptimizedDynamicRange(Op& op) {
  DynamicRange layer = DescribeDynamicRange(op);
  const ConvolutionGeometry& geometry = layer.core.geometry;
  if (op.name() == "DEPTHWISE_CONV_2D") {
    layer.output.order = Order::kWeightsFirst;
    layer.output.first_tail_channel = geometry.output_channels - geometry.output_channels % 4;
  } else if (geometry.groups == 1) {
    layer.output.order = Order::kScalesFirst;
  }
  if (HasInt4Kernel(op, geometry)) {
    layer.input.kind = DynamicQuantization::Kind::kSymmetric;
    layer.input.lanes = 0;
    op.QualifyUnmodelled("its kernel for int4 weights", BoundOfFloat(op, FloatError::kSum));
  }
  return layer;
}

bool XnnpackTakesDynamicRange(const Op& op) {
  if (!IsDynamicRange(op) || op.In(1).type != ElementType::kInt8) return false;
  const auto is_usable = [](Affine affine) { return std::isnormal(affine.scale); };
  if (!std::ranges::all_of(op.In(1).quantization.channels, is_usable)) return false;
  const bool int4 = op.InValue(1).stored->was_int4;
  if (op.name() == "CONV_2D") return op.Has(2) && !int4;
  return !int4 || (op.In(1).rank() == 2 && op.In(1).shape[1] % 2 == 0);
}

Arithmetic WithOptimizedDynamicRange(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.overrides = {{"*", When(IsDynamicRange, OptimizedDynamicRange)}};
  return arithmetic;
}

Arithmetic WithXnnpackDynamicRange(const Arithmetic& base, bool is_older) {
  Arithmetic arithmetic = Over(base);
  const Override lower =
      When(XnnpackTakesDynamicRange, [=](Op& op) { XnnpackDynamicRange(op, is_older); });
  arithmetic.overrides = {{"CONV_2D", lower}, {"FULLY_CONNECTED", lower}};
  return arithmetic;
}

}  // namespace bittrue::graph
