// The operators that fold or rank the values along some axes.
#include "sim/graph/onnx/node.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

// after(fold of before(x)), where the two are for float32 alone.
struct Folding {
  Reduction::Kind kind;
  float (*before)(float) = nullptr;
  float (*after)(float) = nullptr;
};

// `kept` is the input's shape, with 1 along each axis that is folded.
void FinishFolded(Node& node, const Shape& kept, const Shape& output, Folding folding) {
  using enum Reduction::Kind;
  const TensorInfo& input = node.In();
  node.SupportFilled(0, 0);
  if (folding.before != nullptr) node.SupportTypes({kFloat32});
  const bool picks = folding.kind == kMinimum || folding.kind == kMaximum;
  picks ? node.DefineLike(output) : node.Define(input.type, output);
  const int64_t outputs = ElementCount(kept), terms = input.elements() / outputs;
  TensorId values = node.InId(0);
  if (folding.before != nullptr)
    values = node.Step(FloatMap{input.elements(), folding.before}, {values}, kFloat32, input.shape);
  const Reduction layer{
      folding.kind, input.type, {Walk::Broadcast({kept}, input.shape), outputs, terms}};
  if (folding.after == nullptr) {
    node.Finish(layer, {values});
  } else {
    node.Finish(FloatMap{outputs, folding.after}, {node.Step(layer, {values}, kFloat32, kept)});
  }
  if (picks) return node.NoteSignOfZero();
  if (input.type == kFloat32)
    node.NoteInexact(folding.kind == kProduct ? FloatError::kProduct : FloatError::kSum, terms);
  if (input.type == kFloat32 && folding.kind != kProduct && folding.before == nullptr)
    node.NoteCancellation(
        [gain = folding.kind == kSum ? terms : 1](const Session&) { return std::sqrt(gain) * 4; });
}

// The input's shape with 1 along the axes, and the output's.
std::pair<Shape, Shape> ReducedShapes(Node& node) {
  const Integers axes = node.ListOrInput("axes", 1);
  const bool folds_all = !node.Flag("noop_with_empty_axes") && axes.empty(),
             keeps_axes = node.Flag("keepdims", true);
  std::vector<bool> folded(node.In().rank(), folds_all);
  for (const int64_t axis : axes) folded[NormalizeAxis(axis, node.In().rank())] = true;
  Shape kept, output;
  for (size_t axis = 0; axis < folded.size(); ++axis) {
    kept.push_back(folded[axis] ? 1 : node.In().shape[axis]);
    if (keeps_axes || !folded[axis]) output.push_back(kept.back());
  }
  return {kept, output};
}

void LowerReduction(Node& node, Folding folding) {
  const auto [kept, output] = ReducedShapes(node);
  FinishFolded(node, kept, output, folding);
}

// The largest value is taken out first, so that no power overflows.
void LowerLogSumExp(Node& node) {
  node.SupportTypes({kFloat32});
  node.SupportFilled(0, 0);
  const auto [kept, output] = ReducedShapes(node);
  node.Define(kFloat32, output);
  const Shape& shape = node.In().shape;
  const int64_t outputs = ElementCount(kept), count = node.In().elements();
  const ReductionGeometry geometry{Walk::Broadcast({kept}, shape), outputs, count / outputs};
  const TensorId largest = node.Step(Reduction{Reduction::Kind::kMaximum, kFloat32, geometry},
                                     {node.InId(0)}, kFloat32, kept);
  TensorId result = node.Combined(PlainBinary::Kind::kSubtract, node.InId(0), shape, largest, kept);
  result = node.Step(FloatMap{count, expf}, {result}, kFloat32, shape);
  result =
      node.Step(Reduction{Reduction::Kind::kSum, kFloat32, geometry}, {result}, kFloat32, kept);
  result = node.Step(FloatMap{outputs, logf}, {result}, kFloat32, kept);
  node.FinishWithCopy(node.Combined(PlainBinary::Kind::kAdd, result, kept, largest, kept));
  node.NoteInexact(FloatError::kSum, geometry.terms);
}

