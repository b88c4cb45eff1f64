#include "sim/ethosu/memory.h"

#include <fmt/core.h>

#include <algorithm>

namespace bittrue::ethosu {
namespace {

void CopyPixels(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride,
                int64_t pixels, int64_t bytes) {
  if (from_stride == bytes && to_stride == bytes) {
    std::memcpy(to, from, pixels * bytes);
  } else if (bytes == 16) {  // A brick of bytes: by far the most common, and one instruction.
    for (int64_t i = 0; i < pixels; ++i)
      std::memcpy(to + i * to_stride, from + i * from_stride, 16);
  } else {
    for (int64_t i = 0; i < pixels; ++i)
      std::memcpy(to + i * to_stride, from + i * from_stride, bytes);
  }
}

// Calls visit(strip, its offset in the dense tensor, that tensor's pixel stride, bytes per pixel).
template <class Visit>
void ForEachDenseStrip(const FeatureMap& map, Pitch pitch, Visit visit) {
  if (pitch.width == 0) pitch = {map.width, map.depth};
  const int64_t size = map.element_size();
  map.ForEachStrip(map.whole(), [&](const Strip& strip) {
    const int64_t pixel = int64_t{strip.y} * pitch.width + strip.x;
    visit(strip, (pixel * pitch.depth + strip.c) * size, pitch.depth * size, strip.channels * size);
  });
}

}  // namespace

std::string DescribeAddress(Address address) {
  constexpr std::array<const char*, kChain + 1> kNames = {
      "the constants",     "the arena",    "fast scratch",     "the input region",
      "the output region", "table memory", "the accumulators", "a chaining buffer"};
  return fmt::format("byte {} of {}", OffsetOf(address),
                     kNames[std::min<int>(SpaceOf(address), kChain)]);
}

FeatureMap FeatureMap::Dense(Region region, int64_t offset, ElementType type, int height, int width,
                             int depth) {
  const auto pixel = static_cast<int64_t>(depth * SizeOf(type));
  return {region,   type,  0,      height, width, depth,        false,
          {offset}, width, height, height, pixel, pixel * width};
}

int64_t FeatureMap::OffsetOf(int y, int x, int c) const {
  const bool right = x >= width0;
  const int top_height = right ? height1 : height0;
  const bool lower = y >= top_height;
  const int64_t row =
      bases[(lower ? 2 : 0) + (right ? 1 : 0)] + (lower ? y - top_height : y) * stride_y;
  const int64_t column = right ? x - width0 : x;
  if (!bricks) return row + column * stride_x + c * element_size();
  return row + c / 16 * stride_c + (column * 16 + c % 16) * element_size();
}

bool FeatureMap::Holds(const Strip& strip) const {
  const int64_t bytes = strip.channels * element_size();
  return region.Holds(strip.offset, bytes) &&
         region.Holds(strip.offset + (strip.pixels - 1) * strip.pixel_stride, bytes);
}

void Gather(const FeatureMap& map, const Memory& memory, void* dense, Pitch pitch) {
  ForEachDenseStrip(map, pitch, [&](const Strip& strip, int64_t at, int64_t stride, int64_t bytes) {
    uint8_t* to = static_cast<uint8_t*>(dense) + at;
    if (map.Holds(strip)) {
      return CopyPixels(memory.At(map.region.start + strip.offset), strip.pixel_stride, to, stride,
                        strip.pixels, bytes);
    }
    for (int64_t i = 0; i < strip.pixels; ++i) std::fill_n(to + i * stride, bytes, 0);
  });
}

void Scatter(const FeatureMap& map, const Memory& memory, const void* dense, Pitch pitch) {
  ForEachDenseStrip(map, pitch, [&](const Strip& strip, int64_t at, int64_t stride, int64_t bytes) {
    if (!map.Holds(strip)) return;
    CopyPixels(static_cast<const uint8_t*>(dense) + at, stride,
               memory.At(map.region.start + strip.offset), strip.pixel_stride, strip.pixels, bytes);
  });
}

void ByteSet::Add(Interval interval) {
  if (interval.first == interval.end) return;
  if (!intervals_.empty() && intervals_.back().end == interval.first) {
    intervals_.back().end = interval.end;
    return;
  }
  sorted_ = sorted_ && (intervals_.empty() || intervals_.back().end < interval.first);
  intervals_.push_back(interval);
}

void ByteSet::Add(const ByteSet& other) {
  for (const Interval& interval : other.intervals()) Add(interval);
}

std::optional<int64_t> ByteSet::Add(const Region& region, int64_t offset, int64_t bytes) {
  if (bytes > 0 && !region.Holds(offset, bytes))
    return offset < 0 ? offset : std::max(offset, region.size);
  Add({region.start + offset, region.start + offset + bytes});
  return std::nullopt;
}

std::optional<int64_t> ByteSet::Add(const FeatureMap& map, const Box& box) {
  std::optional<int64_t> outside;
  map.ForEachStrip(box, [&](const Strip& strip) {
    const int64_t bytes = strip.channels * map.element_size();
    const int pieces = strip.pixel_stride == bytes ? 1 : strip.pixels;
    for (int i = 0; i < pieces; ++i) {
      const auto stray =
          Add(map.region, strip.offset + i * strip.pixel_stride, bytes * strip.pixels / pieces);
      if (!outside) outside = stray;
    }
  });
  return outside;
}

const std::vector<ByteSet::Interval>& ByteSet::intervals() const {
  if (std::exchange(sorted_, true)) return intervals_;
  std::sort(intervals_.begin(), intervals_.end(),
            [](const Interval& a, const Interval& b) { return a.first < b.first; });
  size_t kept = 0;
  for (const Interval& interval : intervals_) {
    if (interval.first > intervals_[kept].end) intervals_[++kept] = interval;
    intervals_[kept].end = std::max(intervals_[kept].end, interval.end);
  }
  intervals_.resize(kept + 1);
  return intervals_;
}

std::optional<Address> ByteSet::FirstShared(const ByteSet& other) const {
  auto a = intervals().begin();
  auto b = other.intervals().begin();
  while (a != intervals_.end() && b != other.intervals_.end()) {
    if (a->first < b->end && b->first < a->end) return std::max(a->first, b->first);
    ++(a->end <= b->first ? a : b);
  }
  return std::nullopt;
}

}  // namespace bittrue::ethosu
