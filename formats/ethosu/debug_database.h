// What Vela writes with --enable-debug-db: which source operator each command serves.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace bittrue::ethosu {

struct SourceOperator {
  int index = 0;         // In the source model.
  std::string name;      // Vela's own, such as Conv2D.
  int64_t elements = 0;  // Of one batch of its output.
  // Of the operation, if the source is TOSA: the tensor that it writes, as Vela names it, and the
  // operator into which this one was fused, or else this one.
  std::string tensor;
  double tensor_elements = 0;  // More than its own, if it writes a part of that.
  int host_index = 0;
  std::string host;
};

// For one command stream, by the offset of an operation's command. An operation with others fused
// into it stands for the last of them.
using StreamOrigins = std::map<int64_t, std::optional<SourceOperator>>;

// In the order of the streams' ids.
struct DebugDatabase {
  std::vector<StreamOrigins> streams;
  int source_operators = 0;
  bool of_tosa = false;
};

DebugDatabase ReadDebugDatabase(ByteSpan file);

}  // namespace bittrue::ethosu
