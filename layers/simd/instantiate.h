#pragma once

#include "layers/simd/band_microkernels.h"
#include "layers/simd/convolution_microkernels.h"
#include "layers/simd/elementwise_microkernels.h"
#include "layers/simd/float_microkernels.h"
#include "layers/simd/row_microkernels.h"

namespace bittrue::simd {

template <class Isa, int kGroup>
consteval Core InstantiateCore() {
  Core core{Fill<Isa, kGroup>, Stack<Isa, kGroup>, Convolve<Isa, kGroup, Reading::kDense>,
            Convolve<Isa, kGroup, Reading::kDepthwise>};
  if constexpr (kGroup == 4) core.paired = PixelTiles<Isa, kGroup, Reading::kPaired, 1>::All;
  return core;
}

template <class Isa>
consteval Microkernels Instantiate() {
  Microkernels table{.block = Block<Isa>::kSize,
                     .splits = Block<Isa>::kSplits,
                     .pairs = InstantiateCore<Isa, 2>(),
                     .survey = Survey<Isa>,
                     .elementwise = Elementwise<Isa>,
                     .pool = Pool<Isa>,
                     .resize = ResizeRow<Isa>,
                     .find_extremes = FindExtremes<Isa>,
                     .look_up = LookUp<Isa>,
                     .measure = Measure<Isa>};
  if constexpr (requires { Isa::kQuadInput; }) {
    table.quads = InstantiateCore<Isa, 4>();
    table.quad_input = Isa::kQuadInput;
  }
  table.floats = &FloatKernels<Isa>::kTable;
  return table;
}

}  // namespace bittrue::simd
