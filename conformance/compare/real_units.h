// A tensor's values as float32 in real units, for dumps that lie on another grid than its own.
#pragma once

#include "base/bytes.h"
#include "quant/tensor.h"

namespace bittrue {

// Its one scale and zero point; 1 and 0 without any.
Affine RealUnitsOf(const TensorInfo& tensor);

std::vector<float> ToRealUnits(ByteSpan stored, ElementType type, Affine affine);
inline std::vector<float> ToRealUnits(ByteSpan stored, const TensorInfo& tensor) {
  return ToRealUnits(stored, tensor.type, RealUnitsOf(tensor));
}
// The nearest stored values.
Bytes ToStored(ByteSpan reals, const TensorInfo& tensor);

}  // namespace bittrue
