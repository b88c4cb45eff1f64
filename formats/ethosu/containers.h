// The files that hold one command stream and nothing else. Each is read as the TFLite model of one
// ethos-u operator that Vela would have written in its place.
#pragma once

#include "formats/tflite/model.h"

namespace bittrue::ethosu {

inline constexpr std::string_view kOperatorName = "CUSTOM:ethos-u";
// The metadata with each tensor's place in the arena.
inline constexpr const char* kArenaOffsets = "OfflineMemoryAllocation";

struct PlacedTensor {
  TensorInfo info;
  int64_t region = 1;
  int64_t offset = 0;
};

struct BareStream {
  Bytes payload, constants;
  int64_t scratch_bytes = 0;
  std::optional<int64_t> fast_scratch_bytes;
  std::vector<PlacedTensor> inputs, outputs, variables;
};

std::shared_ptr<const tflite::Model> AsModel(BareStream stream);

// The signed integer type of that many bytes.
ElementType TypeOfSize(int64_t bytes);

// Vela's --output-format raw. It names no types, so tensors are taken as signed.
bool IsNpz(ByteSpan file);
BareStream ReadNpz(ByteSpan file);

// An ExecuTorch program whose graph is one Ethos-U delegate.
bool IsPte(ByteSpan file);
BareStream ReadPte(ByteSpan file);

}  // namespace bittrue::ethosu
