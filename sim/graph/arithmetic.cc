#include "sim/graph/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

bool IsOverridden(Op& op) {
  for (const Arithmetic* one = &op.arithmetic(); one != nullptr; one = one->base.get()) {
    for (const std::string_view key : {std::string_view(op.name()), std::string_view("*")}) {
      const auto found = one->overrides.find(key);
      if (found != one->overrides.end() && found->second(op)) return true;
    }
  }
  return false;
}

// The most values that one sum or product of the operator takes.
double TermsOf(const Op& op) {
  const auto outputs = static_cast<double>(std::max<int64_t>(op.Out().elements(), 1));
  if (op.name().ends_with("POOL_2D"))
    return static_cast<double>(op.options().taps[0]) * op.options().taps[1];
  if (op.name().ends_with("SOFTMAX") || op.name() == "L2_NORMALIZATION")
    return op.In().shape.empty() ? 1 : op.In().shape.back();
  const int64_t macs = op.program().layers.back().macs;
  return static_cast<double>(std::max(macs, op.In().elements())) / outputs;
}

// Up to two digits, so that a message can state it exactly.
double RoundedUpToTwoDigits(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::ceil(value / unit - 1e-9) * unit;
}

}  // namespace

void Arithmetic::AddFloatErrors(FloatError error, const std::vector<std::string_view>& operators) {
  for (const std::string_view op : operators) float_errors[op] = error;
}

Arithmetic Over(const Arithmetic& base) {
  Arithmetic arithmetic = base;
  arithmetic.base = std::make_shared<Arithmetic>(base);
  arithmetic.overrides.clear();
  return arithmetic;
}

Override When(bool (*takes)(const Op&), std::function<void(Op&)> lower) {
  return [takes, lower = std::move(lower)](Op& op) {
    if (!takes(op)) return false;
    lower(op);
    return true;
  };
}

void LowerInArithmetic(Op& op) {
  if (!IsOverridden(op)) LowerAsReference(op);
  if (op.output_count() == 0 || op.OutValue(0).stored->is_resource) return;
  op.arithmetic().review(op);
  Basis& basis = op.program().layers.back().basis;
  basis = std::max(basis, op.arithmetic().basis);
}

// Each addition may be off by 2^-24 of the sum so far, and with equal terms all are off the same
// way. The absolute part is for terms that cancel, and for functions near their zeros.
// tools/vectors/bounds.py checks each bound against the runtimes.
ErrorBound BoundOfFloat(FloatError error, double terms) {
  if (error == FloatError::kZeroSign) return {};
  if (error == FloatError::kFunction) return {2e-6, 4e-6};
  const double relative = RoundedUpToTwoDigits(2e-5 + terms * 0x1p-24);
  return {error == FloatError::kSum ? relative : 2e-6, relative};
}

ErrorBound BoundOfFloat(const Op& op, FloatError error) { return BoundOfFloat(error, TermsOf(op)); }

void QualifyFloats(const Op& op) {
  if (IsDynamicRange(op)) return;  // Its sums are integers.
  const auto found = op.arithmetic().float_errors.find(op.name());
  if (op.Out().type == ElementType::kFloat32 && found != op.arithmetic().float_errors.end())
    op.QualifyUnmodelled("this operator on float32", BoundOfFloat(op, found->second));
}

}  // namespace bittrue::graph
