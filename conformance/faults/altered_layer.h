// A layer as a faulty device computes it. A fault changes the description, or sets one of the
// hooks. The weights are shared, so a copy costs little, and so does trying a fault on a few
// values.
#pragma once

#include <span>

#include "conformance/faults/axes.h"
#include "sim/description.h"

namespace bittrue {

// What a layer has at hand in one frame.
struct LayerFrame {
  std::vector<ByteSpan> inputs;  // In the description's order, if there is one.
  ByteSpan dumped;               // The device's output, if all of it is known.
};

// The cells under one output's window, in the order of the weights.
struct WindowCells {
  int channel = 0;
  std::vector<int32_t> stored;
  std::vector<bool> inside;  // False over padding.
  std::vector<int16_t> weights;
  bool arbitrary = false;  // One of them lies outside the tensor, and may hold anything.
};

inline constexpr int64_t kOutsideTensor = -2;

class AlteredLayer {
 public:
  AlteredLayer(const ProgramTensor& tensor, InstructionSet set,
               std::optional<LayerDescription> its_description = {});

  Convolution* convolution() { return description ? description->convolution() : nullptr; }
  const Convolution* convolution() const {
    return description ? description->convolution() : nullptr;
  }
  Pooling* pooling();
  QuantizedBinary* binary();
  Window* window();
  OutputStage* stage();  // Null for a pooling.
  Range& clamp();
  // Of the output. A matrix product has them last, also among planar tensors.
  Axis channels() const;
  // The model's, before `weight_at`.
  std::span<const int16_t> WeightsOf(int channel) const;

  // Whether ValueAt() can work out single values.
  bool works_by_value() const;
  WindowCells CellsAt(ByteSpan input, int64_t element) const;
  // Of a convolution, with the bias.
  int64_t SumOf(const WindowCells& cells) const;
  int64_t Stage(int64_t sum, int channel) const;
  // Before it is cut to the output's type. Null if it is arbitrary.
  std::optional<int64_t> ValueAt(ByteSpan input, int64_t element) const;
  // A convolution's sums with the bias, in HWC order.
  std::vector<int64_t> Sums(ByteSpan input) const;
  // Needs a description.
  Bytes Run(const LayerFrame& frame) const;

  const TensorInfo& output;
  int channel_axis;
  InstructionSet kernels;
  std::optional<LayerDescription> description;  // Without the weights.

  std::function<void(Bytes&)> alter_input;
  // The input pixel that is read for a place, which may lie outside the image. -1 is padding.
  // With kOutsideTensor, the output is taken to be whatever the device has.
  std::function<int64_t(const Window&, int batch, int y, int x)> pixel_at;
  std::optional<int32_t> padding_value;  // Only with `pixel_at`.
  // For each position among all the weights, given the model's.
  std::function<int(std::span<const int16_t>, int64_t)> weight_at;
  std::function<int64_t(const WindowCells&, int32_t zero_point)> sum_products;
  std::function<int64_t(int64_t sum, int64_t bias)> add_bias;
  std::function<int64_t(int64_t, Multiplier)> rescale;
  std::function<int64_t(const WindowCells&)> pool;
  std::function<void(const LayerFrame&, Bytes&)> alter_output;
  bool resets_state = false;

 private:
  const Window& AnyWindow() const;
  void Gather(ByteSpan input, int64_t pixel, WindowCells& cells) const;
  std::vector<int16_t> Weights(int first_channel, int channels) const;
  LayerDescription Unpacked(Bytes& input) const;
  Bytes RunConvolution(ByteSpan input) const;
  void TakeArbitrary(const LayerFrame& frame, Bytes& values) const;
  int64_t Pooled(const WindowCells& cells) const;

  std::shared_ptr<const std::vector<int16_t>> weights_;
};

// The `pixel_at` of a sound device.
int64_t PixelInside(const Window& window, int batch, int y, int x);

}  // namespace bittrue
