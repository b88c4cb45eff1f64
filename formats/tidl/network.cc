#include "formats/tidl/network.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/tidl/layer_check.h"

namespace bittrue::tidl {
namespace {

constexpr size_t kTensorScale = 12;
// Offsets in a layer's record.
constexpr size_t kInputCount = 204, kOutputCount = 208, kInputs = 212, kOutputs = 1044,
                 kGroup = 1880;

// There is no magic number or version: the size of the file selects its layout.
struct Layout {
  std::string_view name;
  size_t header_bytes, layer_bytes;

  constexpr size_t file_bytes() const { return header_bytes + kLayerSlots * layer_bytes; }
  ByteSpan Record(ByteSpan file, size_t layer) const {
    return file.subspan(header_bytes + layer * layer_bytes, layer_bytes);
  }
};
constexpr Layout kOldLayout{"1.2", 36, 1888};
constexpr Layout kCurrentLayout{"1.3", 32, 1892};
// The stride-offset method: in the old header, and at the end of each current layer record.
constexpr size_t kNetworkOffsetMethod = 28;
constexpr size_t kLayerOffsetMethod = 1888;

// Fields are read by their offset on the 32-bit device, so the host's word size plays no part.
class Fields {
 public:
  explicit Fields(ByteSpan bytes) : bytes_(bytes) {}

  Fields From(size_t offset) const { return Fields(bytes_.subspan(offset)); }
  int Int(size_t offset) const { return LoadAt<int32_t>(&bytes_[offset]); }
  bool Flag(size_t offset) const { return Int(offset) != 0; }
  float Float(size_t offset) const { return LoadAt<float>(&bytes_[offset]); }
  int Int(size_t offset, std::string_view name, int min, int max) const {
    RequireWithin(Int(offset), name, min, max);
    return Int(offset);
  }

