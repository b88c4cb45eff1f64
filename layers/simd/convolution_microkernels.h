#pragma once

#include "layers/simd/strip.h"

namespace bittrue::simd {

enum class Core { kPairs, kQuads, kDepthwise };

// The sums of kPixels pixels by one block of channels, held in registers.
template <class Isa, Core kCore, int kPixels>
struct Tile {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;

  const char* windows[kPixels];
  B sums[kPixels];

  BITTRUE_INLINE static Sums Add(Sums sum, Sums inputs, Sums weights) {
    if constexpr (kCore == Core::kQuads) {
      return Isa::AddQuads(sum, inputs, weights);
    } else {
      return Isa::AddPairs(sum, inputs, weights);
    }
  }

  BITTRUE_INLINE void Accumulate(int pixel, const B& inputs, const B& weights) {
    sums[pixel].low = Add(sums[pixel].low, inputs.low, weights.low);
    sums[pixel].high = Add(sums[pixel].high, inputs.high, weights.high);
  }

  BITTRUE_INLINE const int32_t* AddDense(Run run, const int32_t* weights) {
    const ptrdiff_t end = run.offset + ptrdiff_t{kGroupBytes} * run.extent;
    for (ptrdiff_t at = run.offset; at != end; at += kGroupBytes, weights += B::kSize) {
      const B group_weights = B::FromLanes(weights);
#pragma GCC unroll 8
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        int32_t group = 0;
        std::memcpy(&group, windows[pixel] + at, sizeof(group));
        Accumulate(pixel, {Sums(group), Sums(group)}, group_weights);
      }
    }
    return weights;
  }

  BITTRUE_INLINE const int32_t* AddDepthwise(Run run, const int32_t* weights) {
    const B pair_weights = B::FromLanes(weights);
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const auto load = [&](ptrdiff_t at) {
        return Words::load_unaligned(reinterpret_cast<const int16_t*>(windows[pixel] + at));
      };
      const Words first = load(run.offset);
      const Words second = load(run.extent);
      Accumulate(pixel, {Isa::InterleaveLow(first, second), Isa::InterleaveHigh(first, second)},
                 pair_weights);
    }
    return weights + B::kSize;
  }

  BITTRUE_INLINE void Sum(const ConvolutionTask& task, ptrdiff_t first, int32_t* lanes) {
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      windows[pixel] = task.input + task.windows[first + pixel];
      sums[pixel] = B::FromLanes(task.bias);
    }
    const int32_t* weights = task.weights;
    for (const Run* run = task.runs; run != task.runs + task.run_count; ++run) {
      weights = kCore == Core::kDepthwise ? AddDepthwise(*run, weights) : AddDense(*run, weights);
    }
#pragma GCC unroll 8
    for (int pixel = 0; pixel < kPixels; ++pixel) sums[pixel].ToLanes(lanes + pixel * B::kSize);
  }
};

// Sums pixels [first, last) into `lanes`, with the widest tiles that fit.
template <class Isa, Core kCore, int kPixels>
[[gnu::noinline]] void SumPixels(const ConvolutionTask& task, ptrdiff_t first, ptrdiff_t last,
                                 int32_t* lanes) {
  for (; first + kPixels <= last; first += kPixels, lanes += kPixels * Block<Isa>::kSize) {
    Tile<Isa, kCore, kPixels>().Sum(task, first, lanes);
  }
  if constexpr (kPixels > 1) {
    if (first < last) SumPixels<Isa, kCore, kPixels / 2>(task, first, last, lanes);
  }
}

template <class Isa, Core kCore>
void Convolve(const ConvolutionTask& task) {
  constexpr int kPixels = kCore == Core::kDepthwise ? 4 : Isa::kTilePixels;
  if (task.sums != nullptr) {
    SumPixels<Isa, kCore, kPixels>(task, 0, task.pixels, task.sums);
    return;
  }
  Strip<Isa> strip;
  for (ptrdiff_t first = 0; first < task.pixels; first += strip.kBlocks) {
    const ptrdiff_t left = task.pixels - first;
    const ptrdiff_t pixels = left < strip.kBlocks ? left : strip.kBlocks;
    SumPixels<Isa, kCore, kPixels>(task, first, first + pixels, strip.lanes);
    strip.Rescale(task.scale, pixels);
    strip.Store(0, pixels, task.narrowing, task.channels,
                static_cast<char*>(task.output) + first * task.output_stride, task.output_stride);
  }
}

}  // namespace bittrue::simd
