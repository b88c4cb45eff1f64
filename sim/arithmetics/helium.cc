// ExecuTorch on a core with Helium, such as a Cortex-M55 or M85. Its integer kernels give the bytes
// of any other core, but its float32 ones fuse products with sums.
#include "sim/graph/executorch/call.h"

namespace bittrue::graph {
namespace {

// Whole vectors round the exact product once. The rest of the tensor rounds it twice.
bool QuantizeWithHelium(Op& op) {
  constexpr int kVectorBytes = 16;
  const FloatConversion tail = executorch::DescribeQuantize(op);
  FloatConversion body = tail;
  body.fused = true;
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

}  // namespace

Arithmetic Helium(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.overrides = {{"aten::upsample_bilinear2d", ResizeWithHelium},
                          {"cortex_m::quantize_per_tensor", QuantizeWithHelium}};
  return arithmetic;
}

}  // namespace bittrue::graph
