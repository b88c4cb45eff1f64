#pragma once

#include "layers/simd/block.h"

namespace bittrue::simd {

// The sums of kPixels pixels by one block of channels, held in registers.
template <class Isa, bool kDepthwise, int kPixels>
struct Tile {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;

  const int16_t* windows[kPixels];
  B sums[kPixels];

  BITTRUE_INLINE static B LoadWeights(const int16_t* weights) {
    return B::FromLanes(reinterpret_cast<const int32_t*>(weights));
  }

  BITTRUE_INLINE void Accumulate(int pixel, const B& inputs, const B& weights) {
    sums[pixel].low += Isa::MultiplyPairs(inputs.low, weights.low);
    sums[pixel].high += Isa::MultiplyPairs(inputs.high, weights.high);
  }

  BITTRUE_INLINE const int16_t* AddDense(Run run, const int16_t* weights) {
    const ptrdiff_t end = run.offset + ptrdiff_t{2} * run.extent;
    for (ptrdiff_t at = run.offset; at != end; at += 2, weights += 2 * B::kSize) {
      const B pair_weights = LoadWeights(weights);
#pragma GCC unroll 8
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        int32_t pair = 0;
        std::memcpy(&pair, windows[pixel] + at, sizeof(pair));
        Accumulate(pixel, {Sums(pair), Sums(pair)}, pair_weights);
      }
    }
    return weights;
  }

  BITTRUE_INLINE const int16_t* AddDepthwise(Run run, const int16_t* weights) {
    const B pair_weights = LoadWeights(weights);
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const Words first = Words::load_unaligned(windows[pixel] + run.offset);
      const Words second = Words::load_unaligned(windows[pixel] + run.extent);
      Accumulate(pixel, {Isa::InterleaveLow(first, second), Isa::InterleaveHigh(first, second)},
                 pair_weights);
    }
    return weights + 2 * B::kSize;
  }

  BITTRUE_INLINE void Sum(const ConvolutionTask& task, ptrdiff_t first, int32_t* lanes) {
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      windows[pixel] = task.input + task.windows[first + pixel];
      sums[pixel] = B::FromLanes(task.bias);
    }
    const int16_t* weights = task.weights;
    for (const Run* run = task.runs; run != task.runs + task.run_count; ++run) {
      weights = kDepthwise ? AddDepthwise(*run, weights) : AddDense(*run, weights);
    }
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      sums[pixel].low.store_unaligned(lanes + pixel * B::kSize);
      sums[pixel].high.store_unaligned(lanes + pixel * B::kSize + B::kHalf);
    }
  }
};

// Sums pixels [first, last) into `lanes`, with the widest tiles that fit.
template <class Isa, bool kDepthwise, int kPixels>
[[gnu::noinline]] void SumPixels(const ConvolutionTask& task, ptrdiff_t first, ptrdiff_t last,
                                 int32_t* lanes) {
  for (; first + kPixels <= last; first += kPixels, lanes += kPixels * Block<Isa>::kSize) {
    Tile<Isa, kDepthwise, kPixels>().Sum(task, first, lanes);
  }
  if constexpr (kPixels > 1) {
    if (first < last) SumPixels<Isa, kDepthwise, kPixels / 2>(task, first, last, lanes);
  }
}

// A loop of its own, so that the scale stays in registers that the sums would otherwise take.
template <class Isa>
[[gnu::noinline]] void FinishPixels(const ConvolutionTask& task, ptrdiff_t first, ptrdiff_t last,
                                    const int32_t* lanes) {
  using B = Block<Isa>;
  // Copies, since a store of bytes may alias anything that is only pointed to.
  const BlockScale scale = task.scale;
  const Narrowing narrowing = task.narrowing;
  const ptrdiff_t stride = task.output_stride;
  const int channels = task.channels;
  char* output = static_cast<char*>(task.output) + first * stride;
  for (; first < last; ++first, lanes += B::kSize, output += stride) {
    B::Store(B::FromLanes(lanes).Rescaled(scale).Narrowed(), narrowing, output, channels);
  }
}

template <class Isa, bool kDepthwise>
void Convolve(const ConvolutionTask& task) {
  constexpr int kPixels = kDepthwise ? 4 : Isa::kTilePixels;
  if (task.sums != nullptr) {
    SumPixels<Isa, kDepthwise, kPixels>(task, 0, task.pixels, task.sums);
    return;
  }
  constexpr ptrdiff_t kStrip = 48;
  alignas(64) int32_t lanes[kStrip * Block<Isa>::kSize];
  for (ptrdiff_t first = 0; first < task.pixels; first += kStrip) {
    const ptrdiff_t last = first + kStrip < task.pixels ? first + kStrip : task.pixels;
    SumPixels<Isa, kDepthwise, kPixels>(task, first, last, lanes);
    FinishPixels<Isa>(task, first, last, lanes);
  }
}

}  // namespace bittrue::simd
