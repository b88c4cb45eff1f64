// The operators that sum products, and small networks of them.
#include <algorithm>
#include <cmath>

#include "conformance/targets/tflite/weighted_layer.h"

namespace bittrue::suite {
namespace {

using enum ElementType;
using graph::Options;

void DrawConvolution(ModelBuilder& s, const std::string& op) {
  Options options{s.AnyActivation(), s.Pick("padding", {"same", "same", "valid"}) == "valid"};
  const std::string_view kernel =
      s.Pick("kernel", {"1x1", "1x1", "3x3", "3x3", "3x3", "2x2", "1x4", "5x1", "2x3", "5x5"});
  const std::array taps = {kernel[0] - '0', kernel[2] - '0'};
  const std::string_view stride =
      s.Pick("stride", {"1x1", "1x1", "1x1", "2x2", "2x2", "1x2", "3x1", "2x3"});
  const std::string_view dilation = s.Pick("dilation", {"1x1", "1x1", "1x1", "2x2", "1x3", "2x1"});
  const bool depthwise = op == "DEPTHWISE_CONV_2D";
  const int inputs = s.AnyChannels("input channels");
  Shape shape = {s.Pick("batch", {1, 1, 1, 1, 2}), 0, 0, inputs};
  for (int axis = 0; axis < 2; ++axis) {
    options.stride[axis] = stride[2 * axis] - '0';
    options.dilation[axis] = dilation[2 * axis] - '0';
    const int span = (taps[axis] - 1) * options.dilation[axis] + 1;
    shape[1 + axis] = s.random().Int(3, 7) + (options.valid_padding ? span - 1 : span / 2);
  }
  const int outputs = depthwise ? inputs * s.Pick("depth multiplier", {1, 1, 1, 1, 2, 3})
                                : s.AnyChannels("output channels");
  const WeightedForm form{
      op, s.Input(shape, s.AnyAffine(4)),
      depthwise ? Shape{1, taps[0], taps[1], outputs} : Shape{outputs, taps[0], taps[1], inputs},
      options};
  Weighted(s, form, AnyStyle(s, form));
}

void DrawTransposed(ModelBuilder& s, const std::string& op) {
  WeightedForm form{op};
  form.options.valid_padding = s.Pick("padding", {"same", "valid"}) == "valid";
  form.options.stride = {s.Pick("stride y", {1, 2, 2}), s.Pick("stride x", {1, 2, 2})};
  form.weights = {s.AnyChannels("output channels"), s.Pick("height", {2, 3, 4}),
                  s.Pick("width", {2, 3, 4}), s.AnyChannels("input channels")};
  const Shape shape = {1, s.random().Int(2, 4), s.random().Int(2, 5), form.weights[3]};
  form.output = {1, 0, 0, form.weights[0]};
  for (int axis = 1; axis <= 2; ++axis) {
    const int stride = form.options.stride[axis - 1];
    form.output[axis] =
        shape[axis] * stride + (form.options.valid_padding ? form.weights[axis] - stride : 0);
  }
  form.input = s.Input(shape, s.AnyAffine(4));
  Weighted(s, form, AnyStyle(s, form));
}

void DrawFullyConnected(ModelBuilder& s, const std::string& op) {
  WeightedForm form{op};
  form.options.activation = s.AnyActivation();
  form.weights = {s.AnyChannels("outputs"),
                  s.Pick("inputs", {1, 3, 8, 15, 17, 33, 64, 127, 250, 517})};
  const int rows = s.Pick("rows", {1, 1, 2, 3, 5, 9});
  form.has_bias = s.Pick("has bias", {"yes", "yes", "yes", "no"}) == "yes";
  form.input = s.Input({rows, form.weights[1]}, s.AnyAffine(4));
  WeightStyle style = AnyStyle(s, form);
  style.narrow_bias = style.narrow_bias && form.has_bias;
  Weighted(s, form, style);
}

void DrawMatrixProduct(ModelBuilder& s, const std::string& op) {
  Options options{.transpose_left = s.Flag("adjoint x"), .transpose_right = s.Flag("adjoint y")};
  const int depth = s.Pick("depth", {1, 3, 8, 17, 40});
  Shape left = {s.Pick("batch", {1, 2}), s.random().Int(2, 7), depth};
  Shape right = {s.random().Int(1, left[0]), depth, s.AnyChannels("columns")};
  if (options.transpose_left) std::swap(left[1], left[2]);
  if (options.transpose_right) std::swap(right[1], right[2]);
  const std::vector<int> inputs = {s.Input(left, s.AnyAffine(2)), s.Input(right, s.AnyAffine(2))};
  s.Apply(op, inputs, s.AnyAffine(5 * std::sqrt(depth)), options);
}

int SymmetricConstant(ModelBuilder& s, ElementType type, const Shape& shape, int64_t top,
                      double reach) {
  const Affine affine{s.Scale(reach / static_cast<double>(top))};
  return s.Constant(type, shape, s.AnyValues(ElementCount(shape), {-top, top}), {{affine}});
}

int Bias(ModelBuilder& s, int count, float scale) {
  const int64_t top = std::llround(0.5 / scale);
  return s.Constant(s.type() == kInt16 ? kInt64 : kInt32, {count}, s.AnyValues(count, {-top, top}),
                    {{{scale}}});
}

int Variable(ModelBuilder& s, ElementType type, const Shape& shape, Affine affine) {
  const int tensor = s.Tensor(type, shape, {{affine}});
  s.graph().tensors[tensor].is_variable = true;
  return tensor;
}

// The largest real value that a row of the weights makes of the input.
double LargestProduct(ModelBuilder& s, int input, int weights) {
  const ByteSpan values = s.graph().tensors[weights].data;
  const size_t depth = s.info(weights).shape[1];
  int64_t largest = 0, sum = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    sum = (i % depth == 0 ? 0 : sum) + std::abs(LoadInteger(kInt8, values.data(), i));
    largest = std::max(largest, sum);
  }
  largest *= 128 + std::abs(s.affine(input).zero_point);
  return static_cast<double>(largest) * s.affine(input).scale * s.affine(weights).scale;
}

// Only some cases fill the state, so that a kernel which wraps there is not blamed for the others.
void DrawNarrowSvdf(ModelBuilder& s, const std::string& op) {
  const Options options{.activation = graph::Activation::kRelu, .rank = s.Pick("rank", {1, 2})};
  const int batch = s.Pick("batch", {1, 2});
  const int depth = s.Pick("inputs", {3, 4, 7, 17});
  const int units = s.AnyChannels("units");
  const int memory = s.Pick("memory", {3, 4, 5, 8});
  const int filters = units * options.rank;
  const int input = s.Input({batch, depth}, s.AnyAffine(2));
  const int features = SymmetricConstant(s, kInt8, {filters, depth}, 127, 1.5 / std::sqrt(depth));
  const int time = SymmetricConstant(s, kInt8, {filters, memory}, 127, 0.5);
  const bool saturates = s.Pick("state", {"roomy", "roomy", "roomy", "saturating"}) != "roomy";
  // Scale() may give as little as 0.6 of what it is asked for.
  const double reach = LargestProduct(s, input, features) * (saturates ? 0.2 : 1.7);
  const int state = Variable(s, kInt8, {batch, memory * filters}, {s.Scale(reach / 127)});
  const int bias = Bias(s, units, s.affine(state).scale * s.affine(time).scale);
  s.Apply(op, {input, features, time, bias, state}, s.AnyAffine(2), options);
}

void DrawSvdf(ModelBuilder& s, const std::string& op) {
  const Options options{.activation = graph::Activation::kRelu, .rank = s.Pick("rank", {1, 2})};
  const int batch = s.Pick("batch", {1, 2});
  const int depth = s.AnyChannels("inputs");
  const int units = s.AnyChannels("units");
  const int memory = s.Pick("memory", {2, 3, 5});
  const int filters = units * options.rank;
  const int input = s.Input({batch, depth}, s.AnyAffine(2));
  const int features = SymmetricConstant(s, kInt8, {filters, depth}, 127, 1.5 / std::sqrt(depth));
  // Products of two whole int16 ranges would overflow sums of 32 bits.
  const int time = SymmetricConstant(s, kInt16, {filters, memory}, 2000, 0.5);
  const int state = Variable(s, kInt16, {batch, memory * filters}, {s.Scale(4.0 / 32768)});
  const int bias = Bias(s, units, s.affine(state).scale * s.affine(time).scale);
  s.Apply(op, {input, features, time, bias, state}, s.AnyAffine(1.5), options);
}

void DrawLstm(ModelBuilder& s, const std::string& op) {
  graph::Operator lstm{op};
  lstm.options.activation = graph::Activation::kTanh;
  lstm.options.time_major = s.Flag("time major");
  lstm.options.cell_clip = s.Flag("clips") ? 0.75F : 10;
  const int batch = s.Pick("batch", {1, 2});
  const int steps = s.Pick("steps", {1, 3, 6});
  const int depth = s.AnyChannels("inputs");
  const int cells = s.AnyChannels("cells") + 3;
  const Shape shape =
      lstm.options.time_major ? Shape{steps, batch, depth} : Shape{batch, steps, depth};
  const Affine output{s.Scale(1 / HalfRange(s.type())),
                      s.type() == kInt8 ? s.random().Int(-20, 20) : 0};
  lstm.inputs.resize(24, -1);
  lstm.inputs[0] = s.Input(shape, s.AnyAffine(2));
  for (int gate = 0; gate < 4; ++gate) {
    const int weights = SymmetricConstant(s, kInt8, {cells, depth}, 127, 1.5 / std::sqrt(depth));
    lstm.inputs[1 + gate] = weights;
    lstm.inputs[5 + gate] = SymmetricConstant(s, kInt8, {cells, cells}, 127, 2 / std::sqrt(cells));
    lstm.inputs[12 + gate] =
        Bias(s, cells, s.affine(lstm.inputs[0]).scale * s.affine(weights).scale);
    lstm.intermediates.push_back(s.Tensor(kInt16, {0}, {{{0x1p-12F}}}));
  }
  lstm.intermediates.push_back(s.Tensor(s.type(), {0}, {{output}}));
  lstm.inputs[18] = Variable(s, s.type(), {batch, cells}, output);
  lstm.inputs[19] = Variable(s, kInt16, {batch, cells}, {0x1p-12F});
  lstm.outputs = {s.Tensor(s.type(), {}, {{output}})};
  s.Apply(lstm);
}

// A residual block on an image, so that layers hand tensors to each other through the arena.
void DrawNetwork(ModelBuilder& s, const std::string& /*op*/) {
  const WeightStyle style{.per_channel = s.type() != kUint8};
  const int side = s.Pick("side", {8, 11, 14});
  const int width = s.Pick("channels", {8, 12, 19});
  const Options linear{.stride = {1, 1}};
  const Options clamped{.activation = graph::Activation::kRelu6, .stride = {1, 1}};
  const int image = s.Input({1, side, side + 1, 3}, s.AnyAffine(1));
  const int stem = Weighted(s, {"CONV_2D", image, {width, 3, 3, 3}, {.stride = {2, 2}}}, style);
  int x = Weighted(s, {"CONV_2D", stem, {2 * width, 1, 1, width}, clamped}, style);
  x = Weighted(s, {"DEPTHWISE_CONV_2D", x, {1, 3, 3, 2 * width}, clamped}, style);
  x = Weighted(s, {"CONV_2D", x, {width, 1, 1, 2 * width}, linear}, style);
  x = s.Apply("ADD", {stem, x}, s.AnyAffine(10));
  x = s.Apply(s.Flag("averages") ? "AVERAGE_POOL_2D" : "MAX_POOL_2D", {x}, s.affine(x),
              {.stride = {2, 2}, .taps = {2, 2}});
  if (!s.Flag("classifies")) return;
  const auto features = static_cast<int>(s.info(x).elements());
  x = s.Apply("RESHAPE", {x, s.Integers({1, features})}, s.affine(x));
  Weighted(s, {"FULLY_CONNECTED", x, {10, features}}, style);
}

}  // namespace

std::vector<Recipe> WeightedRecipes() {
  return {
      {"CONV_2D", DrawConvolution, 90},
      {"DEPTHWISE_CONV_2D", DrawConvolution, 60},
      {"FULLY_CONNECTED", DrawFullyConnected, 40},
      {"TRANSPOSE_CONV", DrawTransposed, 16},
      {"BATCH_MATMUL", DrawMatrixProduct, 10, Recipe::kAll & ~Recipe::kLiteU8},
      {"SVDF", DrawSvdf, 4, Recipe::kInt8},
      {"SVDF", DrawNarrowSvdf, 8, Recipe::kMicro8, "narrow_state"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", DrawLstm, 6, Recipe::kInt8 | Recipe::kMicro16},
      {"NETWORK", DrawNetwork, 8},
  };
}

}  // namespace bittrue::suite
