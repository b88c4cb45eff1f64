// Runs a float convolution as bands of pixels by blocks of channels. It copies no input: each pixel
// has a pointer for each tap.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/bytes.h"
#include "layers/aligned_vector.h"
#include "layers/float_layers.h"
#include "layers/simd/float_tasks.h"
#include "layers/simd/microkernels.h"

namespace bittrue {
namespace {

class PackedFloatConvolution {
 public:
  PackedFloatConvolution(const FloatConvolution& layer, const Floats& weights, const Floats& bias,
                         const simd::FloatMicrokernels& microkernels)
      : geometry_(layer.geometry),
        microkernels_(&microkernels),
        padding_(geometry_.input_channels) {
    const int lanes = microkernels.lanes;
    // Lanes can take neighbouring groups only if those fill a vector.
    const bool depthwise = geometry_.is_depthwise() && geometry_.groups >= lanes;
    const int outputs = depthwise ? geometry_.groups : geometry_.group_outputs();
    const int inputs = geometry_.group_inputs();
    size_t floats = 0;
    for (int64_t group = 0; group * outputs < geometry_.output_channels; ++group) {
      for (int first = 0; first < outputs; first += microkernels.vectors * lanes) {
        simd::FloatConvolutionTask task{
            .taps = geometry_.taps(),
            .depthwise = depthwise,
            .first_input = group * inputs,
            .inputs = inputs,
            .vectors = std::min(microkernels.vectors, DivideUp(outputs - first, lanes)),
            .lanes = std::min(lanes, outputs),
            .min = layer.range.min,
            .max = layer.range.max};
        // The last vector ends with the group, and so repeats some channels.
        for (int k = 0; k < task.vectors; ++k)
          task.channels[k] = group * outputs + std::min(first + k * lanes, outputs - task.lanes);
        blocks_.push_back({task, floats});
        floats += (geometry_.depth() + 1) * task.vectors * lanes;
      }
    }
    weights_.resize(floats);
    for (const Block& block : blocks_) Pack(layer, weights, bias, block);
  }

  void operator()(const Operands& operands) const {
    const Window& window = geometry_.window;
    // A band's inputs stay in cache while each block of weights passes over them.
    const int64_t room =
        std::min(int64_t{kBandTiles} * microkernels_->pixels, window.output_pixels());
    Band band{std::vector<const float*>(room * geometry_.taps()), std::vector<float*>(room)};
    // Columns one spacing apart use the same taps of a transposed layer, so they share a tile.
    for (int phase = 0; phase < std::min(window.x.spacing, window.x.output); ++phase) {
      const int columns = DivideUp(window.x.output - phase, window.x.spacing);
      for (int batch = 0; batch < window.batches; ++batch) {
        for (int row = 0; row < window.y.output; ++row) {
          for (int done = 0, count = 0; done < columns; done += count) {
            count = static_cast<int>(std::min<int64_t>(columns - done, room - band.pixels));
            Gather(operands, batch, row, phase + done * window.x.spacing, count, band);
            if (band.pixels == room) Multiply(band);
          }
        }
      }
    }
    Multiply(band);
  }

 private:
  static constexpr int kBandTiles = 8;

  // Output pixels that wait to be computed, as in a FloatConvolutionTask.
  struct Band {
    std::vector<const float*> sources;
    std::vector<float*> outputs;
    int64_t pixels = 0;
  };
  struct Block {
    simd::FloatConvolutionTask task;
    size_t first_weight;
  };

  void Pack(const FloatConvolution& layer, const Floats& weights, const Floats& bias,
            const Block& block) {
    const simd::FloatConvolutionTask& task = block.task;
    float* to = &weights_[block.first_weight];
    for (int64_t k = 0, depth = geometry_.depth(); k <= depth; ++k) {
      for (int vector = 0; vector < task.vectors; ++vector, to += microkernels_->lanes) {
        for (int lane = 0; lane < task.lanes; ++lane) {
          const int64_t channel = task.channels[vector] + lane;
          to[lane] = k < depth ? weights[channel * layer.channel_stride + k * layer.depth_stride]
                               : bias[channel];
        }
      }
    }
  }

  // Adds `count` pixels of one row, one spacing apart. Each reads one stride further in the input.
  void Gather(const Operands& operands, int batch, int row, int column, int count,
              Band& band) const {
    const Window& window = geometry_.window;
    const WindowAxis x = window.x;
    const int64_t inputs = geometry_.input_channels, outputs = geometry_.output_channels;
    const float* const padding = padding_.data();
    int64_t next = band.pixels;
    for (int tap_y = 0; tap_y < window.y.taps; ++tap_y) {
      const int y = window.y.Source(row, tap_y);
      const float* line =
          operands.Input<float>() + window.InputPixel(batch, std::max(y, 0), 0) * inputs;
      for (int tap_x = 0; tap_x < x.taps; ++tap_x, next += std::ssize(band.outputs)) {
        const float** const sources = &band.sources[next];
        const int64_t start = int64_t{column} * x.stride + int64_t{tap_x} * x.dilation - x.padding;
        const int64_t cells = y < 0 || start % x.spacing != 0 ? 0 : x.input;
        for (int64_t i = 0, cell = start / x.spacing; i < count; ++i, cell += x.stride)
          sources[i] = cell < 0 || cell >= cells ? padding : line + cell * inputs;
      }
    }
    const int64_t first = (int64_t{batch} * window.y.output + row) * x.output + column;
    for (int64_t i = 0; i < count; ++i)
      band.outputs[band.pixels++] = operands.Output<float>() + (first + i * x.spacing) * outputs;
  }

  void Multiply(Band& band) const {
    for (const Block& block : blocks_) {
      simd::FloatConvolutionTask task = block.task;
      task.sources = band.sources.data();
      task.outputs = band.outputs.data();
      task.padding = padding_.data();
      task.pixels = band.pixels;
      task.tap_step = std::ssize(band.outputs);
      task.weights = &weights_[block.first_weight];
      microkernels_->convolve(task);
    }
    band.pixels = 0;
  }

  ConvolutionGeometry geometry_;
  const simd::FloatMicrokernels* microkernels_;
  Floats padding_;
  std::vector<Block> blocks_;
  AlignedVector<float> weights_;
};

}  // namespace

Kernel Prepare(const FloatConvolution& layer, Floats weights, Floats bias, InstructionSet set) {
  bias.resize(layer.geometry.output_channels);
  const simd::Microkernels* microkernels = simd::MicrokernelsFor(set);
  // A tile multiplies padding by its weights, which must then give zero.
  if (microkernels == nullptr ||
      !std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    return {[layer, weights = std::move(weights), bias = std::move(bias)](const Operands& given) {
      const std::array<const void*, 3> inputs = {given.inputs[0], weights.data(), bias.data()};
      RunReference(layer, {inputs, given.outputs});
    }};
  }
  return {PackedFloatConvolution(layer, weights, bias, *microkernels->floats)};
}

}  // namespace bittrue
