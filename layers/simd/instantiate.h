#pragma once

#include "layers/simd/convolution_microkernels.h"
#include "layers/simd/measure_microkernel.h"
#include "layers/simd/row_microkernels.h"

namespace bittrue::simd {

template <class Isa>
consteval Microkernels Instantiate() {
  return {Block<Isa>::kSize, Widen<Isa>, Convolve<Isa, false>, Convolve<Isa, true>,
          Elementwise<Isa>,  Pool<Isa>,  LookUp<Isa>,          Measure<Isa>};
}

}  // namespace bittrue::simd
