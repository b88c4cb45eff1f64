// Layers that scale each row, the last axis, by a statistic of that row.
#pragma once

#include <vector>

#include "layers/activations.h"
#include "layers/kernel.h"

namespace bittrue {

struct Rows {
  int64_t count = 0;
  int length = 0;
};

// SOFTMAX or LOG_SOFTMAX of 8-bit values. Indexed by the distance below the row's largest value,
// the lists end where a value no longer counts.
struct Softmax8 {
  Rows rows;
  ElementType input_type = ElementType::kInt8;
  ElementType output_type = ElementType::kInt8;  // int16 too, unless logarithmic.
  bool logarithmic = false;
  std::vector<int32_t> arguments;     // Q5
  std::vector<int32_t> exponentials;  // Q0
  Multiplier to_distance;             // From Q5 back to stored steps.
};

// `step` is beta times the input scale. Fills in all but the rows and the types.
Softmax8 MakeSoftmax8(double step, bool logarithmic);
// The same from the multiplier onto Q5, and the largest distance that counts.
Softmax8 MakeSoftmax8(Multiplier to_argument, int64_t farthest);

// The same two in float32, from a table of exponentials, as TFLite's optimised kernels compute
// them.
struct SoftmaxByFloatTable {
  Rows rows;
  ElementType input_type = ElementType::kInt8;
  ElementType output_type = ElementType::kInt8;
  bool logarithmic = false;
  float step = 1;  // Beta times the input scale.
  Affine output;
  bool fused = false;  // The logarithmic form does not round its products.
};

// An 8-bit softmax from exponentials of 16 bits, with one multiplier for each row. Its vector loop
// takes 16 values and rounds with ties up; the rest of the row rounds by the double rule.
struct SoftmaxByWordTable {
  Rows rows;
  ElementType input_type = ElementType::kInt8;
  ElementType output_type = ElementType::kInt8;
  float step = 1;  // Beta times the input scale.
  Affine output;
};

// ONNX Runtime's, for 8 bits. It sums the exponentials in float32, and divides in double.
struct SoftmaxByGain {
  Rows rows;
  ElementType input_type = ElementType::kUint8;
  ElementType output_type = ElementType::kUint8;
  std::vector<float> exponentials;  // By the distance below the row's largest value.
  float gain = 1;
  int32_t zero_point = 0;
};

struct Softmax16 {
  Rows rows;
  Multiplier to_argument;  // Onto the scale 10/65535.
  InterpolatedTable exponential{};
  InterpolatedTable one_over_one_plus{};
  Rounding rounding = Rounding::kDouble;
};

// Real is the precision in which the two tables are filled.
template <class Real>
Softmax16 MakeSoftmax16(Rows rows, double step);

// e^t in float32, as 2^k times a series of degree 4 for the rest. It is 0 below 2^-16.
struct SeriesExponential {
  static constexpr float kLn2 = 0.693147180559945F;

  float log2e = 1 / kLn2, sixth = 1.0F / 6, twenty_fourth = sixth / 4;

  float operator()(float t) const;
};

// From integers to float32. The exponentials are summed in vector lanes, and then those in order.
// A row's last vector is filled up with the type's lowest value, unless it is the only one.
struct SoftmaxInLanes {
  Rows rows;
  ElementType input_type = ElementType::kInt8;
  float step = 1;  // The input's scale.
  int lanes = 1;
};

struct FloatSoftmax {
  Rows rows;
  float beta = 1;
  bool logarithmic = false;
};

// An 8-bit output has the scale 1/128 and its zero point in the middle of the type.
struct L2Normalization {
  Rows rows;
  ElementType type = ElementType::kInt8;  // int8, uint8 or float32
  int32_t input_zero_point = 0;
  Rounding rounding = Rounding::kDouble;
};

// (x - mean) / sqrt(variance + epsilon) of float32 values, worked out in double.
struct Standardization {
  Rows rows;
  float epsilon = 0;
  bool centres = true;  // Otherwise the mean is taken to be 0.
};

void RunReference(const Standardization& layer, const Operands& operands);
void RunReference(const Softmax8& layer, const Operands& operands);
void RunReference(const SoftmaxByFloatTable& layer, const Operands& operands);
void RunReference(const SoftmaxByWordTable& layer, const Operands& operands);
void RunReference(const SoftmaxByGain& layer, const Operands& operands);
void RunReference(const Softmax16& layer, const Operands& operands);
void RunReference(const SoftmaxInLanes& layer, const Operands& operands);
void RunReference(const FloatSoftmax& layer, const Operands& operands);
void RunReference(const L2Normalization& layer, const Operands& operands);

}  // namespace bittrue
