// The kernels that only move values, and the runtime's own copies.
#include <algorithm>
#include <numeric>

#include "base/lists.h"
#include "formats/executorch/reader.h"
#include "sim/graph/executorch/call.h"

namespace bittrue::graph::executorch {
namespace {

namespace format = bittrue::executorch;

void EmitSameBytes(Op& op) {
  // TOSA's int8 also stands for uint8.
  if (op.name() != format::kView) op.SupportSameType(op.Out());
  Require(op.In().bytes() == op.Out().bytes(), "{} cannot be viewed as {}", Describe(op.In()),
          Describe(op.Out()));
  op.SetShape(op.Out().shape);
  op.program().layers.back().reshapes = true;
  op.EmitKernel(ReferenceKernel(PlainCopy(op.Out().bytes())), {op.InId(0)}, {op.OutId()});
}

void LowerReshaping(Op& op, std::string_view signature) {
  const Call call(op, signature);
  SupportContiguous(op);
  EmitSameBytes(op);
}

void LowerAlias(Op& op, std::string_view signature) {
  const Call call(op, signature);
  if (!LiesAs(StoredOutput(op), call.Stored(0).axis_order))
    Refuse("an output with another order of axes than the input is not supported");
  EmitSameBytes(op);
}

// The output has these logical sizes, and its elements lie in the input with these strides.
void EmitStrided(Op& op, const Shape& sizes, const Integers& strides, int64_t offset = 0) {
  op.SupportSameType(op.Out());
  SetLogicalShape(op, sizes);
  const Integers in_order =
      Mapped(StoredOutput(op).axis_order, [&](int axis) { return strides[axis]; });
  op.Emit(DenseCopy(SizeOf(op.In().type), op.Out().shape, {0, offset, in_order}));
}

void LowerReordering(Op& op) {
  const Call call(op, "TiI?");
  if (op.In().type == op.Out().type)
    return EmitStrided(op, LogicalShape(call.Stored(0)), LogicalStrides(call.Stored(0)));
  KeepLayout(op);
  op.Emit(Cast{op.In().type, op.Out().type, op.In().elements()});
}

std::vector<int> CheckedOrder(const Integers& listed, int rank) {
  std::vector<int> order = Mapped(listed, [&](int64_t axis) { return NormalizeAxis(axis, rank); });
  std::vector<int> all(rank);
  std::iota(all.begin(), all.end(), 0);
  Require(std::ranges::is_permutation(order, all), "expected an order of {} axes", rank);
  return order;
}

void EmitPermuted(Op& op, const Integers& listed) {
  SupportContiguous(op);
  const auto [sizes, strides] =
      Permuted(LogicalShape(*op.InValue(0).stored), CheckedOrder(listed, op.In().rank()));
  EmitStrided(op, sizes, strides);
}

// Its kernel takes both tensors for contiguous.
void LowerBytePermutation(Op& op) {
  const Call call(op, "TI");
  const auto [sizes, strides] =
      Permuted(LogicalShape(call.Stored(0)), CheckedOrder(call.List(1), op.In().rank()));
  op.SupportTypes({ElementType::kInt8});
  op.SupportSameType(op.Out());
  SetLogicalShape(op, sizes);
  op.Emit(DenseCopy(1, sizes, {0, 0, strides}));
  if (!LiesAs(call.Stored(0)) || !LiesAs(StoredOutput(op)))
    op.NoteDefect("its kernel ignores that its operands are channels-last");
}

void LowerSwap(Op& op) {
  const Call call(op, "Tii");
  const int rank = op.In().rank();
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[NormalizeAxis(call.Integer(1), rank)],
            order[NormalizeAxis(call.Integer(2), rank)]);
  EmitPermuted(op, order);
}

void LowerSlice(Op& op) {
  const Call call(op, "Tii?i?i");
  SupportContiguous(op);
  Shape shape = LogicalShape(call.Stored(0));
  Integers strides = Strides(shape);
  const int axis = NormalizeAxis(call.Integer(1), op.In().rank());
  const auto bound = [&](int k, int64_t fallback) {
    const int64_t at = call.Has(k) ? call.Integer(k) : fallback;
    return std::clamp<int64_t>(at < 0 ? at + shape[axis] : at, 0, shape[axis]);
  };
  const int64_t first = bound(2, 0), end = bound(3, shape[axis]);
  const int64_t step = call.Integer(4, {1, INT32_MAX}), offset = first * strides[axis];
  shape[axis] = static_cast<int>(DivideUp(std::max<int64_t>(end - first, 0), step));
  strides[axis] *= step;
  EmitStrided(op, shape, strides, offset);
}

void LowerSelect(Op& op) {
  const Call call(op, "Tii");
  SupportContiguous(op);
  Shape shape = LogicalShape(call.Stored(0));
  Integers strides = Strides(shape);
  const int axis = NormalizeAxis(call.Integer(1), op.In().rank());
  const int index = call.Integer(2, {-shape[axis], shape[axis] - 1});
  const int64_t offset = (index < 0 ? index + shape[axis] : index) * strides[axis];
  shape.erase(shape.begin() + axis);
  strides.erase(strides.begin() + axis);
  EmitStrided(op, shape, strides, offset);
}

void LowerExpand(Op& op) {
  const Call call(op, "TIi");
  SupportContiguous(op);
  const Shape from = LogicalShape(call.Stored(0)), to = LogicalShape(StoredOutput(op));
  EmitStrided(op, BroadcastShapes(from, to), BroadcastStrides(from, to));
}

void LowerJoin(Op& op) {
  const Call call(op, "Li");
  SupportContiguous(op);
  const Shape whole = LogicalShape(StoredOutput(op));
  const int axis = NormalizeAxis(call.Integer(1), op.Out().rank());
  Rearrangement layer{SizeOf(op.Out().type)};
  int64_t joined = 0;
  for (int k = 0; k < op.input_count(); ++k) {
    op.SupportType(op.In(k), op.Out().type);
    const Shape part = LogicalShape(*op.InValue(k).stored);
    if (op.In(k).elements() == 0) continue;
    Shape aligned = part;
    if (part.size() == whole.size()) aligned[axis] = whole[axis];
    Require(aligned == whole, "input {} ({}) is no part of {}", k, ToString(part), ToString(whole));
    layer.Add(part, {k, 0, Strides(part)}, {0, joined * Strides(whole)[axis], Strides(whole)});
    joined += part[axis];
  }
  Require(joined == whole[axis], "its inputs do not add up to {}", ToString(whole));
  SetLogicalShape(op, whole);
  op.Emit(std::move(layer));
}

// Its margins are in the order of memory, for four axes.
void LowerPadding(Op& op) {
  const Call call(op, "TIIi");
  op.SupportTypes({ElementType::kInt8});
  op.SupportSameType(op.Out());
  Shape inner = op.In().shape;
  Require(inner.size() <= 4 && call.List(1).size() == 4 && call.List(2).size() == 4,
          "expected up to four axes, and margins for four");
  inner.insert(inner.begin(), 4 - inner.size(), 1);
  const Shape before = CheckedShape(call.List(1)), after = CheckedShape(call.List(2));
  Integers sizes;
  for (size_t i = 0; i < 4; ++i) sizes.push_back(int64_t{inner[i]} + before[i] + after[i]);
  const Shape padded = CheckedShape(sizes);
  View to{0, 0, Strides(padded)};
  for (size_t i = 0; i < 4; ++i) to.offset += before[i] * to.strides[i];
  Require(ElementCount(padded) == op.Out().elements(), "its margins give {}, but its output is {}",
          ToString(padded), ToString(op.Out().shape));
  op.SetShape(op.Out().shape);
  Rearrangement layer{.fill_count = op.Out().elements(),
                      .fill = {static_cast<uint8_t>(call.Integer(3, RangeOf(ElementType::kInt8)))}};
  layer.Add(inner, {0, 0, Strides(inner)}, to);
  op.Emit(std::move(layer));
}

void LowerStateUpdate(Op& op) {
  const Call call(op, "TTiT");
  if (!LiesAs(call.Stored(1), call.Stored(0).axis_order))
    Refuse("state is supported with the order of axes of its new value only");
  op.EmitCopy(op.InId(1), op.InId(0));
  if (call.Stored(0).data.empty()) {
    op.Qualify(Basis::kAssumed,
               "the file has no first value for its state, which is taken to start at 0. A device "
               "starts with whatever its planned memory holds");
  }
}

// `image` is NHWC.
void LowerTurn(Op& op, bool to_nhwc) {
  const Shape& image = (to_nhwc ? op.Out() : op.In()).shape;
  const int pixels = image[1] * image[2], channels = image[3];
  const int rows = to_nhwc ? pixels : channels, columns = to_nhwc ? channels : pixels;
  op.SetShape(op.Out().shape);
  op.Emit(DenseCopy(SizeOf(op.In().type), {rows, columns}, {0, 0, {1, rows}}));
}

void LowerDropPadding(Op& op) {
  const int length = op.In().shape.back();
  const auto rows = static_cast<int>(op.In().elements() / length);
  op.SetShape(op.Out().shape);
  op.Emit(DenseCopy(SizeOf(op.In().type), {rows, static_cast<int>(op.Out().elements() / rows)},
                    {0, 0, {length, 1}}));
}

// Zeros stand in for what a device never computes.
void LowerUnwritten(Op& op) {
  const std::vector<Argument>& texts = op.options().arguments;
  op.program().hazards.push_back(
      {.kind = texts[0].text,
       .message = texts[1].text,
       .advice = "The runtime fails on this call, or leaves an output unwritten. Vela drops an "
                 "output that is transposed, if later layers transpose it back. Export the model "
                 "channels-last, or with another output."});
  for (int k = 0; k < op.output_count(); ++k) {
    op.SetShape(op.Out(k).shape, k);
    op.Emit(Rearrangement{.fill_count = static_cast<int64_t>(op.Out(k).bytes()), .fill = {0}}, {},
            {op.OutId(k)});
  }
}

}  // namespace

