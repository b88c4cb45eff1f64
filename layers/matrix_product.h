// Products of matrices that are both known only when a frame runs.
#pragma once

#include "layers/convolution.h"
#include "layers/instruction_set.h"
#include "layers/walk.h"

namespace bittrue {

// output[row][column] = stage(bias + sum of left[row][k] * right[k][column]), for each pair of
// matrices. Both operands are stored values of 8 or 16 bits; the right one is not uint16.
struct MatrixProduct {
  ElementType left_type = ElementType::kInt8, right_type = ElementType::kInt8;
  Walk matrices;  // Over the output's, with the numbers of the left and the right one.
  int rows = 1, depth = 1, columns = 1;
  bool right_transposed = false;  // It is stored as [column][k].
  // The right matrices take turns at so many sets of `columns` channels, in the bias and the stage.
  int64_t channel_sets = 1;
  std::vector<int64_t> bias;
  int64_t bias_row_stride = 0, bias_channel_stride = 1;
  OutputStage stage;
};

// One right matrix, as the weights of a Convolution.
std::vector<int16_t> WeightsOf(const MatrixProduct& layer, const void* right);

Kernel Prepare(MatrixProduct layer, InstructionSet set);

}  // namespace bittrue