 private:
  ByteSpan bytes_;
};

Tensor ReadTensor(const Fields& fields) {
  const int type = fields.Int(4, "elementType", 0, 5);
  if (type > 1) Refuse("elementType {} is not supported, only uint8 (0) and int8 (1)", type);
  const Tensor tensor{fields.Int(0, "dataId", 0, INT16_MAX),
                      type == 0 ? ElementType::kUint8 : ElementType::kInt8,
                      fields.Int(kTensorScale),
                      {fields.Int(16), fields.Int(20)},
                      fields.Int(36, "the batch size", 1, INT32_MAX),
                      fields.Int(40, "the number of channels", 1, INT32_MAX),
                      fields.Int(44, "the height", 1, INT32_MAX),
                      fields.Int(48, "the width", 1, INT32_MAX)};
  CheckedShape({tensor.batch, tensor.channels, tensor.height, tensor.width});
  return tensor;
}

Pool ReadPool(const Fields& fields) {
  return {static_cast<PoolingType>(fields.Int(4, "poolingType", 0, 1)),
          {fields.Int(12), fields.Int(20), 1, fields.Int(28)},
          {fields.Int(8), fields.Int(16), 1, fields.Int(24)}};
}

// `enable` is the offset of enableRelU, and `block` that of the activation's parameters.
Activation ReadActivation(const Fields& fields, size_t enable, size_t block) {
  return {fields.Flag(enable), static_cast<ReluType>(fields.Int(block + 36, "reluType", 0, 2)),
          fields.Int(block + 28), fields.Int(block + 32)};
}

void ReadConvolution(const Fields& fields, Layer& layer) {
  layer.input_channels = fields.Int(36);
  layer.output_channels = fields.Int(40);
  layer.groups = fields.Int(44);
  layer.x = {fields.Int(48), fields.Int(56), fields.Int(64), fields.Int(72)};
  layer.y = {fields.Int(52), fields.Int(60), fields.Int(68), fields.Int(76)};
  layer.weights_q = fields.Int(80);
  layer.zero_weight = fields.Int(84);
  layer.bias_q = fields.Int(88);
  layer.has_bias = fields.Flag(104);
  layer.fused_pooling = fields.Flag(108);
  layer.dense = fields.Flag(116);
  if (layer.fused_pooling) layer.pool = ReadPool(fields.From(120));
  layer.activation = ReadActivation(fields, 112, 160);
}

void ReadTypeFields(const Fields& fields, Layer& layer) {
  switch (layer.type) {
    case LayerType::kConvolution:
    case LayerType::kDeconv2d:
      ReadConvolution(fields, layer);
      break;
    case LayerType::kPooling:
      layer.pool = ReadPool(fields);
      break;
    case LayerType::kInnerProduct:
      layer.input_channels = fields.Int(36);
      layer.output_channels = fields.Int(40);
      layer.weights_q = fields.Int(44);
      layer.zero_weight = fields.Int(48);
      layer.bias_q = fields.Int(52);
      layer.has_bias = true;
      layer.activation = ReadActivation(fields, 68, 72);
      break;
    case LayerType::kBatchNorm:
      layer.input_channels = layer.output_channels = fields.Int(32);
      layer.bias_q = fields.Int(36);
      layer.weights_q = fields.Int(48);
      layer.zero_weight = fields.Int(52);
      layer.has_bias = true;
      layer.activation = ReadActivation(fields, 56, 60);
      break;
    case LayerType::kBias:
      layer.output_channels = fields.Int(16, "numChannels", 1, INT32_MAX);
      layer.has_bias = true;
      break;
    case LayerType::kEltWise:
      layer.eltwise = static_cast<EltWiseType>(fields.Int(20, "eltWiseType", 0, 2));
      layer.activation = ReadActivation(fields, 100, 104);
      break;
    case LayerType::kCrop:
      layer.crop_x = fields.Int(12);
      layer.crop_y = fields.Int(16);
      break;
    case LayerType::kConcat:
      layer.concat_axis = fields.Int(0);
      break;
    case LayerType::kDetectionOutput:
      layer.detection = {fields.Int(16),   fields.Int(20),   fields.Int(24),   fields.Int(28),
                         fields.Float(32), fields.Float(36), fields.Float(40), fields.Int(44),
                         fields.Int(48),   fields.Flag(52),  fields.Flag(56)};
      break;
    default:
      break;
  }
}

// `tensors` holds the outputs of the layers so far, by dataId.
void ReadWiring(const Fields& fields, Layer& layer, std::map<int, Tensor>& tensors) {
  layer.stored_inputs = fields.Int(kInputCount, "numInBufs", -1, kTensorSlots);
  layer.stored_outputs = fields.Int(kOutputCount, "numOutBufs", -1, kTensorSlots);
  for (int slot = 0; slot < layer.stored_inputs; ++slot) {
    const Fields record = fields.From(kInputs + slot * kTensorBytes);
    const int id = record.Int(0);
    Require(tensors.contains(id), "input {} is dataId {}, which no earlier layer writes", slot, id);
    const Tensor& input = layer.inputs.emplace_back(tensors.at(id));
    const Shape shape = {record.Int(36), record.Int(40), record.Int(44), record.Int(48)};
    const bool same_type = record.Flag(4) == (input.type == ElementType::kInt8);
    layer.inputs_disagree |= shape != Shape(4) && (shape != input.shape() || !same_type);
  }
  for (int slot = 0; slot < layer.stored_outputs; ++slot) {
    const Tensor tensor = AtPlace(fmt::format("output {}", slot), [&] {
      return ReadTensor(fields.From(kOutputs + slot * kTensorBytes));
    });
    Require(tensors.emplace(tensor.id, tensor).second, "dataId {} is written twice", tensor.id);
    layer.outputs.push_back(tensor);
  }
}

const Layout& LayoutOf(ByteSpan file) {
  if (file.size() == kOldLayout.file_bytes()) return kOldLayout;
  Require(file.size() == kCurrentLayout.file_bytes(),
          "expected a TIDL network of {} bytes (layout {}) or {} bytes (layout {}), found {} bytes",
          kOldLayout.file_bytes(), kOldLayout.name, kCurrentLayout.file_bytes(),
          kCurrentLayout.name, file.size());
  return kCurrentLayout;
}

// Writes runs of 32-bit fields at their offsets in a record.
class Record {
 public:
  explicit Record(uint8_t* start) : start_(start) {}

  template <class... Values>
  void Put(size_t offset, Values... values) const {
    const std::array fields = {static_cast<int32_t>(values)...};
    std::memcpy(start_ + offset, fields.data(), sizeof fields);
  }

  void PutPool(size_t offset, const Pool& pool, int channels) const {
    Put(offset, channels, pool.type, pool.x.kernel, pool.y.kernel, pool.x.stride, pool.y.stride,
        pool.x.pad, pool.y.pad);
  }

  void PutActivation(size_t enable, size_t block, const Activation& activation,
                     int channels) const {
    Put(enable, activation.relu);
    Put(block + 16, channels, 0, 0, activation.slope_q, activation.zero_slope, activation.type);
  }

  void PutTensors(size_t offset, const std::vector<Tensor>& tensors) const {
    Require(tensors.size() <= kTensorSlots, "expected at most {} tensors, found {}", kTensorSlots,
            tensors.size());
    for (const Tensor& t : tensors) {
      Put(offset, t.id, t.type == ElementType::kInt8, 4, t.q, t.range.min, t.range.max, 0, 0, 0,
          t.batch, t.channels, t.height, t.width);
      offset += kTensorBytes;
    }
  }

