// CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED with float32 data and integer weights.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

std::vector<float> DynamicWeightScales(const Op& op, const Products& form) {
  const TensorInfo& weights = op.In(1);
  const ConvolutionGeometry& geometry = form.layer.geometry;
  if ((form.channels_last || geometry.groups > 1) &&
      std::ssize(weights.quantization.channels) != geometry.output_channels) {
    Refuse(
        "a depthwise or grouped dynamic-range layer is supported only with a scale for each "
        "channel, since runtimes read that many");
  }
  return Mapped(PerChannel(weights, form.channels_last ? 3 : 0), [](const Affine& channel) {
    if (channel.zero_point != 0) {
      Refuse("these weights are supported with the zero point 0 only, found {}",
             channel.zero_point);
    }
    return channel.scale;
  });
}

std::vector<float> DynamicBias(const Op& op, int channels) {
  if (!op.Has(2)) return std::vector<float>(channels);
  op.SupportType(op.In(2), kFloat32);
  const auto* first = reinterpret_cast<const float*>(op.Constant(2).data());
  // Only then can a result be -0, which each kernel's clamp and short cuts treat in their own way.
  if (std::any_of(first, first + channels, [](float x) { return x == 0 && std::signbit(x); }))
    op.QualifyUnmodelled("a bias of -0", {});
  return {first, first + channels};
}

std::vector<int32_t> WeightTotals(const Convolution& core) {
  std::vector<int32_t> totals;
  const int64_t depth = core.geometry.depth();
  for (int64_t first = 0; first < std::ssize(core.weights); first += depth) {
    const std::span weights = std::span(core.weights).subspan(first, depth);
    if (LargestMagnitude(kInt8, 0) * SumOfMagnitudes(weights) > INT32_MAX)
      Refuse("a dynamic-range layer whose sums may pass 32 bits is not supported");
    totals.push_back(std::accumulate(weights.begin(), weights.end(), 0));
  }
  return totals;
}

// A CONV_2D is symmetric if its weights' scales are all the same.
bool HasSymmetricInput(const Op& op, const DynamicRange& layer) {
  if (op.name() == "FULLY_CONNECTED") return !op.options().asymmetric_inputs;
  const std::vector<float>& scales = layer.output.scales;
  if (op.name() != "CONV_2D" || std::ranges::count(scales, scales[0]) < std::ssize(scales))
    return false;
  if (layer.core.geometry.groups > 1) {
    Refuse(
        "a grouped dynamic-range layer whose scales are all equal is not supported, since runtimes "
        "use a buffer that they never set up");
  }
  return true;
}

}  // namespace

bool IsDynamicRange(const Op& op) {
  const bool has_form =
      op.name() == "CONV_2D" || op.name() == "DEPTHWISE_CONV_2D" || op.name() == "FULLY_CONNECTED";
  return has_form && op.Has(0) && op.Has(1) && op.In().type == kFloat32 &&
         (op.In(1).type == kInt8 || op.In(1).type == kUint8);
}

DynamicRange DescribeDynamicRange(Op& op) {
  const Products form = DescribeOperands(op);
  const bool dense = op.name() == "FULLY_CONNECTED";
  op.SupportType(op.Out(), kFloat32);
  if (op.In(1).type == kUint8 && (form.channels_last || op.In(1).quantization.channels.size() > 1))
    op.RefuseTypes();
  DynamicRange layer{.core = form.layer};
  ConvolutionGeometry& geometry = layer.core.geometry;
  // Each row has a range of its own.
  if (dense) geometry.window = {.batches = geometry.window.y.input};
  const Window window = geometry.window;
  geometry.window = WithPaddingWritten(window);
  // The first converters stored these signed bytes as uint8.
  layer.core.weights = ArrangeWeights(form, kInt8, op.Constant(1).data(), 0);
  layer.core.bias.resize(geometry.output_channels);
  layer.core.stage = OutputStage::Sums();
  layer.input = {window, geometry.input_channels};
  layer.output = {.images = window.batches,
                  .pixels = int64_t{window.y.output} * window.x.output,
                  .weight_totals = WeightTotals(layer.core),
                  .scales = DynamicWeightScales(op, form),
                  .bias = DynamicBias(op, geometry.output_channels),
                  .range = RealRangeOf(op.options().activation)};
  if (HasSymmetricInput(op, layer)) {
    layer.input.kind = DynamicQuantization::Kind::kSymmetric;
  } else if (op.name() == "CONV_2D") {
    layer.output.order = DynamicScaling::Order::kWeightsFirst;
  }
  return layer;
}

void EmitDynamicRange(Op& op, DynamicRange layer) {
  const bool negates = layer.input.kind == DynamicQuantization::Kind::kSymmetric ||
                       (layer.input.kind == DynamicQuantization::Kind::kAsymmetric &&
                        op.name() == "FULLY_CONNECTED");
  if (negates && std::ranges::count(layer.core.weights, INT8_MIN) > 0)
    op.QualifyUnmodelled("a dynamic-range weight of -128, whose sign some kernels get wrong");
  const Window& window = layer.core.geometry.window;
  const TensorId stored =
      op.Temporary(kInt8, {window.batches, window.y.input, window.x.input, layer.input.channels});
  const TensorId scales = op.Temporary(kFloat32, {window.batches, 2});
  const TensorId sums = op.Temporary(kInt32, op.Out().shape);
  op.program().CountWork(static_cast<double>(op.program().info(stored).elements()));
  op.program().layers.back().weight_digest += WeightDigest(layer.core.weights);
  op.Emit(layer.input, {op.InId(0)}, {stored, scales});
  op.Emit(std::move(layer.core), {stored}, {sums});
  op.Emit(std::move(layer.output), {sums, scales}, {op.OutId()});
}

}  // namespace bittrue::graph
