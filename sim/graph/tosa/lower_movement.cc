// The operators that only move values.
#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "layers/checked.h"
#include "layers/movement.h"
#include "sim/graph/tosa/operands.h"

namespace bittrue::tosa {
namespace {

using enum ElementType;

// Checks the count of the inputs, and gives the size of an element.
size_t Moving(const Op& op, int inputs) {
  op.RequireInputCount(inputs, inputs);
  op.SupportTypes({kBool, kInt8, kInt16, kInt32});
  return SizeOf(op.In().type);
}

int64_t OffsetOf(const std::vector<int>& corner, const std::vector<int64_t>& strides) {
  return std::inner_product(corner.begin(), corner.end(), strides.begin(), int64_t{0});
}

void EmitMovement(const Op& op, Rearrangement layer, int inputs = 1) {
  EmitLayer(op, std::move(layer), inputs);
  op.program().layers.back().formula.copies = true;
}

void EmitSameBytes(Op& op, const Shape& shape) {
  Declare(op, op.In().type, shape);
  EmitMovement(op, PlainCopy(op.In().bytes()));
  op.program().layers.back().reshapes = true;
}

void LowerIdentity(Op& op) {
  op.RequireInputCount(1, 1);
  EmitSameBytes(op, op.In().shape);
}

void LowerReshape(Op& op) {
  Moving(op, 2);
  const std::vector<int> sizes = SizesOf(op, 1, op.Out().rank());
  const Shape shape = CheckedShape({sizes.begin(), sizes.end()});
  Require(ElementCount(shape) == op.In().elements(), "{} cannot become {}", ToString(op.In().shape),
          ToString(shape));
  EmitSameBytes(op, shape);
}

void LowerConcat(Op& op) {
  Rearrangement layer{Moving(op, op.input_count())};
  const int axis = AxisOf(op);
  op.RequireRank(0, op.Out().rank());
  const std::vector<int64_t> strides = Strides(op.Out().shape);
  std::vector<int64_t> joined(op.In().shape.begin(), op.In().shape.end());
  joined[axis] = 0;
  for (int k = 0; k < op.input_count(); ++k) {
    op.SupportSameType(op.In(k));
    op.RequireRank(k, op.In().rank());
    const Shape& shape = op.In(k).shape;
    Shape others = shape;
    others[axis] = op.In().shape[axis];
    Require(others == op.In().shape, "{} and {} cannot be joined along axis {}",
            ToString(op.In().shape), ToString(shape), axis);
    if (joined[axis] < op.Out().shape[axis])  // Otherwise it fails below.
      layer.Add(shape, {k, 0, Strides(shape)}, {0, joined[axis] * strides[axis], strides});
    joined[axis] += shape[axis];
  }
  Declare(op, op.In().type, CheckedShape(joined));
  EmitMovement(op, std::move(layer), op.input_count());
}

void LowerPad(Op& op) {
  Rearrangement layer{Moving(op, 3)};
  op.SupportSameType(op.In(2));
  const Shape& input = op.In().shape;
  const std::vector<int> cells = SizesOf(op, 1, 2 * std::ssize(input));
  std::vector<int> corner;
  std::vector<int64_t> padded;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int before = cells[2 * axis], after = cells[2 * axis + 1];
    Require(before >= 0 && after >= 0, "expected a padding from 0, found {} and {}", before, after);
    corner.push_back(before);
    padded.push_back(int64_t{input[axis]} + before + after);
  }
  Declare(op, op.In().type, CheckedShape(padded));
  layer.fill_count = op.Out().elements();
  layer.fill.resize(layer.element_size);
  StoreInteger(op.In().type, layer.fill.data(), 0, ConstantOf(op, 2, 1)[0]);
  const std::vector<int64_t> strides = Strides(op.Out().shape);
  layer.Add(input, {0, 0, Strides(input)}, {0, OffsetOf(corner, strides), strides});
  EmitMovement(op, std::move(layer));
}

void LowerReverse(Op& op) {
  const size_t size = Moving(op, 1);
  const int axis = AxisOf(op);
  const Shape& shape = op.In().shape;
  View from{0, 0, Strides(shape)};
  from.offset = (shape[axis] - 1) * from.strides[axis];
  from.strides[axis] *= -1;
  Declare(op, op.In().type, shape);
  EmitMovement(op, DenseCopy(size, shape, from));
}

void LowerSlice(Op& op) {
  const size_t size = Moving(op, 3);
  const TensorInfo& input = op.In();
  const std::vector<int> start = SizesOf(op, 1, input.rank()), shape = SizesOf(op, 2, input.rank());
  for (int axis = 0; axis < input.rank(); ++axis) {
    Require(start[axis] >= 0 && shape[axis] > 0 && shape[axis] <= input.shape[axis] - start[axis],
            "a slice of {} from {} does not lie within the {} of axis {}", shape[axis], start[axis],
            Counted(input.shape[axis], "value"), axis);
  }
  Declare(op, input.type, shape);
  const std::vector<int64_t> strides = Strides(input.shape);
  EmitMovement(op, DenseCopy(size, shape, {0, OffsetOf(start, strides), strides}));
}

// Each axis becomes two, of which the outer one repeats.
void LowerTile(Op& op) {
  const size_t size = Moving(op, 2);
  const TensorInfo& input = op.In();
  const std::vector<int> times = SizesOf(op, 1, input.rank());
  const std::vector<int64_t> strides = Strides(input.shape);
  std::vector<int64_t> tiled;
  Shape extents;
  View from;
  for (int axis = 0; axis < input.rank(); ++axis) {
    tiled.push_back(int64_t{times[axis]} * input.shape[axis]);
    extents.insert(extents.end(), {times[axis], input.shape[axis]});
    from.strides.insert(from.strides.end(), {0, strides[axis]});
  }
  Declare(op, input.type, CheckedShape(tiled));
  EmitMovement(op, DenseCopy(size, extents, from));
}

void LowerTranspose(Op& op) {
  const size_t size = Moving(op, 1);
  const TensorInfo& input = op.In();
  const std::vector<int>& permutation = AttributesOf(op).permutation;
  std::vector<int> axes(input.rank());
  std::iota(axes.begin(), axes.end(), 0);
  Require(std::ranges::is_permutation(permutation, axes), "expected each of {} axes once",
          axes.size());
  const auto [shape, strides] = Permuted(input.shape, permutation);
  std::vector<int> long_axes = permutation;
  std::erase_if(long_axes, [&](int axis) { return input.shape[axis] <= 1; });
  if (std::ranges::is_sorted(long_axes)) return EmitSameBytes(op, shape);
  Declare(op, input.type, shape);
  EmitMovement(op, DenseCopy(size, shape, {0, 0, strides}));
}

// Values are [batches][length][channels], and indices [batches][count].
Gathering DescribeIndices(const Op& op, int inputs) {
  const size_t size = Moving(op, inputs);
  op.RequireRank(0, 3);
  op.RequireRank(1, 2);
  op.SupportType(op.In(1), kInt32);
  const Shape &values = op.In().shape, &indices = op.In(1).shape;
  Require(indices[0] == values[0], "indices of {} do not fit values of {}", ToString(indices),
          ToString(values));
  return {kInt32, values[0], 1, values[1], indices[1], size * values[2]};
}

Shape ShapeOfPicked(const Op& op) {
  return {op.In().shape[0], op.In(1).shape[1], op.In().shape[2]};
}

void LowerGather(Op& op) {
  const Gathering layer = DescribeIndices(op, 2);
  Declare(op, op.In().type, ShapeOfPicked(op));
  EmitGuarded(op, layer, 2);
  op.program().layers.back().formula.copies = op.IsConstant(1);
}

void LowerScatter(Op& op) {
  const Gathering indices = DescribeIndices(op, 3);
  op.SupportSameType(op.In(2));
  Require(op.In(2).shape == ShapeOfPicked(op), "expected new values of {}, found {}",
          ToString(ShapeOfPicked(op)), ToString(op.In(2).shape));
  Declare(op, op.In().type, op.In().shape);
  EmitGuarded(
      op, CheckedScattering{indices.batches, indices.length, indices.count, indices.slice_bytes},
      3);
  op.program().layers.back().formula.copies = op.IsConstant(1);
}

}  // namespace

OperatorTable MovementOperators() {
  return {
      {"CONCAT", LowerConcat},     {"GATHER", LowerGather},
      {"IDENTITY", LowerIdentity}, {"PAD", LowerPad},
      {"RESHAPE", LowerReshape},   {"REVERSE", LowerReverse},
      {"SCATTER", LowerScatter},   {"SLICE", LowerSlice},
      {"TILE", LowerTile},         {"TRANSPOSE", LowerTranspose},
  };
}

}  // namespace bittrue::tosa
