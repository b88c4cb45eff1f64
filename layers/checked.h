// Integer layers of a format that leaves a result undefined where it would overflow. Running one
// fails there, and says which element it was.
#pragma once

#include "layers/output_stage.h"
#include "layers/reduction.h"

namespace bittrue {

// stage(input - zero point), on integers of any width. The channels are the last axis.
struct CheckedRescale {
  ElementType input_type = ElementType::kInt32;
  int32_t input_zero_point = 0;
  int64_t count = 0;
  OutputStage stage;
  std::vector<Range> defined;  // Of the input less its zero point, for each multiplier.

  bool IsDefined(Range values, size_t channel) const {
    const Range& own = defined[defined.size() == 1 ? 0 : channel];
    return own.Contains(values.min) && own.Contains(values.max);
  }
};

// On stored integers of up to 32 bits. The function may fail, and its result must fit the output.
struct CheckedBinary {
  ElementType input_type = ElementType::kInt32, output_type = ElementType::kInt32;
  Walk walk;
  std::function<int64_t(int64_t, int64_t)> function;
};

// Of int32 values along an axis. Every sum on the way must fit.
struct CheckedReduction {
  AxisSplit split;
};

// Operands: values [batches][length][slice], indices [batches][count] of int32, and the slices
// that replace those. An index must be in range, and not repeat in its batch.
struct CheckedScattering {
  int64_t batches = 1, length = 1, count = 1;
  size_t slice_bytes = 1;
};

void RunReference(const CheckedRescale& layer, const Operands& operands);
void RunReference(const CheckedBinary& layer, const Operands& operands);
void RunReference(const CheckedReduction& layer, const Operands& operands);
void RunReference(const CheckedScattering& layer, const Operands& operands);

}  // namespace bittrue
