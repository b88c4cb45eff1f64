// Shapes for which an optimised library has a kernel or a branch of its own, and which the crossed
// choices of recipes_weighted.cc seldom or never meet. Each family follows a bug of CMSIS-NN.
#include "conformance/targets/tflite/weighted_layer.h"

namespace bittrue::suite {
namespace {

// "3x5" gives {3, 5}.
std::array<int, 2> ParseSides(std::string_view text) { return {text[0] - '0', text[2] - '0'}; }

void WithAnyStyle(ModelBuilder& s, WeightedForm form, const Shape& input) {
  form.input = s.Input(input, s.AnyAffine(4));
  Weighted(s, form, AnyStyle(s, form));
}

// Some 600 products of the largest int16 and int8 pass 32 bits. The low gain keeps such sums off
// the clamp.
void DrawWideSums(ModelBuilder& s, const std::string& op) {
  WeightedForm form{op, 0, {}, {.valid_padding = true, .stride = {1, 1}}};
  const int outputs = s.Pick("outputs", {2, 3, 5});
  const int terms = s.Pick("terms", {784, 1030, 1501});
  Shape input = {1, terms};
  if (op == "FULLY_CONNECTED") {
    form.weights = {outputs, terms};
  } else if (op == "DEPTHWISE_CONV_2D") {
    form.weights = {1, terms / 28, 28, 2};
    input = form.weights;
  } else if (op == "TRANSPOSE_CONV") {
    form.weights = {outputs, 1, 1, terms};
    form.output = {1, 1, 1, outputs};
    input = {1, 1, 1, terms};
  } else {
    const auto [height, width] = ParseSides(s.Pick("kernel", {"2x7", "3x3", "1x5"}));
    form.weights = {outputs, height, width, terms / (height * width)};
    // Kernels take pixels in blocks, and those that are left over in a loop of their own.
    input = {1, height, width - 1 + s.Pick("pixels", {1, 2, 4}), form.weights[3]};
  }
  form.input = s.Input(input, s.AnyAffine(4));
  // CMSIS-NN refuses a 16x8 matrix with several scales.
  Weighted(s, form, {"extreme", "low", op != "FULLY_CONNECTED"});
}

// The input is one row, so a kernel for such inputs must not assume that the filter is one too.
void DrawTallFilter(ModelBuilder& s, const std::string& op) {
  const auto [height, width] = ParseSides(s.Pick("kernel", {"2x3", "3x1", "3x3", "5x2"}));
  const int stride = s.Pick("stride", {1, 1, 2});
  const int columns = stride * s.Pick("output width", {4, 8, 12});
  const int inputs = s.Pick("input channels", {4, 8, 12});
  const Shape weights = {s.AnyChannels("output channels"), height, width, inputs};
  WithAnyStyle(s, {op, 0, weights, {.stride = {1, stride}}}, {1, 1, columns, inputs});
}

// One row, with each way in which the last window can meet its end. It leaves at most one cell
// over: on more, a kernel for Helium aborts, which would cost a board the rest of its run.
void DrawStridedRow(ModelBuilder& s, const std::string& op) {
  const bool valid = s.Pick("padding", {"same", "valid"}) == "valid";
  const int taps = s.Pick("kernel width", {2, 3, 4, 5, 7});
  const int stride = s.Pick("stride", {2, 2, 3});
  const int inputs = s.Pick("input channels", {4, 4, 8, 12, 3});
  const int columns =
      stride * s.random().Int(5, 12) + (valid ? taps : 0) + s.Pick("odd cells", {0, 1, 1});
  const Shape weights = {s.AnyChannels("output channels"), 1, taps, inputs};
  WithAnyStyle(s, {op, 0, weights, {.valid_padding = valid, .stride = {1, stride}}},
               {1, 1, columns, inputs});
}

void DrawGrouped(ModelBuilder& s, const std::string& op) {
  const auto [height, width] = ParseSides(s.Pick("kernel", {"1x1", "3x3", "2x3"}));
  const int groups = s.Pick("groups", {2, 3, 4});
  const int inputs = s.Pick("inputs of a group", {2, 3, 4, 8});
  const int outputs = groups * s.Pick("outputs of a group", {1, 2, 5});
  const int stride = s.Pick("stride", {1, 1, 2});
  WeightedForm form{op, 0, {outputs, height, width, inputs}, {.stride = {stride, stride}}};
  const Shape input = {1, s.random().Int(3, 5), s.random().Int(3, 6), groups * inputs};
  form.input = s.Input(input, s.AnyAffine(4));
  WeightStyle style{.per_channel = s.type() != ElementType::kUint8};
  if (s.type() == ElementType::kInt8) style.weights = s.Pick("weights", {"any", "int4"});
  Weighted(s, form, style);
}

// Its output is the input spaced out by the stride, and then `beyond` cells more.
void SpreadOut(ModelBuilder& s, WeightedForm form, std::array<int, 2> taps,
               std::array<int, 2> beyond) {
  const int inputs = s.Pick("input channels", {1, 3, 4, 8, 13});
  const Shape input = {1, s.random().Int(2, 4), s.random().Int(2, 4), inputs};
  form.weights = {s.Pick("output channels", {1, 3, 4, 9}), taps[0], taps[1], inputs};
  form.output = {1, input[1] * form.options.stride[0] + beyond[0],
                 input[2] * form.options.stride[1] + beyond[1], form.weights[0]};
  form.input = s.Input(input, s.AnyAffine(4));
  Weighted(s, form, {.per_channel = s.type() != ElementType::kUint8});
}

void DrawClampedTransposed(ModelBuilder& s, const std::string& op) {
  using enum graph::Activation;
  const std::string_view word = s.Pick("activation", {"relu", "relu6", "relu_n1_to_1"});
  const graph::Activation activation = word == "relu"    ? kRelu
                                       : word == "relu6" ? kRelu6
                                                         : kReluMinus1To1;
  const int side = s.Pick("kernel", {2, 3});
  SpreadOut(s, {.op = op, .options = {.activation = activation, .stride = {2, 2}}}, {side, side},
            {0, 0});
}

// Each case has one oddity, so that its note says which a device gets wrong.
void DrawUnevenTransposed(ModelBuilder& s, const std::string& op) {
  const std::string_view oddity = s.Pick(
      "oddity", {"padding off the stride", "stride past the kernel", "output past the taps"});
  const int step = s.Pick("stride", {2, 3});
  WeightedForm form{.op = op, .options = {.stride = {step, step}}};
  if (oddity == "padding off the stride") return SpreadOut(s, form, {step + 2, step}, {0, 0});
  if (oddity == "stride past the kernel") {
    form.options.stride = {step - 1, step + 1};
    return SpreadOut(s, form, {step - 1, 2}, {0, 0});
  }
  form.options.valid_padding = true;
  SpreadOut(s, form, {step, step}, ParseSides(s.Pick("extra cells", {"1x0", "0x1", "1x1"})));
}

}  // namespace

std::vector<Recipe> SpecialShapeRecipes() {
  using R = Recipe;
  constexpr unsigned kWords = R::kLite16 | R::kMicro16;
  return {
      {"CONV_2D", DrawGrouped, 12, R::kCpu, "grouped"},
      {"CONV_2D", DrawStridedRow, 16, R::kInt8, "row"},
      {"CONV_2D", DrawTallFilter, 6, R::kInt8, "tall"},
      {"CONV_2D", DrawWideSums, 6, kWords, "wide"},
      {"DEPTHWISE_CONV_2D", DrawWideSums, 2, kWords, "wide"},
      {"FULLY_CONNECTED", DrawWideSums, 6, kWords, "wide"},
      {"TRANSPOSE_CONV", DrawClampedTransposed, 6, R::kCpu, "clamped"},
      {"TRANSPOSE_CONV", DrawUnevenTransposed, 12, R::kInt8, "uneven"},
      {"TRANSPOSE_CONV", DrawWideSums, 2, kWords, "wide"},
  };
}

}  // namespace bittrue::suite
