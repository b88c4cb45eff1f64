// The parameter file, and the memory that a network needs on the device.
#pragma once

#include "formats/tidl/network.h"

namespace bittrue::tidl {

// One head of an SSD detector. Sizes are in pixels.
struct PriorHead {
  int width = 0, height = 0;  // Of the feature map.
  float image_width = 0, image_height = 0, step_x = 0, step_y = 0, offset = 0;
  std::array<float, 4> variances{};
  std::vector<std::array<float, 2>> boxes;  // The width and height of each prior of a cell.
};

struct LayerParameters {
  std::vector<int16_t> weights, slopes;  // Less their zero values, in the file's order.
  std::vector<int16_t> bias;             // Empty if the layer has none.
  std::vector<PriorHead> heads;
};

// The size of the parameter file that belongs to the network.
int64_t ParameterBytes(const Network& network);

// An entry per layer. A short file fails with the layer at which it ends.
std::vector<LayerParameters> ReadParameters(const Network& network, ByteSpan file);

// The inverse, for networks without a DetectionOutput.
Bytes WriteParameters(const Network& network, const std::vector<LayerParameters>& parameters);

// The parameter file of only the layers with these rising indices.
Bytes SelectParameters(ByteSpan file, const Network& network, const std::vector<int>& layers);

int64_t ParameterHeapBytes(const Network& network);

// The tensors of a traced run with their borders. The heap also holds repacked weights and scratch,
// whose sizes are unknown.
int64_t NetworkHeapLowerBound(const Network& network);

}  // namespace bittrue::tidl
