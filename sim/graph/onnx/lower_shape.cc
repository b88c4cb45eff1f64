// The operators that give their input another shape or order, or make a tensor from sizes.
#include <numeric>

#include "sim/graph/onnx/joining.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

void FinishAs(Node& node, const Integers& sizes) {
  node.DefineLike(CheckedShape(sizes));
  Require(node.Out().elements() == node.In().elements(), "an input of {} cannot become {}",
          ToString(node.In().shape), ToString(node.Out().shape));
  node.program().layers.back().reshapes = true;
  node.FinishWithCopy(node.InId(0));
}

Integers SizesOf(const TensorInfo& tensor) { return {tensor.shape.begin(), tensor.shape.end()}; }

void LowerIdentity(Node& node) { FinishAs(node, SizesOf(node.In())); }

// Outside training it drops nothing, and in later operator sets its mask says so.
void LowerDropout(Node& node) {
  node.Values("ratio");
  node.Values("seed");
  if (node.Has(2) && std::ranges::any_of(node.Constant(2), std::identity()))
    Refuse("the training mode is not supported");
  LowerIdentity(node);
  if (node.output_count() == 1) return;
  constexpr int kFirstWithFlags = 10, kFirstWithTrueMask = 12;
  node.program().layers.back().reshapes = false;
  node.Define(node.opset() < kFirstWithFlags ? node.In().type : kBool, node.In().shape, 1);
  Bytes fill(SizeOf(node.Out(1).type), node.opset() < kFirstWithTrueMask ? 0 : 1);
  node.Emit(Rearrangement{fill.size(), {}, node.In().elements(), fill}, {}, {node.OutId(1)});
}

void LowerReshape(Node& node) {
  Integers sizes = node.Known(1);
  const bool copies_zeros = !node.Flag("allowzero");
  for (int axis = 0; axis < std::min<int64_t>(std::ssize(sizes), node.In().rank()); ++axis) {
    if (sizes[axis] == 0 && copies_zeros) sizes[axis] = node.In().shape[axis];
  }
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    *open = node.In().elements() / std::max<int64_t>(ElementCount(CheckedShape(sizes)), 1);
  }
  FinishAs(node, sizes);
}

void LowerFlatten(Node& node) {
  const Shape& shape = node.In().shape;
  const size_t axis = node.Integer("axis", 1) == node.In().rank() ? shape.size() : node.Axis(1);
  FinishAs(node, {ElementCount(shape, 0, axis), ElementCount(shape, axis, shape.size())});
}

void LowerSqueeze(Node& node) {
  Integers sizes = SizesOf(node.In());
  const Integers axes = node.ListOrInput("axes", 1);
  for (const int64_t axis : axes) {
    int64_t& size = sizes[NormalizeAxis(axis, node.In().rank())];
    Require(std::abs(size) == 1, "axis {} of {} is not of size 1", axis, ToString(node.In().shape));
    size = -1;
  }
  std::erase(sizes, axes.empty() ? 1 : -1);
  FinishAs(node, sizes);
}

void LowerUnsqueeze(Node& node) {
  const Integers axes = node.ListOrInput("axes", 1);
  Integers sizes(node.In().rank() + axes.size(), -1);
  for (const int64_t axis : axes) {
    int64_t& size = sizes[NormalizeAxis(axis, static_cast<int>(sizes.size()))];
    Require(std::exchange(size, 1) < 0, "axis {} is named twice", axis);
  }
  auto next = node.In().shape.begin();
  for (int64_t& size : sizes) size = size < 0 ? *next++ : size;
  FinishAs(node, sizes);
}

// Sees input 0 as `parts`, and reads those axes in `order`.
void FinishPermuted(Node& node, const Shape& parts, const std::vector<int>& order) {
  const auto [extents, strides] = Permuted(parts, order);
  node.Finish(DenseCopy(SizeOf(node.In().type), extents, {0, 0, strides}), {node.InId(0)});
}

