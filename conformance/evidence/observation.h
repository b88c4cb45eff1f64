// What one dump says of one tensor in one frame: all its values, some of them, or a checksum.
#pragma once

#include <optional>
#include <vector>

#include "conformance/differences/differences.h"

namespace bittrue {

struct Observation {
  // An element printed with too few digits to tell its stored value, which lies in this interval.
  struct Bounds {
    int64_t element = 0;
    double low = 0, high = 0;
    // Whether a value inside counts as compared. It does not where several integers fit.
    bool counts = false;
  };

  Bytes values;                   // Of the tensor's size; empty for a checksum alone.
  std::vector<bool> known;        // For each element; empty if all are.
  std::optional<uint32_t> crc32;  // Of the whole tensor.
  std::vector<Bounds> bounds;     // Of elements that are not known, in ascending order.

  // Every element is known.
  bool whole() const { return known.empty() && (!values.empty() || !crc32); }
  // Nothing that was observed contradicts `simulated`.
  bool Agrees(const TensorInfo& tensor, ByteSpan simulated) const;
  Differences Against(const TensorInfo& tensor, ByteSpan simulated, double tolerance = 0,
                      int64_t frame = 0) const;
};

}  // namespace bittrue
