#include "conformance/evidence/observation.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/hash.h"

namespace bittrue {

bool Observation::Agrees(const TensorInfo& tensor, ByteSpan simulated) const {
  if (whole() && !crc32 && tensor.type != ElementType::kFloat32 &&
      tensor.type != ElementType::kBool)
    return std::ranges::equal(values, simulated);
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

// An entry is its flags, a checksum, the stretches of elements that have values, and its bounds.
void ObservationSeries::Append(const Observation& seen) {
  starts_.push_back(packed_.size());
  const auto put = [&](const auto& value) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&value);
    packed_.insert(packed_.end(), bytes, bytes + sizeof(value));
  };
  put(static_cast<uint8_t>((seen.crc32 ? 1 : 0) | (seen.values.empty() ? 0 : 2)));
  if (seen.crc32) put(*seen.crc32);
  if (seen.values.empty()) return;
  std::vector<bool> held = seen.known;
  held.resize(elements_, true);
  for (const Observation::Bounds& bounds : seen.bounds) held[bounds.element] = true;
  for (auto first = held.begin(), end = first; end != held.end();) {
    first = std::find(end, held.end(), true);
    end = std::find(first, held.end(), false);
    put(std::array{static_cast<uint32_t>(first - held.begin()),
                   static_cast<uint32_t>(end - held.begin())});
    const uint8_t* values = seen.values.data();
    packed_.insert(packed_.end(), values + (first - held.begin()) * element_bytes_,
                   values + (end - held.begin()) * element_bytes_);
  }
  for (const Observation::Bounds& bounds : seen.bounds) put(bounds);
}

Observation ObservationSeries::At(int64_t position) const {
  const uint8_t* at = &packed_[starts_[position]];
  const uint8_t* end =
      packed_.data() + (position + 1 < size() ? starts_[position + 1] : packed_.size());
  const auto get = [&]<class Value>(Value value) {
    std::memcpy(&value, std::exchange(at, at + sizeof(value)), sizeof(value));
    return value;
  };
  Observation seen;
  const uint8_t flags = get(uint8_t{});
  if ((flags & 1) != 0) seen.crc32 = get(uint32_t{});
  if ((flags & 2) == 0) return seen;
  seen.values.resize(elements_ * element_bytes_);
  seen.known.resize(elements_);
  for (std::array<uint32_t, 2> stretch{}; stretch[1] < elements_;) {
    stretch = get(stretch);
    const size_t bytes = (stretch[1] - stretch[0]) * element_bytes_;
    std::copy_n(std::exchange(at, at + bytes), bytes,
                seen.values.data() + stretch[0] * element_bytes_);
    std::fill(seen.known.begin() + stretch[0], seen.known.begin() + stretch[1], true);
  }
  while (at < end) seen.known[seen.bounds.emplace_back(get(Observation::Bounds{})).element] = false;
  if (std::ranges::find(seen.known, false) == seen.known.end()) seen.known.clear();
  return seen;
}

}  // namespace bittrue
