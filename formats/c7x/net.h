// The net of one subgraph, <S>_tidl_net.bin. docs/tidl-c7x.md says which layouts are known.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
#include "formats/c7x/parameters.h"
#include "quant/tensor.h"

namespace bittrue::c7x {

// The file ends before something that it points to.
struct Truncation : Error {
  explicit Truncation(std::string cause) : Error(Kind::kBadInput, std::move(cause)) {}
};

// These hold any stored number; only those that are treated specially have a name.
enum class LayerType : int {
  kData = 0,
  kConvolution = 1,
  kPooling = 2,
  kElementwise = 5,
  kInnerProduct = 6,
  kSoftmax = 7,
  kBatchNorm = 8,
  kDeconvolution = 11,
  kConcat = 12,
  kSlice = 14,
  kCrop = 15,
  kFlatten = 16,
  kArgMax = 18,
  kResize = 21,
  kDepthToSpace = 24,
  kPad = 26,
  kDataConvert = 29,
  kSqueeze = 34,
  kReshape = 38,
  kConstant = 39,
  kTranspose = 41,
};
enum class Activation : int {
  kNone,
  kRelu,
  kPrelu,
  kRelu6,
  kClip,
  // From here on, a batch norm computes only its activation.
  kSigmoid,
  kTanh,
  kHardSigmoid,
  kHardSwish = 12,
};
enum class Style : int { kSymmetric = 2, kPowerOfTwo = 3, kPrequantized = 5, kAsymmetric = 6 };

std::string Name(LayerType type);
std::string Name(Activation activation);
std::string Name(Style style);

// From the stored number. uint64 is read as int64.
ElementType ElementTypeOf(int number);

struct Tensor {
  int id = 0;
  ElementType type = ElementType::kUint8;
  Shape shape;      // N, C, H, W; or N, D1, D2, C, H, W.
  float scale = 1;  // Integers per unit, but units per integer in Style::kPrequantized.
  int zero_point = 0;
  int shift = 0;

  int channels() const { return shape[shape.size() - 3]; }
  int height() const { return shape[shape.size() - 2]; }
  int width() const { return shape.back(); }
  int64_t batches() const { return ElementCount(shape, 0, shape.size() - 3); }
};

struct Layer {
  int index = 0;
  LayerType type = LayerType::kData;
  Activation activation = Activation::kNone;
  int weight_bits = 8;
  int kernel_kind = 1;        // In an asymmetric net, 0 has stored multipliers and 1 only shifts.
  bool stored_stage = false;  // It works with 8-bit multipliers, and not with shifts alone.
  std::vector<int> inputs;    // Data ids, each of an earlier layer.
  std::optional<Tensor> output;  // Unset for the data layer that marks a network output.

  // False if it is not known where its release keeps them. Only those of its type are filled in.
  bool has_parameters = true;
  Weights weights;
  StoredStage stage;
  ActivationParameters function;
  WindowParameters window;
  ConvolutionParameters convolution;
  InnerProductParameters product;
  ElementwiseParameters elementwise;
  ConversionParameters conversion;
  MovementParameters movement;
  ResizeParameters resize;
  bool averages = false;  // Of a pooling; otherwise it takes the maximum.
  ArgMaxParameters argmax;
  SoftmaxParameters softmax;
  ByteSpan constant;

  bool is_input() const { return type == LayerType::kData && inputs.empty(); }
  bool is_wide() const { return weight_bits > 8; }
  int64_t macs() const;
};

// "layer 2 (Convolution)"
std::string Describe(const Layer& layer);

struct NetSettings {
  int weight_bytes = 1;  // 4 in a float net.
  Style style = Style::kSymmetric;
  bool has_memory_plan = true;
  bool calibrated = true;
  int inference_mode = 0, cores = 1;
  int built_for_cores = 0;  // Those of the SoC: 1, 2 or 4. Up to release 9.2 the header has none.
  // What calibration was asked to do.
  bool cuts_weights = false, moves_biases = false, depthwise_per_channel = false;
  bool layout_is_assumed = false;  // No source gives it, but it passes the size check.
};

struct NetHeader {
  uint32_t version = 0;
  int device = 0;  // The low byte of the stored word.
  int layer_count = 0;
  int bundled_nets = 0;  // Where one file holds several; the rest is then of the first.
  std::optional<NetSettings> settings;  // Unset for an unknown layout.
};

struct Net {
  NetHeader header;
  std::vector<Layer> layers;        // Empty for an unknown layout, and for a bundle.
  std::map<int, size_t> producers;  // By data id.

  Style style() const { return header.settings.value_or(NetSettings{}).style; }
  const Tensor* Find(int id) const;
  const Tensor& At(int id) const { return *Find(id); }
};

// Whether the first word is a date in hexadecimal digits, as every version word is.
bool IsNet(ByteSpan file);
// Whether real files have shown that version's layout.
bool LayoutIsConfirmed(uint32_t version);

// Both throw Truncation where it applies. The net's spans point into `file`.
NetHeader ReadNetHeader(ByteSpan file);
Net ReadNet(ByteSpan file);

}  // namespace bittrue::c7x
