#pragma once

#include <array>

#include "layers/kernel.h"
#include "layers/reduction.h"
#include "quant/element_type.h"

namespace bittrue {

// A bilinear resizing of an NHWC tensor that does not divide: each output is the exact sum of four
// inputs times their integer weights.
struct Interpolation {
  struct Tap {
    int source = 0;
    int weight = 0;
  };
  struct Axis {
    int input = 1;
    std::vector<std::array<Tap, 2>> taps;  // For each output position.
  };

  ElementType input_type = ElementType::kInt8;    // Of 8 or 16 bits.
  ElementType output_type = ElementType::kInt32;  // It holds every sum.
  int batches = 1, channels = 1;
  Axis y, x;
};

// Along one axis of a float32 tensor, each output is a weighted sum of some inputs.
struct AxisFilter {
  struct Tap {
    int source = 0;
    float weight = 0;
  };

  AxisSplit input;
  std::vector<std::vector<Tap>> taps;  // For each output position.
};

// The same along the last two axes at once: the weights are multiplied first, and rows come in
// turn.
struct PlaneFilter {
  AxisFilter y, x;  // The first has the planes as its outer size.
};

void RunReference(const PlaneFilter& layer, const Operands& operands);
void RunReference(const AxisFilter& layer, const Operands& operands);
void RunReference(const Interpolation& layer, const Operands& operands);

}  // namespace bittrue
