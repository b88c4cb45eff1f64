#include "sim/graph/executorch/call.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"

namespace bittrue::graph::executorch {
namespace {

using ArgumentKind = Argument::Kind;

bool FitsLetter(const Argument& argument, char letter) {
  switch (argument.kind) {
    case ArgumentKind::kInteger:
    case ArgumentKind::kFlag:
      return letter == 'i' || letter == 'r';
    case ArgumentKind::kReal:
      return letter == 'r';
    case ArgumentKind::kIntegers:
      return letter == 'I';
    case ArgumentKind::kReals:
      return letter == 'R';
    case ArgumentKind::kText:
      return letter == 'x';
    case ArgumentKind::kTensor:
      return letter == 'T';
    case ArgumentKind::kTensors:
      return letter == 'L' && std::ranges::count(argument.integers, -1) == 0;
    default:
      return false;
  }
}

bool FitsForm(std::span<const Argument> arguments, std::string_view form) {
  for (const Argument& argument : arguments) {
    if (form.empty()) return false;
    const bool is_optional = form.substr(1).starts_with('?');
    if (!FitsLetter(argument, form[0]) && !(is_optional && argument.kind == ArgumentKind::kNone))
      return false;
    form.remove_prefix(is_optional ? 2 : 1);
  }
  return form.empty();
}

// A window that must give `output` positions.
WindowAxis PoolAxis(int input, int output, int taps, int stride, int padding, bool rounds_up) {
  const int room = input + 2 * padding - taps;
  Require(padding < taps && room + (rounds_up ? stride - 1 : 0) >= 0,
          "a window of {} with a padding of {} does not fit {} cells", taps, padding, input);
  int positions = (room + (rounds_up ? stride - 1 : 0)) / stride + 1;
  // The last window starts before the padding at the end.
  if (int64_t{positions - 1} * stride >= input + padding) --positions;
  Require(positions == output, "its window has {} positions, but its output has {}", positions,
          output);
  return {input, output, taps, stride, 1, padding};
}

}  // namespace

Call::Call(Op& op, std::string_view signature) : op_(op) {
  if (!op.stored().unsupported.empty()) Refuse("{}", op.stored().unsupported);
  const std::vector<Argument>& all = op.options().arguments;
  const auto end = std::ranges::find_if(all, [](const Argument& argument) {
    return argument.are_outputs || argument.kind == ArgumentKind::kScratch;
  });
  count_ = static_cast<int>(end - all.begin());
  const auto fits = [&](std::string_view form) { return FitsForm({all.begin(), end}, form); };
  if (!std::ranges::any_of(SplitAt(signature, "|"), fits)) {
    Refuse("its overload '{}' with {} is not supported", op.options().overload,
           Counted(count_, "argument"));
  }
}

int Call::Position(int k) const {
  return Has(k) ? static_cast<int>(At(k).integers[0]) : op_.input_count();
}

int32_t Call::Integer(int k, Range range) const {
  if (!range.Contains(Integer(k)))
    Refuse("argument {} is supported from {} to {} only, found {}", k, range.min, range.max,
           Integer(k));
  return static_cast<int32_t>(Integer(k));
}

double Call::Real(int k) const {
  return At(k).kind == ArgumentKind::kReal ? At(k).reals[0] : static_cast<double>(Integer(k));
}

std::array<int, 2> Call::Pair(int k, int least, std::array<int, 2> fallback) const {
  const Integers& list = List(k);
  const Integers both = list.empty() ? Integers{fallback[0], fallback[1]} : list;
  const Range range{least, limits::kWindowStep};
  Require(both.size() <= 2 && range.Contains(both.front()) && range.Contains(both.back()),
          "expected argument {} to have one or two numbers from {} to {}", k, range.min, range.max);
  return {static_cast<int>(both.front()), static_cast<int>(both.back())};
}

const Tensor& StoredOutput(const Op& op) { return *op.OutValue(0).stored; }

Integers LogicalStrides(const Tensor& tensor) {
  const Integers in_memory = Strides(tensor.info.shape);
  Integers strides = in_memory;
  for (size_t i = 0; i < tensor.axis_order.size(); ++i)
    strides[tensor.axis_order[i]] = in_memory[i];
  return strides;
}

void SupportContiguous(const Op& op) {
  bool all = LiesAs(StoredOutput(op));
  for (int k = 0; k < op.input_count(); ++k) all &= LiesAs(*op.InValue(k).stored);
  if (!all) Refuse("it is supported on contiguous tensors only, and not on channels-last ones");
}

void SetLogicalShape(Op& op, const Shape& sizes) {
  const Tensor& output = StoredOutput(op);
  Require(LogicalShape(output) == sizes, "its operands give an output of {}, but the file has {}",
          ToString(sizes), ToString(LogicalShape(output)));
  op.SetShape(output.info.shape);
}

void KeepLayout(Op& op) {
  const Tensor& input = *op.InValue(0).stored;
  SetLogicalShape(op, LogicalShape(input));
  if (!LiesAs(StoredOutput(op), input.axis_order))
    Refuse("an output with another order of axes than the input is not supported");
}

Walk BroadcastLogically(Op& op) {
  const Tensor& output = StoredOutput(op);
  op.SupportSameType(op.In(1));
  op.SupportSameType(op.Out());
  SetLogicalShape(op, BroadcastShapes(LogicalShape(*op.InValue(0).stored),
                                      LogicalShape(*op.InValue(1).stored)));
  std::vector<Shape> shapes;
  for (const int side : {0, 1}) {
    const Tensor& input = *op.InValue(side).stored;
    const bool is_alike =
        LiesAs(input, output.axis_order) && input.info.rank() == output.info.rank();
    if (!is_alike && input.info.elements() != 1 && !(LiesAs(input) && LiesAs(output)))
      Refuse("operands with different orders of axes are not supported");
    Shape sizes = LogicalShape(input);
    sizes.insert(sizes.begin(), output.info.shape.size() - sizes.size(), 1);
    Shape& shape = shapes.emplace_back();
    for (const int axis : output.axis_order) shape.push_back(sizes[axis]);
  }
  return Walk::Broadcast(shapes, output.info.shape);
}

Pooling DescribePool(const Op& op, const Call& call, const Planes& planes, Pooling::Kind kind,
                     bool rounds_up) {
  const std::array taps = call.Pair(1, 1), strides = call.Pair(2, 1, taps),
                   padding = call.Pair(3, 0, {0, 0});
  const auto axis = [&](size_t i) {
    return PoolAxis(planes.input[i], planes.output[i], taps[i], strides[i], padding[i], rounds_up);
  };
  op.program().CountWork(static_cast<double>(limits::kTapWork * op.Out().elements()) * taps[0] *
                         taps[1]);
  return {kind, op.In().type, {planes.batches, axis(0), axis(1)}, planes.channels};
}

}  // namespace bittrue::graph::executorch

namespace bittrue::graph {

OperatorTable ExecuTorchOperators() {
  OperatorTable all = executorch::PortableOperators();
  all.merge(executorch::MovingOperators());
  all.merge(executorch::CortexMOperators());
  return all;
}

}  // namespace bittrue::graph