OperatorTable MovingOperators() {
  const auto reshape = [](const char* signature) {
    return [signature](Op& op) { LowerReshaping(op, signature); };
  };
  const auto alias = [](const char* signature) {
    return [signature](Op& op) { LowerAlias(op, signature); };
  };
  return {
      {"aten::alias_copy", alias("T")},
      {"aten::cat", LowerJoin},
      {"aten::clone", alias("Ti?")},
      {"aten::copy_", LowerStateUpdate},
      {"aten::expand_copy", LowerExpand},
      {"aten::permute_copy", [](Op& op) { EmitPermuted(op, Call(op, "TI").List(1)); }},
      {"aten::select_copy", LowerSelect},
      {"aten::slice_copy", LowerSlice},
      {"aten::squeeze_copy", reshape("Ti|TI")},
      {"aten::transpose_copy", LowerSwap},
      {"aten::unsqueeze_copy", reshape("Ti")},
      {"aten::view_copy", reshape("TI")},
      {"cortex_m::pad", LowerPadding},
      {"cortex_m::transpose", LowerBytePermutation},
      {"dim_order_ops::_clone_dim_order", LowerReordering},
      {"dim_order_ops::_to_dim_order_copy", LowerReordering},
      {"executorch_prim::et_view", reshape("TI")},
      {std::string(format::kCopyIn), EmitSameBytes},
      {std::string(format::kDropPadding), LowerDropPadding},
      {std::string(format::kToNchw), [](Op& op) { LowerTurn(op, false); }},
      {std::string(format::kToNhwc), [](Op& op) { LowerTurn(op, true); }},
      {std::string(format::kUnwritten), LowerUnwritten},
      {std::string(format::kView), EmitSameBytes},
  };
}

}  // namespace bittrue::graph::executorch
