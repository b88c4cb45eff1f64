// A layer's arithmetic, unpacked and the same for every target. Diagnosis alters a description
// and evaluates it. That is slow, but costs the fast path nothing.
#pragma once

#include <variant>

#include "layers/convolution.h"
#include "layers/elementwise.h"
#include "layers/pooling.h"
#include "sim/session.h"

namespace bittrue {

struct LayerDescription {
  // What a target does to the stage's values within the same layer.
  struct PostOp {
    std::string name;  // "a table", "2x2 pooling"
    Kernel kernel;
    int shrink = 1;  // The height and width of the window behind each output.
  };

  std::variant<Convolution, QuantizedBinary, WeightedFold, Pooling> arithmetic;
  std::vector<TensorId> inputs;  // In the arithmetic's order.
  // How a convolution's weights were stored.
  ElementType weight_type = ElementType::kInt8;
  int32_t weight_zero_point = 0;
  // Its multipliers as float32 arithmetic derives them, where the model has the scales.
  std::vector<Multiplier> float_multipliers;
  bool planar = false;  // Its tensors are CHW, while the arithmetic's are HWC.
  std::optional<PostOp> post_op;

  Convolution* convolution() { return std::get_if<Convolution>(&arithmetic); }
  const Convolution* convolution() const { return std::get_if<Convolution>(&arithmetic); }
};

// A matrix of `rows` rows, turned to one of as many columns.
Bytes Transposed(ByteSpan data, int64_t rows, size_t element_size);

// A convolution's sums with the bias, in HWC order.
std::vector<int64_t> SumsOf(const LayerDescription& layer, ByteSpan input, InstructionSet set);

// Calls visit(input element, weight) for each product in one sum of a convolution that is not over
// padding. Elements are numbered in the target's order. Returns the sum's channel.
int ForEachProduct(const LayerDescription& layer, int64_t element,
                   const std::function<void(int64_t, int16_t)>& visit);

// The layer's output, of `bytes` bytes.
Bytes Evaluate(const LayerDescription& layer, const std::vector<ByteSpan>& inputs, size_t bytes,
               InstructionSet set);
// The same, from the values that its arithmetic gave.
Bytes Finished(const LayerDescription& layer, Bytes values, size_t bytes);

// The description of a layer that `session` has just run. Null if there is none, or if it does not
// give the same output: an NPU's layer may be more than the description can say.
std::optional<LayerDescription> CheckedDescription(const Session& session, const Layer& layer);

}  // namespace bittrue
