// What all kernel operations share: fetching operands, and the output stage.
#pragma once

#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

// Lays out the buffers of a routine in its scratch memory.
class ScratchPlan {
 public:
  size_t Take(int64_t bytes) { return std::exchange(bytes_, bytes_ + RoundUp<size_t>(bytes, 64)); }
  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

// A feature map's dense copy in scratch, upscaled if the operation says so.
class InputBuffer {
 public:
  InputBuffer(const std::optional<FeatureMap>& map, ScratchPlan& plan);
  // The input under the operation's window.
  InputBuffer(const Operation& op, ScratchPlan& plan);

  // Returns the copy; null if there is no map.
  uint8_t* Fetch(const Memory& memory, uint8_t* scratch) const;
  // The channels of one pixel of that copy, less the zero point. Broadcast axes repeat.
  void LoadPixel(const uint8_t* scratch, int y, int x, std::span<int64_t> values) const;
  // The same for pixels of `depth` channels, from there on along the row.
  void LoadPixels(const uint8_t* scratch, int y, int x, int depth, std::span<int64_t> values) const;

 private:
  void Load(const uint8_t* scratch, int y, int x, std::span<int64_t> values) const;
  void Upscale(uint8_t* scratch) const;

  const FeatureMap* map_ = nullptr;
  int height_ = 0, width_ = 0, upscale_ = 0;
  size_t gathered_ = 0, offset_ = 0;
};

// Takes an operation's values some pixels at a time, and ends by writing them to memory.
class OutputBuffer {
 public:
  OutputBuffer(const Operation& op, ScratchPlan& plan);

  uint8_t* data(uint8_t* scratch) const { return scratch + offset_; }
  // Adds the bias, scales and activates the pixels from there on. May change `values`.
  void StorePixels(uint8_t* scratch, int y, int x, std::span<int64_t> values) const;
  // Reverses, transposes and writes.
  void Flush(const Memory& memory, uint8_t* scratch) const;

 private:
  const Operation* op_;
  size_t offset_, rearranged_;
};

// The table's entry, or its interpolation, for a value that is already clamped.
int64_t LookUp(const Activation& activation, ElementType type, int64_t value);

// Without a clamp, a result that is too large for the output keeps its low bits.
bool Wraps(const Operation& op);

bool FitsAccumulators(const Operation& op, std::span<const int64_t> sums);

}  // namespace bittrue::ethosu
