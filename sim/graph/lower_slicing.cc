// The operators that take parts of a tensor.
#include <algorithm>
#include <numeric>

#include "layers/movement.h"
#include "layers/reduction.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"

namespace bittrue::graph {
namespace {

struct Slice {
  Shape shape;
  View view;

  void Take(int64_t first, int64_t count, int64_t step, int64_t stride) {
    shape.push_back(static_cast<int>(count));
    view.offset += first * stride;
    view.strides.push_back(step * stride);
  }
  Rearrangement Copy(size_t element_size) const { return DenseCopy(element_size, shape, view); }
};

// From the values of the operands that follow the tensor.
using Slicer = std::function<Slice(const std::vector<Integers>&)>;

Slice PlainSlice(const Shape& input, const Integers& begin, const Integers& size) {
  Require(begin.size() == input.size() && size.size() == input.size(),
          "expected a start and a size for each of {} axes", input.size());
  Slice slice;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    Require(Range{0, input[axis]}.Contains(begin[axis]) &&
                Range{-1, input[axis] - begin[axis]}.Contains(size[axis]),
            "{} elements from {} on do not fit axis {} of {}", size[axis], begin[axis], axis,
            ToString(input));
    slice.Take(begin[axis], size[axis] == -1 ? input[axis] - begin[axis] : size[axis], 1,
               Strides(input)[axis]);
  }
  return slice;
}

// As NumPy slices. Bit i of a mask speaks of entry i of the lists.
Slice StridedSlice(const Shape& input, const SliceMasks& masks, const Integers& begin,
                   const Integers& end, const Integers& steps) {
  const int entries = static_cast<int>(begin.size());
  Require(begin.size() == end.size() && begin.size() == steps.size() && entries <= 32,
          "expected as many starts, ends and strides, found {}, {} and {}", begin.size(),
          end.size(), steps.size());
  const auto has = [](uint32_t mask, int entry) { return (mask >> entry) % 2 != 0; };
  const Integers strides = Strides(input);
  Slice slice;
  int axis = 0;
  const auto take_whole_up_to = [&](int64_t last) {
    for (; axis < last; ++axis) slice.Take(0, input[axis], 1, strides[axis]);
  };
  for (int i = 0; i < entries; ++i) {
    if (has(masks.ellipsis, i)) {
      int later_axes = 0;
      for (int j = i + 1; j < entries; ++j) later_axes += has(masks.new_axis, j) ? 0 : 1;
      take_whole_up_to(std::ssize(input) - later_axes);
      continue;
    }
    if (has(masks.new_axis, i)) {
      slice.Take(0, 1, 1, 0);
      continue;
    }
    Require(axis < std::ssize(input), "the slice has more axes than {}", ToString(input));
    Require(steps[i] != 0, "a stride is 0");
    const Range word = RangeOf(ElementType::kInt32);
    const int64_t size = input[axis];
    const int64_t step = word.Clamp(steps[i]);
    const Range bounds = step > 0 ? Range{0, size} : Range{-1, size - 1};
    const auto place = [&](int64_t at) { return bounds.Clamp(at < 0 ? at + size : at); };
    const int64_t first = has(masks.begin, i) ? (step > 0 ? 0 : size - 1) : place(begin[i]);
    if (has(masks.shrink, i)) {
      Require(first >= 0 && first < size, "index {} is outside axis {} of {}", begin[i], axis,
              ToString(input));
      slice.view.offset += first * strides[axis++];
      continue;
    }
    const int64_t stop = has(masks.end, i)
                             ? (step > 0 ? size : -1)
                             : place(word.Clamp(end[i]) + (masks.end_is_offset ? first : 0));
    const int64_t distance = std::max<int64_t>(step > 0 ? stop - first : first - stop, 0);
    slice.Take(first, DivideUp(distance, std::abs(step)), step, strides[axis++]);
  }
  take_whole_up_to(std::ssize(input));
  return slice;
}

// The position of a slice may change from frame to frame, or in a loop. Its shape may not.
void EmitSlice(Op& op, int operand_count, const Slicer& slicer) {
  op.RequireInputCount(operand_count + 1, operand_count + 1);
  op.SupportSameType(op.Out());
  const size_t element_size = SizeOf(op.In().type);
  std::vector<TensorInfo> lists;
  std::vector<Integers> known;
  bool constant = true;
  for (int i = 1; i <= operand_count; ++i) {
    const TensorInfo& list = lists.emplace_back(op.In(i));
    RequireIndexType(list);
    constant = constant && op.IsConstant(i);
    if (const auto& value = op.InValue(i).known) {
      known.push_back(ReadIntegers(list.type, value->data(), list.elements()));
    }
  }
  const bool planned = known.size() == lists.size();
  const Shape shape = planned ? slicer(known).shape : op.Out().shape;
  op.SetShape(shape);
  if (planned && constant) return op.Emit(slicer(known).Copy(element_size));
  op.EmitKernel({[=](const Operands& operands) {
    std::vector<Integers> values;
    for (size_t i = 0; i < lists.size(); ++i) {
      values.push_back(ReadIntegers(lists[i].type, operands.inputs[i + 1], lists[i].elements()));
    }
    const Slice slice = slicer(values);
    if (slice.shape != shape) {
      Refuse("expected a slice of {}, found {}. Shapes that change are not supported",
             ToString(shape), ToString(slice.shape));
    }
    RunReference(slice.Copy(element_size), operands);
  }});
}

void LowerSlice(Op& op) {
  EmitSlice(op, 2, [input = op.In().shape](const std::vector<Integers>& lists) {
    return PlainSlice(input, lists[0], lists[1]);
  });
}

void LowerStridedSlice(Op& op) {
  EmitSlice(
      op, 3,
      [input = op.In().shape, masks = op.options().masks](const std::vector<Integers>& lists) {
        return StridedSlice(input, masks, lists[0], lists[1], lists[2]);
      });
}

// Cuts input `source` along an axis, a part for each output.
void EmitParts(Op& op, int source, int axis, const Integers& sizes, bool drop_axis) {
  const TensorInfo& input = op.In(source);
  const auto fits = [&](int64_t size) { return size >= 0 && size <= input.shape[axis]; };
  Require(std::ssize(sizes) == op.output_count() && std::all_of(sizes.begin(), sizes.end(), fits) &&
              std::reduce(sizes.begin(), sizes.end()) == input.shape[axis],
          "{} outputs of the given sizes do not make up axis {} of {}", op.output_count(), axis,
          ToString(input.shape));
  Rearrangement layer{SizeOf(input.type)};
  View from{source, 0, Strides(input.shape)};
  for (int output = 0; output < op.output_count(); ++output) {
    op.SupportType(op.Out(output), input.type);
    Shape shape = input.shape;
    shape[axis] = static_cast<int>(sizes[output]);
    layer.Add(shape, from, {output, 0, Strides(shape)});
    from.offset += sizes[output] * from.strides[axis];
    if (drop_axis) shape.erase(shape.begin() + axis);
    op.SetShape(shape, output);
  }
  op.Emit(std::move(layer));
}

void LowerSplit(Op& op) {
  op.RequireInputCount(2, 2);
  const int axis = op.KnownAxis(0, op.In(1).rank());
  const int size = op.In(1).shape[axis] / std::max(op.output_count(), 1);
  EmitParts(op, 1, axis, Integers(op.output_count(), size), false);
}

void LowerSplitBySizes(Op& op) {
  op.RequireInputCount(3, 3);
  const int axis = op.KnownAxis(2, op.In().rank());
  Integers sizes = op.Known(1);
  for (int64_t& size : sizes) size = RangeOf(ElementType::kInt32).Clamp(size);
  if (const auto open = std::find(sizes.begin(), sizes.end(), -1); open != sizes.end()) {
    *open = op.In().shape[axis] - (std::reduce(sizes.begin(), sizes.end()) + 1);
  }
  EmitParts(op, 0, axis, sizes, false);
}

void LowerUnpack(Op& op) {
  op.RequireInputCount(1, 1);
  EmitParts(op, 0, NormalizeAxis(op.options().axis, op.In().rank()), Integers(op.output_count(), 1),
            true);
}

}  // namespace

OperatorTable SlicingOperators() {
  return {{"SLICE", LowerSlice},
          {"SPLIT", LowerSplit},
          {"SPLIT_V", LowerSplitBySizes},
          {"STRIDED_SLICE", LowerStridedSlice},
          {"UNPACK", LowerUnpack}};
}

}  // namespace bittrue::graph
