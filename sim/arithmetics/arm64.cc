// LiteRT 2.4 on 64-bit Arm under Linux, where it differs from the same release on x86.
#include "sim/arithmetics/dynamic_range.h"
#include "sim/arithmetics/optimized.h"
#include "sim/arithmetics/xnnpack.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// Matrix products go to ruy, which rounds once. Only a single column of bytes has a kernel of its
// own, which needs 4 rows of 8 weights.
bool GoesToRuy(const Convolution& layer) {
  const ConvolutionGeometry& geometry = layer.geometry;
  return layer.input_type == kInt16 || geometry.window.output_pixels() != 1 ||
         geometry.output_channels < 4 || geometry.depth() < 8;
}

bool Arm64MatrixProduct(Op& op) {
  if (!IsNarrow(op.Out().type)) return false;
  const bool dense16 = op.name() == "FULLY_CONNECTED" && IsOn<kInt16>(op);
  Products products = dense16 ? DescribeFullyConnected16(op) : DescribeOptimizedProducts(op);
  Rounding& rounding = products.layer.stage.rounding;
  if (rounding == Rounding::kDoubleTiesUp && GoesToRuy(products.layer))
    rounding = Rounding::kSingle;
  EmitProducts(op, products);
  return true;
}

// The assembly for 3x3 filters takes whole vectors of channels, and at most one cell of padding.
bool FitsThreeByThree(const Window& window, const ConvolutionGeometry& geometry) {
  const WindowAxis &y = window.y, &x = window.x;
  const auto fits = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.dilation == 1 && axis.stride <= 2 &&
           (axis.output - 1) * axis.stride + 3 <= axis.input + 2 * axis.padding;
  };
  return fits(y) && fits(x) && y.stride == x.stride && y.padding == x.padding &&
         (y.padding == 0 || (y.input == 1) == (x.input == 1)) &&
         geometry.output_channels == geometry.input_channels && geometry.input_channels % 8 == 0;
}

void Arm64DepthwiseUint8(Op& op) {
  Products products = DescribeOptimizedProducts(op);
  Convolution& layer = products.layer;
  if (FitsThreeByThree(layer.geometry.window, layer.geometry) &&
      layer.stage.multiplier(0).exponent <= 0)
    layer.stage.rounding = Rounding::kDoubleTiesUp;
  EmitProducts(op, products);
}

// Only a processor with that instruction has it, for several rows of whole vectors.
bool MayTakeDotProductKernel(int rows, const ConvolutionGeometry& geometry) {
  const int outputs = geometry.output_channels;
  return geometry.depth() % 16 == 0 && outputs % 2 == 0 && rows > 1 && outputs >= rows &&
         (rows % 4 == 0 || outputs * geometry.depth() >= int64_t{128} * 128);
}

void Arm64DynamicRange(Op& op) {
  DynamicRange layer = DescribeOptimizedDynamicRange(op);
  layer.input.lanes = 0;  // One instruction rounds ties away from zero.
  const ConvolutionGeometry& geometry = layer.core.geometry;
  const bool depthwise = op.name() == "DEPTHWISE_CONV_2D";
  if (depthwise && FitsThreeByThree(layer.input.window, geometry))
    layer.output.order = DynamicScaling::Order::kScalesFirst;
  layer.output.fused = op.name() == "FULLY_CONNECTED";
  if (layer.output.fused && MayTakeDotProductKernel(layer.output.images, geometry)) {
    op.QualifyUnmodelled("the order of a dynamic-range layer's products, which varies by core",
                         BoundOfFloat(op, FloatError::kSum));
  }
  EmitDynamicRange(op, std::move(layer));
}

bool Arm64Softmax(Op& op) {
  if (!IsOn<kInt8, kUint8>(op) || SizeOf(op.Out().type) != 1) return false;
  const SoftmaxForm form = DescribeSoftmax(op);
  op.Emit(SoftmaxByWordTable{form.rows, op.In().type, op.Out().type, form.input_scale * form.beta,
                             PerTensor(op.Out())});
  return true;
}

void QualifyClampedZero(const Op& op) {
  const std::string& name = op.name();
  const Activation activation = op.options().activation;
  if ((name == "ADD" || name == "SUB" || name == "MUL" || name == "DIV") &&
      op.Out().type == kFloat32 && RealRangeOf(activation).min == 0)
    op.QualifyUnmodelled("a float32 result of -0 under this activation", {});
}

bool TakesUint8Products(const Op& op) {
  return op.Out().type == kUint8 && XnnpackTakesProducts(op);
}

bool TakesTwoFactors(const Op& op) { return XnnpackTakesMultiply(op) && op.InId(0) != op.InId(1); }

// It rounds once on every core. Any other layer is a matrix product.
bool HasDepthwiseKernel(const ConvolutionGeometry& geometry) {
  return geometry.group_inputs() == 1 && geometry.output_channels == geometry.groups &&
         geometry.taps() <= 25;
}

void OverrideUint8Products(Arithmetic& arithmetic, Rounding rounding) {
  const Override lower = When(TakesUint8Products, [rounding](Op& op) {
    Products products = DescribeXnnpackProducts(op, rounding);
    if (op.name().ends_with("CONV_2D") && HasDepthwiseKernel(products.layer.geometry))
      products.layer.stage.rounding = Rounding::kSingle;
    EmitProducts(op, products);
  });
  for (const char* op : {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"})
    arithmetic.overrides[op] = lower;
}

}  // namespace

Arithmetic OptimizedArm64(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.rules.fused = true;
  arithmetic.overrides = {
      {"*", When(IsDynamicRange, Arm64DynamicRange)},
      {"CONV_2D", Arm64MatrixProduct},
      {"DEPTHWISE_CONV_2D", When(IsOn<kUint8>, Arm64DepthwiseUint8)},
      {"FULLY_CONNECTED", Arm64MatrixProduct},
      {"SOFTMAX", Arm64Softmax},
  };
  // Arm's maximum puts 0 above -0.
  arithmetic.AddFloatErrors(FloatError::kZeroSign, {"MAXIMUM", "MAX_POOL_2D", "MINIMUM", "RELU",
                                                    "RELU_0_TO_1", "RELU_N1_TO_1"});
  arithmetic.review = [inherited = base.review](const Op& op) {
    inherited(op);
    QualifyClampedZero(op);
  };
  return arithmetic;
}

Arithmetic XnnpackArm64(const Arithmetic& base) {
  Arithmetic arithmetic = Over(Xnnpack24(base));
  OverrideUint8Products(arithmetic, Rounding::kSingle);
  arithmetic.overrides["MUL"] =
      When(TakesTwoFactors, [](Op& op) { XnnpackMultiply(op, Rounding::kSingle); });
  arithmetic.review = [inherited = arithmetic.review](const Op& op) {
    inherited(op);
    if (op.name() != "DEPTHWISE_CONV_2D" && XnnpackTakesDynamicRange(op)) {
      op.QualifyUnmodelled("the order of a dynamic-range layer's products, which varies by core",
                           BoundOfFloat(op, FloatError::kSum));
    }
  };
  return arithmetic;
}

// XNNPACK goes by the kind of core: Cortex-A53 and A55 get this, but Cortex-A72 does not.
Arithmetic XnnpackOnSmallCores(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  OverrideUint8Products(arithmetic, Rounding::kShiftFirst);
  return arithmetic;
}

}  // namespace bittrue::graph
