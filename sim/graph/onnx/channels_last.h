// ONNX's images are planar, while the kernels want their channels last. A layer that computes in
// that order leaves such a copy of its output for the next, so a frame that nobody observes turns
// tensors only where it must. An observer sees, and may change, the planar ones.
#pragma once

#include "sim/graph/onnx/node.h"

namespace bittrue::onnx {

// With axis 1 moved to the end.
Shape WithChannelsLast(Shape shape);

// An input in that order, seen as having `rank` axes.
TensorId ChannelsLast(Node& node, int input, int rank);
inline TensorId ChannelsLast(Node& node, int input = 0) {
  return ChannelsLast(node, input, node.In(input).rank());
}
// A kernel that gives output 0, which is defined, in that order.
void FinishChannelsLast(Node& node, Kernel kernel, std::vector<TensorId> inputs);

// The operands of a layer that can work in either order, and takes that of the layers before it.
class EitherOrder {
 public:
  // Output 0 must be defined.
  EitherOrder(Node& node, const std::vector<int>& inputs);

  bool channels_last() const { return channels_last_; }
  TensorId id(size_t k) const { return ids_[k]; }
  const Shape& shape(size_t k) const { return shapes_[k]; }
  const Shape& output_shape() const { return output_shape_; }
  // Where an axis of the output now lies.
  int Place(int axis) const;
  Walk walk() const { return Walk::Broadcast(shapes_, output_shape_); }

  template <class Description>
  void Finish(Description description) const {
    FinishWith(Prepare(std::move(description), node_.program().kernels), ids_);
  }
  void FinishWith(Kernel kernel, std::vector<TensorId> inputs) const;

 private:
  Node& node_;
  bool channels_last_;
  std::vector<TensorId> ids_;
  std::vector<Shape> shapes_;
  Shape output_shape_;
};

// Once all is lowered: makes every frame write the planar tensors that steps or the user read.
void KeepNeededPlanes(Program& program);

}  // namespace bittrue::onnx
