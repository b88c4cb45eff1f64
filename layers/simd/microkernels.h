// The boundary between drivers, compiled once, and microkernels, compiled per instruction set.
// Only plain data crosses it: an inline function shared by both sides could be linked in its wider
// form and then run on a processor without those instructions.
//
// A block is one vector of int16 channels. Its int32 sums fill two vectors, in the order that
// interleaving gives: see LaneOfChannel().
#pragma once

#include <cstddef>
#include <cstdint>

#include "quant/element_type.h"

namespace bittrue {
enum class InstructionSet;
}

namespace bittrue::simd {

// A FixedScale for one vector of sums, as these vectors. All but the last hold int64: for the even
// lanes, then for the odd ones. The first 32 bits of the shift bring the result to the low word of
// an even lane and to the high word of an odd one.
enum ScaleField : ptrdiff_t {
  kEvenFactor,
  kEvenAddend = 2,
  kEvenNegativeAddend = 4,
  kEvenRight = 6,
  kOddLeft,
  kLastRight,
  kScaleFields,
};

// Those not by sign ignore the negative addend. With kHigh, every lane shifts by at least 32.
enum class ScaleForm : uint8_t {
  kNone,
  kFixed,
  kFixedBySign,
  kHigh,
  kHighBySign,
  kShiftFirst,  // kFixed, then saturated to 16 bits and multiplied by a 15-bit fraction.
  kFloat32,
  kFloat64
};

[[gnu::always_inline]] constexpr bool IsBySign(ScaleForm form) {
  return form == ScaleForm::kFixedBySign || form == ScaleForm::kHighBySign;
}
[[gnu::always_inline]] constexpr bool IsHigh(ScaleForm form) {
  return form == ScaleForm::kHigh || form == ScaleForm::kHighBySign;
}

struct BlockScale {
  const int32_t* fields;  // For the low vector, then the high; or a block of float or double.
  ScaleForm form;
};

// Adds the zero point, clamps and stores.
struct Narrowing {
  int16_t zero_point, min, max;
  bool to_bytes;
};

// Each lane multiplies a group of inputs at once: a pair of int16, or a quad of bytes.
inline constexpr int kGroupBytes = 4;

// Where a window's values lie, in bytes from its first. In a dense layer, `extent` groups from
// `offset` on. In a depthwise one, a single pair: the blocks at `offset` and at `extent`.
struct Run {
  int32_t offset, extent;
};

// One block of output channels, over some pixels.
struct ConvolutionTask {
  const char* input;
  const int32_t* windows;  // Each pixel's offset in the input.
  ptrdiff_t pixels;
  const Run* runs;
  ptrdiff_t run_count;
  const int32_t* weights;  // Per group: the weights of each lane.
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

enum class RowOperation {
  kFirst,
  kAdd,
  kSubtract,
  kSquaredDifference,
  kMultiply,
  kMinimum,
  kMaximum,
  kPrelu,  // Adds max(a, 0) and min(a, 0) * b, which take the operands' scales.
};

// Shifts each operand left and scales it, combines them and scales the result.
struct ElementwiseTask {
  struct Operand {
    InputRow row;
    int left_shift;
    BlockScale scale;
  };

  RowOperation operation;
  Operand operands[2];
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

struct Bounds {
  int32_t min, max;
};

// MeasuredStage::Store() for sums that, with their bias, fit an int32.
struct MeasureTask {
  const int32_t* sums;
  ptrdiff_t count;
  const int32_t* bias;  // Repeats after `period` sums.
  ptrdiff_t period;
  Bounds activation;
  int32_t saturating_sum, multiplier;
  Bounds stored;
  uint8_t* output;
};

struct Microkernels {
  int block;
  // Writes up to a block past `count`.
  void (*widen)(const InputRow& row, ptrdiff_t count, int16_t* output);
  void (*pairs)(const ConvolutionTask& task);
  void (*quads)(const ConvolutionTask& task);  // With int8 weights. Null without an instruction.
  ElementType quad_input;
  void (*depthwise)(const ConvolutionTask& task);
  void (*elementwise)(const ElementwiseTask& task);
  void (*pool)(const PoolingTask& task);
  void (*look_up)(const uint8_t* table, const uint8_t* input, ptrdiff_t count, uint8_t* output);
  Bounds (*measure)(const MeasureTask& task);
};

extern const Microkernels kSse41Microkernels;
extern const Microkernels kAvx2Microkernels;
extern const Microkernels kAvxVnniMicrokernels;
extern const Microkernels kAvx512Microkernels;
extern const Microkernels kAvx512VnniMicrokernels;
extern const Microkernels kNeonMicrokernels;
extern const Microkernels kNeonDotMicrokernels;

// Null for the reference, and for a set that this processor lacks.
const Microkernels* MicrokernelsFor(InstructionSet set);

}  // namespace bittrue::simd
