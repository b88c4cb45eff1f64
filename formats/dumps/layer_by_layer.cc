#include "formats/dumps/layer_by_layer.h"

#include "formats/dumps/layer_by_layer_generated.h"
#include "formats/flatbuffer_vectors.h"

namespace bittrue {
namespace {

std::optional<ElementType> TypeOf(int code) {
  using enum ElementType;
  static const std::map<int, ElementType> kTypes = {{0, kFloat32}, {2, kInt32},   {3, kUint8},
                                                    {4, kInt64},   {6, kBool},    {7, kInt16},
                                                    {9, kInt8},    {15, kUint32}, {16, kUint16}};
  const auto found = kTypes.find(code);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<LayerByLayer> ReadLayerByLayer(ByteSpan file) {
  flatbuffers::Verifier verifier = VerifierOf(file);
  if (file.size() < 16 || !recording::VerifyRecordingBuffer(verifier)) return std::nullopt;
  const recording::Recording& root = *recording::GetRecording(file.data());
  LayerByLayer result;
  // Tables may share their data, so that a small file could stand for any amount.
  size_t room = file.size();
  const auto is_sound = [&](const recording::Tensor& tensor) {
    if (tensor.num_bytes() != Length(tensor.data()) || tensor.num_bytes() > room) return false;
    room -= tensor.num_bytes();
    return true;
  };
  for (uint32_t i = 0; i < Length(root.inputs()); ++i) {
    const recording::Tensor& tensor = *root.inputs()->Get(i);
    if (!is_sound(tensor)) return std::nullopt;
    result.inputs[tensor.input_index()].push_back(Values(tensor.data()));
  }
  for (uint32_t i = 0; i < Length(root.subgraphs()); ++i) {
    const recording::Subgraph& subgraph = *root.subgraphs()->Get(i);
    // The others' bytes mean nothing unless they ran, and have no layers of their own here.
    for (uint32_t k = 0; subgraph.subgraph_index() == 0 && k < Length(subgraph.outputs()); ++k) {
      const recording::Tensor& tensor = *subgraph.outputs()->Get(k);
      if (!is_sound(tensor)) return std::nullopt;
      result.outputs.push_back({tensor.layer_number(), tensor.tensor_index(),
                                TypeOf(tensor.dtype()), Values(tensor.data())});
    }
  }
  if (result.outputs.empty()) return std::nullopt;
  return result;
}

}  // namespace bittrue
