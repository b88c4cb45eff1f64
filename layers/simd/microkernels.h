// The boundary between drivers, compiled once, and microkernels, compiled per instruction set.
// Only plain data crosses it: an inline function shared by both sides could be linked in its wider
// form and then run on a processor without those instructions.
//
// A block is one vector of int16 channels. Its int32 sums fill two vectors, the low and the high.
#pragma once

#include <cstddef>
#include <cstdint>

#include "quant/element_type.h"

namespace bittrue {
enum class InstructionSet;
}

namespace bittrue::simd {

// How sums are rescaled, once they are shifted left. Each form reads some vectors, its fields.
enum class ScaleForm : uint8_t {
  kNone,
  // A FixedScale as two fused multiply-adds that round down: see FitsSplit() in packing.cc. The
  // second form gives the addend the sign of the value.
  kSplit,
  kSplitBySign,
  // A FixedScale on the high word of the product alone, which the shift left has made hold every
  // bit that an addend can reach. The first form ignores the negative addend.
  kHigh,
  kHighBySign,
  kFixed,       // Any FixedScale, in 64 bits.
  kShiftFirst,  // kFixed, then saturated to 16 bits and multiplied by a 15-bit fraction.
  kFloat32,
  kFloat64
};

// As floats, in halves of a step: the factor's first 24 bits, its last 7, and the addend less a
// half.
enum SplitField : ptrdiff_t { kHead, kTail, kNudge, kSplitFields };

// kOddFactor has the factor of each odd lane in the even lane before it.
enum HighField : ptrdiff_t { kFactor, kOddFactor, kAddend, kNegativeAddend, kRight, kHighFields };

// Up to kLastRight they hold int64: for the even lanes, then for the odd ones. The first 32 bits of
// the shift bring the result to the low word of an even lane and to the high word of an odd one.
enum FixedField : ptrdiff_t {
  kEvenFactor,
  kEvenAddend = 2,
  kEvenNegativeAddend = 4,
  kEvenRight = 6,
  kOddLeft,
  kLastRight,
  kLastFraction,  // Of kShiftFirst.
  kFixedFields,
};

[[gnu::always_inline]] constexpr bool IsSplit(ScaleForm form) {
  return form == ScaleForm::kSplit || form == ScaleForm::kSplitBySign;
}
[[gnu::always_inline]] constexpr ptrdiff_t FieldsOf(ScaleForm form) {
  if (IsSplit(form)) return kSplitFields;
  if (form == ScaleForm::kHigh || form == ScaleForm::kHighBySign) return kHighFields;
  if (form == ScaleForm::kFixed || form == ScaleForm::kShiftFirst) return kFixedFields;
  return form == ScaleForm::kFloat64 ? 2 : 1;
}

struct BlockScale {
  const int32_t* fields;  // For the low vector, then the high.
  ScaleForm form;
  int left_shift;  // 0 for the split forms.
};

// Adds the zero point, clamps and stores. Elements of 4 bytes are stored as they are.
struct Narrowing {
  int16_t zero_point, min, max;
  int16_t element_size;
};

// Each lane multiplies a group of inputs at once: a pair of int16, or a quad of bytes.
inline constexpr int kGroupBytes = 4;

// One block of output channels, over some pixels. Half a block or less has only the low vector.
struct ConvolutionTask {
  const char* input;
  const int32_t* windows;  // Each pixel's offset in the input.
  ptrdiff_t pixels;
  // Each group's offset in a window. All lanes of a dense layer multiply the group that lies there;
  // a depthwise one finds a group for each lane.
  const int32_t* groups;
  ptrdiff_t group_count;
  const int32_t* weights;  // [group][lane]
  const int32_t* bias;     // Per lane.
  BlockScale scale;
  Narrowing narrowing;
  void* output;
  ptrdiff_t output_stride;  // In bytes.
  int channels;
};

// How stored values become those that the core multiplies.
struct InputFormat {
  ElementType type;
  int16_t zero_point;  // Comes off each value, which wraps.
  int16_t padding;     // What the real zero becomes.
};

// Runs of an input, and where they go. Padding lies between them there. Counts are in elements.
struct Pieces {
  ptrdiff_t count, length, input_step, output_step;
};

// Copies pieces into a band. It writes up to two blocks past the last.
struct FillTask {
  const void* input;
  InputFormat format;
  Pieces pieces;
  void* band;
};

// Makes a group for each lane, of the values at one place in several rows. It reads up to a block
// past each piece, and writes as far past the last row.
struct StackTask {
  const char* const* rows;  // Of the padded input. The next three count these.
  ptrdiff_t row_step, tap_step;
  int taps;  // At most a group. The rest of the group is unspecified.
  ptrdiff_t output_rows;
  InputFormat format;
  ptrdiff_t first_element;  // In a row of the input.
  Pieces pieces;
  ptrdiff_t first_lane, row_lanes;  // Of the stacks. Padding fills the rest of each row.
  int32_t* stacks;
};

// The convolution microkernels for one kind of group.
struct Core {
  void (*fill)(const FillTask& task);
  void (*stack)(const StackTask& task);
  void (*dense)(const ConvolutionTask& task);
  void (*depthwise)(const ConvolutionTask& task);
  // Dense, for half a block of quads, where a load for each multiplication would be the limit. Each
  // entry of `groups` is two neighbours, for two vectors of weights: see PairUp().
  void (*paired)(const ConvolutionTask& task);
};

// Of at most 2^15 weights.
struct WeightSurvey {
  int32_t sum, magnitudes;
  int16_t min, max;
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

// A sum of two bytes less their zero points, estimated as (a * A + b * B + addend) >> shift. That
// is the exact result unless all bits of `sure` are 0 before the shift.
struct SumEstimate {
  static constexpr int kLowBits = 7;

