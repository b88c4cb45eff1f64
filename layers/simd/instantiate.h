#pragma once

#include "layers/simd/band_microkernels.h"
#include "layers/simd/convolution_microkernels.h"
#include "layers/simd/elementwise_microkernels.h"
#include "layers/simd/row_microkernels.h"

namespace bittrue::simd {

template <class Isa, int kGroup>
consteval Core InstantiateCore() {
  return {Fill<Isa, kGroup>, Stack<Isa, kGroup>, Convolve<Isa, kGroup, false>,
          Convolve<Isa, kGroup, true>};
}

template <class Isa>
consteval Microkernels Instantiate() {
  Microkernels table{.block = Block<Isa>::kSize,
                     .pairs = InstantiateCore<Isa, 2>(),
                     .survey = Survey<Isa>,
                     .elementwise = Elementwise<Isa>,
                     .pool = Pool<Isa>,
                     .look_up = LookUp<Isa>,
                     .measure = Measure<Isa>};
  if constexpr (requires { Isa::kQuadInput; }) {
    table.quads = InstantiateCore<Isa, 4>();
    table.quad_input = Isa::kQuadInput;
  }
  return table;
}

}  // namespace bittrue::simd
