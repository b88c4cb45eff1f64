#include "sim/graph/tosa/operands.h"

#include "base/limits.h"
#include "base/text.h"

namespace bittrue::tosa {

void Declare(Op& op, ElementType type, const Shape& shape) {
  op.SupportType(op.Out(), type);
  Require(op.Out().shape == shape, "expected an output of {}, found {}", ToString(shape),
          ToString(op.Out().shape));
  // A folded operator's parts may be described twice.
  if (!op.OutValue(0).defined) op.SetShape(shape);
}

Integers ConstantOf(const Op& op, int input, int64_t count) {
  const TensorInfo& info = op.In(input);
  Require(info.elements() == count, "expected {} in input {}, found {}", Counted(count, "value"),
          input, info.elements());
  return graph::ReadIntegers(info.type, op.Constant(input).data(), count);
}

std::vector<int> SizesOf(const Op& op, int input, int64_t count) {
  op.SupportType(op.In(input), ElementType::kInt64);
  const int64_t most = limits::kTensorElements.highest;
  std::vector<int> sizes;
  for (const int64_t size : ConstantOf(op, input, count)) {
    Require(size >= -most && size <= most, "input {} holds {}, which can be no size or position",
            input, size);
    sizes.push_back(static_cast<int>(size));
  }
  return sizes;
}

int32_t ZeroPointOf(const Op& op, int input, ElementType type) {
  op.SupportType(op.In(input), type);
  const int64_t zero_point = ConstantOf(op, input, 1)[0];
  Require(zero_point == 0 || (type == ElementType::kInt8 && !op.InValue(input).stored->was_int4),
          "expected the zero point 0 in input {}, since its type is not int8, found {}", input,
          zero_point);
  return static_cast<int32_t>(zero_point);
}

int AxisOf(const Op& op) {
  const int axis = AttributesOf(op).axis;
  Require(axis >= 0 && axis < op.In().rank(), "expected an axis of a tensor of rank {}, found {}",
          op.In().rank(), axis);
  return axis;
}

Shape BroadcastOf(const Op& op, int count) {
  Shape shape = op.In().shape;
  for (int k = 1; k < count; ++k) {
    op.RequireRank(k, op.In().rank());
    shape = BroadcastShapes(shape, op.In(k).shape);
  }
  return shape;
}

WindowAxis WindowAlong(const Op& op, int axis, int axes, int taps, bool dilates) {
  const Attributes& given = AttributesOf(op);
  Require(std::ssize(given.pad) == 2L * axes && std::ssize(given.stride) == axes &&
              (!dilates || std::ssize(given.dilation) == axes),
          "expected the padding, stride{} of {} axes", dilates ? " and dilation" : "", axes);
  const int before = given.pad[2L * axis], after = given.pad[2L * axis + 1];
  WindowAxis window{.input = op.In().shape[1 + axis],
                    .taps = taps,
                    .stride = given.stride[axis],
                    .dilation = dilates ? given.dilation[axis] : 1,
                    .padding = before};
  for (const int step : {window.taps, window.stride, window.dilation}) {
    Require(step >= 1 && step <= limits::kWindowStep,
            "expected a kernel, stride and dilation from 1 to {}, found {}", limits::kWindowStep,
            step);
  }
  for (const int cells : {before, after}) {
    Require(cells >= 0 && cells <= limits::kWindowStep, "expected a padding from 0 to {}, found {}",
            limits::kWindowStep, cells);
  }
  const int64_t travel = int64_t{window.input} + before + after - window.Span(1);
  Require(travel >= 0 && travel % window.stride == 0,
          "along axis {}, a window of {} cells with the stride {} does not end at the end of {} "
          "padded cells",
          1 + axis, window.Span(1), window.stride, travel + window.Span(1));
  window.output = static_cast<int>(travel / window.stride + 1);
  return window;
}

void RefuseUnpredictable(std::string_view why) {
  Refuse("TOSA calls the result unpredictable: {}", why);
}

Kernel Guarded(Kernel kernel) {
  kernel.run = [run = std::move(kernel.run)](const Operands& operands) {
    try {
      run(operands);
    } catch (const Error& error) {
      RefuseUnpredictable(error.cause());
    }
  };
  return kernel;
}

void EmitStep(const Op& op, Kernel kernel, int inputs) {
  std::vector<TensorId> ids = op.InIds();
  ids.resize(inputs);
  op.EmitKernel(std::move(kernel), std::move(ids), {op.OutId()});
}

}  // namespace bittrue::tosa
