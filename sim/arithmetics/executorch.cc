// Where ExecuTorch computes otherwise than its portable kernels and plain CMSIS-NN do.
#include "sim/graph/executorch/call.h"

namespace bittrue::graph {
namespace {

// Whole vectors round the exact product once. The rest of the tensor rounds it twice.
bool QuantizeWithHelium(Op& op) {
  constexpr int kVectorBytes = 16;
  const FloatConversion tail = executorch::DescribeQuantize(op);
  FloatConversion body = tail;
  body.kind = FloatConversion::Kind::kQuantizeByExactProduct;
  const size_t size = SizeOf(tail.type);
  op.EmitKernel(
      WithScalarTail(ReferenceKernel(body), ReferenceKernel(tail),
                     {tail.count, tail.inner, kVectorBytes / static_cast<int>(size), size}));
  op.LowerBasis(Basis::kDocumented);
  return true;
}

bool ResizeWithHelium(Op& op) {
  LowerAsReference(op);
  op.QualifyUnmodelled("which products a compiler fuses", BoundOfFloat(op, FloatError::kFunction));
  return true;
}

// It averages real values, so their rounding decides its ties.
bool AverageInPython(Op& op) {
  using enum ElementType;
  Pooling pooling = executorch::DescribeBytePool(op, Pooling::Kind::kAverage);
  const executorch::Call call(op, "TIIIiiii|TIIIiii");
  const int last = call.count() - 1;
  const int32_t zero_point = call.Integer(last - 2, RangeOf(kInt8));
  const auto scale = static_cast<float>(
      Multiplier{call.Integer(last - 1, {1, INT32_MAX}), call.Integer(last, {-31, 30})}.real());
  const int64_t inputs = op.In().elements(), outputs = op.Out().elements();
  const TensorId reals = op.Temporary(kFloat32, op.In().shape),
                 means = op.Temporary(kFloat32, op.Out().shape),
                 steps = op.Temporary(kFloat32, op.Out().shape);
  pooling.type = kFloat32;
  op.Emit(
      FloatConversion{
          FloatConversion::Kind::kDequantize, kInt8, inputs, {{scale, zero_point}}, inputs},
      {op.InId(0)}, {reals});
  op.Emit(pooling, {reals}, {means});
  op.Emit(FloatMap{outputs, [scale](float x) { return x / scale; }}, {means}, {steps});
  op.Emit(
      FloatConversion{
          FloatConversion::Kind::kQuantizeByReciprocal, kInt8, outputs, {{1, zero_point}}, outputs},
      {steps}, {op.OutId()});
  return true;
}

bool SoftmaxInPython(Op& op) {
  LowerAsReference(op);
  op.QualifyUnmodelled("this softmax, which it computes in float32", {1, 0});
  return true;
}

}  // namespace

// A Cortex-M55 or M85. Its integer kernels give the bytes of any other core, but its float32 ones
// fuse products with sums.
Arithmetic Helium(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.overrides = {{"aten::upsample_bilinear2d", ResizeWithHelium},
                          {"cortex_m::quantize_per_tensor", QuantizeWithHelium}};
  return arithmetic;
}

// The package's stand-ins for the cortex_m kernels, which run an exported module on the host.
Arithmetic PythonStandIns(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.runs_on = "hosts that run the exported module in Python";
  arithmetic.overrides = {{"cortex_m::quantized_avg_pool2d", AverageInPython},
                          {"cortex_m::quantized_avg_pool2d_nhwc", AverageInPython},
                          {"cortex_m::softmax", SoftmaxInPython}};
  return arithmetic;
}

}  // namespace bittrue::graph
