// The operators that pick parts of a tensor, or put something around or into it.
#include <numeric>

#include "base/lists.h"
#include "sim/graph/onnx/node.h"

namespace bittrue::onnx {
namespace {

Integers FirstAxes(size_t count) {
  Integers axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void LowerSlice(Node& node) {
  const Integers starts = node.ListOrInput("starts", 1), ends = node.ListOrInput("ends", 2);
  Integers axes = node.ListOrInput("axes", 3);
  if (axes.empty()) axes = FirstAxes(starts.size());
  const Integers steps = node.Has(4) ? node.Known(4) : Integers(starts.size(), 1);
  Require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "expected as many ends, axes and steps as starts");
  Shape shape = node.In().shape;
  View from{0, 0, Strides(shape)};
  std::set<int> seen;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int axis = NormalizeAxis(axes[k], node.In().rank());
    Require(steps[k] != 0 && seen.insert(axis).second, "expected one step for axis {}, and not 0",
            axis);
    const int64_t size = shape[axis], step = Range{-size - 1, size + 1}.Clamp(steps[k]);
    const auto place = [&](int64_t at, Range range) {
      return range.Clamp(at < 0 ? at + size : at);
    };
    const int64_t start = place(starts[k], {0, step > 0 ? size : size - 1});
    // The runtime takes the largest integer for the far end, in either direction.
    const bool to_far_end = step < 0 && (ends[k] == INT32_MAX || ends[k] == INT64_MAX);
    const int64_t end =
        to_far_end ? -1 : place(ends[k], step > 0 ? Range{0, size} : Range{-1, size - 1});
    const int64_t distance =
        size == 0 ? 0 : std::max<int64_t>(step > 0 ? end - start : start - end, 0);
    shape[axis] = static_cast<int>(DivideUp(distance, std::abs(step)));
    from.offset += start * from.strides[axis];
    from.strides[axis] *= step;
  }
  node.DefineLike(shape);
  node.Finish(DenseCopy(SizeOf(node.In().type), shape, from), {node.InId(0)});
}

void LowerSplit(Node& node) {
  const int axis = node.Axis(0), count = node.output_count();
  const int64_t size = node.In().shape[axis];
  Integers sizes = node.ListOrInput("split", 1);
  Require(count > 0 && node.Integer("num_outputs", count) == count,
          "its outputs are not num_outputs");
  if (sizes.empty()) {
    sizes.assign(count, DivideUp<int64_t>(size, count));
    sizes.back() = size - (count - 1) * sizes[0];
  }
  Require(std::ssize(sizes) == count && std::ranges::min(sizes) >= 0 &&
              std::ranges::max(sizes) <= size &&
              std::accumulate(sizes.begin(), sizes.end(), int64_t{0}) == size,
          "an axis of {} cannot be split into {} outputs of [{}]", size, count,
          fmt::join(sizes, ", "));
  Shape shape = node.In().shape;
  View from{0, 0, Strides(shape)};
  for (int k = 0; k < count; ++k) {
    shape[axis] = static_cast<int>(sizes[k]);
    node.DefineLike(shape, k);
    node.Emit(DenseCopy(SizeOf(node.In().type), shape, from), {node.InId(0)}, {node.OutId(k)});
    from.offset += sizes[k] * from.strides[axis];
  }
}

void LowerGather(Node& node) {
  graph::RequireIndexType(node.In(1));
  const int axis = node.Axis(0);
  const Shape& input = node.In().shape;
  Shape shape(input.begin(), input.begin() + axis);
  Append(shape, node.In(1).shape);
  shape.insert(shape.end(), input.begin() + axis + 1, input.end());
  node.DefineLike(shape);
  const AxisSplit split = SplitAt(input, axis);
  node.Finish(Gathering{node.In(1).type, 1, split.outer, split.length, node.In(1).elements(),
                        split.inner * SizeOf(node.In().type), true},
              {node.InId(0), node.InId(1)});
}

void LowerGatherElements(Node& node) {
  graph::RequireIndexType(node.In(1));
  const int axis = node.Axis(0);
  const Shape &input = node.In().shape, &shape = node.In(1).shape;
  bool fits = shape.size() == input.size();
  for (int k = 0; fits && k < node.In().rank(); ++k) fits = k == axis || shape[k] <= input[k];
  Require(fits, "indices of {} do not fit an input of {}", ToString(shape), ToString(input));
  node.DefineLike(shape);
  Integers strides = Strides(input);
  const int64_t stride = std::exchange(strides[axis], 0);
  node.Finish(ElementGathering{SizeOf(node.In().type), node.In(1).type, Walk(shape, {strides}),
                               input[axis], stride},
              {node.InId(0), node.InId(1)});
}

// Also gives the shape of all the slices that input 1 names.
std::pair<SliceIndices, Shape> SlicesOf(const Node& node) {
  graph::RequireIndexType(node.In(1));
  const Shape& input = node.In().shape;
  Shape shape = node.In(1).shape;
  Require(!shape.empty() && shape.back() <= node.In().rank(),
          "indices of {} do not fit an input of {}", ToString(shape), ToString(input));
  const int depth = shape.back();
  shape.pop_back();
  SliceIndices indices{node.In(1).type,
                       ElementCount(shape),
                       {input.begin(), input.begin() + depth},
                       ElementCount(input, depth, input.size()),
                       true};
  shape.insert(shape.end(), input.begin() + depth, input.end());
  return {indices, shape};
}

void LowerGatherNd(Node& node) {
  if (node.Flag("batch_dims")) Refuse("batch_dims is not supported");
  const auto [indices, shape] = SlicesOf(node);
  node.DefineLike(shape);
  node.Finish(GatheringNd{SizeOf(node.In().type), indices}, {node.InId(0), node.InId(1)});
}

void LowerScatterNd(Node& node) {
  node.RequireInputCount(3, 3);
  node.Choice("reduction", {"none"});
  node.SupportSameType(node.In(2));
  const auto [indices, shape] = SlicesOf(node);
  Require(shape == node.In(2).shape, "expected updates of {}, found {}", ToString(shape),
          ToString(node.In(2).shape));
  node.Define(node.In().type, node.In().shape);
  node.Finish(SliceReplacement{SizeOf(node.In().type), indices}, node.InIds());
}

int64_t Wrapped(int64_t at, int64_t size) { return (at % size + size) % size; }

int PaddedSource(std::string_view mode, int64_t at, int64_t size) {
  if (mode == "edge" || size == 1) return static_cast<int>(Range{0, size - 1}.Clamp(at));
  if (mode == "wrap") return static_cast<int>(Wrapped(at, size));
  return static_cast<int>(size - 1 - std::abs(size - 1 - Wrapped(at, 2 * size - 2)));
}

// A negative margin cuts, before anything is added.
void LowerPad(Node& node) {
  const TensorInfo& input = node.In();
  const std::string_view mode = node.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Integers pads = node.ListOrInput("pads", 1),
                 axes = node.Has(3) ? node.Known(3) : FirstAxes(input.rank());
  Require(pads.size() == 2 * axes.size(), "expected {} margins, found {}", 2 * axes.size(),
          pads.size());
  Integers before(input.rank()), after(input.rank()), sizes;
  for (size_t k = 0; k < axes.size(); ++k) {
    const int axis = NormalizeAxis(axes[k], input.rank());
    before[axis] = RangeOf(ElementType::kInt32).Clamp(pads[k]);
    after[axis] = RangeOf(ElementType::kInt32).Clamp(pads[k + axes.size()]);
  }
  Shape kept;
  for (int axis = 0; axis < input.rank(); ++axis) {
    sizes.push_back(before[axis] + input.shape[axis] + after[axis]);
    const int64_t left =
        input.shape[axis] + std::min<int64_t>(before[axis], 0) + std::min<int64_t>(after[axis], 0);
    if (left <= 0) Refuse("padding that keeps nothing of an axis is not supported");
    kept.push_back(static_cast<int>(left));
  }
  node.DefineLike(CheckedShape(sizes));
  const size_t size = SizeOf(input.type);
  const std::vector<float> value = {node.Real("value", 0)};
  if (mode != "constant") {
    AxisMapping layer{size, input.shape, std::vector<std::vector<int>>(input.rank())};
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t cut = std::max<int64_t>(-before[axis], 0), added = before[axis] + cut;
      for (int64_t i = 0; i < sizes[axis]; ++i)
        layer.sources[axis].push_back(static_cast<int>(cut) +
                                      PaddedSource(mode, i - added, kept[axis]));
    }
    return node.Finish(layer, {node.InId(0)});
  }
  Rearrangement layer{size, {}, node.Out().elements(), ToBytes(AsBytes(value))};
  layer.fill.resize(size);
  if (node.Has(2) && node.In(2).elements() > 0) {
    node.SupportSameType(node.In(2));
    layer.fill_input = 2;
  }
  View from{0, 0, Strides(input.shape)}, to{0, 0, Strides(node.Out().shape)};
  for (int axis = 0; axis < input.rank(); ++axis) {
    View& side = before[axis] < 0 ? from : to;
    side.offset += std::abs(before[axis]) * side.strides[axis];
  }
  layer.Add(kept, from, to);
  node.Finish(layer, node.InIds());
}

