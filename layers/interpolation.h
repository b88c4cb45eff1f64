#pragma once

#include <array>

#include "layers/kernel.h"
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

void RunReference(const Interpolation& layer, const Operands& operands);

}  // namespace bittrue
