// The boundary of microkernels.h, for float32. Every sum keeps the order of its reference, and no
// multiplication is fused with an addition, so the bits are the same on every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bittrue::simd {

inline constexpr int kMostFloatVectors = 3;

// Some vectors of output channels, over some pixels.
struct FloatConvolutionTask {
  const float* const* sources;       // [tap][pixel]: an input pixel, or `padding`.
  float* const* outputs;             // For each pixel.
  const float* padding;              // A pixel of zeros.
  ptrdiff_t pixels, taps, tap_step;  // The last is that in `sources`.
  bool depthwise;  // Each lane multiplies its own channel. Otherwise all multiply these:
  ptrdiff_t first_input, inputs;
  const float* weights;  // [tap][input][vector][lane], and then the bias as [vector][lane].
  int vectors;
  ptrdiff_t channels[kMostFloatVectors];  // The first of each vector. They may overlap.
  int lanes;                              // That are stored. Fewer than all only with one vector.
  float min, max;
};

// Between stored values of 8 or 16 bits and real ones.
struct AffineTask {
  const void* input;
  void* output;
  ptrdiff_t count;
  float scale;
  int32_t zero_point;  // Of at most 16 bits.
};

inline constexpr ptrdiff_t kMostErrors = 2048;
inline constexpr ptrdiff_t kErrorLanes = 8;

// ErrorSums::Add() for finite values: a multiple of 16, and at most kMostErrors.
struct ErrorTask {
  const float* expected;
  const float* found;
  ptrdiff_t count;
  float lowest_end, highest_end, floor, half_step;
  double sums[4][kErrorLanes];  // Signal, power, product and noise, which it adds to.
  // The rest are of these values alone. A zero among the extremes may have either sign.
  float lowest[2], highest[2];  // Expected and found.
  double max_error;
  int64_t saturated;  // Negative if a float cannot tell whether an error exceeds half a step.
};

struct FloatMicrokernels {
  int lanes;
  int vectors;  // The most in a FloatConvolutionTask.
  int pixels;   // It is fastest on a multiple of this.
  void (*convolve)(const FloatConvolutionTask& task);
  // For int8, uint8 and int16.
  void (*quantize[3])(const AffineTask& task);
  void (*dequantize[3])(const AffineTask& task);
  void (*add_errors)(ErrorTask& task);
};

}  // namespace bittrue::simd
