#include "formats/ethosu/containers.h"

#include "base/error.h"
#include "formats/ethosu/payload.h"

namespace bittrue::ethosu {

ElementType TypeOfSize(int64_t bytes) {
  for (const ElementType type :
       {ElementType::kInt8, ElementType::kInt16, ElementType::kInt32, ElementType::kInt64}) {
    if (std::cmp_equal(SizeOf(type), bytes)) return type;
  }
  Fail("expected elements of 1, 2, 4 or 8 bytes, found {}", bytes);
}

std::shared_ptr<const tflite::Model> AsModel(BareStream stream) {
  const bool separate_io = ReadPayload(stream.payload).separate_io;
  auto model = std::make_shared<tflite::Model>();
  tflite::Subgraph& graph = model->subgraphs.emplace_back();
  tflite::Operator& op = graph.operators.emplace_back();
  op.name = kOperatorName;
  std::vector<int32_t> offsets = {0, 1, 0};
  const auto add = [&](const TensorInfo& info, int64_t offset,
                       std::vector<int>& operands) -> tflite::Tensor& {
    Require(offset >= -1 && offset <= INT32_MAX, "'{}' has the impossible offset {}", info.name,
            offset);
    operands.push_back(offsets[2]++);
    offsets.push_back(static_cast<int32_t>(offset));
    return graph.tensors.emplace_back(tflite::Tensor{info, std::vector<bool>(info.shape.size())});
  };
  const auto add_bytes = [&](const char* name, int64_t size, int64_t offset) -> tflite::Tensor& {
    return add({name, ElementType::kUint8, CheckedShape({size})}, offset, op.inputs);
  };
  for (const auto& [name, data] :
       {std::pair{"command_stream", &stream.payload}, std::pair{"constants", &stream.constants}}) {
    const ByteSpan kept = model->storage.emplace_back(std::move(*data));
    add_bytes(name, std::ssize(kept), -1).data = kept;
  }
  add_bytes("scratch", stream.scratch_bytes, 0);
  add_bytes("scratch_fast", stream.fast_scratch_bytes.value_or(0), 0).dynamic[0] =
      !stream.fast_scratch_bytes;

  const auto place = [&](const PlacedTensor& tensor, int region,
                         std::vector<int>& operands) -> tflite::Tensor& {
    if (tensor.region != region)
      Refuse("'{}' is supported in region {} only, found {}", tensor.info.name, region,
             tensor.region);
    return add(tensor.info, tensor.offset, operands);
  };
  for (const PlacedTensor& input : stream.inputs) {
    place(input, separate_io ? 3 : 1, op.inputs);
    graph.inputs.push_back(op.inputs.back());
  }
  for (const PlacedTensor& variable : stream.variables)
    place(variable, 1, op.inputs).is_variable = true;
  for (const PlacedTensor& output : stream.outputs) place(output, separate_io ? 4 : 1, op.outputs);
  graph.outputs = op.outputs;
  model->metadata[kArenaOffsets] = model->storage.emplace_back(ToBytes(AsBytes(offsets)));
  return model;
}

}  // namespace bittrue::ethosu
