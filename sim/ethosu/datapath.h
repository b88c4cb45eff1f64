// What all kernel operations share: reading operands, and the output stage.
#pragma once

#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

// Lays out the buffers that something needs in scratch memory.
class ScratchPlan {
 public:
  size_t Take(int64_t bytes) { return std::exchange(bytes_, bytes_ + RoundUp<size_t>(bytes, 64)); }
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

// The values of a dense input, less its zero point.
class InputPixels {
 public:
  InputPixels(const std::optional<FeatureMap>& map, const void* data);
  // The input under the operation's window, which may be upscaled.
  InputPixels(const Operation& op, const void* data);

  // The channels of one pixel. Broadcast axes repeat.
  void LoadPixel(int y, int x, std::span<int64_t> values) const;
  // The same for pixels of `depth` channels, from there on along the row.
  void LoadPixels(int y, int x, int depth, std::span<int64_t> values) const;

 private:
  void Load(int y, int x, std::span<int64_t> values) const;

  const FeatureMap* map_;
  const void* data_;
  int height_, width_;
};

// Adds the bias, scales and activates the pixels from there on. May change `values`.
void StorePixels(const Operation& op, void* output, int y, int x, std::span<int64_t> values);

// The table's entry, or its interpolation, for a value that is already clamped.
int64_t LookUp(const Activation& activation, ElementType type, int64_t value);

// Without a clamp, a result that is too large for the output keeps its low bits.
bool Wraps(const Operation& op);

bool FitsAccumulators(const Operation& op, std::span<const int64_t> sums);

}  // namespace bittrue::ethosu
