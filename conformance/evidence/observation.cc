#include "conformance/evidence/observation.h"

#include <algorithm>

#include "base/hash.h"

namespace bittrue {

bool Observation::Agrees(const TensorInfo& tensor, ByteSpan simulated) const {
  return !Against(tensor, simulated).differ();
}

Differences Observation::Against(const TensorInfo& tensor, ByteSpan simulated, double tolerance,
                                 int64_t frame) const {
  if (whole() && !crc32) return FindDifferences(tensor, simulated, values, tolerance, frame);
  Differences found;
  if (!values.empty() && known.empty()) {
    found = FindDifferences(tensor, simulated, values, tolerance, frame);
  } else if (!values.empty()) {
    // The simulation's values stand in for those that nothing contradicts.
    Bytes filled = ToBytes(simulated);
    const size_t size = SizeOf(tensor.type);
    int64_t compared = 0, rounded = 0;
    const auto take = [&](size_t i) {
      std::copy_n(&values[i * size], size, &filled[i * size]);
      ++compared;
    };
    for (size_t i = 0; i < known.size(); ++i) {
      if (known[i]) take(i);
    }
    for (const Bounds& interval : bounds) {
      const double expected = LoadReal(tensor.type, simulated.data(), interval.element);
      const bool inside = interval.low <= expected && expected <= interval.high;
      if (!inside) take(interval.element);
      rounded += inside && interval.counts ? 1 : 0;
    }
    found = FindDifferences(tensor, simulated, filled, tolerance, frame);
    found.compared = compared + rounded;
    found.rounded = rounded;
  }
  if (!crc32 || found.errors > 0) return found;
  const uint32_t expected = Crc32(simulated);
  if (expected == *crc32) {
    found.checksummed = tensor.elements() - found.compared;
    found.compared = tensor.elements();
    found.rounded = 0;
  } else if (!whole() || found.tolerated == 0) {
    found.wrong_checksum = {frame, expected, *crc32};
    found.checksummed = tensor.elements() - found.compared;
    found.compared = tensor.elements();
  }
  return found;
}

}  // namespace bittrue
