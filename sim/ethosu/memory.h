// The NPU's memories, as one range of addresses, and how feature maps lie in them.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "quant/element_type.h"

namespace bittrue::ethosu {

// An address is a space, then an offset in it. The first eight are the regions of those numbers.
enum Space : int {
  kConstants,  // Each stream has its own.
  kArena,
  kFastScratch,
  kInputs,  // Only with separate regions for inputs and outputs.
  kOutputs,
  kTables = 8,    // SHRAM, or U85's table memory.
  kAccumulators,  // Sums that U85 keeps for the next operation.
  kChain,         // The first of 8 buffers between chained operations.
  kSpaces = kChain + 8,
  kForwarded = kSpaces,  // No part of the NPU: see forwarding.h.
};
using Address = int64_t;

constexpr Address AddressIn(int space, int64_t offset = 0) {
  return (int64_t{space} << 40) + offset;
}
constexpr int SpaceOf(Address address) { return static_cast<int>(address >> 40); }
constexpr int64_t OffsetOf(Address address) { return address - AddressIn(SpaceOf(address)); }
// "byte 2048 of the arena"
std::string DescribeAddress(Address address);

// What the stream may reach through one region number.
struct Region {
  int number = 0;
  Address start = 0;
  int64_t size = 0;

  bool Holds(int64_t offset, int64_t bytes) const { return offset >= 0 && offset + bytes <= size; }
  bool operator==(const Region&) const = default;
};

struct Interval {
  Address first, end;

  bool Meets(Interval other) const { return first < other.end && other.first < end; }
};

// The bytes behind each space. The NPU's own lie in one buffer.
struct Memory {
  using Starts = std::array<size_t, kSpaces>;

  uint8_t* buffer = nullptr;
  const Starts* starts = nullptr;
  uint8_t* constants = nullptr;
  uint8_t* forwarded = nullptr;

  uint8_t* At(Address address) const {
    const int space = SpaceOf(address);
    return OffsetOf(address) + (space == kConstants   ? constants
                                : space == kForwarded ? forwarded
                                                      : buffer + (*starts)[space]);
  }
};

// Positions [first, end) along each axis.
struct Box {
  int y = 0, x = 0, c = 0;
  int end_y = 0, end_x = 0, end_c = 0;
};

// Some channels of some neighbouring pixels of one row.
struct Strip {
  int y, x, c;
  int pixels, channels;
  int64_t offset, pixel_stride;  // In the region.
};

// Up to four tiles, in NHWC or in bricks of 16 channels (NHCWB16).
struct FeatureMap {
  Region region;
  ElementType type = ElementType::kInt8;
  int32_t zero_point = 0;
  int height = 1, width = 1, depth = 1;
  bool bricks = false;
  std::array<int64_t, 4> bases{};
  int width0 = 1, height0 = 1, height1 = 1;
  int64_t stride_x = 0, stride_y = 0, stride_c = 0;

  static FeatureMap Dense(Region region, int64_t offset, ElementType type, int height, int width,
                          int depth);

  int64_t element_size() const { return static_cast<int64_t>(SizeOf(type)); }
  int64_t elements() const { return int64_t{height} * width * depth; }
  int64_t bytes() const { return elements() * element_size(); }
  Address start() const { return region.start + bases[0]; }
  // The room that one pixel takes in a row.
  int64_t pixel_bytes() const {
    return bricks ? (depth + 15) / 16 * int64_t{16} * element_size() : stride_x;
  }
  // Its columns lie further apart than its rows.
  bool is_transposed() const {
    return !bricks && height > 1 && width > 1 && stride_y > 0 && stride_x > stride_y;
  }
  Box whole() const { return {0, 0, 0, height, width, depth}; }
  int64_t OffsetOf(int y, int x, int c) const;
  bool Holds(const Strip& strip) const;
  int64_t pixel_stride() const { return bricks ? 16 * element_size() : stride_x; }
  bool is_one_tile() const { return width0 >= width && height0 >= height; }
  // From the first byte to the last: of a box that lies in one tile and starts with a brick, or of
  // all tiles.
  Interval Hull(const Box& box) const;
  Interval Hull() const;
  // It is a plain NHWC tensor inside its region, which a kernel can use where it lies.
  bool IsDense() const;
  // Whether its strides show that no two elements of a row share a byte, or no two at all.
  bool HasDistinctColumns() const;
  bool HasDistinctElements() const;
  bool operator==(const FeatureMap&) const = default;

  // Those that are not empty.
  template <class Visit>
  void ForEachTile(Visit visit) const {
    const int middle = std::min(width0, width);
    const int left = std::min(height0, height), right = std::min(height1, height);
    for (const Box& tile :
         {Box{0, 0, 0, left, middle, depth}, Box{left, 0, 0, height, middle, depth},
          Box{0, middle, 0, right, width, depth}, Box{right, middle, 0, height, width, depth}}) {
      if (tile.y < tile.end_y && tile.x < tile.end_x) visit(tile);
    }
  }

  template <class Visit>
  void ForEachStrip(const Box& box, Visit visit) const {
    for (int y = box.y; y < box.end_y; ++y) {
      for (int c = box.c, end_c = 0; c < box.end_c; c = end_c) {
        end_c = bricks ? std::min(c / 16 * 16 + 16, box.end_c) : box.end_c;
        for (int x = box.x, end_x = 0; x < box.end_x; x = end_x) {
          end_x = x < width0 ? std::min(width0, box.end_x) : box.end_x;
          visit(Strip{y, x, c, end_x - x, end_c - c, OffsetOf(y, x, c), pixel_stride()});
        }
      }
    }
  }
};

// The width and depth of a dense tensor that a feature map fills all or part of.
struct Pitch {
  int width = 0, depth = 0;
};

// What lies outside the region reads as zero, and is not written.
void Gather(const FeatureMap& map, const Memory& memory, void* dense, Pitch pitch = {});
void Scatter(const FeatureMap& map, const Memory& memory, const void* dense, Pitch pitch = {});

// An exact set of addresses.
class ByteSet {
 public:
  using Interval = ethosu::Interval;

  // These return the first offset that lies outside the region, which is left out, if any does.
  std::optional<int64_t> Add(const Region& region, int64_t offset, int64_t bytes);
  std::optional<int64_t> Add(const FeatureMap& map, const Box& box);
  void Add(const ByteSet& other);
  void Add(Interval interval);

  // Sorted, and apart from each other.
  const std::vector<Interval>& intervals() const;
  bool Contains(Interval interval) const;
  std::optional<Address> FirstShared(const ByteSet& other) const;

 private:
  mutable std::vector<Interval> intervals_;
  mutable bool sorted_ = true;
};

}  // namespace bittrue::ethosu
