// Draws the weights, bias and scales of a layer that sums products, for recipes that choose its
// shape.
#pragma once

#include "conformance/targets/tflite/model_builder.h"

namespace bittrue::suite {

// A layer with weights, apart from their values and scales.
struct WeightedForm {
  std::string op;
  int input = 0;
  Shape weights;
  graph::Options options;
  bool has_bias = true;
  Shape output;  // Of a transposed layer.

  int axis() const { return op == "DEPTHWISE_CONV_2D" ? 3 : 0; }
  int channels() const { return weights[axis()]; }
  int64_t depth() const { return ElementCount(weights) / channels(); }
  int64_t ChannelOf(int64_t index) const {
    return axis() == 0 ? index / depth() : index % channels();
  }
};

struct WeightStyle {
  std::string_view weights = "any";  // "int4" is never drawn; "small" ones are int4 now and then.
  std::string_view gain = "normal";
  bool per_channel = true;
  bool narrow_bias = false;  // int32 on int16 activations.
};

WeightStyle AnyStyle(ModelBuilder& s, const WeightedForm& form);
// Adds the layer, and returns its output.
int Weighted(ModelBuilder& s, WeightedForm form, const WeightStyle& style);

}  // namespace bittrue::suite
