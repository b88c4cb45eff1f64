#pragma once

#include <vector>

#include "layers/kernel.h"
#include "quant/element_type.h"

namespace bittrue {

struct ResizeAxis {
  int input = 1;
  int output = 1;
  bool align_corners = false;
  bool half_pixel_centers = false;
  bool fused = false;  // BilinearResize does not round a float32 product that it adds to something.
  float step = 0;      // Through the input, in float32, if the sizes do not decide it.
};

// The input position that each output position copies, worked out in float32.
std::vector<int> NearestSources(const ResizeAxis& axis);

// Of an NHWC tensor, on stored values.
struct BilinearResize {
  enum class Method {
    // uint8 and float32 interpolate in float32; int8 and int16 with positions of 10 fraction bits,
    // rounding once with ties away from zero.
    kReference,
    kTiesUp,        // As that, with those ties going up.
    kWeightsFirst,  // As that, but in float32 the two weights are multiplied first.
    kQ11,           // XNNPACK's, for 8 bits: weights of 11 fraction bits, and ties going up.
    kWidthFirst,    // ExecuTorch's, for float32: along each row, and then between the rows.
  };

  ElementType type = ElementType::kInt8;
  int batches = 1;
  int channels = 1;
  ResizeAxis y, x;
  Method method = Method::kReference;
};

// The two neighbours of one output position, and their weights: float, or int64 in fixed point.
template <class Weight>
struct ResizeCells {
  int64_t low, high;
  Weight low_weight, high_weight;
};

template <class Weight>
ResizeCells<Weight> NeighboursOf(const ResizeAxis& axis, int position,
                                 BilinearResize::Method method);

void RunReference(const BilinearResize& layer, const Operands& operands);

}  // namespace bittrue
