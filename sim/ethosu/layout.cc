#include "sim/ethosu/layout.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "formats/ethosu/containers.h"

namespace bittrue::ethosu {
namespace {

// A version, a count of subgraphs, a count of tensors, then each tensor's offset or -1.
std::map<Id, Address> ReadOffsets(const graph::Model& model) {
  Require(model.metadata.contains(kArenaOffsets),
          "expected the metadata {}, which places tensors in the arena", kArenaOffsets);
  const ByteSpan data = model.metadata.at(kArenaOffsets);
  std::map<Id, Address> addresses;
  size_t word = 3;
  for (int subgraph = 0; subgraph < std::ssize(model.subgraphs); ++subgraph) {
    for (int tensor = 0; tensor < std::ssize(model.subgraphs[subgraph].tensors); ++tensor, ++word) {
      Require(word < data.size() / 4, "{} ends before tensor {}", kArenaOffsets, tensor);
      const auto offset = LoadAt<int32_t>(data.data(), word);
      if (offset >= 0 && !model.subgraphs[subgraph].tensors[tensor].is_resource)
        addresses[{subgraph, tensor}] = AddressIn(kArena, offset);
    }
  }
  return addresses;
}

// The words of kRegionMap, or none.
std::vector<int64_t> ReadRegionMap(const graph::Model& model) {
  if (!model.metadata.contains(kRegionMap)) return {};
  const ByteSpan data = model.metadata.at(kRegionMap);
  std::vector<int64_t> words(1 + kRegions + model.subgraphs[0].tensors.size());
  Require(model.subgraphs.size() == 1 && data.size() == AsBytes(words).size(),
          "the metadata {} does not fit the model", kRegionMap);
  std::memcpy(words.data(), data.data(), data.size());
  return words;
}

// Early files have no fast scratch, and their real inputs start in its place.
bool HasFastScratch(const graph::Subgraph& graph, const graph::Operator& op) {
  if (op.inputs.size() <= kFastScratchOperand) return false;
  const TensorInfo& info = graph.tensors[op.inputs[kFastScratchOperand]].info;
  return info.type == ElementType::kUint8 && info.rank() == 1 && !info.quantized();
}

class LayoutReader {
 public:
  explicit LayoutReader(const graph::Model& model) : model_(model) {
    layout_.addresses = ReadOffsets(model);
    layout_.own_scratch = model.metadata.contains(kOwnScratch);
  }

  Layout Read() {
    const std::vector<int64_t> region_map = ReadRegionMap(model_);
    ForEachCall([&](Id id, const graph::Operator& op) {
      ReadCall(id, op);
      if (region_map.empty() && layout_.calls[id].payload.separate_io) SeparateEnds(id);
    });
    if (!region_map.empty()) PlaceInRegions(region_map);
    for (const auto& [id, address] : layout_.addresses) {
      const int64_t end = OffsetOf(address) + Bytes(id.first, id.second);
      limits::kNpuMemory.Check(end, "the arena, where tensor {} ends at byte {},", id.second, end);
      ends_[SpaceOf(address)] = std::max(ends_[SpaceOf(address)], end);
    }
    layout_.arena_bytes = ends_[kArena];
    ForEachCall([&](Id id, const graph::Operator& op) {
      region_map.empty() ? SetRegions(id, op) : SetRegions(layout_.calls[id], region_map);
    });
    const std::vector<int>& inputs = model_.subgraphs[0].inputs;
    for (int k = 0; k < std::ssize(inputs); ++k) {
      if (!scratch_.contains({0, inputs[k]})) layout_.model_inputs.push_back(k);
    }
    return std::move(layout_);
  }

 private:
  int64_t Bytes(int subgraph, int tensor) const {
    return static_cast<int64_t>(model_.subgraphs[subgraph].tensors[tensor].info.bytes());
  }

  template <class Visit>
  void ForEachCall(Visit visit) {
    for (int subgraph = 0; subgraph < std::ssize(model_.subgraphs); ++subgraph) {
      const std::vector<graph::Operator>& operators = model_.subgraphs[subgraph].operators;
      for (int index = 0; index < std::ssize(operators); ++index) {
        if (operators[index].name != kOperatorName) continue;
        AtPlace(fmt::format("operator {} ({})", index, kOperatorName), [&] {
          visit(Id{subgraph, index}, operators[index]);
        });
      }
    }
  }

  void ReadCall(Id id, const graph::Operator& op) {
    const graph::Subgraph& graph = model_.subgraphs[id.first];
    Require(op.inputs.size() > kScratchOperand && std::ranges::count(op.inputs, -1) == 0,
            "expected a command stream, constants and scratch as its first inputs");
    Call& call = layout_.calls[id];
    call.payload = ReadPayload(graph.tensors[op.inputs[kPayloadOperand]].data);
    call.constants = graph.tensors[op.inputs[kConstantsOperand]].data;
    const int first_input =
        HasFastScratch(graph, op) ? kFastScratchOperand + 1 : kFastScratchOperand;
    for (int i = kScratchOperand; i < first_input; ++i) scratch_.insert({id.first, op.inputs[i]});
    if (first_input > kFastScratchOperand &&
        op.inputs[kFastScratchOperand] != op.inputs[kScratchOperand]) {
      layout_.addresses.erase(
          {id.first, op.inputs[kFastScratchOperand]});  // The driver moves it to SRAM.
    }
    call.inputs.assign(op.inputs.begin() + first_input, op.inputs.end());

    std::set<int> read(graph.outputs.begin(), graph.outputs.end());
    for (const graph::Operator& other : graph.operators)
      read.insert(other.inputs.begin(), other.inputs.end());
    for (const int output : op.outputs) {
      if (!read.contains(output) || graph.tensors[output].is_variable) continue;
      Require(layout_.AddressOf(id.first, output).has_value(),
              "its output tensor {} has no place in the arena", output);
      call.outputs.push_back(output);
    }
  }

