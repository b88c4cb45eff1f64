#pragma once

#include "formats/tidl/network.h"
#include "layers/convolution.h"

namespace bittrue::tidl {

// Of a Convolution before its fused pooling, a Deconv2D or an InnerProduct.
ConvolutionGeometry CoreGeometry(const Layer& layer);

// The layer's weights in the order of that geometry.
std::vector<int16_t> CoreWeights(const Layer& layer, const std::vector<int16_t>& weights);

// Over each plane: the window of a Pooling, of a Crop, or of a convolution's fused pooling.
Window PlaneWindow(const Layer& layer);

}  // namespace bittrue::tidl