  int16_t low[2], high[2];  // The parts of A and B.
  int32_t addend, shift;
  int32_t sure;  // 0 if there is no estimate.
};

// Scales each operand, combines them and scales the result.
struct ElementwiseTask {
  struct Operand {
    InputRow row;
    BlockScale scale;
  };

  RowOperation operation;
  Operand operands[2];
  BlockScale scale;
  SumEstimate estimate;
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

// One row of a bilinear resize of bytes.
struct ResizeTask {
  // In elements. The weights are floats or, with `fraction_bits`, integers.
  struct Neighbours {
    int32_t low, high;
    int32_t low_weight, high_weight;
  };

  const void* image;
  ElementType type;
  ptrdiff_t row_size, channels;
  Neighbours rows;
  const Neighbours* columns;
  ptrdiff_t column_count;
  int fraction_bits;  // Of both weights together.
  bool ties_away;
  int32_t* scratch;  // Two rows and a block.
  uint8_t* output;
};

// The first index of the extreme in each of `lines` runs of at most 256 bytes.
struct ExtremeTask {
  const uint8_t* input;
  ptrdiff_t lines, length;
  int16_t flip;  // Bits to invert, so that the extreme is the largest as an int8.
  uint8_t* indices;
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

struct FloatMicrokernels;

struct Microkernels {
  int block;
  bool splits;  // Whether they have the forms kSplit and kSplitBySign.
  Core pairs;
  Core quads;  // With int8 weights. Null without an instruction.
  ElementType quad_input;
  WeightSurvey (*survey)(const int16_t* weights, ptrdiff_t count);
  void (*elementwise)(const ElementwiseTask& task);
  void (*pool)(const PoolingTask& task);
  void (*resize)(const ResizeTask& task);
  void (*find_extremes)(const ExtremeTask& task);
  void (*look_up)(const uint8_t* table, const uint8_t* input, ptrdiff_t count, uint8_t* output);
  Bounds (*measure)(const MeasureTask& task);
  const FloatMicrokernels* floats;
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
