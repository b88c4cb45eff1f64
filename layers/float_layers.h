// The heavy layers of a float model. A vector's lanes are output channels, so every sum keeps the
// reference kernel's order, and its bits on any processor.
#pragma once

#include <optional>

#include "layers/convolution.h"
#include "layers/instruction_set.h"

namespace bittrue {

using Floats = std::vector<float>;

// With its weights and bias packed in, so the input is the only operand. `bias` may be empty.
Kernel Prepare(const FloatConvolution& layer, Floats weights, Floats bias, InstructionSet set);

// In the layers below, a product is such a kernel for one row. Output 0 is the result; the
// further outputs are the state, which is updated in place.

// State: the history, [batch][filter][memory], newest last.
struct FloatSvdf {
  int batches = 1, inputs = 1, units = 1, rank = 1, memory = 1;
  Kernel features;      // A product with an output per filter; a unit has `rank` filters.
  Floats time_weights;  // [filter][memory]
  Floats bias;          // Per unit.
  std::function<float(float)> activation;
};

struct FloatLstmGate {
  Kernel sums;                     // A product over the input followed by the last output.
  Floats peephole, normalization;  // Per cell, or empty.
  Floats bias;
};

// State: the last output, then the cell.
struct FloatLstm {
  int batches = 1, steps = 1, inputs = 1, cells = 1, outputs = 1;
  bool time_major = false;
  std::optional<FloatLstmGate> input_gate;  // Without it, one minus the forget gate.
  FloatLstmGate forget_gate, cell_gate, output_gate;
  std::function<float(float)> activation;
  RealRange cell_range;
  std::optional<Kernel> projection;  // A product.
};

// Its input is [step][batch][inputs]. State: the last output.
struct FloatGru {
  int batches = 1, steps = 1, inputs = 1, cells = 1;
  Kernel update, reset;      // Products over the input followed by the last output, with a bias.
  Kernel fresh, remembered;  // Of the candidate: the same over the input, and over the last output.
  bool resets_product = true;  // The reset gate scales the latter's result, or else its operand.
};

void RunReference(const FloatGru& layer, const Operands& operands);
void RunReference(const FloatSvdf& layer, const Operands& operands);
void RunReference(const FloatLstm& layer, const Operands& operands);

}  // namespace bittrue
