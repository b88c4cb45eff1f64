#include "formats/tidl/writer.h"

#include "base/error.h"

namespace bittrue::tidl {
namespace {

constexpr size_t kHeaderBytes = 32, kLayerBytes = 1892;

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

void Append(Bytes& file, const std::vector<int16_t>& values, int zero, int element_bytes) {
  for (const int value : values) {
    for (int byte = 0; byte < element_bytes; ++byte)
      file.push_back(static_cast<uint8_t>((value + zero) >> (8 * byte)));
  }
}

}  // namespace

Bytes WriteNetwork(const Network& network) {
  Require(network.layers.size() <= kLayerSlots, "expected at most {} layers, found {}", kLayerSlots,
          network.layers.size());
  Bytes file(kHeaderBytes + kLayerSlots * kLayerBytes);
  Record(file.data())
      .Put(0, network.layers.size(), network.weight_bytes, network.slope_bytes, 2, 1, 4,
           network.quantization_style);
  const auto count = [](const std::vector<Tensor>& list) {
    return list.empty() ? -1 : std::ssize(list);
  };
  for (size_t index = 0; index < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    const Record record(&file[kHeaderBytes + index * kLayerBytes]);
    PutTypeFields(record, layer);
    record.Put(200, layer.type, count(layer.inputs), count(layer.outputs));
    record.PutTensors(212, layer.inputs);
    record.PutTensors(1044, layer.outputs);
    record.Put(1876, 1, layer.group, layer.weight_bits, layer.centre_offset);
  }
  return file;
}

Bytes WriteParameters(const Network& network, const std::vector<LayerParameters>& parameters) {
  Bytes file;
  for (size_t index = 0; index < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    Append(file, parameters.at(index).weights, layer.zero_weight, network.weight_bytes);
    Append(file, parameters[index].bias, 0, 2);
    Append(file, parameters[index].slopes, layer.activation.zero_slope, network.slope_bytes);
  }
  return file;
}

}  // namespace bittrue::tidl
