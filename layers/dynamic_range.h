// The two ends of a dynamic-range layer, which has float32 data and integer weights. Each image is
// quantised by its own range, the core (convolution.h) gives its int32 sums, and those become
// float32 again.
#pragma once

#include <vector>

#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "layers/window.h"

namespace bittrue {

// The same window, over an input that has its padding written out.
Window WithPaddingWritten(const Window& window);

// Output 0 is the int8 input of WithPaddingWritten(window). Its padding holds the zero point, so
// the core needs none. Output 1 has each image's scale and zero point, both as float32.
struct DynamicQuantization {
  enum class Kind {
    kSymmetric,       // The largest magnitude becomes 127. Ties go away from zero.
    kAsymmetric,      // The range, with 0 in it, becomes that of int8. Ties go away from zero.
    kAsymmetricEven,  // The same, worked out in float32 from the steps in a unit, with ties to
                      // even.
  };

  Window window;
  int channels = 1;
  Kind kind = Kind::kAsymmetric;
  // kAsymmetricEven works its zero point out for uint8 first, which tells in a range like -h to h.
  bool by_way_of_uint8 = false;
  // Whole runs of so many values round by adding a half, which takes 0.49999997 to 1. 0 for none.
  int lanes = 8;
};

// Inputs: the sums of stored values times weights, and DynamicQuantization's output 1.
struct DynamicScaling {
  // With s the sum less the zero point's part, i the image's scale, w the weights' and b the bias:
  enum class Order {
    kScalesFirst,   // s * (i * w) + b
    kWeightsFirst,  // s * w * i + b
    kInputFirst,    // s * i * w + b
  };

  int images = 1;
  int64_t pixels = 1;  // Of one image.
  // One of each per channel.
  std::vector<int32_t> weight_totals;
  std::vector<float> scales, bias;
  Order order = Order::kScalesFirst;
  // Channels from this one on take kInputFirst instead, as the scalar end of a vector loop may.
  size_t first_tail_channel = SIZE_MAX;
  RealRange range;
  bool fused = false;  // The last product is not rounded before b is added.
};

void RunReference(const DynamicQuantization& layer, const Operands& operands);
void RunReference(const DynamicScaling& layer, const Operands& operands);

}  // namespace bittrue
