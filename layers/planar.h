// Layers on planar (CHW) tensors.
#pragma once

#include <span>
#include <vector>

#include "layers/convolution.h"
#include "layers/instruction_set.h"
#include "layers/kernel.h"
#include "layers/measured_stage.h"
#include "layers/pooling.h"

namespace bittrue {

// An int8 or uint8 tensor, read without knowing which.
class ByteView {
 public:
  ByteView(const void* data, ElementType type)
      : data_(static_cast<const uint8_t*>(data)), sign_(type == ElementType::kInt8 ? 128 : 0) {}

  int operator[](size_t index) const { return (data_[index] ^ sign_) - sign_; }

 private:
  const uint8_t* data_;
  int sign_;
};

// A window over each plane of bytes, so `window.batches` counts channels. Cells outside a plane
// count as 0. With one tap and negative padding it crops.
struct PlanarMaximum {
  ElementType type = ElementType::kUint8;
  Window window;
};

// Each sum of 2x2 cells over 4, with ties going up. Cells outside a plane count as 0.
struct PlanarQuadAverage {
  ElementType type = ElementType::kUint8;
  Window window;
};

// Per pixel, the channel with the largest value, as a byte. At most 256 channels, of 8 or 16 bits.
struct PlanarArgMax {
  ElementType type = ElementType::kUint8;
  int channels = 1;
  int64_t plane = 1;
  int64_t batches = 1;
  bool smallest = false;
  bool last = false;  // Of equal values, where otherwise the first wins.
};

// Bilinear enlargement of each plane between pixel centres, with edges repeated. The weighted sum
// is exact, and its quotient is rounded down. Values have 8 or 16 bits.
struct PlanarEnlargement {
  ElementType type = ElementType::kUint8;
  int64_t planes = 1;
  int height = 1, width = 1;
  int ratio = 2;  // Or 4.
};

void RunReference(const PlanarMaximum& layer, const Operands& operands);
void RunReference(const PlanarQuadAverage& layer, const Operands& operands);
void RunReference(const PlanarArgMax& layer, const Operands& operands);
void RunReference(const PlanarEnlargement& layer, const Operands& operands);

// As stage.Store() with the sum of each input value, which is worked out once for each that occurs.
Range StoreByTable(const MeasuredStage& stage, ElementType input_type, const uint8_t* input,
                   std::span<uint8_t> output, const std::function<int64_t(int)>& sum);

// The sum under the window of one output, counted through all planes.
int64_t WindowSum(const Window& window, ByteView input, int64_t output);

// e = exp(step * (x - max x)); output = floor(255 e), over the sum of e if `normalize`.
void ByteSoftmax(ByteView input, double step, bool normalize, std::span<uint8_t> output);

// One batch item of a tensor.
struct Planes {
  int64_t channels = 1, pixels = 1;
  size_t element_size = 1;
};

// Runs `core`, which wants one image with its channels last, on each of `batches` planar ones.
Kernel OnPlanes(Kernel core, int64_t batches, Planes input, Planes output);

// The same for a description of one image.
Kernel PrepareOnPlanes(Convolution layer, int64_t batches, InstructionSet set);
Kernel PrepareOnPlanes(const Pooling& layer, int64_t batches, InstructionSet set);

// From [output][input][tap] to the core's [output][tap][input]. `turned` reverses the taps.
std::vector<int16_t> InCoreOrder(const ConvolutionGeometry& geometry,
                                 std::span<const int16_t> weights, bool turned = false);

}  // namespace bittrue
