#pragma once

#include "layers/simd/tile.h"

namespace bittrue::simd {

enum class Core { kPairs, kQuads, kDepthwise };

// The sums of one block of channels, for kBlocks pixels.
template <class Isa, Core kCore, int kBlocks>
struct PixelTile {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;

  const char* windows[kBlocks];
  Tile<Isa, kBlocks> sums;

  BITTRUE_INLINE static Sums Add(Sums sum, Sums inputs, Sums weights) {
    if constexpr (kCore == Core::kQuads) {
      return Isa::AddQuads(sum, inputs, weights);
    } else {
      return Isa::AddPairs(sum, inputs, weights);
    }
  }

  BITTRUE_INLINE void Accumulate(int pixel, const B& inputs, const B& weights) {
    B& sum = sums.blocks[pixel];
    sum.low = Add(sum.low, inputs.low, weights.low);
    sum.high = Add(sum.high, inputs.high, weights.high);
  }

  BITTRUE_INLINE const int32_t* AddDense(Run run, const int32_t* weights) {
    const ptrdiff_t end = run.offset + ptrdiff_t{kGroupBytes} * run.extent;
    for (ptrdiff_t at = run.offset; at != end; at += kGroupBytes, weights += B::kSize) {
      const B group_weights = B::FromLanes(weights);
      BITTRUE_EACH_BLOCK(pixel) {
        int32_t group = 0;
        std::memcpy(&group, windows[pixel] + at, sizeof(group));
        Accumulate(pixel, {Sums(group), Sums(group)}, group_weights);
      }
    }
    return weights;
  }

  BITTRUE_INLINE const int32_t* AddDepthwise(Run run, const int32_t* weights) {
    const B pair_weights = B::FromLanes(weights);
    BITTRUE_EACH_BLOCK(pixel) {
      const auto load = [&](ptrdiff_t at) {
        Words words = Words::load_unaligned(reinterpret_cast<const int16_t*>(windows[pixel] + at));
#ifdef __x86_64__
        // GCC would load it again for each use, and loads are what bounds this loop.
        asm("" : "+v"(words.data));
#endif
        return words;
      };
      const Words first = load(run.offset);
      const Words second = load(run.extent);
      Accumulate(pixel, {Isa::InterleaveLow(first, second), Isa::InterleaveHigh(first, second)},
                 pair_weights);
    }
    return weights + B::kSize;
  }

  BITTRUE_INLINE void Compute(const ConvolutionTask& task, ptrdiff_t first) {
    BITTRUE_EACH_BLOCK(pixel) {
      windows[pixel] = task.input + task.windows[first + pixel];
      sums.blocks[pixel] = B::FromLanes(task.bias);
    }
    const int32_t* weights = task.weights;
    for (const Run* run = task.runs; run != task.runs + task.run_count; ++run) {
      weights = kCore == Core::kDepthwise ? AddDepthwise(*run, weights) : AddDense(*run, weights);
    }
    if (task.sums != nullptr) {
      int32_t* const lanes = task.sums + first * B::kSize;
      BITTRUE_EACH_BLOCK(pixel) sums.blocks[pixel].ToLanes(lanes + pixel * B::kSize);
      return;
    }
    sums.Rescale(task.scale);
    sums.Store(task.narrowing, task.channels,
               static_cast<char*>(task.output) + first * task.output_stride, task.output_stride);
  }
};

// The pixels from `first` on, with the widest tiles that fit.
template <class Isa, Core kCore, int kPixels>
[[gnu::noinline]] void ConvolveFrom(const ConvolutionTask& task, ptrdiff_t first) {
  for (; first + kPixels <= task.pixels; first += kPixels) {
    PixelTile<Isa, kCore, kPixels>().Compute(task, first);
  }
  if constexpr (kPixels > 1) {
    if (first < task.pixels) ConvolveFrom<Isa, kCore, kPixels / 2>(task, first);
  }
}

template <class Isa, Core kCore>
void Convolve(const ConvolutionTask& task) {
  ConvolveFrom<Isa, kCore, kCore == Core::kDepthwise ? Isa::kTilePixels / 4 * 4 : Isa::kTilePixels>(
      task, 0);
}

}  // namespace bittrue::simd
