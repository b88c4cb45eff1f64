// The passes on float32 nodes that prepare them for a group.
#include <cmath>

#include "sim/arithmetics/onnxruntime/draft.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;
using graph::Operator;

bool IsIdle(const Draft& draft, const Operator& node) {
  const TensorInfo &input = draft.Info(node.inputs[0]), &output = draft.Info(node.outputs[0]);
  if (Is(node, "Dropout"))
    return node.outputs.size() == 1 || draft.Readers(node.outputs[1]).empty();
  if (Is(node, "Cast Identity")) return input.type == output.type;
  const int operand = InputAt(node, 1);
  if (Is(node, "Expand")) return input.shape == output.shape && draft.IsConstant(operand);
  if (Is(node, "Slice")) {
    const auto all_are = [&](size_t position, auto holds) {
      const int tensor = InputAt(node, position);
      return draft.IsConstant(tensor) && std::ranges::all_of(draft.Values(tensor), holds);
    };
    return all_are(1, [](double start) { return start == 0; }) &&
           all_are(2, [](double end) { return end >= 0x1p63; }) &&
           (InputAt(node, 4) < 0 || all_are(4, [](double step) { return step == 1; }));
  }
  return input.shape == output.shape && draft.IsConstant(operand) &&
         draft.Info(operand).elements() == 1 &&
         draft.Values(operand) == std::vector{Is(node, "Div Mul") ? 1.0 : 0.0};
}

// Of a DequantizeLinear with several scales.
int AxisOfScales(const Draft& draft, const Operator& node) {
  const int64_t axis = IntegerOf(node, "axis", 1);
  return static_cast<int>(axis < 0 ? axis + draft.Info(node.inputs[0]).rank() : axis);
}

int AddReshape(Draft& draft, int from, int to) {
  const Shape& shape = draft.Info(to).shape;
  draft.Add("Reshape",
            {from, draft.AddConstant(kInt64, {static_cast<int>(shape.size())},
                                     {shape.begin(), shape.end()})},
            {to});
  return to;
}

// An output of the graph on the way is no obstacle.
bool ReachesQuantize(const Draft& draft, const Operator& node) {
  for (const Operator* last = &node; last->outputs.size() == 1;) {
    const std::vector<Operator*> readers = draft.Readers(last->outputs[0]);
    if (readers.size() != 1) return false;
    last = readers[0];
    if (!Is(*last, "Clip Relu")) return Is(*last, kQuantize);
  }
  return false;
}

// By tensor, as int8 with a zero point. Returns their DequantizeLinear.
Operator& QuantizeWeights(Draft& draft, Operator& node) {
  const int weights = node.inputs[1];
  float low = 0, high = 0;
  for (const double value : draft.Values(weights)) {
    low = std::min(low, static_cast<float>(value));
    high = std::max(high, static_cast<float>(value));
  }
  const float step = low == high ? 1 : (high - low) / UINT8_MAX;
  const int scale = draft.AddConstant(kFloat32, {}, {step}),
            zero_point = draft.AddConstant(kInt8, {}, {std::nearbyint(INT8_MIN - low / step)}),
            stored = draft.AddTensor(kInt8, draft.Info(weights).shape);
  draft.Add(kQuantize, {weights, scale, zero_point}, {stored});
  Operator& dequantize = draft.Add(kDequantize, {stored, scale, zero_point},
                                   {draft.AddTensor(kFloat32, draft.Info(weights).shape)});
  draft.SetInput(node, 1, dequantize.outputs[0]);
  return dequantize;
}

void QuantizeBias(Draft& draft, Operator& node, float input_scale, const Operator& weights) {
  std::vector<double> values = draft.Values(node.inputs[2]),
                      scales = draft.Values(weights.inputs[1]);
  for (double& scale : scales) scale = input_scale * static_cast<float>(scale);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::nearbyint(static_cast<float>(values[i]) /
                               static_cast<float>(scales[i % scales.size()]));
  const Shape& shape = draft.Info(node.inputs[2]).shape;
  const Operator& dequantize =
      draft.Add(kDequantize,
                {draft.AddConstant(kInt32, shape, values),
                 draft.AddConstant(kFloat32, draft.Info(weights.inputs[1]).shape, scales)},
                {draft.AddTensor(kFloat32, shape)}, {.values = {{"axis", {{0}}}}});
  draft.SetInput(node, 2, dequantize.outputs[0]);
}

}  // namespace

bool DropIdleNodes(Draft& draft) {
  return draft.ForEach("Add Cast Div Dropout Expand Identity Mul Slice Sub", [&](Operator& node) {
    if (draft.IsOutput(node.outputs[0]) || !IsIdle(draft, node)) return false;
    draft.Bypass(node, node.inputs[0]);
    return true;
  });
}

// Zeros around an image become the padding of the convolution that reads them.
bool JoinPadding(Draft& draft) {
  return draft.ForEach("Pad", [&](Operator& pad) {
    Operator* node = draft.SoleReader(pad.outputs[0], "Conv");
    const auto has_only = [](const auto& values, auto value) {
      return std::ranges::count(values, value) == std::ssize(values);
    };
    const std::vector<double> margins = draft.Values(InputAt(pad, 1));
    if (node == nullptr || node->inputs[0] != pad.outputs[0] || margins.empty() ||
        InputAt(pad, 3) >= 0 || !has_only(AttributeOf(pad, "mode").texts, "constant") ||
        !has_only(AttributeOf(*node, "auto_pad").texts, "NOTSET") ||
        (InputAt(pad, 2) >= 0 && draft.Values(pad.inputs[2]) != std::vector{0.0}))
      return false;
    std::vector<int64_t> pads = AttributeOf(*node, "pads").integers;
    const size_t rank = margins.size() / 2;
    pads.resize(2 * (rank - 2));
    for (size_t k = 0, next = 0; k < margins.size(); ++k) {
      if (margins[k] < 0 || (k % rank < 2 && margins[k] != 0)) return false;
      if (k % rank >= 2) pads[next++] += static_cast<int64_t>(margins[k]);
    }
    OwnAttributes(*node).values["pads"] = {pads};
    draft.Bypass(pad, pad.inputs[0]);
    return true;
  });
}

