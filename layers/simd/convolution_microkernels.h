// The multiply-accumulate core. A lane multiplies kGroup values at once: 2 int16, or 4 bytes.
#pragma once

#include "layers/simd/tile.h"

namespace bittrue::simd {

template <class Isa>
BITTRUE_INLINE Destination PixelsOf(const ConvolutionTask& task, ptrdiff_t first, ptrdiff_t count) {
  return {static_cast<char*>(task.output) + first * task.output_stride, task.output_stride, count,
          task.channels};
}

// Rescales and stores sums from memory, for small tiles and rare scales. It reads whole fours of
// vectors.
template <class Isa, int kWidth>
[[gnu::noinline]] void Finish(const ConvolutionTask& task, const typename Isa::Sums* sums,
                              ptrdiff_t first, ptrdiff_t end) {
  constexpr ptrdiff_t kRows = 4 / kWidth;
  for (; first < end; first += kRows, sums += 4) {
    Tile<Isa, 4> tile{{sums[0], sums[1], sums[2], sums[3]}};
    tile.template Rescale<kWidth>(task.scale);
    tile.template Store<kWidth>(
        task.narrowing, PixelsOf<Isa>(task, first, end - first < kRows ? end - first : kRows));
  }
}

// What a vector of weights is multiplied by: see Core.
enum class Reading { kDense, kDepthwise, kPaired };

// The sums of kWidth vectors of channels.
template <class Isa, int kGroup, Reading kReading, int kWidth>
struct PixelTiles {
  using Sums = typename Isa::Sums;
  static constexpr ptrdiff_t kLanes = Sums::size;
  static constexpr bool kDepthwise = kReading == Reading::kDepthwise;
  static constexpr bool kPaired = kReading == Reading::kPaired;
  static constexpr int kColumns = kWidth * (kPaired ? 2 : 1);  // Vectors of weights to a group.
  // Twelve sums leave a group and its weights room in 16 registers, and the stage too in 32. Tiles
  // with more inputs to hold, or more windows, have eight.
  static constexpr int kPlainSums = kDepthwise || kWidth == 1 ? 8 : 12;
  static constexpr int kMostPixels = (kPaired ? Isa::kRegisters / 2 : kPlainSums) / kColumns;

  BITTRUE_INLINE static Sums Add(Sums sum, const char* input, Sums weights) {
    Sums inputs;
    if constexpr (kDepthwise) {
      inputs = Sums::load_unaligned(reinterpret_cast<const int32_t*>(input));
    } else {
      std::conditional_t<kPaired, int64_t, int32_t> groups = 0;
      std::memcpy(&groups, input, sizeof(groups));
      inputs =
          xsimd::bitwise_cast<Sums>(xsimd::batch<decltype(groups), typename Isa::Arch>(groups));
    }
    if constexpr (kGroup == 4) {
      return Isa::AddQuads(sum, inputs, weights);
    } else {
      return Isa::AddPairs(sum, inputs, weights);
    }
  }

  template <int kVectors>
  BITTRUE_INLINE static void Sum(const ConvolutionTask& task, ptrdiff_t first, const Sums* bias,
                                 Tile<Isa, kVectors>& tile) {
    constexpr int kPixels = kVectors / kWidth, kSums = kPixels * kColumns;
    ptrdiff_t windows[kPixels];
    Sums sums[kSums];
    BITTRUE_UNROLLED(pixel, kPixels) windows[pixel] = task.windows[first + pixel];
    BITTRUE_UNROLLED(i, kSums) sums[i] = kPaired ? Sums(0) : bias[i % kWidth];
    const int32_t* weights = task.weights;
    const int32_t* group = task.groups;
    const int32_t* const end = group + task.group_count;
    do {
      const char* inputs[2] = {task.input + *group, task.input + *group + sizeof(Sums)};
      // GCC would work out each address beforehand, where a load can add two registers.
      asm("" : "+r"(inputs[0]));
      if constexpr (kDepthwise && kWidth == 2) asm("" : "+r"(inputs[1]));
      BITTRUE_UNROLLED(i, kSums) {
        sums[i] = Add(sums[i], inputs[kDepthwise ? i % kWidth : 0] + windows[i / kColumns],
                      Sums::load_aligned(weights + i % kColumns * kLanes));
      }
      weights += kColumns * kLanes;
    } while (++group != end);
    BITTRUE_UNROLLED(i, kVectors) {
      if constexpr (kPaired) {
        tile.vectors[i] = Isa::AddNeighbours(sums[2 * i], sums[2 * i + 1]) + bias[0];
      } else {
        tile.vectors[i] = sums[i];
      }
    }
  }