  void PlaceInRegions(const std::vector<int64_t>& region_map) {
    layout_.constants_region = CheckedRegion(region_map[0]);
    for (auto& [id, address] : layout_.addresses) {
      const int space = layout_.Counterpart(CheckedRegion(region_map[1 + kRegions + id.second]));
      Require(space != kConstants, "tensor {} lies among the weights", id.second);
      address = AddressIn(space, OffsetOf(address));
    }
  }

  void SetRegions(Call& call, const std::vector<int64_t>& region_map) {
    for (int number = 0; number < kRegions; ++number) {
      const int space = layout_.Counterpart(number);
      const int64_t stated = region_map[1 + number];
      limits::kNpuMemory.Check(stated, "region {}", number);
      const int64_t size = space == kConstants ? std::ssize(call.constants)
                           : stated == kAsUsed ? limits::kNpuMemory.value()
                                               : std::max(stated, ends_[space]);
      call.regions[number] = {number, AddressIn(space), size};
      if (space == kFastScratch) layout_.fast_scratch_bytes = std::max<int64_t>(stated, 0);
    }
  }

  void SeparateEnds(Id id) {
    const Call& call = layout_.calls[id];
    if (model_.subgraphs[id.first].operators.size() > 1)
      Refuse(
          "separate input and output regions are supported only for a model that runs wholly on "
          "the NPU");
    for (const auto& [tensors, space] :
         {std::pair{&call.inputs, kInputs}, std::pair{&call.outputs, kOutputs}}) {
      for (const int tensor : *tensors) {
        if (const auto address = layout_.AddressOf(id.first, tensor))
          layout_.addresses[{id.first, tensor}] = AddressIn(space, OffsetOf(*address));
      }
    }
  }

  void SetRegions(Id id, const graph::Operator& op) {
    const int subgraph = id.first;
    const graph::Subgraph& graph = model_.subgraphs[subgraph];
    Call& call = layout_.calls[id];
    Regions& regions = call.regions;
    regions[0] = {0, AddressIn(kConstants), std::ssize(call.constants)};
    // Files that list scratch as a model input give it no size. It is then as large as it is used.
    const int scratch = op.inputs[kScratchOperand];
    const bool unsized = std::count(graph.inputs.begin(), graph.inputs.end(), scratch) > 0;
    const Address start = layout_.AddressOf(subgraph, scratch).value_or(AddressIn(kArena));
    regions[1] = {1, start,
                  layout_.own_scratch
                      ? Bytes(subgraph, scratch)
                      : (unsized ? limits::kNpuMemory.value() : ends_[kArena]) - OffsetOf(start)};
    if (HasFastScratch(graph, op) && op.inputs[kFastScratchOperand] != scratch) {
      const int fast = op.inputs[kFastScratchOperand];
      limits::kNpuMemory.Check(Bytes(subgraph, fast), "fast scratch");
      layout_.fast_scratch_bytes = std::max(layout_.fast_scratch_bytes, Bytes(subgraph, fast));
      regions[2] = {2, AddressIn(kFastScratch),
                    unsized || graph.tensors[fast].dynamic[0] ? limits::kNpuMemory.value()
                                                              : Bytes(subgraph, fast)};
    } else if (HasFastScratch(graph, op)) {
      regions[2] = regions[1];
    }
    std::vector<int> ends = call.inputs;
    ends.insert(ends.end(), op.outputs.begin(), op.outputs.end());
    // Only TFLite Micro passes each of them as a further region.
    if (call.payload.separate_io || layout_.own_scratch) ends.clear();
    for (size_t k = 0; k < std::min(ends.size(), regions.size() - 3); ++k) {
      if (const auto address = layout_.AddressOf(subgraph, ends[k]))
        regions[k + 3] = {0, *address, Bytes(subgraph, ends[k])};
    }
    if (call.payload.separate_io) {
      regions[3] = {3, AddressIn(kInputs), ends_[kInputs]};
      regions[4] = {4, AddressIn(kOutputs), ends_[kOutputs]};
    }
    for (int number = 0; number < std::ssize(regions); ++number) regions[number].number = number;
  }

  const graph::Model& model_;
  Layout layout_;
  std::set<Id> scratch_;
  std::array<int64_t, kSpaces> ends_{};
};

}  // namespace

std::optional<Address> Layout::AddressOf(int subgraph, int tensor) const {
  const auto found = addresses.find({subgraph, tensor});
  return found == addresses.end() ? std::nullopt : std::optional(found->second);
}

bool HasCalls(const graph::Model& model) { return graph::Uses(model, kOperatorName); }

Layout ReadLayout(const graph::Model& model) { return LayoutReader(model).Read(); }

}  // namespace bittrue::ethosu
