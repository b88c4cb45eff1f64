// The net of one subgraph, <S>_tidl_net.bin. docs/tidl-c7x.md says which layouts are known.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"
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
  kConcat = 12,
  kDataConvert = 29,
  kReshape = 38,
};
enum class Activation : int { kNone, kRelu, kPrelu, kRelu6, kClip };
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

// Pairs are (y, x).
using Pair = std::array<int, 2>;

struct ConvolutionParameters {
  int inputs = 0, outputs = 0, groups = 1;
  Pair taps{}, stride{}, dilation{}, pad_before{}, pad_after{};
  float weight_scale = 1, bias_scale = 1;
  ByteSpan weights;  // [output][input of the group][row][column]
  ByteSpan bias;     // int16; empty without one, or with a stored output stage.
  // The stored output stage, for each channel: int32, uint8 and uint8. Empty where there is none.
  ByteSpan derived_bias, multipliers, shifts;
  Range clamp;
};

struct PoolingParameters {
  int kind = 0;  // 0 maximum, 1 average.
  Pair taps{}, stride{};
};

struct Layer {
  int index = 0;
  LayerType type = LayerType::kData;
  Activation activation = Activation::kNone;
  int weight_bits = 8;
  bool stored_stage = false;     // It works with 8-bit multipliers, and not with shifts alone.
  std::vector<int> inputs;       // Data ids, each of an earlier layer.
  std::optional<Tensor> output;  // Unset for the data layer that marks a network output.

  ConvolutionParameters convolution;
  PoolingParameters pooling;
  int elementwise_kind = 0;      // 1 is a sum.
  std::array<int, 2> layouts{};  // Of a conversion's input and output: 0 NCHW, 1 NHWC.

  bool is_input() const { return type == LayerType::kData && inputs.empty(); }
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
