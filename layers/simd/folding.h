// A layer whose channels leave lanes of a block idle is folded: neighbouring output pixels of
// a row count as one pixel with that many times the channels. The output's bytes lie as they did.
#pragma once

#include "layers/convolution.h"
#include "layers/simd/microkernels.h"

namespace bittrue::simd {

// How many pixels are best taken as one; 1 if the layer is best left alone.
int PixelsToFold(const Convolution& layer, const Microkernels& microkernels);

// A dense layer becomes an equal one with a wider window, in which each pixel's weights are zero
// outside its own part. A depthwise one only has its channels repeated: its window is not a whole
// number of folded pixels wide, so it must be read through the original's band and stacks.
Convolution Fold(const Convolution& layer, int pixels);

}  // namespace bittrue::simd
