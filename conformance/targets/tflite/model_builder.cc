#include "conformance/targets/tflite/model_builder.h"

#include <cmath>

#include "sim/tflite/tflite_model.h"

namespace bittrue::suite {
namespace {

using enum ElementType;

// The operator version that brought each type. A runtime or delegate may go by it.
int VersionOf(const graph::Subgraph& graph, const graph::Operator& op, ElementType type) {
  static const std::map<std::string, std::pair<int, int>> kInt8AndInt16 = {
      // clang-format off
      {"ABS", {2, 3}}, {"ADD", {2, 3}}, {"BATCH_MATMUL", {2, 3}}, {"BATCH_TO_SPACE_ND", {2, 4}},
      {"CONV_2D", {3, 4}}, {"DEPTHWISE_CONV_2D", {3, 5}}, {"DEPTH_TO_SPACE", {1, 1}},
      {"FULLY_CONNECTED", {4, 7}}, {"GATHER", {2, 4}}, {"LEAKY_RELU", {1, 2}}, {"MAXIMUM", {2, 4}},
      {"MINIMUM", {2, 4}}, {"MUL", {2, 4}}, {"QUANTIZE", {1, 2}}, {"RESIZE_BILINEAR", {3, 4}},
      {"RESIZE_NEAREST_NEIGHBOR", {3, 4}}, {"SLICE", {2, 4}}, {"SPACE_TO_BATCH_ND", {2, 4}},
      {"SPLIT", {2, 4}}, {"STRIDED_SLICE", {2, 4}}, {"SVDF", {3, 3}}, {"TRANSPOSE", {2, 5}},
      {"TRANSPOSE_CONV", {3, 3}}, {"UNPACK", {2, 4}}, {"HARD_SWISH", {1, 1}}, {"PRELU", {1, 1}},
      {"RESHAPE", {1, 1}}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", {1, 1}},
      // clang-format on
  };
  const bool int4 = op.inputs.size() > 1 && graph.tensors[op.inputs[1]].was_int4;
  if (op.name == "CONV_2D" && (int4 || op.options.int32_bias)) return int4 ? 7 : 8;
  if (op.name == "FULLY_CONNECTED" && (int4 || op.options.int32_bias)) return int4 ? 10 : 11;
  if (op.name == "DEPTHWISE_CONV_2D" && int4) return 7;
  const auto depth = [&](int input) { return graph.tensors[op.inputs[input]].info.shape.back(); };
  if (op.name == "CONV_2D" && depth(0) != depth(1)) return 6;
  if (op.name == "TRANSPOSE_CONV" && op.options.activation != graph::Activation::kNone) return 4;
  if (type == kUint8) return 1;
  const auto found = kInt8AndInt16.find(op.name);
  const auto [int8, int16] = found == kInt8AndInt16.end() ? std::pair(2, 3) : found->second;
  return type == kInt8 ? int8 : int16;
}

}  // namespace

double HalfRange(ElementType type) { return SizeOf(type) == 1 ? 128 : 32768; }

ModelBuilder::ModelBuilder(std::string family, int number, ElementType type, Runtime runtime)
    : Chooser(std::move(family), number),
      type_(type),
      runtime_(runtime),
      powers_of_two_(Pick("scales", {"any", "any", "any", "powers of two"}) != "any"),
      model_(std::make_shared<graph::Model>()) {
  model_->description = "bittrue suite";
  model_->subgraphs.emplace_back();
}

float ModelBuilder::Scale(double scale) {
  const double near = scale * random().Real(0.8, 1.25);
  return static_cast<float>(powers_of_two_ ? std::ldexp(1, std::ilogb(near * 1.5)) : near);
}

Affine ModelBuilder::AnyAffine(double reach, ElementType type) {
  const float scale = Scale(reach / HalfRange(type));
  if (type == kInt16) return {scale, 0};
  const auto lowest = static_cast<int32_t>(RangeOf(type).min);
  return {scale, random().OneIn(5) ? lowest : lowest + random().Int(30, 225)};
}

graph::Activation ModelBuilder::AnyActivation() {
  using enum graph::Activation;
  const std::string_view word =
      Pick("activation", {"none", "none", "none", "relu", "relu6", "relu_n1_to_1"});
  return word == "none"    ? kNone
         : word == "relu"  ? kRelu
         : word == "relu6" ? kRelu6
                           : kReluMinus1To1;
}

int ModelBuilder::AnyChannels(std::string_view name) {
  return Pick(name, {1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 19, 31, 33});
}

std::vector<int64_t> ModelBuilder::AnyValues(int64_t count, Range range) {
  std::vector<int64_t> values(count);
  for (int64_t& value : values) value = random().Within(range);
  return values;
}

int ModelBuilder::Tensor(ElementType type, const Shape& shape, Quantization quantization) {
  const auto index = static_cast<int>(graph().tensors.size());
  graph().tensors.push_back({{fmt::format("t{}", index), type, shape, std::move(quantization)},
                             std::vector<bool>(shape.size())});
  return index;
}

int ModelBuilder::AsInput(int tensor) { return graph().inputs.emplace_back(tensor); }

int ModelBuilder::Constant(ElementType type, const Shape& shape, const std::vector<int64_t>& values,
                           Quantization quantization) {
  const int tensor = Tensor(type, shape, std::move(quantization));
  Bytes& data = model_->storage.emplace_back(values.size() * SizeOf(type));
  for (size_t i = 0; i < values.size(); ++i) StoreInteger(type, data.data(), i, values[i]);
  graph().tensors[tensor].data = data;
  return tensor;
}

int ModelBuilder::Integers(const std::vector<int>& values, std::optional<Shape> shape) {
  return Constant(kInt32, std::move(shape).value_or(Shape{static_cast<int>(values.size())}),
                  {values.begin(), values.end()});
}

int ModelBuilder::Apply(graph::Operator op) {
  op.version = VersionOf(graph(), op, type_);
  graph().outputs = op.outputs;
  graph().operators.push_back(std::move(op));
  const auto program =
      tflite::MakeModel(model_)->Compile({.arithmetic = runtime_ == Runtime::kMicro ? "tflm" : ""});
  for (size_t k = 0; k < program->outputs.size(); ++k) {
    graph::Tensor& output = graph().tensors[graph().outputs[k]];
    output.info.shape = program->info(program->outputs[k]).shape;
    output.dynamic.resize(output.info.shape.size());
  }
  return graph().outputs[0];
}

int ModelBuilder::Apply(const std::string& name, std::vector<int> inputs, Affine output,
                        graph::Options options) {
  return Apply({.name = name,
                .inputs = std::move(inputs),
                .outputs = {Tensor(type_, {}, {{output}})},
                .options = std::move(options)});
}

}  // namespace bittrue::suite
