// Layers that fold a tensor along some of its axes, in row-major order.
#pragma once

#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "layers/walk.h"

namespace bittrue {

struct ReductionGeometry {
  Walk walk;  // Over the input; tensor 0 is the output, broadcast to it.
  int64_t outputs = 0;
  int64_t terms = 0;  // Inputs per output.
};

// On stored values. Integers wrap, and their mean is cut towards zero.
struct Reduction {
  enum class Kind { kSum, kMean, kProduct, kMinimum, kMaximum };

  Kind kind = Kind::kSum;
  ElementType type = ElementType::kInt32;
  ReductionGeometry geometry;
};

// stage(sum of (input - zero point)). For a product, each step is rescaled by the stage too.
struct QuantizedReduction {
  bool product = false;
  ElementType input_type = ElementType::kInt8;
  int32_t input_zero_point = 0;
  ReductionGeometry geometry;
  OutputStage stage;
};

// finish(sum of the stored values, the output's index), clamped to the type.
struct MappedSum {
  ElementType type = ElementType::kInt8;  // int8, uint8 or int16
  ReductionGeometry geometry;
  std::function<int64_t(int64_t, int64_t)> finish;
};

// A tensor seen as [outer][length][inner].
struct AxisSplit {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

AxisSplit SplitAt(const Shape& shape, int axis);

// The first index of the largest or smallest value.
struct ArgExtreme {
  bool largest = true;
  ElementType input_type = ElementType::kInt8;
  ElementType output_type = ElementType::kInt32;
  AxisSplit split;
  bool nan_wins = false;  // The first NaN beats all numbers.
};

// Outputs: the `count` largest or smallest values in order, and their indices as int64. Of equal
// values the first comes first, and NaN counts as largest.
struct Ranking {
  bool largest = true;
  ElementType type = ElementType::kFloat32;
  AxisSplit split;
  int64_t count = 1;
};

struct CumulativeSum {
  ElementType type = ElementType::kInt32;
  AxisSplit split;
  bool exclusive = false;
  bool reverse = false;
};

void RunReference(const Reduction& layer, const Operands& operands);
void RunReference(const QuantizedReduction& layer, const Operands& operands);
void RunReference(const MappedSum& layer, const Operands& operands);
void RunReference(const ArgExtreme& layer, const Operands& operands);
void RunReference(const Ranking& layer, const Operands& operands);
void RunReference(const CumulativeSum& layer, const Operands& operands);

}  // namespace bittrue
