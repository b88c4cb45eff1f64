#include "formats/ethosu/containers.h"

#include <algorithm>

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

int CheckedRegion(int64_t region) {
  Require(region >= 0 && region < kRegions, "expected a region from 0 to {}, found {}",
          kRegions - 1, region);
  return static_cast<int>(region);
}

std::vector<int32_t> ArenaOffsets(const graph::Model& model) {
  std::vector<int32_t> offsets(model.subgraphs[0].tensors.size());
  const ByteSpan data = model.metadata.at(kArenaOffsets);
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = LoadAt<int32_t>(data.data(), 3 + i);
  return offsets;
}

// They follow a version, a count of subgraphs and a count of tensors.
void SetArenaOffsets(graph::Model& model, std::vector<int32_t> offsets) {
  offsets.insert(offsets.begin(), {0, 1, static_cast<int32_t>(offsets.size())});
  model.metadata[kArenaOffsets] = model.storage.emplace_back(ToBytes(AsBytes(offsets)));
}

std::shared_ptr<graph::Model> AsModel(BareStream stream) {
  const bool separate_io = ReadPayload(stream.payload).separate_io;
  auto model = std::make_shared<graph::Model>();
  graph::Subgraph& graph = model->subgraphs.emplace_back();
  graph::Operator& op = graph.operators.emplace_back();
  op.name = kOperatorName;
  std::vector<int32_t> offsets;
  std::vector<int64_t> regions = {CheckedRegion(stream.constants_region)};
  regions.insert(regions.end(), stream.region_bytes.begin(), stream.region_bytes.end());
  bool is_usual =
      stream.constants_region == 0 && stream.region_bytes[1] != kAsUsed &&
      std::count(stream.region_bytes.begin() + 3, stream.region_bytes.end(), 0) == kRegions - 3;
  const auto add = [&](const PlacedTensor& tensor, std::vector<int>& operands) -> graph::Tensor& {
    const TensorInfo& info = tensor.info;
    Require(tensor.offset >= -1 && tensor.offset <= INT32_MAX, "'{}' has the impossible offset {}",
            info.name, tensor.offset);
    operands.push_back(static_cast<int>(offsets.size()));
    offsets.push_back(static_cast<int32_t>(tensor.offset));
    regions.push_back(AtPlace(info.name, [&] { return CheckedRegion(tensor.region); }));
    return graph.tensors.emplace_back(graph::Tensor{info, std::vector<bool>(info.shape.size())});
  };
  const auto add_bytes = [&](const char* name, int64_t size, int region,
                             int64_t offset) -> graph::Tensor& {
    const TensorInfo info{name, ElementType::kUint8, CheckedShape({size == kAsUsed ? 0 : size})};
    graph::Tensor& tensor = add({info, region, offset}, op.inputs);
    tensor.dynamic[0] = size == kAsUsed;
    return tensor;
  };
  for (const auto& [name, data] :
       {std::pair{"command_stream", &stream.payload}, std::pair{"constants", &stream.constants}}) {
    const ByteSpan kept = model->storage.emplace_back(std::move(*data));
    add_bytes(name, std::ssize(kept), 0, -1).data = kept;
  }
  add_bytes("scratch", stream.region_bytes[1], 1, stream.constants_region == 1 ? -1 : 0);
  add_bytes("scratch_fast", stream.region_bytes[2], 2, 0);

  const auto place = [&](const PlacedTensor& tensor, int usual_region,
                         std::vector<int>& operands) -> graph::Tensor& {
    Require(tensor.region != stream.constants_region,
            "'{}' lies in region {}, which holds the weights", tensor.info.name, tensor.region);
    is_usual &= tensor.region == usual_region;
    return add(tensor, operands);
  };
  for (const PlacedTensor& input : stream.inputs) {
    place(input, separate_io ? 3 : 1, op.inputs);
    graph.inputs.push_back(op.inputs.back());
  }
  for (const PlacedTensor& variable : stream.variables)
    place(variable, separate_io ? 3 : 1, op.inputs).is_variable = true;
  for (const PlacedTensor& output : stream.outputs) place(output, separate_io ? 4 : 1, op.outputs);
  graph.outputs = op.outputs;
  SetArenaOffsets(*model, offsets);
  if (!stream.in_graph_order) model->metadata[kAnyOrder] = {};
  if (!is_usual)
    model->metadata[kRegionMap] = model->storage.emplace_back(ToBytes(AsBytes(regions)));
  return model;
}

}  // namespace bittrue::ethosu
