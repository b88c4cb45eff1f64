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

// Observations of one tensor in successive frames. It keeps only what was observed, since a log
// may show a few values of a large tensor in very many frames.
class ObservationSeries {
 public:
  explicit ObservationSeries(const TensorInfo& tensor)
      : elements_(tensor.elements()), element_bytes_(SizeOf(tensor.type)) {}

  void Append(const Observation& seen);
  Observation At(int64_t position) const;
  int64_t size() const { return std::ssize(starts_); }

 private:
  int64_t elements_;
  size_t element_bytes_;
  Bytes packed_;
  std::vector<size_t> starts_;
};

}  // namespace bittrue
