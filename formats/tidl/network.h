// The network file of TI's TIDL library for AM57x. docs/tidl-am57.md gives its layout.
//
// formats/tidl/ takes the bytes of a network, its parameters, a configuration or a timestamp log,
// and gives them as plain structs. It also writes the first two. sim/tidl/ calls it to run a
// network, and conformance/targets/tidl/ to check one and to make suites.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "quant/tensor.h"

namespace bittrue::tidl {

// Of the file's fixed-size records.
inline constexpr int kLayerSlots = 256, kTensorSlots = 16;
inline constexpr size_t kTensorBytes = 52;

enum class LayerType {
  kData,
  kConvolution,
  kPooling,
  kRelu,
  kPrelu,
  kEltWise,
  kInnerProduct,
  kSoftMax,
  kBatchNorm,
  kBias,
  kScale,
  kDeconv2d,
  kConcat,
  kSplit,
  kSlice,
  kCrop,
  kFlatten,
  kDropOut,
  kArgMax,
  kDetectionOutput,
  kReshape,
  kUnsupported = 255,  // The importer's mark on a layer that it could not translate.
};

// As TI's viewer spells it.
std::string_view Name(LayerType type);

enum class ReluType { kRelu, kPrelu, kRelu6 };
enum class PoolingType { kMax, kAverage };
enum class EltWiseType { kProduct, kSum, kMax };

struct Tensor {
  int id = 0;  // The dataId, which wires layers together. It is not the layer index.
  ElementType type = ElementType::kUint8;
  int q = 0;    // real = 256 * stored / q. The file holds it for a network input only.
  Range range;  // Of its layer's accumulators during calibration.
  int batch = 0, channels = 0, height = 0, width = 0;

  Shape shape() const { return {batch, channels, height, width}; }
  int64_t plane() const { return int64_t{height} * width; }
  int64_t elements() const { return plane() * channels; }  // Of one batch item.
};

// "3, 4"
std::string DataIds(const std::vector<Tensor>& tensors, std::string_view separator = ", ");

struct Axis {
  int kernel = 1, stride = 1, dilation = 1, pad = 0;

  // How many whole windows fit `input` cells and their padding.
  int64_t Positions(int input) const {
    const int64_t spare = input + int64_t{2} * pad - int64_t{kernel - 1} * dilation - 1;
    return spare < 0 ? 0 : spare / stride + 1;
  }
};

struct Pool {
  PoolingType type = PoolingType::kMax;
  Axis y, x;

  bool global() const { return y.kernel == 0 && x.kernel == 0; }
};

struct Activation {
  bool relu = false;
  ReluType type = ReluType::kRelu;
  int slope_q = 0, zero_slope = 0;
};

struct Detection {
  int prior_floats = 0;
  int classes = 0, background = 0, code_type = 0;
  float score_threshold = 0, overlap_threshold = 0, eta = 0;
  int top_k = 0, keep_top_k = 0;
  bool share_location = false, variance_encoded = false;
};

struct Layer {
  int index = 0;
  LayerType type = LayerType::kData;
  int group = 0;
  std::vector<Tensor> inputs, outputs;  // Inputs as their producers describe them.
  // The counts as stored, where -1 marks an end of the network.
  int stored_inputs = 0, stored_outputs = 0;
  bool inputs_disagree = false;  // Its own records of them have another type or shape.
  int weight_bits = 0;           // 0 if the importer left it out.
  bool centre_offset = false;

  // Which of the rest apply depends on the type.
  int input_channels = 0, output_channels = 0, groups = 1;  // Nodes, in an InnerProduct.
  Axis y, x;
  bool dense = false;
  int weights_q = 0, zero_weight = 0, bias_q = 0;
  bool has_bias = false;
  Activation activation;
  bool fused_pooling = false;
  Pool pool;
  EltWiseType eltwise = EltWiseType::kSum;
  int concat_axis = 0;  // 0 joins channels, 1 flat vectors.
  int crop_y = 0, crop_x = 0;
  Detection detection;

  bool convolves() const { return type == LayerType::kConvolution || type == LayerType::kDeconv2d; }
  bool has_weights() const {
    return convolves() || type == LayerType::kInnerProduct || type == LayerType::kBatchNorm;
  }
  bool has_slopes() const {
    return type == LayerType::kBatchNorm && activation.type == ReluType::kPrelu;
  }
  int64_t weight_count() const;
  int64_t macs() const;
};

// "layer 7 (Convolution)"
std::string Describe(const Layer& layer);

struct Network {
  std::string layout;  // "1.2" or "1.3"
  int weight_bytes = 1, slope_bytes = 1;
  int quantization_style = 1;
  std::vector<Layer> layers;
};

// By its size, or by a header that would make sense in a file of the right size.
bool LooksLikeNetwork(ByteSpan file);

// Checks the wiring, and every size and offset against the shapes.
Network ReadNetwork(ByteSpan file);

// The inverse, in the 1.3 layout, for networks without a DetectionOutput.
Bytes WriteNetwork(const Network& network);

// The same network in the 1.3 layout.
Bytes ToCurrentLayout(ByteSpan file);

// Some computing layers of a network, by index, and their ends by dataId.
struct Selection {
  std::vector<std::pair<int, int>> inputs;  // Each with its scale.
  std::vector<int> layers, outputs;
};

// A network of those layers between new Data layers. Their records are copied from `file`, but for
// their groups, which are those in `network`.
Bytes SelectLayers(ByteSpan file, const Network& network, const Selection& selection);

}  // namespace bittrue::tidl
