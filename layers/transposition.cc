#include "layers/transposition.h"

#include <array>
#include <cstring>
#include <utility>

#include "base/bytes.h"
#include "layers/workers.h"

namespace bittrue {
namespace {

// Every 64-bit processor has vectors of this size, so the compiler's own serve.
constexpr size_t kTileBytes = 16;

// Part of one matrix.
struct Region {
  const uint8_t* input;
  uint8_t* output;
  int64_t rows, columns;  // Of the whole matrix.
  int64_t top, bottom, left, right;
};

// A square of one vector a side. Interleaving its upper half with its lower one rotates the bits
// of each element's place by one, so log2(side) rounds exchange row and column.
template <class T, size_t... kLane>
void TurnTile(const Region& region, int64_t y, int64_t x, std::index_sequence<kLane...>) {
  using Vector [[gnu::vector_size(kTileBytes)]] = T;
  constexpr size_t kSide = sizeof...(kLane), kHalf = kSide / 2;
  const uint8_t* input = region.input + (y * region.columns + x) * sizeof(T);
  uint8_t* output = region.output + (x * region.rows + y) * sizeof(T);
  const size_t input_stride = region.columns * sizeof(T), output_stride = region.rows * sizeof(T);
  Vector lines[kSide];
  (std::memcpy(&lines[kLane], input + kLane * input_stride, kTileBytes), ...);
  const auto low = [](Vector a, Vector b) -> Vector {
    return __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kSide)...);
  };
  const auto high = [](Vector a, Vector b) -> Vector {
    return __builtin_shufflevector(a, b, (kHalf + kLane / 2 + kLane % 2 * kSide)...);
  };
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    const Vector next[kSide] = {(kLane % 2 == 0
                                     ? low(lines[kLane / 2], lines[kLane / 2 + kHalf])
                                     : high(lines[kLane / 2], lines[kLane / 2 + kHalf]))...};
    ((lines[kLane] = next[kLane]), ...);
  }
  (std::memcpy(output + kLane * output_stride, &lines[kLane], kTileBytes), ...);
}

// A region has whole tiles, but for the matrix's last, which overlap those before them.
template <class T>
void TurnRegion(const Region region) {
  constexpr int64_t kSide = kTileBytes / sizeof(T);
  if (region.rows >= kSide && region.columns >= kSide) {
    for (int64_t y = region.top; y < region.bottom; y += kSide) {
      for (int64_t x = region.left; x < region.right; x += kSide) {
        TurnTile<T>(region, std::min(y, region.rows - kSide), std::min(x, region.columns - kSide),
                    std::make_index_sequence<kSide>());
      }
    }
    return;
  }
  for (int64_t y = region.top; y < region.bottom; ++y) {
#pragma GCC unroll 8
    for (int64_t x = region.left; x < region.right; ++x) {
      std::memcpy(region.output + (x * region.rows + y) * sizeof(T),
                  region.input + (y * region.columns + x) * sizeof(T), sizeof(T));
    }
  }
}

}  // namespace

void Transpose(const Transposition& layer, const void* input, void* output, Workers* workers) {
  if (layer.bytes() == 0) return;
  if (layer.rows == 1 || layer.columns == 1) {
    std::memcpy(output, input, layer.bytes());
    return;
  }
  const auto turn = layer.element_size == 1   ? TurnRegion<uint8_t>
                    : layer.element_size == 2 ? TurnRegion<uint16_t>
                    : layer.element_size == 4 ? TurnRegion<uint32_t>
                                              : TurnRegion<uint64_t>;
  // Blocks have whole cache lines on both sides. The last of each axis takes the rest, so that
  // tiles overlap only within a block, and threads write apart.
  constexpr int64_t kBlock = 64;
  const int64_t down = std::max<int64_t>(layer.rows / kBlock, 1),
                across = std::max<int64_t>(layer.columns / kBlock, 1);
  const size_t matrix_bytes = layer.bytes() / layer.batches;
  const auto turn_blocks = [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) {
      const size_t start = block / (down * across) * matrix_bytes;
      const int64_t y = block / across % down, x = block % across;
      turn({static_cast<const uint8_t*>(input) + start, static_cast<uint8_t*>(output) + start,
            layer.rows, layer.columns, y * kBlock, y + 1 == down ? layer.rows : (y + 1) * kBlock,
            x * kBlock, x + 1 == across ? layer.columns : (x + 1) * kBlock});
    }
  };
  ShareRange({.workers = workers}, 8 * static_cast<int64_t>(layer.bytes()),
             layer.batches * down * across, turn_blocks);
}

}  // namespace bittrue
