#include "sim/ethosu/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace bittrue::ethosu {
namespace {

// A box of pixels in one tile, on either side of a copy.
template <class Byte>
struct Pixels {
  Byte* data;
  int64_t row_stride, pixel_stride, brick_stride;
};

struct Counts {
  int64_t rows, pixels, bricks;
};

// A size that the compiler knows is one instruction, and not a call.
template <class Size>
void CopyBricks(Pixels<const uint8_t> from, Pixels<uint8_t> to, Counts counts, Size bytes) {
  for (int64_t row = 0; row < counts.rows; ++row) {
    for (int64_t brick = 0; brick < counts.bricks; ++brick) {
      const uint8_t* source = from.data + row * from.row_stride + brick * from.brick_stride;
      uint8_t* target = to.data + row * to.row_stride + brick * to.brick_stride;
      for (int64_t i = 0; i < counts.pixels; ++i)
        std::memcpy(target + i * to.pixel_stride, source + i * from.pixel_stride, bytes);
    }
  }
}

// Most of the traffic: whole bricks of bytes, kCount at a time from `first` on, so that the dense
// side is read or written in order. Returns the first brick that is left.
template <bool kGathers, int kCount>
[[gnu::noinline]] int64_t CopyByteBricks(Pixels<const uint8_t> from, Pixels<uint8_t> to,
                                         Counts counts, int64_t first) {
  const int64_t from_pixel = kGathers ? 16 : from.pixel_stride,
                from_brick = kGathers ? from.brick_stride : 16;
  const int64_t to_pixel = kGathers ? to.pixel_stride : 16,
                to_brick = kGathers ? 16 : to.brick_stride;
  const int64_t end = counts.bricks - (counts.bricks - first) % kCount;
  for (int64_t row = 0; row < counts.rows; ++row) {
    for (int64_t brick = first; brick < end; brick += kCount) {
      const uint8_t* source = from.data + row * from.row_stride + brick * from_brick;
      uint8_t* target = to.data + row * to.row_stride + brick * to_brick;
      for (int64_t i = 0; i < counts.pixels; ++i) {
#pragma GCC unroll 4
        for (int k = 0; k < kCount; ++k)
          std::memcpy(target + i * to_pixel + k * to_brick,
                      source + i * from_pixel + k * from_brick, 16);
      }
    }
  }
  return end;
}

template <bool kGathers>
[[gnu::always_inline]] inline void CopyPixels(Pixels<const uint8_t> from, Pixels<uint8_t> to,
                                              Counts counts, int64_t bytes) {
  if (counts.bricks > 1 && bytes == 16) {
    int64_t done = counts.bricks >= 4 ? CopyByteBricks<kGathers, 4>(from, to, counts, 0) : 0;
    if (counts.bricks - done >= 2) done = CopyByteBricks<kGathers, 2>(from, to, counts, done);
    if (done < counts.bricks) CopyByteBricks<kGathers, 1>(from, to, counts, done);
    return;
  }
  if (from.pixel_stride == bytes && to.pixel_stride == bytes)
    bytes *= std::exchange(counts.pixels, 1);
  if (counts.pixels == 1 && from.row_stride == bytes && to.row_stride == bytes)
    bytes *= std::exchange(counts.rows, 1);
  if (counts.rows * counts.pixels * counts.bricks == 1) {
    std::memcpy(to.data, from.data, bytes);
    return;
  }
  if (bytes > 32) return CopyBricks(from, to, counts, bytes);
  const auto piece = [&]<int64_t kBytes>() {
    if ((bytes & kBytes) == 0) return;
    CopyBricks(from, to, counts, std::integral_constant<size_t, kBytes>());
    from.data += kBytes;
    to.data += kBytes;
  };
  [&]<int... kBits>(std::integer_sequence<int, kBits...>) {
    (piece.template operator()<(32 >> kBits)>(), ...);
  }
  (std::make_integer_sequence<int, 6>());
}

bool Holds(const Region& region, Interval bytes) {
  return region.Holds(bytes.first - region.start, bytes.end - bytes.first);
}

// Calls copy(its pixels in memory, those in the dense tensor, counts, bytes of a brick) for what
// lies inside the region, and skip(those in the dense tensor, pixels, bytes) for the rest.
template <class Byte, class Copy, class Skip>
void ForEachPart(const FeatureMap& map, const Memory& memory, Byte* dense, Pitch pitch, Copy copy,
                 Skip skip) {
  if (pitch.width == 0) pitch = {map.width, map.depth};
  const int64_t size = map.element_size();
  const int64_t dense_pixel = pitch.depth * size, dense_row = pitch.width * dense_pixel;
  const int64_t pixel_stride = map.pixel_stride();
  const auto in_dense = [&](int y, int x, int c) {
    return Pixels<Byte>{dense + y * dense_row + x * dense_pixel + c * size, dense_row, dense_pixel,
                        16 * size};
  };
  const auto in_memory = [&](int64_t offset) {
    return Pixels<uint8_t>{memory.At(map.region.start + offset), map.stride_y, pixel_stride,
                           map.stride_c};
  };
  const auto visit = [&](const Box& box, int bricks) {
    const Counts counts{box.end_y - box.y, box.end_x - box.x, bricks};
    const int64_t bytes = (bricks > 1 ? 16 : box.end_c - box.c) * size;
    const int64_t offset = map.OffsetOf(box.y, box.x, box.c);
    if (Holds(map.region, map.Hull(box)))
      return copy(in_memory(offset), in_dense(box.y, box.x, box.c), counts, bytes);
    map.ForEachStrip(box, [&](const Strip& strip) {
      const Pixels<Byte> plain = in_dense(strip.y, strip.x, strip.c);
      if (!map.Holds(strip)) return skip(plain, strip.pixels, strip.channels * size);
      copy(in_memory(strip.offset), plain, Counts{1, strip.pixels, 1}, strip.channels * size);
    });
  };
  const int whole = map.bricks ? map.depth / 16 : 0;
  map.ForEachTile([&](const Box& tile) {
    if (whole > 0) visit({tile.y, tile.x, 0, tile.end_y, tile.end_x, 16 * whole}, whole);
    if (16 * whole < map.depth)
      visit({tile.y, tile.x, 16 * whole, tile.end_y, tile.end_x, map.depth}, 1);
  });
}

}  // namespace

