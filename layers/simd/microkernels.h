// The boundary between drivers, compiled once, and microkernels, compiled per instruction set.
// Only plain data crosses it: an inline function shared by both sides could be linked in its wider
// form and then run on a processor without those instructions.
//
// A block is one vector of int16 channels. Its int32 sums fill two vectors, in the order that
// interleaving gives: see LaneOfChannel().
#pragma once

#include <cstddef>
#include <cstdint>

#include "layers/simd/measure_task.h"
#include "quant/element_type.h"

namespace bittrue {
enum class InstructionSet;
}

namespace bittrue::simd {

// Rescales a block of sums x:
//   h = ((x << left) * fraction + nudge) >> 31, less 1 where it is negative and `tie` is -1
//   result = ((h >> right) + round) >> round
// `lanes` holds a block of each field, in this order. For a floating-point rule it holds a block of
// float or double scales instead.
enum ScaleField : ptrdiff_t { kFraction, kLeft, kRight, kRound, kTie, kScaleFields };

enum class ScaleForm : uint8_t { kFixedPoint, kFloat32, kFloat64 };

struct BlockScale {
  const int32_t* lanes;
  int32_t nudge;
  bool shifts_left;
  bool ties_away;
  ScaleForm form;
};

// Adds the zero point, clamps and stores.
struct Narrowing {
  int16_t zero_point, min, max;
  bool to_bytes;
};

// Where a window's values lie, from its first. In a dense layer, `extent` pairs of neighbours from
// `offset` on. In a depthwise one, a single pair: the blocks at `offset` and at `extent`.
struct Run {
  int32_t offset, extent;
};

// One block of output channels, over some pixels.
struct ConvolutionTask {
  const int16_t* input;
  const int32_t* windows;  // Each pixel's offset in the input.
  ptrdiff_t pixels;
  const Run* runs;
  ptrdiff_t run_count;
  const int16_t* weights;  // Per pair: both weights of each lane.
  const int32_t* bias;     // Per lane.
  // With `sums`, stores [pixel][lane] there and ignores the rest.
  int32_t* sums;
  BlockScale scale;
  Narrowing narrowing;
  void* output;
  ptrdiff_t output_stride;  // In bytes.
  int channels;             // At most a block.
};

struct InputRow {
  const void* data;
  ElementType type;
  int16_t zero_point;
  bool repeats;  // One value for the whole row.
};

enum class RowOperation { kRescale, kAdd, kSubtract, kSquaredDifference, kMultiply, kPrelu };

struct ElementwiseTask {
  RowOperation operation;
  InputRow a, b;
  int left_shift;
  BlockScale a_scale, b_scale;  // For kPrelu, b_scale is that of the negative side.
  BlockScale scale;
  Narrowing narrowing;
  void* output;
  ptrdiff_t count;
};

// One output pixel. For an average, the sums must stay below 2^22.
struct PoolingTask {
  bool maximum;
  const void* corner;
  ElementType type;
  int rows, columns;
  ptrdiff_t row_stride, channels;  // In elements.
  Narrowing narrowing;
  void* output;
};

struct Microkernels {
  int block;
  // Writes up to a block past `count`.
  void (*widen)(const InputRow& row, ptrdiff_t count, int16_t* output);
  void (*dense)(const ConvolutionTask& task);
  void (*depthwise)(const ConvolutionTask& task);
  void (*elementwise)(const ElementwiseTask& task);
  void (*pool)(const PoolingTask& task);
  void (*look_up)(const uint8_t* table, const uint8_t* input, ptrdiff_t count, uint8_t* output);
  Bounds (*measure)(const MeasureTask& task);
};

extern const Microkernels kSse41Microkernels;
extern const Microkernels kAvx2Microkernels;
extern const Microkernels kNeonMicrokernels;

// Null for the reference, and for a set that this processor lacks.
const Microkernels* MicrokernelsFor(InstructionSet set);

}  // namespace bittrue::simd