void LowerTranspose(Node& node) {
  std::vector<int> order(node.In().rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (const Integers& given = node.Values("perm").integers; !given.empty()) {
    Require(std::ranges::is_permutation(given, order), "expected an order of {} axes, found [{}]",
            order.size(), fmt::join(given, ", "));
    order.assign(given.begin(), given.end());
  }
  node.DefineLike(Permuted(node.In().shape, order).first);
  FinishPermuted(node, node.In().shape, order);
}

int BlockSize(Node& node) {
  node.RequireRank(0, 4);
  const int64_t size = node.Integer("blocksize");
  Require(size > 0 && size <= INT16_MAX, "expected a positive blocksize, found {}", size);
  return static_cast<int>(size);
}

void LowerDepthToSpace(Node& node) {
  const int block = BlockSize(node);
  const Shape& in = node.In().shape;
  const int channels = in[1] / block / block;
  Require(channels * block * block == in[1], "{} channels do not fill blocks of {}", in[1], block);
  node.DefineLike(CheckedShape({in[0], channels, int64_t{in[2]} * block, int64_t{in[3]} * block}));
  if (node.Choice("mode", {"DCR", "CRD"}) == "DCR")
    return FinishPermuted(node, {in[0], block, block, channels, in[2], in[3]}, {0, 3, 4, 1, 5, 2});
  FinishPermuted(node, {in[0], channels, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3});
}

void LowerSpaceToDepth(Node& node) {
  const int block = BlockSize(node);
  const Shape& in = node.In().shape;
  Require(in[2] % block == 0 && in[3] % block == 0, "an input of {} has no whole blocks of {}",
          ToString(in), block);
  node.DefineLike({in[0], in[1] * block * block, in[2] / block, in[3] / block});
  FinishPermuted(node, {in[0], in[1], in[2] / block, block, in[3] / block, block},
                 {0, 3, 5, 1, 2, 4});
}

void LowerExpand(Node& node) {
  const Shape shape = BroadcastShapes(node.In().shape, CheckedShape(node.Known(1)));
  node.DefineLike(shape);
  node.Finish(
      DenseCopy(SizeOf(node.In().type), shape, {0, 0, BroadcastStrides(node.In().shape, shape)}),
      {node.InId(0)});
}

void LowerTile(Node& node) {
  const Shape& shape = node.In().shape;
  const Shape repeats = CheckedShape(node.Known(1));
  Require(repeats.size() == shape.size(), "expected a count for each of {} axes", shape.size());
  Integers sizes, strides;
  Shape extents;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sizes.push_back(int64_t{shape[axis]} * repeats[axis]);
    extents.insert(extents.end(), {repeats[axis], shape[axis]});
    strides.insert(strides.end(), {0, Strides(shape)[axis]});
  }
  node.DefineLike(CheckedShape(sizes));
  node.Finish(DenseCopy(SizeOf(node.In().type), extents, {0, 0, strides}), {node.InId(0)});
}

void LowerConcat(Node& node) {
  std::vector<int> inputs(node.input_count());
  std::iota(inputs.begin(), inputs.end(), 0);
  const auto is_alike = [&](int input) {
    node.SupportSameType(node.In(input));
    return node.In(input).quantization.channels == node.In().quantization.channels;
  };
  const Shape shape = JoinedShape(node, inputs);
  std::ranges::count_if(inputs, is_alike) == node.input_count()
      ? node.DefineLike(shape)
      : node.Define(node.In().type, shape);
  const EitherOrder operands(node, inputs);
  operands.Finish(Joining(node, operands, inputs.size()));
}

void FinishWithSizes(Node& node, const Shape& shape, const Integers& sizes) {
  node.Define(kInt64, shape);
  node.FinishWithCopy(node.AddConstant(node.Out(), ToBytes(AsBytes(sizes))));
}

void LowerShape(Node& node) {
  const int64_t rank = node.In().rank();
  const auto place = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = node.Integer(name, fallback);
    return Range{0, rank}.Clamp(axis < 0 ? axis + rank : axis);
  };
  const int64_t start = place("start", 0), end = std::max(start, place("end", rank));
  FinishWithSizes(node, {static_cast<int>(end - start)},
                  {node.In().shape.begin() + start, node.In().shape.begin() + end});
}