void LowerTriangle(Node& node) {
  node.SupportFilled(0, 2);
  const Shape& shape = node.In().shape;
  const Shape matrix(shape.end() - 2, shape.end());
  const Integers diagonal = node.Has(1) ? node.Known(1) : Integers(1);
  Require(diagonal.size() == 1, "expected one diagonal, found {}", diagonal.size());
  const bool upper = node.Flag("upper", true);
  Bytes keeps(ElementCount(matrix));
  for (int64_t i = 0; i < std::ssize(keeps); ++i) {
    const int64_t distance = i % matrix[1] - i / matrix[1];
    keeps[i] = (upper ? distance >= diagonal[0] : distance <= diagonal[0]) ? 1 : 0;
  }
  const ElementType type = node.In().type;
  node.Define(type, shape);
  node.Finish(Selection{SizeOf(type), Walk::Broadcast({matrix, shape, {}}, shape)},
              {node.AddConstant({"", ElementType::kBool, matrix}, std::move(keeps)), node.InId(0),
               node.AddConstant({"", type}, Bytes(SizeOf(type)))});
}

}  // namespace

Lowerings IndexingLowerings() {
  return {
      {"Gather", LowerGather},       {"GatherElements", LowerGatherElements},
      {"GatherND", LowerGatherNd},   {"Pad", LowerPad},
      {"ScatterND", LowerScatterNd}, {"Slice", LowerSlice},
      {"Split", LowerSplit},         {"Trilu", LowerTriangle},
  };
}

}  // namespace bittrue::onnx
