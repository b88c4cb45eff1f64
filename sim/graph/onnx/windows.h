// The windows of ONNX's convolutions and poolings. One over a single axis runs along y.
#pragma once

#include "sim/graph/onnx/node.h"

namespace bittrue::onnx {

struct PaddedWindow {
  Window window;
  std::array<int, 2> padding_after{};

  // Of the output, for an input of this rank.
  Shape OutputShape(int rank, int channels) const;
};

// Over input 0. With `rounds_up`, a last window may reach past the padding.
PaddedWindow WindowOf(Node& node, const Integers& taps, bool rounds_up = false);
// Of the convolution with flipped taps, over the input spaced out by the stride.
PaddedWindow TransposedWindowOf(Node& node, const Integers& taps);

Pooling DescribePooling(Node& node, Pooling::Kind kind);
inline Shape PooledShape(const Node& node, const Pooling& layer) {
  return PaddedWindow{layer.window}.OutputShape(node.In().rank(), layer.channels);
}

}  // namespace bittrue::onnx
