// What a user says of a command stream that comes with no description.
#pragma once

#include "formats/ethosu/containers.h"

namespace bittrue::ethosu {

// As they are typed.
struct StreamOptions {
  std::string npu;
  std::string weights;                       // A file, unless they lie in the stream's own.
  std::string embedded_weights;              // Their name or address in that file.
  std::vector<std::string> regions;          // "0=weights", "1=64K"
  std::vector<std::string> inputs, outputs;  // "1x8x8x16,uint8,region=1,offset=0"

  // Whether any but the NPU is given.
  bool describe_stream() const { return *this != StreamOptions{npu}; }
  bool operator==(const StreamOptions&) const = default;
};

// `commands` is a driver payload, or only the commands.
BareStream DescribedStream(ByteSpan commands, Bytes weights, const StreamOptions& options);

}  // namespace bittrue::ethosu
