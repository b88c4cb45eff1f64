// The files that hold one command stream and nothing else. Each is read as the TFLite model of one
// ethos-u operator that Vela would have written in its place.
#pragma once

#include "base/include/bittrue/options.h"
#include "formats/graph/model.h"

namespace bittrue::ethosu {

inline constexpr std::string_view kOperatorName = "CUSTOM:ethos-u";
// The metadata with each tensor's place in the arena.
inline constexpr const char* kArenaOffsets = "OfflineMemoryAllocation";

// Ours, for a stream whose regions are not those that TFLite Micro gives it: the region of the
// constants, the size of each region or kAsUsed, then each tensor's region.
inline constexpr const char* kRegionMap = "bittrue.regions";
// Ours too, and empty: its inputs and outputs are in any order.
inline constexpr const char* kAnyOrder = "bittrue.any_order";
// Likewise: each call has scratch of its own, of the size of its scratch tensor, for that call
// only.
inline constexpr const char* kOwnScratch = "bittrue.own_scratch";
inline constexpr int kRegions = 8;
inline constexpr int64_t kAsUsed = -1;

// The first inputs of an ethos-u operator.
enum CallOperand { kPayloadOperand, kConstantsOperand, kScratchOperand, kFastScratchOperand };

struct PlacedTensor {
  TensorInfo info;
  int64_t region = 1;
  int64_t offset = 0;
};

struct BareStream {
  Bytes payload, constants;
  int64_t constants_region = 0;
  // Of the other regions. Each also holds the tensors that are placed in it.
  std::array<int64_t, kRegions> region_bytes{};
  std::vector<PlacedTensor> inputs, outputs, variables;
  bool in_graph_order =
      true;  // Whether its inputs and outputs are listed as the source lists them.
};

// For a model of one subgraph: each tensor's offset, or -1 for one outside the arena.
std::vector<int32_t> ArenaOffsets(const graph::Model& model);
void SetArenaOffsets(graph::Model& model, std::vector<int32_t> offsets);

// Fails unless it is from 0 to 7.
int CheckedRegion(int64_t region);

std::shared_ptr<graph::Model> AsModel(BareStream stream);

// The signed integer type of that many bytes.
ElementType TypeOfSize(int64_t bytes);

// Vela's --output-format raw. It names no types, so tensors are taken as signed.
bool IsNpz(ByteSpan file);
BareStream ReadNpz(ByteSpan file);

// What a user says of a command stream that comes with no description. `commands` is a driver
// payload, or only the commands.
BareStream DescribedStream(ByteSpan commands, Bytes weights, const api::StreamOptions& options);

}  // namespace bittrue::ethosu
