#pragma once

#include "layers/simd/convolution_microkernels.h"
#include "layers/simd/row_microkernels.h"

namespace bittrue::simd {

template <class Isa>
consteval Microkernels Instantiate() {
  Microkernels table{.block = Block<Isa>::kSize,
                     .widen = Widen<Isa>,
                     .pairs = Convolve<Isa, Core::kPairs>,
                     .depthwise = Convolve<Isa, Core::kDepthwise>,
                     .elementwise = Elementwise<Isa>,
                     .pool = Pool<Isa>,
                     .look_up = LookUp<Isa>,
                     .measure = Measure<Isa>};
  if constexpr (requires { Isa::kQuadInput; }) {
    table.quads = Convolve<Isa, Core::kQuads>;
    table.quad_input = Isa::kQuadInput;
  }
  return table;
}

}  // namespace bittrue::simd