void LowerGlobalPool(Node& node, Reduction::Kind kind) {
  node.SupportFilled(0, 3);
  node.SupportTypes({kFloat32});
  Shape kept = node.In().shape;
  std::fill(kept.begin() + 2, kept.end(), 1);
  FinishFolded(node, kept, kept, {kind});
}

void LowerArgExtreme(Node& node, bool largest) {
  node.SupportFilled(0, 1);
  const TensorInfo& input = node.In();
  const int axis = node.Axis(0);
  Shape shape = input.shape;
  shape[axis] = 1;
  if (!node.Flag("keepdims", true)) shape.erase(shape.begin() + axis);
  node.Define(kInt64, shape);
  const AxisSplit split = SplitAt(input.shape, axis);
  const ArgExtreme layer{largest, input.type, kInt64, split};
  if (!node.Flag("select_last_index")) return node.Finish(layer, {node.InId(0)});
  // The last is the first from the other end.
  View backwards{0, (split.length - 1) * split.inner, Strides(input.shape)};
  backwards.strides[axis] = -split.inner;
  const TensorId reversed = node.Step(DenseCopy(SizeOf(input.type), input.shape, backwards),
                                      {node.InId(0)}, input.type, input.shape);
  node.Finish(
      IntegerMap{kInt64, node.Out().elements(), [=](int64_t i) { return split.length - 1 - i; }},
      {node.Step(layer, {reversed}, kInt64, shape)});
}

void LowerTopK(Node& node) {
  node.SupportFilled(0, 1);
  const int axis = node.Axis(-1);
  const Integers count = node.ListOrInput("k", 1);
  Shape shape = node.In().shape;
  Require(count.size() == 1 && count[0] >= 0 && count[0] <= shape[axis],
          "expected a count up to {}, found [{}]", shape[axis], fmt::join(count, ", "));
  if (!node.Flag("sorted", true)) Refuse("the order of an unsorted result is not defined");
  shape[axis] = static_cast<int>(count[0]);
  node.DefineLike(shape);
  node.Define(kInt64, shape, 1);
  node.Emit(
      Ranking{node.Flag("largest", true), node.In().type, SplitAt(node.In().shape, axis), count[0]},
      {node.InId(0)}, {node.OutId(), node.OutId(1)});
}

void LowerCumulativeSum(Node& node) {
  const TensorInfo& input = node.In();
  const AxisSplit split = SplitAt(input.shape, node.KnownAxis(1, input.rank()));
  node.Define(input.type, input.shape);
  node.Finish(CumulativeSum{input.type, split, node.Flag("exclusive"), node.Flag("reverse")},
              {node.InId(0)});
  if (input.type == kFloat32) node.NoteInexact(FloatError::kSum, split.length);
}

}  // namespace

Lowerings ReductionLowerings() {
  using enum Reduction::Kind;
  const auto reduce = [](Folding folding) {
    return [=](Node& node) { LowerReduction(node, folding); };
  };
  const auto square = [](float x) { return x * x; };
  return {
      {"ArgMax", [](Node& node) { LowerArgExtreme(node, true); }},
      {"ArgMin", [](Node& node) { LowerArgExtreme(node, false); }},
      {"CumSum", LowerCumulativeSum},
      {"GlobalAveragePool", [](Node& node) { LowerGlobalPool(node, kMean); }},
      {"GlobalMaxPool", [](Node& node) { LowerGlobalPool(node, kMaximum); }},
      {"ReduceL1", reduce({kSum, fabsf})},
      {"ReduceL2", reduce({kSum, square, sqrtf})},
      {"ReduceLogSum", reduce({kSum, [](float x) { return x; }, logf})},
      {"ReduceLogSumExp", LowerLogSumExp},
      {"ReduceMax", reduce({kMaximum})},
      {"ReduceMean", reduce({kMean})},
      {"ReduceMin", reduce({kMinimum})},
      {"ReduceProd", reduce({kProduct})},
      {"ReduceSum", reduce({kSum})},
      {"ReduceSumSquare", reduce({kSum, square})},
      {"TopK", LowerTopK},
  };
}

}  // namespace bittrue::onnx
