// What a layer computes for every input, in one form for all targets. `verify` proves by it. It
// says how values are combined, and not at which addresses they lie.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "layers/convolution.h"
#include "layers/pooling.h"
#include "quant/tensor.h"

namespace bittrue {

class Session;
struct Layer;
struct Program;
struct Softmax8;

// output = table(stage(bias + fold of the window's values, less their zero point))
struct WindowFormula {
  enum class Fold {
    kSum,   // Of products with the weights.
    kMean,  // Of the cells inside the image, with ties away from zero.
    kMaximum,
  };

  Fold fold = Fold::kSum;
  Convolution core;  // That of a pooling is depthwise, with weights of one.
  // Where the core's stage has only the type, zero point and range. It never falls as sums rise.
  std::function<int64_t(int64_t sum, int channel)> own_stage;
  std::vector<double> own_multipliers;  // With that, for each channel.
  std::vector<int32_t> table;           // For each value of the stage's range, or empty.
  int sum_bits = 63;                    // Of the accumulators, which hold no bias.
  // The stage's multipliers in each precision in which runtimes work them out from the scales.
  std::vector<std::vector<Multiplier>> derivations;
};

// With a stage that only clamps.
WindowFormula FormulaOf(const Pooling& pooling);

struct Formula {
  // Each byte of its outputs is one of its inputs' or a constant, and no value decides which.
  bool copies = false;
  // If not 0, each output is a function of one value of each input. Outputs that lie this far
  // apart have the same function.
  int64_t period = 0;
  // Of a layer with constant weights or none, if its one input could be laid out as `input` is.
  // With null, the size of the input in its geometry means nothing.
  std::function<std::optional<WindowFormula>(const Session&, const TensorInfo* input)> window;
  std::shared_ptr<const Softmax8> softmax;
  // Of a layer that ends in a table from 8 bits to 32, as a compiled softmax has for its
  // exponentials.
  std::vector<int32_t> wide_table;
};

// Completes the formula of the last layer, which is an operator of a graph, from its traits.
void InferFormula(Program& program);

}  // namespace bittrue
