// Turning matrices, as between planar (CHW) tensors and those with their channels last.
#pragma once

#include "layers/kernel.h"

namespace bittrue {

// output[batch][column][row] = input[batch][row][column]
struct Transposition {
  int64_t batches = 1, rows = 1, columns = 1;
  size_t element_size = 1;  // 1, 2, 4 or 8.

  size_t bytes() const { return batches * rows * columns * element_size; }
};

// Neither side need be aligned.
void Transpose(const Transposition& layer, const void* input, void* output,
               Workers* workers = nullptr);

inline void RunReference(const Transposition& layer, const Operands& operands) {
  Transpose(layer, operands.inputs[0], operands.outputs[0], operands.workers);
}

}  // namespace bittrue