  // Where tiles of kPixels end, if they start at `first`. The last may go back over pixels that are
  // done, where that costs less than smaller tiles.
  template <int kPixels>
  BITTRUE_INLINE static ptrdiff_t EndOfTiles(const ConvolutionTask& task, ptrdiff_t first) {
    constexpr ptrdiff_t kSmallTileCost = 64;  // In multiplications.
    const ptrdiff_t left = (task.pixels - first) % kPixels;
    const bool goes_back =
        task.pixels >= kPixels && (kPixels - left) * task.group_count * kColumns <= kSmallTileCost;
    if (goes_back) return task.pixels;
    // One pixel alone would wait for each multiplication, so it joins the six before it.
    return task.pixels - left -
           (kPixels == 6 && left == 1 && task.pixels > first + 1 ? kPixels : 0);
  }

  // The pixels from `first` on, with the largest tiles that fit, for any scale and type.
  template <int kPixels>
  [[gnu::noinline]] static void From(const ConvolutionTask& task, ptrdiff_t first) {
    constexpr int kVectors = kPixels * kWidth, kPadded = (kVectors + 3) / 4 * 4;
    const ptrdiff_t end = EndOfTiles<kPixels>(task, first);
    for (; first < end; first += kPixels) {
      if (first > end - kPixels) first = end - kPixels;
      Tile<Isa, kVectors> tile;
      Sum(task, first, reinterpret_cast<const Sums*>(task.bias), tile);
      Sums sums[kPadded];
      BITTRUE_UNROLLED(i, kPadded) sums[i] = tile.vectors[i % kVectors];
      Finish<Isa, kWidth>(task, sums, first, first + kPixels);
    }
    if constexpr (kPixels > 1) {
      if (end < task.pixels) From<(kPixels > 4 ? 4 : kPixels - 1)>(task, end);
    }
  }

  // The usual case, in which sums never leave the registers.
  template <ScaleForm kForm>
  [[gnu::noinline]] static void ToBytes(const ConvolutionTask& task) {
    const Narrowing narrowing = task.narrowing;
    // Held in registers where there are enough: waiting for their loads takes a fifth of the stage.
    constexpr int kVectors = kMostPixels * kWidth, kFields = kWidth * FieldsOf(kForm);
    Sums bias[kWidth], fields[kFields];
    BITTRUE_UNROLLED(i, kWidth) bias[i] = Sums::load_aligned(task.bias + i * kLanes);
    BITTRUE_UNROLLED(i, kFields)
    fields[i] = Sums::load_aligned(task.scale.fields + i * kLanes);
    const ptrdiff_t end = EndOfTiles<kMostPixels>(task, 0);
    for (ptrdiff_t first = 0; first < end; first += kMostPixels) {
      if (first > end - kMostPixels) first = end - kMostPixels;
      Tile<Isa, kVectors> tile;
      // Its few multiplications would not hide the wait for the next tile's lines.
      BITTRUE_UNROLLED(i, kDepthwise ? kMostPixels : 0)
      __builtin_prefetch(PixelsOf<Isa>(task, first + kMostPixels + i, 1).first);
      Sum(task, first, bias, tile);
      if constexpr (IsSplit(kForm)) {
        BITTRUE_UNROLLED(i, kVectors)
        tile.vectors[i] =
            tile.template Halves<kForm>(tile.vectors[i], fields + i % kWidth * kSplitFields);
      } else {
        tile.template RescaleAs<kWidth, kForm>(
            fields, kForm == ScaleForm::kFloat32 ? 0 : task.scale.left_shift);
      }
      tile.template StoreBytes<kWidth, IsSplit(kForm)>(narrowing,
                                                       PixelsOf<Isa>(task, first, kMostPixels));
    }
    if (end < task.pixels) From<4>(task, end);
  }

  static void All(const ConvolutionTask& task) {
    using enum ScaleForm;
    const ScaleForm form = task.narrowing.element_size == 1 ? task.scale.form : kNone;
    constexpr ScaleForm kUsual = Block<Isa>::kSplits ? kSplit : kHigh;
    constexpr ScaleForm kUsualBySign = Block<Isa>::kSplits ? kSplitBySign : kHighBySign;
    if (form == kUsual) return ToBytes<kUsual>(task);
    if (form == kUsualBySign) return ToBytes<kUsualBySign>(task);
    if (form == kFloat32) return ToBytes<kFloat32>(task);
    From<kMostPixels>(task, 0);
  }
};

template <class Isa, int kGroup, Reading kReading>
void Convolve(const ConvolutionTask& task) {
  task.channels > Block<Isa>::kHalf ? PixelTiles<Isa, kGroup, kReading, 2>::All(task)
                                    : PixelTiles<Isa, kGroup, kReading, 1>::All(task);
}

}  // namespace bittrue::simd
