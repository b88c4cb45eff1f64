#pragma once

#include <cmath>

namespace bittrue {

// a * b + c. Compilers for 64-bit Arm fuse the two, so that the product is not rounded.
template <class Real>
Real MultiplyAdd(Real a, Real b, Real c, bool fused) {
  return fused ? std::fma(a, b, c) : a * b + c;
}

}  // namespace bittrue
