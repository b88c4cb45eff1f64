// Command streams made from another. A layer's output may lie in bricks, in a rolling buffer or
// inside a chain, so the operations that touch it are given the addresses of a dense tensor.
#pragma once

#include <utility>
#include <vector>

#include "sim/ethosu/assembly.h"

namespace bittrue::ethosu {

struct Place {
  int region = 1;
  int64_t offset = 0;
};

// An assembly, and where its dense form lies.
struct Tap {
  const Assembly* assembly = nullptr;
  Place place;
  bool stays = false;  // It is an input that lies where the stream has it, so no address changes.
};

// Where an assembly starts, if it lies in the arena just as its dense form would.
std::optional<Address> DenseStartOf(const Assembly& assembly);

// The driver payload in which each operation that writes a tapped tensor first runs once more,
// writing to the tap. With `stop`, the stream ends after the last of those.
Bytes TapStream(const Stream& stream, ByteSpan payload, const std::vector<Tap>& taps, bool stop);

struct StreamPart {
  std::vector<Tap> inputs, outputs;
  std::vector<int> output_tensors;  // Outputs of the whole stream, which keep their places.
};

// The payload and the constants of the operations between the inputs and the outputs. Each waits
// for the one before.
std::pair<Bytes, Bytes> CutStream(const Stream& stream, ByteSpan payload, const StreamPart& part);

}  // namespace bittrue::ethosu
