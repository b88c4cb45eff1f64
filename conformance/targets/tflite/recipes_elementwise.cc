// The operators that work on single values, on pairs of them, or along axes.

#include "conformance/targets/tflite/model_builder.h"

namespace bittrue::suite {
namespace {

using enum ElementType;
using graph::Options;

// At least 256 elements, which is room for every 8-bit value.
Shape AnyShape(ModelBuilder& s) {
  const int channels = s.AnyChannels("channels");
  const int width = s.random().Int(3, 9);
  return {1, DivideUp(257, width * channels), width, channels};
}

// The operand beside a tensor of this shape.
int SecondOperand(ModelBuilder& s, Shape shape, Affine affine) {
  const std::string_view form = s.Pick(
      "second", {"whole", "whole", "whole", "channels", "constant channels", "columns", "scalar"});
  if (form.ends_with("channels")) shape = {1, 1, 1, shape[3]};
  if (form == "columns") shape = {1, 1, shape[2], 1};
  if (form == "scalar") shape = {1, 1, 1, 1};
  if (!form.starts_with("constant")) return s.Input(shape, affine);
  return s.Constant(s.type(), shape, s.AnyValues(shape[3], RangeOf(s.type())), {{affine}});
}

void DrawArithmetic(ModelBuilder& s, const std::string& op) {
  const bool squares = op == "SQUARED_DIFFERENCE";
  const Options options{squares ? graph::Activation::kNone : s.AnyActivation()};
  const Shape shape = AnyShape(s);
  const double other = s.Pick("second range", {1, 3, 4, 9});
  std::vector<int> inputs = {s.Input(shape, s.AnyAffine(4)),
                             SecondOperand(s, shape, s.AnyAffine(other))};
  if (s.Flag("swapped")) std::swap(inputs[0], inputs[1]);
  const double reach = op == "MUL" ? 4 * other
                       : squares   ? (4 + other) * (4 + other) / 2
                                   : 4 + other;
  s.Apply(op, inputs, s.AnyAffine(reach * s.random().Real(0.5, 1.1)), options);
}

void DrawExtremum(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyShape(s);
  const Affine affine = s.AnyAffine(4);
  s.Apply(op, {s.Input(shape, affine), SecondOperand(s, shape, affine)}, affine);
}

void DrawComparison(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyShape(s);
  const Affine affine = s.AnyAffine(4);
  s.Apply({.name = op,
           .inputs = {s.Input(shape, affine),
                      SecondOperand(s, shape, s.Flag("same scale") ? affine : s.AnyAffine(4))},
           .outputs = {s.Tensor(kBool, {})}});
}

void DrawPrelu(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyShape(s);
  const int input = s.Input(shape, s.AnyAffine(4));
  const Affine affine = s.AnyAffine(1);
  const int slopes =
      s.Constant(s.type(), {1, 1, shape[3]}, s.AnyValues(shape[3], RangeOf(s.type())), {{affine}});
  s.Apply(op, {input, slopes}, s.AnyAffine(3.5));
}

// Some operators prescribe their output's quantisation.
std::optional<Affine> FixedOutput(const std::string& op, ElementType type) {
  const auto lowest = static_cast<int32_t>(RangeOf(type).min);
  const bool unit = op == "LOGISTIC" || op == "SOFTMAX";
  if (op == "LOG_SOFTMAX") return Affine{0x1p-4F, lowest + 255};
  if (!unit && op != "TANH" && op != "L2_NORMALIZATION") return std::nullopt;
  if (type == kInt16) return Affine{0x1p-15F};
  return unit ? Affine{0x1p-8F, lowest} : Affine{0x1p-7F, lowest + 128};
}

void DrawActivation(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyShape(s);
  const double reach = s.Pick("range", {2, 5, 8});
  const Affine input = s.AnyAffine(reach);
  Affine output =
      FixedOutput(op, s.type()).value_or(s.AnyAffine(reach * s.random().Real(0.6, 1.4)));
  // TFLite Micro's RELU6 ignores the output's scale, and no converter gives it another.
  if (op == "RELU6") output = input;
  Options options;
  if (op == "LEAKY_RELU")
    options.alpha = 0.01F * static_cast<float>(s.Pick("alpha percent", {1, 20, 50, 130}));
  s.Apply(op, {s.Input(shape, input)}, output, options);
}

void DrawInverseRoot(ModelBuilder& s, const std::string& op) {
  const int32_t lowest = s.type() == kInt8 ? INT8_MIN : 0;
  const Shape shape = AnyShape(s);
  const int input = s.Input(shape, {s.Scale(2 / HalfRange(s.type())), lowest});
  s.Apply(op, {input}, {s.Scale(2 / HalfRange(s.type())), lowest});
}

void DrawQuantize(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyShape(s);
  // TensorFlow's reference kernels do not widen int8, and TFLite Micro has no uint8 models.
  const bool lite = s.runtime() == Runtime::kLite;
  const ElementType other = s.type() == kInt8            ? (lite ? kUint8 : kInt16)
                            : s.type() == kInt16 && lite ? kInt16
                                                         : kInt8;
  const std::string_view from = s.Pick("from", {"same", "other", "float32"});
  const ElementType type = from == "other" ? other : s.type();
  const int input = from == "float32" && s.runtime() != Runtime::kNpu
                        ? s.Tensor(kFloat32, shape)
                        : s.Tensor(type, shape, {{s.AnyAffine(4, type)}});
  s.Apply(op, {s.AsInput(input)}, s.AnyAffine(s.random().Real(2, 6)));
}

void DrawDequantize(ModelBuilder& s, const std::string& op) {
  const Shape shape = AnyShape(s);
  s.Apply({.name = op,
           .inputs = {s.Input(shape, s.AnyAffine(4))},
           .outputs = {s.Tensor(kFloat32, {})}});
}

void DrawRows(ModelBuilder& s, const std::string& op) {
  const int depth = s.Pick("depth", {2, 3, 5, 10, 17, 33, 100});
  const double reach = s.Pick("range", {1, 4, 12});
  Options options;
  if (op == "SOFTMAX") options.beta = s.Flag("beta 1") ? 1 : 0.625F;
  s.Apply(op, {s.Input({DivideUp(200, depth), depth}, s.AnyAffine(reach))},
          *FixedOutput(op, s.type()), options);
}

void DrawReduction(ModelBuilder& s, const std::string& op) {
  const std::string_view along = s.Pick("axes", {"hw", "hw", "h", "w", "c"});
  std::vector<int> axes;
  for (const char axis : along) axes.push_back(axis == 'h' ? 1 : axis == 'w' ? 2 : 3);
  const Shape shape = {1, s.random().Int(2, 7), s.random().Int(2, 8),
                       s.AnyChannels("channels") + 2};
  const Options options{.keep_dims = s.runtime() == Runtime::kNpu || s.Flag("keeps dimensions")};
  const Affine input = s.AnyAffine(4);
  const bool rescales = op == "SUM" || (op == "MEAN" && s.Flag("rescales"));
  const Affine output = rescales ? s.AnyAffine(op == "SUM" ? 24 : 3) : input;
  s.Apply(op, {s.Input(shape, input), s.Integers(axes)}, output, options);
}

void DrawArgument(ModelBuilder& s, const std::string& op) {
  const Shape shape = {1, s.random().Int(2, 5), s.random().Int(2, 5),
                       s.AnyChannels("channels") + 1};
  s.Apply(
      {.name = op,
       .inputs = {s.Input(shape, s.AnyAffine(4)), s.Integers({s.Pick("axis", {3, 3, 1})}, Shape{})},
       .outputs = {s.Tensor(kInt32, {})}});
}

}  // namespace

std::vector<Recipe> ElementwiseRecipes() {
  using R = Recipe;
  return {
      {"ADD", DrawArithmetic, 24},
      {"SUB", DrawArithmetic, 14},
      {"MUL", DrawArithmetic, 24},
      {"SQUARED_DIFFERENCE", DrawArithmetic, 6, R::kInt8 | R::kNpu},
      {"MAXIMUM", DrawExtremum, 4},
      {"MINIMUM", DrawExtremum, 4},
      {"EQUAL", DrawComparison, 2, R::kBytes},
      {"GREATER", DrawComparison, 2, R::kBytes},
      {"LESS_EQUAL", DrawComparison, 2, R::kBytes},
      {"PRELU", DrawPrelu, 8, R::kBytes | R::kNpu},
      {"LEAKY_RELU", DrawActivation, 8},
      {"RELU", DrawActivation, 6},
      {"RELU6", DrawActivation, 4},
      {"ABS", DrawActivation, 4, R::kAll & ~R::kLiteU8},
      {"HARD_SWISH", DrawActivation, 6, R::kBytes | R::kNpu},
      {"LOGISTIC", DrawActivation, 6},
      {"TANH", DrawActivation, 6},
      {"RSQRT", DrawInverseRoot, 4, R::kAll & ~R::kLiteU8},
      {"QUANTIZE", DrawQuantize, 12},
      {"DEQUANTIZE", DrawDequantize, 2, R::kCpu},
      {"SOFTMAX", DrawRows, 14},
      {"LOG_SOFTMAX", DrawRows, 4, R::kBytes},
      {"L2_NORMALIZATION", DrawRows, 4, R::kBytes},
      {"MEAN", DrawReduction, 16},
      // TensorFlow's reference kernel misreads int8.
      {"SUM", DrawReduction, 4, R::kLiteU8 | R::kMicro8},
      {"REDUCE_MAX", DrawReduction, 4, R::kAll & ~R::kMicro16},
      {"ARG_MAX", DrawArgument, 4, R::kBytes | R::kNpu},
      {"ARG_MIN", DrawArgument, 2, R::kBytes},
  };
}

}  // namespace bittrue::suite
