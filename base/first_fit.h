#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace bittrue {

// Offsets in one buffer, from gaps that merge as they are freed.
class FirstFit {
 public:
  size_t Take(size_t bytes) {
    const auto gap = std::find_if(gaps_.begin(), gaps_.end(),
                                  [&](const auto& entry) { return entry.second >= bytes; });
    const auto [offset, size] = *gap;
    gaps_.erase(gap);
    if (size > bytes) gaps_[offset + bytes] = size - bytes;
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }

  void Free(size_t offset, size_t bytes) {
    const auto gap = gaps_.emplace(offset, bytes).first;
    MergeWithNext(gap);
    if (gap != gaps_.begin()) MergeWithNext(std::prev(gap));
  }

  size_t peak() const { return peak_; }

 private:
  void MergeWithNext(std::map<size_t, size_t>::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || gap->first + gap->second != next->first) return;
    gap->second += next->second;
    gaps_.erase(next);
  }

  std::map<size_t, size_t> gaps_ = {{0, SIZE_MAX}};
  size_t peak_ = 0;
};

}  // namespace bittrue