std::string DescribeAddress(Address address) {
  constexpr std::array<const char*, kChain + 1> kNames = {
      "the constants", "the arena",        "fast scratch",     "region 3",
      "region 4",      "region 5",         "region 6",         "region 7",
      "table memory",  "the accumulators", "a chaining buffer"};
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

Interval FeatureMap::Hull(const Box& box) const {
  const int channels = box.end_c - box.c, last_brick = bricks ? (channels - 1) / 16 : 0;
  const Address corner = region.start + OffsetOf(box.y, box.x, box.c);
  Interval hull{corner + std::min<int64_t>(last_brick * stride_c, 0),
                corner + last_brick * stride_c + (channels - 16 * last_brick) * element_size()};
  // A whole brick may reach further than the last one.
  if (last_brick > 0) {
    hull.end = std::max(
        hull.end, corner + std::max<int64_t>((last_brick - 1) * stride_c, 0) + 16 * element_size());
  }
  for (const int64_t reach :
       {(box.end_y - box.y - 1) * stride_y, (box.end_x - box.x - 1) * pixel_stride()})
    (reach < 0 ? hull.first : hull.end) += reach;
  return hull;
}

Interval FeatureMap::Hull() const {
  Interval hull{INT64_MAX, INT64_MIN};
  ForEachTile([&](const Box& tile) {
    const Interval part = Hull(tile);
    hull = {std::min(hull.first, part.first), std::max(hull.end, part.end)};
  });
  return hull;
}

bool FeatureMap::IsDense() const {
  const int64_t pixel = depth * element_size();
  return elements() > 0 && is_one_tile() && region.Holds(bases[0], bytes()) &&
         start() % element_size() == 0 && (width == 1 || pixel_stride() == pixel) &&
         (height == 1 || stride_y == width * pixel) &&
         (!bricks || depth <= 16 || stride_c == pixel_stride());
}

bool FeatureMap::HasDistinctColumns() const {
  return width0 >= width && (bricks ? depth <= 16 || stride_c >= width * pixel_stride()
                                    : width == 1 || stride_x >= depth * element_size());
}

bool FeatureMap::HasDistinctElements() const {
  const Interval row = Hull({0, 0, 0, 1, width, depth});
  if (!HasDistinctColumns() || (height > 1 && stride_y < row.end - row.first)) return false;
  return height0 >= height ||
         !Hull({0, 0, 0, height0, width, depth}).Meets(Hull({height0, 0, 0, height, width, depth}));
}

void Gather(const FeatureMap& map, const Memory& memory, void* dense, Pitch pitch) {
  ForEachPart(
      map, memory, static_cast<uint8_t*>(dense), pitch,
      [](Pixels<uint8_t> from, Pixels<uint8_t> to, auto... sizes) {
        CopyPixels<true>({from.data, from.row_stride, from.pixel_stride, from.brick_stride}, to,
                         sizes...);
      },
      [](Pixels<uint8_t> to, int64_t pixels, int64_t bytes) {
        for (int64_t i = 0; i < pixels; ++i) std::fill_n(to.data + i * to.pixel_stride, bytes, 0);
      });
}

void Scatter(const FeatureMap& map, const Memory& memory, const void* dense, Pitch pitch) {
  ForEachPart(
      map, memory, static_cast<const uint8_t*>(dense), pitch,
      [](Pixels<uint8_t> to, Pixels<const uint8_t> from, auto... sizes) {
        CopyPixels<false>(from, to, sizes...);
      },
      [](auto...) {});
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
  std::ranges::sort(intervals_, {}, &Interval::first);
  size_t kept = 0;
  for (const Interval& interval : intervals_) {
    if (interval.first > intervals_[kept].end) intervals_[++kept] = interval;
    intervals_[kept].end = std::max(intervals_[kept].end, interval.end);
  }
  intervals_.resize(kept + 1);
  return intervals_;
}

bool ByteSet::Contains(Interval interval) const {
  const auto found = std::ranges::lower_bound(intervals(), interval.end, {}, &Interval::end);
  return found != intervals().end() && found->first <= interval.first;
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
