// TFLite Micro's reference kernels before autumn 2026, which work some multipliers out in float32.
#include <algorithm>

#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

void SubtractWithFloatScales(Op& op) {
  QuantizedBinary layer = DescribeSum(op);
  const std::array scales = {PerTensor(op.In(0)).scale, PerTensor(op.In(1)).scale};
  const float shared = 2 * std::max(scales[0], scales[1]);
  for (int side = 0; side < 2; ++side)
    layer.operands[side].multiplier = QuantizeMultiplier(scales[side] / shared);
  const float shifted_output = std::ldexp(PerTensor(op.Out()).scale, layer.operands[0].left_shift);
  layer.stage.multipliers = {QuantizeMultiplier(shared / shifted_output)};
  op.Emit(layer);
}

void InverseSqrtWithFloatScales(Op& op) { LowerFixedInverseSqrt(op, /*derive_in_double=*/false); }

// No recorded case tells its multiplier from the one in double.
void MultiplyMatricesAsDocumented(Op& op) {
  LowerAsReference(op);
  op.LowerBasis(Basis::kDocumented);
}

}  // namespace

Arithmetic Micro2025(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  Rules& rules = arithmetic.rules;
  rules.relu.derivation = Derivation::kFloat;
  rules.fully_connected_per_tensor.derivation = Derivation::kFloatProduct;
  rules.batch_matmul.derivation = Derivation::kFloatProduct;
  arithmetic.overrides = {
      {"BATCH_MATMUL", When(IsQuantized, MultiplyMatricesAsDocumented)},
      {"RSQRT", When(IsQuantized, InverseSqrtWithFloatScales)},
      {"SUB", When(IsQuantized, SubtractWithFloatScales)},
  };
  return arithmetic;
}

}  // namespace bittrue::graph