 private:
  uint8_t* start_;
};

void PutTypeFields(const Record& record, const Layer& l) {
  const int channels = (l.inputs.empty() ? l.outputs : l.inputs).at(0).channels;
  switch (l.type) {
    case LayerType::kConvolution:
    case LayerType::kDeconv2d:
      record.Put(36, l.input_channels, l.output_channels, l.groups, l.x.kernel, l.y.kernel,
                 l.x.stride, l.y.stride, l.x.dilation, l.y.dilation, l.x.pad, l.y.pad, l.weights_q,
                 l.zero_weight, l.bias_q, 0, 0, 0, l.has_bias, l.fused_pooling, 0, l.dense);
      if (l.fused_pooling) record.PutPool(120, l.pool, l.output_channels);
      return record.PutActivation(112, 160, l.activation, l.output_channels);
    case LayerType::kPooling:
      return record.PutPool(0, l.pool, channels);
    case LayerType::kInnerProduct:
      record.Put(36, l.input_channels, l.output_channels, l.weights_q, l.zero_weight, l.bias_q);
      return record.PutActivation(68, 72, l.activation, l.output_channels);
    case LayerType::kBatchNorm:
      record.Put(32, channels, l.bias_q, 0, 0, l.weights_q, l.zero_weight);
      return record.PutActivation(56, 60, l.activation, channels);
    case LayerType::kEltWise:
      record.Put(16, channels, l.eltwise, l.inputs.size());
      return record.PutActivation(100, 104, l.activation, channels);
    case LayerType::kCrop:
      return record.Put(0, channels, 0, 0, l.crop_x, l.crop_y);
    case LayerType::kConcat:
      return record.Put(0, l.concat_axis);
    case LayerType::kData:
    case LayerType::kSoftMax:
    case LayerType::kArgMax:
      return record.Put(0, channels);
    case LayerType::kBias:
    case LayerType::kDetectionOutput:
      Refuse("{} cannot be written", Describe(l));
    default:
      return;
  }
}

}  // namespace

std::string_view Name(LayerType type) {
  constexpr std::array<std::string_view, 21> kNames = {
      "Data",    "Convolution", "Pooling", "ReLU",    "PReLU",    "EltWise",         "InnerProduct",
      "SoftMax", "BatchNorm",   "Bias",    "Scale",   "Deconv2D", "Concat",          "Split",
      "Slice",   "Crop",        "Flatten", "DropOut", "ArgMax",   "DetectionOutput", "Reshape"};
  return type == LayerType::kUnsupported ? "Unsupported" : kNames.at(static_cast<size_t>(type));
}

std::string DataIds(const std::vector<Tensor>& tensors, std::string_view separator) {
  return Join(Mapped(tensors, [](const Tensor& t) { return std::to_string(t.id); }), separator);
}

std::string Describe(const Layer& layer) {
  return fmt::format("layer {} ({})", layer.index, Name(layer.type));
}

int64_t Layer::weight_count() const {
  if (type == LayerType::kBatchNorm) return output_channels;
  if (!has_weights()) return 0;
  return int64_t{output_channels} * (input_channels / groups) * y.kernel * x.kernel;
}

int64_t Layer::macs() const {
  if (type == LayerType::kInnerProduct) return weight_count();
  if (type == LayerType::kDeconv2d) return weight_count() * inputs[0].plane();
  if (type != LayerType::kConvolution) return 0;
  return weight_count() * outputs[0].plane() * (fused_pooling ? 4 : 1);
}

bool LooksLikeNetwork(ByteSpan file) {
  if (file.size() < kCurrentLayout.header_bytes) return false;
  const Fields header(file);
  const auto is_size = [&](size_t at) { return header.Int(at) == 1 || header.Int(at) == 2; };
  const bool known_size =
      file.size() == kOldLayout.file_bytes() || file.size() == kCurrentLayout.file_bytes();
  // Other formats have their signatures in the first eight bytes, and may have these sizes too.
  return is_size(4) && (known_size || (is_size(8) && is_size(12) && is_size(16)));
}

Network ReadUncheckedNetwork(ByteSpan file) {
  const Layout& layout = LayoutOf(file);
  const Fields header(file);
  const int count = header.Int(0, "numLayers", 1, kLayerSlots);
  Network network{std::string(layout.name), header.Int(4, "weightsElementSize", 1, 2),
                  header.Int(8, "slopeElementSize", 1, 2), header.Int(24)};
  if (header.Int(12) != 2 || header.Int(16) != 1) {
    Refuse("biases of {} bytes with data of {} are not supported, only 2 with 1", header.Int(12),
           header.Int(16));
  }
  std::map<int, Tensor> tensors;
  for (int index = 0; index < count; ++index) {
    const Fields fields(layout.Record(file, index));
    const int type = fields.Int(200);
    Layer layer{index, static_cast<LayerType>(type)};
    Require(layer.type == LayerType::kUnsupported ||
                (layer.type >= LayerType::kData && layer.type <= LayerType::kReshape),
            "layer {}: expected a layerType from 0 to 20, found {}", index, type);
    AtPlace(Describe(layer), [&] {
      layer.group = fields.Int(kGroup, "layersGroupId", 0, kLayerSlots);
      layer.weight_bits = fields.Int(1884);
      layer.centre_offset = (&layout == &kOldLayout ? header.From(kNetworkOffsetMethod)
                                                    : fields.From(kLayerOffsetMethod))
                                .Int(0, "strideOffsetMethod", 0, 1) == 1;
      ReadWiring(fields, layer, tensors);
      ReadTypeFields(fields, layer);
    });
    network.layers.push_back(std::move(layer));
  }
  return network;
}

Network ReadNetwork(ByteSpan file) {
  Network network = ReadUncheckedNetwork(file);
  for (const Layer& layer : network.layers) AtPlace(Describe(layer), [&] { CheckLayer(layer); });
  return network;
}

Bytes WriteNetwork(const Network& network) {
  Require(network.layers.size() <= kLayerSlots, "expected at most {} layers, found {}", kLayerSlots,
          network.layers.size());
  Bytes file(kCurrentLayout.file_bytes());
  Record(file.data())
      .Put(0, network.layers.size(), network.weight_bytes, network.slope_bytes, 2, 1, 4,
           network.quantization_style);
  const auto count = [](const std::vector<Tensor>& list) {
    return list.empty() ? -1 : std::ssize(list);
  };
  for (size_t index = 0; index < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    const Record record(&file[kCurrentLayout.header_bytes + index * kCurrentLayout.layer_bytes]);
    PutTypeFields(record, layer);
    record.Put(200, layer.type, count(layer.inputs), count(layer.outputs));
    record.PutTensors(kInputs, layer.inputs);
    record.PutTensors(kOutputs, layer.outputs);
    record.Put(1876, 1, layer.group, layer.weight_bits, layer.centre_offset);
  }
  return file;
}

Bytes ToCurrentLayout(ByteSpan file) {
  const size_t layers = ReadNetwork(file).layers.size();
  if (&LayoutOf(file) == &kCurrentLayout) return ToBytes(file);
  Bytes converted = ToBytes(file.first(kNetworkOffsetMethod));
  converted.resize(kCurrentLayout.header_bytes);
  const ByteSpan method = file.subspan(kNetworkOffsetMethod, sizeof(int32_t));
  for (size_t index = 0; index < layers; ++index) {
    for (const ByteSpan part : {kOldLayout.Record(file, index), method}) {
      Append(converted, part);
    }
  }
  converted.resize(kCurrentLayout.file_bytes());
  return converted;
}

Bytes SelectLayers(ByteSpan file, const Network& network, const Selection& selection) {
  const Layout& layout = LayoutOf(file);
  const size_t count = selection.inputs.size() + selection.layers.size() + 1;
  if (std::ssize(selection.outputs) > kTensorSlots || count > kLayerSlots) {
    Refuse("a TIDL network has at most {} outputs and {} layers, and this one would need {} and {}",
           kTensorSlots, kLayerSlots, selection.outputs.size(), count);
  }
  std::map<int, ByteSpan> tensors;
  for (const Layer& layer : network.layers) {
    for (size_t slot = 0; slot < layer.outputs.size(); ++slot) {
      tensors[layer.outputs[slot].id] =
          layout.Record(file, layer.index).subspan(kOutputs + slot * kTensorBytes, kTensorBytes);
    }
  }
  Bytes result = ToBytes(file.first(layout.header_bytes));
  size_t record = 0;
  const auto put = [&](size_t offset, ByteSpan bytes) {
    std::copy(bytes.begin(), bytes.end(), &result[record + offset]);
  };
  const auto set = [&](size_t offset, int value) { put(offset, AsBytes(std::vector{value})); };
  // A record of zeros is a Data layer of group 0.
  const auto add_record = [&](int inputs, int outputs) {
    record = result.size();
    result.resize(record + layout.layer_bytes);
    set(kInputCount, inputs);
    set(kOutputCount, outputs);
  };
  set(0, static_cast<int>(count));
  for (const auto& [id, q] : selection.inputs) {
    add_record(-1, 1);
    put(kOutputs, tensors.at(id));
    set(kOutputs + kTensorScale, q);
  }
  for (const int index : selection.layers) {
    add_record(0, 0);
    put(0, layout.Record(file, index));
    set(kGroup, network.layers[index].group);
  }
  add_record(static_cast<int>(selection.outputs.size()), -1);
  for (size_t slot = 0; slot < selection.outputs.size(); ++slot)
    put(kInputs + slot * kTensorBytes, tensors.at(selection.outputs[slot]));
  result.resize(layout.file_bytes());
  return result;
}

}  // namespace bittrue::tidl
