#include "conformance/compare/real_units.h"

#include <cmath>

#include "quant/multiplier.h"

namespace bittrue {

Affine RealUnitsOf(const TensorInfo& tensor) {
  return tensor.quantized() && tensor.type != ElementType::kFloat32
             ? tensor.quantization.channels[0]
             : Affine();
}

std::vector<float> ToRealUnits(ByteSpan stored, ElementType type, Affine affine) {
  std::vector<float> reals(stored.size() / SizeOf(type));
  for (size_t i = 0; i < reals.size(); ++i)
    reals[i] =
        static_cast<float>((LoadReal(type, stored.data(), i) - affine.zero_point) * affine.scale);
  return reals;
}

Bytes ToStored(ByteSpan reals, const TensorInfo& tensor) {
  if (tensor.type == ElementType::kFloat32) return ToBytes(reals);
  const Affine affine = RealUnitsOf(tensor);
  Bytes stored(tensor.bytes());
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const double value =
        std::round(double{LoadAt<float>(reals.data(), i)} / affine.scale) + affine.zero_point;
    StoreInteger(tensor.type, stored.data(), i, TruncateSaturating(value, RangeOf(tensor.type)));
  }
  return stored;
}

}  // namespace bittrue
