// The multiply-accumulate core. Depthwise, transposed and fully connected layers and matrix
// products are all convolutions.
#pragma once

#include <vector>

#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "layers/window.h"

namespace bittrue {

struct ConvolutionGeometry {
  Window window;
  int input_channels = 1;
  int output_channels = 1;
  int groups = 1;

  int group_inputs() const { return input_channels / groups; }
  int group_outputs() const { return output_channels / groups; }
  bool is_depthwise() const { return group_inputs() == 1 && group_outputs() == 1; }
  int taps() const { return window.y.taps * window.x.taps; }
  // Weights per output channel, ordered by tap row, tap column, then channel of the group.
  int64_t depth() const { return int64_t{taps()} * group_inputs(); }
  int64_t macs() const { return window.output_pixels() * output_channels * depth(); }
};

// `rows` vectors of `inputs` values, each giving `outputs` values.
ConvolutionGeometry MatrixGeometry(int rows, int inputs, int outputs);

// output = stage(bias + sum of (input - zero point) * weight). Padding adds nothing.
struct Convolution {
  ConvolutionGeometry geometry;
  ElementType input_type = ElementType::kInt8;  // Of 8 or 16 bits.
  int32_t input_zero_point = 0;
  std::vector<int16_t> weights;  // [output channel][depth], less their zero point.
  std::vector<int64_t> bias;     // One per output channel.
  OutputStage stage;
};

// The same for any order of the weights and any number of zeros, and it adds up over their parts.
uint32_t WeightDigest(std::span<const int16_t> weights);

int64_t SumOfMagnitudes(std::span<const int16_t> weights);
// Of one output channel's weights.
int64_t WeightSum(const Convolution& layer, int channel);

// The largest magnitude that any input can give a sum, with its bias.
int64_t LargestSum(const Convolution& layer);

// Operands: input, weights, and the bias or null. Sums run in the order of the weights.
struct FloatConvolution {
  ConvolutionGeometry geometry;
  int64_t channel_stride = 0;  // Between the weights of neighbouring output channels.
  int64_t depth_stride = 1;    // Between neighbouring weights of one output channel.
  RealRange range;
};

void RunReference(const Convolution& layer, const Operands& operands);
void RunReference(const FloatConvolution& layer, const Operands& operands);

}  // namespace bittrue
