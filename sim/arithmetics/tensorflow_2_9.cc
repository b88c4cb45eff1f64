// The reference kernels of TensorFlow Lite 2.9 and before, whose quantised MEAN has four forms.
#include <cmath>

#include "sim/arithmetics/optimized.h"

namespace bittrue::graph {
namespace {

// From the sum of the stored values to the stored mean.
std::function<int64_t(int64_t, int64_t)> OlderMeanOf(Op& op, int64_t terms) {
  const Affine input = PerTensor(op.In()), output = PerTensor(op.Out());
  const bool of_image = IsMeanOfImage(op);
  if (of_image && op.In().type == ElementType::kUint8) return MeanOfStoredValues(op, terms, 0);
  if (of_image) {
    const Multiplier ratio = DeriveMultiplier(input.scale, 1, output.scale, Derivation::kDouble);
    return [=](int64_t sum, int64_t /*output*/) {
      return DivideTiesAway(Rescale(sum - terms * input.zero_point, ratio), terms) +
             output.zero_point;
    };
  }
  if (input == output) return [=](int64_t sum, int64_t /*output*/) { return sum / terms; };
  const float ratio = input.scale / output.scale;
  const float offset = static_cast<float>(-input.zero_point) * ratio;
  return [=](int64_t sum, int64_t /*output*/) {
    const float steps = static_cast<float>(sum) / static_cast<float>(terms) * ratio + offset;
    return TruncateSaturating(std::round(steps), RangeOf(ElementType::kInt32)) + output.zero_point;
  };
}

void OlderMean(Op& op) {
  const ReductionGeometry geometry = FoldAxes(op, true);
  op.Emit(MappedSum{op.In().type, geometry, OlderMeanOf(op, geometry.terms)});
}

// It runs these all the same: it ignores what was added later, or has an earlier algorithm.
bool HasChangedSince(const Op& op) {
  const std::string& name = op.name();
  if (IsDynamicRange(op)) return true;
  if (name == "FULLY_CONNECTED" && IsQuantized(op)) {
    return op.In(1).quantization.channels.size() > 1 || op.Out().rank() != 2 ||
           (op.In().type == ElementType::kInt16 && !op.Has(2));
  }
  if (name == "TRANSPOSE_CONV")
    return op.options().activation != Activation::kNone ||
           (op.Out().type == ElementType::kInt16 && !op.Has(3));
  if (name == "PAD" || name == "PADV2") return op.In(1).type == ElementType::kInt64;
  if (name == "REVERSE_V2") return op.In(1).elements() > 1;
  if (name == "STRIDED_SLICE") return op.options().masks.end_is_offset;
  if (name == "SUM" || name == "UNIDIRECTIONAL_SEQUENCE_LSTM") return IsQuantized(op);
  return name == "CUSTOM:TFLite_Detection_PostProcess";
}

}  // namespace

Arithmetic TensorFlow29(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.overrides = {{"MEAN", When(IsQuantized, OlderMean)}};
  arithmetic.review = [inherited = base.review](const Op& op) {
    inherited(op);
    if (HasChangedSince(op)) op.QualifyUnmodelled("this form of the operator, which has changed");
  };
  return arithmetic;
}

}  // namespace bittrue::graph