void LowerConstantOfShape(Node& node) {
  Require(!node.Has(1) || node.In(1).elements() == 1, "expected one value to fill it with");
  node.Define(node.Has(1) ? node.In(1).type : kFloat32, CheckedShape(node.Known(0)));
  const size_t size = SizeOf(node.Out().type);
  node.Finish(
      Rearrangement{
          size, {}, node.Out().elements(), node.Has(1) ? ToBytes(node.Constant(1)) : Bytes(size)},
      {});
}

// Each value is the one before it plus the step.
void LowerRange(Node& node) {
  node.SupportTypes({kFloat32, kInt16, kInt32, kInt64});
  const ElementType type = node.In().type;
  const auto value = [&](int input) {
    node.SupportSameType(node.In(input));
    Require(node.In(input).elements() == 1, "expected one value as input {}", input);
    return LoadReal(type, node.Constant(input).data(), 0);
  };
  const double start = value(0), step = value(2), count = std::ceil((value(1) - start) / step);
  Require(std::isfinite(count), "expected a step that leads to the end, found {}", step);
  node.Define(type, CheckedShape({TruncateSaturating(count, {0, INT32_MAX})}));
  const auto fill = [=, elements = node.Out().elements()](const Operands& operands) {
    auto real = static_cast<float>(start);
    for (int64_t i = 0; i < elements; ++i, real += static_cast<float>(step)) {
      if (type == kFloat32) {
        operands.Output<float>()[i] = real;
      } else {
        StoreInteger(type, operands.outputs[0], i,
                     TruncateSaturating(start + static_cast<double>(i) * step, RangeOf(type)));
      }
    }
  };
  node.EmitKernel({fill}, {}, {node.OutId()});
}

}  // namespace

Shape JoinedShape(Node& node, const std::vector<int>& inputs) {
  Require(!inputs.empty(), "expected something to join");
  const Shape& first = node.In(inputs[0]).shape;
  const int axis = NormalizeAxis(node.Integer("axis"), static_cast<int>(first.size()));
  Integers sizes(first.begin(), first.end());
  sizes[axis] = 0;
  for (const int input : inputs) {
    Shape shape = node.In(input).shape;
    if (shape.size() == first.size()) sizes[axis] += std::exchange(shape[axis], first[axis]);
    Require(shape == first, "{} and {} cannot be joined along axis {}", ToString(first),
            ToString(node.In(input).shape), axis);
  }
  return CheckedShape(sizes);
}

Rearrangement Joining(Node& node, const EitherOrder& operands, size_t count) {
  const int axis = operands.Place(NormalizeAxis(node.Integer("axis"), node.Out().rank()));
  const Integers strides = Strides(operands.output_shape());
  Rearrangement layer{SizeOf(node.Out().type)};
  int64_t offset = 0;
  for (size_t k = 0; k < count; ++k) {
    const Shape& shape = operands.shape(k);
    layer.Add(shape, {static_cast<int>(k), 0, Strides(shape)}, {0, offset, strides});
    offset += shape[axis] * strides[axis];
  }
  return layer;
}

Lowerings ShapeLowerings() {
  return {
      {"Concat", LowerConcat},
      {"ConstantOfShape", LowerConstantOfShape},
      {"DepthToSpace", LowerDepthToSpace},
      {"Dropout", LowerDropout},
      {"Expand", LowerExpand},
      {"Flatten", LowerFlatten},
      {"Identity", LowerIdentity},
      {"Range", LowerRange},
      {"Reshape", LowerReshape},
      {"Shape", LowerShape},
      {"Size", [](Node& node) { FinishWithSizes(node, {}, {node.In().elements()}); }},
      {"SpaceToDepth", LowerSpaceToDepth},
      {"Squeeze", LowerSqueeze},
      {"Tile", LowerTile},
      {"Transpose", LowerTranspose},
      {"Unsqueeze", LowerUnsqueeze},
  };
}

}  // namespace bittrue::onnx