// A MatMul and the Add behind it. More rows than a matrix has take a Reshape on either side.
bool MakeGemms(Draft& draft) {
  return draft.ForEach("MatMul", [&](Operator& node) {
    const int product = node.outputs[0];
    Operator* add = draft.SoleReader(product, "Add");
    const Shape &left = draft.Info(node.inputs[0]).shape, &right = draft.Info(node.inputs[1]).shape;
    if (add == nullptr || add->inputs.size() != 2 || right.size() != 2 ||
        draft.Info(product).type != kFloat32)
      return false;
    const int addend = add->inputs[add->inputs[0] == product ? 1 : 0], sum = add->outputs[0];
    const Shape& shape = draft.Info(addend).shape;
    const auto rows = static_cast<int>(ElementCount(left) / right[0]), columns = right[1];
    const bool is_matrix = left.size() == 2;
    const bool fits = is_matrix ? shape == Shape{columns} || shape == Shape{1, columns} ||
                                      shape == Shape{rows, 1} || shape == Shape{rows, columns}
                                : shape == Shape{columns} && !draft.has_open_sizes();
    if (!fits) return false;
    draft.Drop(node);
    draft.Drop(*add);
    const int input =
        is_matrix ? node.inputs[0]
                  : AddReshape(draft, node.inputs[0], draft.AddTensor(kFloat32, {rows, right[0]}));
    const int output = is_matrix ? sum : draft.AddTensor(kFloat32, {rows, columns});
    draft.Add("Gemm", {input, node.inputs[1], addend}, {output});
    if (!is_matrix) AddReshape(draft, output, sum);
    return true;
  });
}

// Constants are moved first, and dequantised then.
bool MoveWeights(Draft& draft) {
  return draft.ForEach("Reshape Squeeze Transpose Unsqueeze", [&](Operator& node) {
    Operator* dequantize = draft.Writer(node.inputs[0], kDequantize);
    if (dequantize == nullptr || !draft.IsConstant(dequantize->inputs[0]) ||
        draft.IsOutput(node.outputs[0]) ||
        (InputAt(node, 1) >= 0 && !draft.IsConstant(node.inputs[1])))
      return false;
    Attributes attributes = *dequantize->options.onnx;
    if (!draft.AffineOf(*dequantize)) {
      if (!Is(node, "Transpose")) return false;
      const std::vector<int64_t>& order = AttributeOf(node, "perm").integers;
      const int axis = AxisOfScales(draft, *dequantize);
      attributes.values["axis"] = {
          {order.empty() ? -1 - axis : std::ranges::find(order, axis) - order.begin()}};
    }
    std::vector<int> inputs = dequantize->inputs, moved = node.inputs;
    moved[0] = inputs[0];
    inputs[0] = draft.AddTensor(draft.Info(inputs[0]).type, draft.Info(node.outputs[0]).shape);
    draft.Drop(node);
    draft.DropIfUnread(*dequantize);
    draft.Add(node.name.substr(kPrefix.size()), moved, {inputs[0]}, *node.options.onnx);
    draft.Add(kDequantize, inputs, node.outputs, attributes);
    return true;
  });
}

// Between a DequantizeLinear and a QuantizeLinear, weights and biases in float32 are quantised,
// even if the node then stays in float32.
bool QuantizeConstants(Draft& draft) {
  return draft.ForEach("Conv ConvTranspose Gemm", [&](Operator& node) {
    const Operator* input = draft.Writer(node.inputs[0], kDequantize);
    const std::optional<Affine> affine = input == nullptr ? std::nullopt : draft.AffineOf(*input);
    const Operator* weights = draft.Writer(node.inputs[1], kDequantize);
    const int bias = InputAt(node, 2);
    const bool has_float_weights = !draft.Data(node.inputs[1]).empty();
    if (!affine || (bias >= 0 && (draft.Data(bias).empty() || draft.Info(bias).rank() != 1)) ||
        (!has_float_weights && (weights == nullptr || bias < 0)))
      return false;
    if (!ReachesQuantize(draft, node)) {
      // The runtime may fold that node into the weights first, by steps that are not modelled.
      Operator* next = draft.SoleReader(node.outputs[0], "Add BatchNormalization Mul");
      if (has_float_weights && Is(node, "Conv") && next != nullptr &&
          draft.IsConstant(InputAt(*next, 1)))
        OwnAttributes(*next).is_unmodelled = true;
      return false;
    }
    if (has_float_weights) weights = &QuantizeWeights(draft, node);
    if (bias < 0) return true;
    const size_t scales = draft.Values(weights->inputs[1]).size();
    const int channel_axis = Is(node, "Gemm") && IntegerOf(node, "transB", 0) == 0 ? 1 : 0;
    if (scales != 1 &&
        (scales != draft.Values(bias).size() || AxisOfScales(draft, *weights) != channel_axis))
      return false;
    QuantizeBias(draft, node, affine->scale, *weights);
    return true;
  });
}

}  // namespace bittrue::onnx
