// The operators that keep their input's scale: pooling, resizing, and those that move values.
#include "conformance/targets/tflite/model_builder.h"

namespace bittrue::suite {
namespace {

using graph::Options;

Shape AnyImage(ModelBuilder& s) {
  return {1, s.random().Int(3, 6), s.random().Int(3, 7), s.AnyChannels("channels")};
}

// The image is the first operand.
void Move(ModelBuilder& s, const std::string& op, const Shape& shape, std::vector<int> operands,
          const Options& options = {}) {
  const Affine affine = s.AnyAffine(8);
  operands.insert(operands.begin(), s.Input(shape, affine));
  s.Apply(op, operands, affine, options);
}

void DrawPooling(ModelBuilder& s, const std::string& op) {
  Options options{s.AnyActivation(), s.Pick("padding", {"same", "valid"}) == "valid"};
  const std::string_view window = s.Pick("window", {"2x2", "2x2", "3x3", "1x2", "4x3", "6x5"});
  const std::string_view stride = s.Pick("stride", {"1x1", "2x2", "2x2", "1x2", "3x2"});
  options.taps = {window[0] - '0', window[2] - '0'};
  options.stride = {stride[0] - '0', stride[2] - '0'};
  Shape shape = AnyImage(s);
  for (int axis = 0; axis < 2; ++axis) shape[1 + axis] += options.taps[axis] - 2;
  Move(s, op, shape, {}, options);
}

void DrawResize(ModelBuilder& s, const std::string& op) {
  const std::string_view grid = s.Pick("grid", {"plain", "corners", "half pixel"});
  const std::string_view size = s.Pick("size", {"double", "any"});
  Shape shape = AnyImage(s);
  shape[3] = shape[3] / 2 + 1;
  const int shared = grid == "corners" ? 1 : 0;
  const std::vector<int> output = size == "double"
                                      ? std::vector{2 * shape[1] - shared, 2 * shape[2] - shared}
                                      : std::vector{s.random().Int(2, 11), s.random().Int(2, 11)};
  Move(s, op, shape, {s.Integers(output)},
       {.align_corners = grid == "corners", .half_pixel_centers = grid == "half pixel"});
}

void DrawPad(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyImage(s);
  const bool mirrors = op == "MIRROR_PAD";
  const int last = !mirrors && s.Flag("pads channels") ? 8 : 6;
  std::vector<int> amounts(8);
  for (int i = 2; i < last; ++i) amounts[i] = s.random().Int(i == 3 ? 1 : 0, 2);
  const Affine affine = s.AnyAffine(8);
  std::vector<int> inputs = {s.Input(shape, affine), s.Integers(amounts, Shape{4, 2})};
  if (op == "PADV2")
    inputs.push_back(s.Constant(s.type(), {}, s.AnyValues(1, RangeOf(s.type())), {{affine}}));
  s.Apply(op, inputs, affine, {.symmetric = mirrors && s.Flag("symmetric")});
}

void DrawJoin(ModelBuilder& s, const std::string& op) {
  Shape shape = AnyImage(s);
  if (op == "PACK") shape.erase(shape.begin());
  const Options options{.axis = s.Pick("axis", {3, 3, 1, 2})};
  const Affine affine = s.AnyAffine(8);
  std::vector<int> inputs(s.Pick("inputs", {2, 3}));
  for (int& input : inputs) {
    if (op != "PACK") shape[options.axis] = s.random().Int(1, 9);
    input = s.Input(shape, affine);
  }
  s.Apply(op, inputs, affine, options);
}

void DrawSplit(ModelBuilder& s, const std::string& op) {
  Shape shape = AnyImage(s);
  graph::Operator split{op};
  split.options.axis = s.Pick("axis", {3, 3, 1, 2});
  split.outputs.resize(s.Pick("parts", {2, 3}));
  const int part = op == "SPLIT" ? s.random().Int(1, 5) : 1;
  shape[split.options.axis] = part * static_cast<int>(split.outputs.size());
  const Affine affine = s.AnyAffine(8);
  if (op == "SPLIT") split.inputs = {s.Integers({split.options.axis}, Shape{})};
  split.inputs.push_back(s.Input(shape, affine));
  for (int& output : split.outputs) output = s.Tensor(s.type(), {}, {{affine}});
  s.Apply(split);
}

void DrawSlice(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyImage(s);
  std::vector<int> begin(4), end(4), sizes(4), strides(4, 1);
  for (int axis = 0; axis < 4; ++axis) {
    begin[axis] = s.random().Int(0, shape[axis] / 3);
    end[axis] = shape[axis] - s.random().Int(0, shape[axis] / 4);
    sizes[axis] = end[axis] - begin[axis];
  }
  if (op == "SLICE") return Move(s, op, shape, {s.Integers(begin), s.Integers(sizes)});
  strides[s.random().Int(1, 2)] = s.Pick("stride", {1, 2, 3});
  Move(s, op, shape, {s.Integers(begin), s.Integers(end), s.Integers(strides)});
}

void DrawTranspose(ModelBuilder& s, const std::string& op) {
  std::vector<int> order;
  for (const char axis : s.Pick("order", {"0312", "0231", "0213", "0132"}))
    order.push_back(axis - '0');
  const Shape shape = AnyImage(s);
  Move(s, op, shape, {s.Integers(order)});
}

// Sixteen neighbours of the input end up further apart than a byte can count.
void DrawLongTranspose(ModelBuilder& s, const std::string& op) {
  std::vector<int> order;
  for (const char axis :
       s.Pick("order", {"0312", "0321", "3012", "3120", "0132", "201", "210", "10"}))
    order.push_back(axis - '0');
  Shape shape = {s.Pick("batch", {1, 2}), s.random().Int(2, 3), s.random().Int(18, 21),
                 s.Pick("channels", {17, 19, 33})};
  shape.erase(shape.begin(), shape.end() - std::ssize(order));
  Move(s, op, shape, {s.Integers(order)});
}

void DrawReshape(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyImage(s);
  Move(s, op, shape, {s.Integers({shape[2], shape[1] * shape[3]})});
}

void DrawGather(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyImage(s);
  const Options options{.axis = s.Pick("axis", {1, 2, 3})};
  std::vector<int> indices(5);
  for (int& index : indices) index = s.random().Int(0, shape[options.axis] - 1);
  Move(s, op, shape, {s.Integers(indices)}, options);
}

void DrawBlocks(ModelBuilder& s, const std::string& op) {
  const int block = s.Pick("block", {2, 3});
  Shape shape = {1, s.random().Int(2, 3), s.random().Int(2, 3), s.random().Int(1, 5)};
  if (op.starts_with("SPACE")) shape = {1, shape[1] * block, shape[2] * block, shape[3]};
  if (op.starts_with("DEPTH")) shape[3] *= block * block;
  if (op.starts_with("BATCH")) shape[0] = block * block;
  if (op.find("DEPTH") != std::string::npos) return Move(s, op, shape, {}, {.block_size = block});
  // One row and one column are padded or cropped. TFLite Micro would pad with uninitialised memory.
  const int edge = op.starts_with("SPACE") && s.runtime() != Runtime::kLite ? 0 : 1;
  if (op.starts_with("SPACE")) shape = {1, shape[1] - edge, shape[2] - edge, shape[3]};
  Move(s, op, shape, {s.Integers({block, block}), s.Integers({0, edge, edge, 0}, Shape{2, 2})});
}

}  // namespace

std::vector<Recipe> LayoutRecipes() {
  using R = Recipe;
  return {
      {"AVERAGE_POOL_2D", DrawPooling, 24},
      {"MAX_POOL_2D", DrawPooling, 12},
      {"RESIZE_BILINEAR", DrawResize, 8, R::kAll & ~R::kMicro16},
      {"RESIZE_NEAREST_NEIGHBOR", DrawResize, 6},
      {"PAD", DrawPad, 4},
      {"PADV2", DrawPad, 2},
      {"MIRROR_PAD", DrawPad, 2, R::kAll & ~R::kMicro16},
      {"CONCATENATION", DrawJoin, 6},
      {"PACK", DrawJoin, 2},
      {"SPLIT", DrawSplit, 4},
      {"UNPACK", DrawSplit, 2},
      {"SLICE", DrawSlice, 2},
      {"STRIDED_SLICE", DrawSlice, 4},
      {"TRANSPOSE", DrawTranspose, 4},
      {"TRANSPOSE", DrawLongTranspose, 8, R::kInt8, "long"},
      {"RESHAPE", DrawReshape, 2, R::kCpu},
      {"GATHER", DrawGather, 2, R::kAll & ~R::kMicro16},
      {"SPACE_TO_DEPTH", DrawBlocks, 2, R::kBytes},
      {"DEPTH_TO_SPACE", DrawBlocks, 2, R::kBytes},
      {"SPACE_TO_BATCH_ND", DrawBlocks, 2, R::kBytes},
      {"BATCH_TO_SPACE_ND", DrawBlocks, 2, R::kBytes},
  };
}

}  // namespace bittrue::suite
