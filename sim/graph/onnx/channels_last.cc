#include "sim/graph/onnx/channels_last.h"

#include <algorithm>

#include "layers/transposition.h"

namespace bittrue::onnx {
namespace {

Shape Widened(Shape shape, int rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

// Null where both orders have the same bytes.
std::optional<Transposition> FromPlanes(const Shape& shape, ElementType type) {
  const int64_t pixels = ElementCount(shape, 2, shape.size());
  if (shape[1] == 1 || pixels == 1 || ElementCount(shape) == 0) return std::nullopt;
  return Transposition{shape[0], shape[1], pixels, SizeOf(type)};
}

void EmitIfObserved(const Node& node, const Transposition& turn, TensorId from, TensorId to) {
  node.EmitKernel(ReferenceKernel(turn), {from}, {to});
  node.program().steps.back().only_when_observed = true;
}

}  // namespace

Shape WithChannelsLast(Shape shape) {
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

TensorId ChannelsLast(Node& node, int input, int rank) {
  const TensorInfo& info = node.In(input);
  const Shape shape = Widened(info.shape, rank);
  const std::optional<Transposition> turn = FromPlanes(shape, info.type);
  if (!turn) return node.InId(input);
  const TensorId left = node.InValue(input).channels_last;
  if (left == kNoTensor || info.rank() != rank)
    return node.Step(*turn, {node.InId(input)}, info.type, WithChannelsLast(shape));
  EmitIfObserved(node, *turn, node.InId(input), left);
  return left;
}

void FinishChannelsLast(Node& node, Kernel kernel, std::vector<TensorId> inputs) {
  const TensorInfo& info = node.Out();
  std::optional<Transposition> turn = FromPlanes(info.shape, info.type);
  if (!turn) return node.EmitKernel(std::move(kernel), std::move(inputs), {node.OutId()});
  const TensorId result = node.Temporary(info.type, WithChannelsLast(info.shape));
  node.EmitKernel(std::move(kernel), std::move(inputs), {result});
  std::swap(turn->rows, turn->columns);
  EmitIfObserved(node, *turn, result, node.OutId());
  node.OutValue(0).channels_last = result;
}

EitherOrder::EitherOrder(Node& node, const std::vector<int>& inputs)
    : node_(node),
      channels_last_(std::ranges::any_of(inputs,
                                         [&](int input) {
                                           return node.InValue(input).channels_last != kNoTensor &&
                                                  node.In(input).rank() == node.Out().rank();
                                         })),
      output_shape_(channels_last_ ? WithChannelsLast(node.Out().shape) : node.Out().shape) {
  const int rank = node.Out().rank();
  for (const int input : inputs) {
    const Shape& shape = node.In(input).shape;
    ids_.push_back(channels_last_ ? ChannelsLast(node, input, rank) : node.InId(input));
    shapes_.push_back(channels_last_ ? WithChannelsLast(Widened(shape, rank)) : shape);
  }
}

int EitherOrder::Place(int axis) const {
  if (!channels_last_ || axis == 0) return axis;
  return (axis == 1 ? node_.Out().rank() : axis) - 1;
}

void EitherOrder::FinishWith(Kernel kernel, std::vector<TensorId> inputs) const {
  if (channels_last_) return FinishChannelsLast(node_, std::move(kernel), std::move(inputs));
  node_.EmitKernel(std::move(kernel), std::move(inputs), {node_.OutId()});
}

// A step that only takes a tensor back is never the first to write its output.
void KeepNeededPlanes(Program& program) {
  std::set<TensorId> needed(program.outputs.begin(), program.outputs.end());
  for (const Step& step : program.steps) {
    if (!step.only_when_observed) needed.insert(step.inputs.begin(), step.inputs.end());
  }
  for (Step& step : program.steps) {
    for (const TensorId id : step.outputs) {
      if (needed.erase(id) > 0) step.only_when_observed = false;
    }
  }
}

}  // namespace bittrue::onnx
