// The operators that reorder or repeat one tensor's elements, or describe its shape.
#include <algorithm>

#include "layers/movement.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"

namespace bittrue::graph {
namespace {

Integers ToIntegers(const Shape& shape) { return {shape.begin(), shape.end()}; }

// The output, in order, is the input read over `extents` with `strides`.
void EmitView(Op& op, const Shape& shape, const Shape& extents, const Integers& strides,
              int64_t offset = 0) {
  op.SupportSameType(op.Out());
  op.SetShape(shape);
  op.Emit(DenseCopy(SizeOf(op.In().type), extents, {0, offset, strides}));
}

void EmitReshaped(Op& op, const Shape& shape) {
  Require(ElementCount(shape) == op.In().elements(), "{} cannot be reshaped to {}",
          ToString(op.In().shape), ToString(shape));
  if (op.graph().depth() == 0) op.program().layers.back().reshapes = true;
  EmitView(op, shape, shape, Strides(shape));
}

void LowerReshape(Op& op) {
  op.RequireInputCount(1, 2);
  Integers sizes = ToIntegers(op.options().dimensions);
  if (op.Has(1) && op.In(1).rank() == 1 && op.In(1).type == ElementType::kInt32) {
    sizes = op.Known(1, ToIntegers(op.Out().shape));
  } else if (sizes == Integers{0}) {
    sizes.clear();  // How old converters wrote a scalar.
  } else if (sizes.empty() && op.In().elements() != 1) {
    sizes = ToIntegers(op.Out().shape);  // Compilers for small devices drop the option.
  }
  if (const auto open = std::find(sizes.begin(), sizes.end(), -1); open != sizes.end()) {
    *open = 1;
    *open = op.In().elements() / std::max<int64_t>(ElementCount(CheckedShape(sizes)), 1);
  }
  EmitReshaped(op, CheckedShape(sizes));
}

void LowerSqueeze(Op& op) {
  op.RequireInputCount(1, 1);
  Shape shape = op.In().shape;
  constexpr int kDropped = -1;
  for (const int listed : op.options().dimensions) {
    const int axis = NormalizeAxis(listed, op.In().rank());
    Require(op.In().shape[axis] == 1, "axis {} of {} cannot be squeezed", axis,
            ToString(op.In().shape));
    shape[axis] = kDropped;
  }
  std::erase(shape, op.options().dimensions.empty() ? 1 : kDropped);
  EmitReshaped(op, shape);
}

void LowerExpandDims(Op& op) {
  op.RequireInputCount(2, 2);
  Shape shape = op.In().shape;
  shape.insert(shape.begin() + op.KnownAxis(1, op.In().rank() + 1), 1);
  EmitReshaped(op, shape);
}

void LowerTranspose(Op& op) {
  op.RequireInputCount(2, 2);
  const int rank = op.In().rank();
  std::vector<int> order;
  for (const int64_t listed : op.Known(1)) {
    const int axis = NormalizeAxis(listed, rank);
    Require(std::count(order.begin(), order.end(), axis) == 0, "axis {} is listed twice", axis);
    order.push_back(axis);
  }
  Require(std::ssize(order) == rank, "expected an order of {} axes, found {}", rank, order.size());
  const auto [shape, strides] = Permuted(op.In().shape, order);
  EmitView(op, shape, shape, strides);
}

// Both directions swap the two middle axes of six.
void LowerBlockShuffle(Op& op, bool to_depth) {
  op.RequireInputCount(1, 1);
  op.RequireRank(0, 4);
  const Shape& in = op.In().shape;
  const int b = op.options().block_size;
  const int64_t area = int64_t{b} * b;
  Require(b > 0 && (to_depth ? in[1] % b == 0 && in[2] % b == 0 : in[3] % area == 0),
          "blocks of {} do not divide {}", b, ToString(in));
  const Shape shape =
      to_depth ? CheckedShape({in[0], in[1] / b, in[2] / b, in[3] * area})
               : CheckedShape({in[0], int64_t{in[1]} * b, int64_t{in[2]} * b, in[3] / area});
  const Shape source = to_depth ? Shape{in[0], shape[1], b, shape[2], b, in[3]}
                                : Shape{in[0], in[1], in[2], b, b, shape[3]};
  const auto [extents, strides] = Permuted(source, {0, 1, 3, 2, 4, 5});
  EmitView(op, shape, extents, strides);
}

void LowerReverse(Op& op) {
  op.RequireInputCount(2, 2);
  const Shape& shape = op.In().shape;
  Integers strides = Strides(shape);
  int64_t offset = 0;
  for (const int64_t listed : op.Known(1)) {
    const int axis = NormalizeAxis(listed, op.In().rank());
    Require(strides[axis] >= 0, "axis {} is listed twice", axis);
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  EmitView(op, shape, shape, strides, offset);
}

void LowerTile(Op& op) {
  op.RequireInputCount(2, 2);
  const Shape& input = op.In().shape;
  const Shape repeats = CheckedShape(op.Known(1));
  Require(repeats.size() == input.size(), "expected {} multiples, found {}", input.size(),
          repeats.size());
  Integers sizes;
  Shape extents;
  Integers strides;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    sizes.push_back(int64_t{input[axis]} * repeats[axis]);
    extents.insert(extents.end(), {repeats[axis], input[axis]});
    strides.insert(strides.end(), {0, Strides(input)[axis]});
  }
  EmitView(op, CheckedShape(sizes), extents, strides);
}

void LowerBroadcastTo(Op& op) {
  op.RequireInputCount(2, 2);
  const Shape shape = CheckedShape(op.Known(1, ToIntegers(op.Out().shape)));
  Require(BroadcastShapes(op.In().shape, shape) == shape, "{} does not broadcast to {}",
          ToString(op.In().shape), ToString(shape));
  EmitView(op, shape, shape, BroadcastStrides(op.In().shape, shape));
}

void LowerBroadcastArgs(Op& op) {
  op.RequireInputCount(2, 2);
  const auto broadcast = [type = op.In().type, a = op.In(0).elements(),
                          b = op.In(1).elements()](const Operands& operands) {
    const Shape shape = BroadcastShapes(CheckedShape(ReadIntegers(type, operands.inputs[0], a)),
                                        CheckedShape(ReadIntegers(type, operands.inputs[1], b)));
    for (size_t i = 0; i < shape.size(); ++i) StoreInteger(type, operands.outputs[0], i, shape[i]);
  };
  RequireIndexType(op.In());
  op.SupportSameType(op.In(1));
  op.SupportSameType(op.Out());
  op.SetShape({static_cast<int>(std::max(op.In(0).elements(), op.In(1).elements()))});
  op.EmitKernel({broadcast});
}

void LowerFill(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportType(op.Out(), op.In(1).type);
  Require(op.In(1).elements() == 1, "expected one value to fill with, found {}",
          op.In(1).elements());
  op.SetShape(CheckedShape(op.Known(0, ToIntegers(op.Out().shape))));
  op.Emit(Rearrangement{
      .element_size = SizeOf(op.Out().type), .fill_count = op.Out().elements(), .fill_input = 1});
}

void LowerZerosLike(Op& op) {
  op.SupportTypes({ElementType::kInt32, ElementType::kInt64, ElementType::kFloat32});
  op.SupportSameType(op.Out());
  op.SetShape(op.In().shape);
  const size_t size = SizeOf(op.Out().type);
  op.Emit(
      Rearrangement{.element_size = size, .fill_count = op.Out().elements(), .fill = Bytes(size)});
}

}  // namespace

OperatorTable ShapeOperators() {
  return {
      {"BROADCAST_ARGS", LowerBroadcastArgs},
      {"BROADCAST_TO", LowerBroadcastTo},
      {"DEPTH_TO_SPACE", [](Op& op) { LowerBlockShuffle(op, false); }},
      {"EXPAND_DIMS", LowerExpandDims},
      {"FILL", LowerFill},
      {"RESHAPE", LowerReshape},
      {"REVERSE_V2", LowerReverse},
      {"SHAPE", [](Op& op) { op.EmitIntegers(ToIntegers(op.In().shape)); }},
      {"SPACE_TO_DEPTH", [](Op& op) { LowerBlockShuffle(op, true); }},
      {"SQUEEZE", LowerSqueeze},
      {"TILE", LowerTile},
      {"TRANSPOSE", LowerTranspose},
      {"ZEROS_LIKE", LowerZerosLike},
  };
}

}  // namespace bittrue::graph
