#include "sim/graph/onnx/node.h"

#include "base/text.h"
#include "sim/graph/operators.h"
#include "sim/session.h"

namespace bittrue::onnx {

const Attribute& Node::Values(std::string_view name) {
  static const Attribute kNone;
  const auto found = options().onnx->values.find(name);
  if (found == options().onnx->values.end()) return kNone;
  read_.insert(found->first);
  return found->second;
}

int64_t Node::Integer(std::string_view name, std::optional<int64_t> fallback) {
  if (fallback && !States(name)) return *fallback;
  Require(Values(name).integers.size() == 1, "expected one integer as its attribute {}", name);
  return Values(name).integers[0];
}

float Node::Real(std::string_view name, float fallback) {
  if (!States(name)) return fallback;
  Require(Values(name).reals.size() == 1, "expected one float as its attribute {}", name);
  return Values(name).reals[0];
}

std::string_view Node::Choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) {
  const std::string text = Join(Values(name).texts, ", ");
  const auto* found = text.empty() ? choices.begin() : std::ranges::find(choices, text);
  if (found == choices.end()) Refuse("the {} '{}' is not supported", name, Printable(text));
  return *found;
}

Integers Node::ListOrInput(std::string_view name, int input) {
  return Has(input) ? Known(input) : Values(name).integers;
}

void Node::RefuseUnreadAttributes() const {
  for (const auto& [attribute, value] : options().onnx->values) {
    if (!read_.contains(attribute))
      Refuse("its attribute '{}' is not supported", Printable(attribute));
  }
}

std::vector<float> Node::Floats(int input) const {
  SupportType(In(input), ElementType::kFloat32);
  const auto* first = reinterpret_cast<const float*>(Constant(input).data());
  return {first, first + In(input).elements()};
}

void Node::SupportFilled(int input, int least_rank) const {
  Require(In(input).rank() >= least_rank, "expected input {} to have {} or more axes, found {}",
          input, least_rank, ToString(In(input).shape));
  if (In(input).elements() == 0) Refuse("an empty input is not supported");
}

std::vector<Affine> Node::Scales(int input, TensorId tensor, int axis) {
  TensorInfo& info = program().tensors[tensor].info;
  const std::vector<float> scales = Floats(input);
  Integers zero_points(1);
  if (Has(input + 1)) {
    Require(In(input + 1).type == info.type, "expected a zero point of {} for '{}', found {}",
            Name(info.type), Printable(info.name), Name(In(input + 1).type));
    zero_points =
        graph::ReadIntegers(info.type, Constant(input + 1).data(), In(input + 1).elements());
  }
  if (In(input).rank() > 1) Refuse("scales by block are not supported");
  const size_t count = std::max(scales.size(), zero_points.size());
  Require(
      !scales.empty() && !zero_points.empty() && (scales.size() == 1 || scales.size() == count) &&
          (zero_points.size() == 1 || zero_points.size() == count),
      "expected as many scales as zero points, found {} and {}", scales.size(), zero_points.size());
  TensorInfo stated = info;
  stated.quantization = {{}, count == 1 ? 0 : NormalizeAxis(axis, info.rank())};
  for (size_t i = 0; i < count; ++i) {
    stated.quantization.channels.push_back(
        {scales[i % scales.size()], static_cast<int32_t>(zero_points[i % zero_points.size()])});
  }
  std::vector<Affine> channels = count == 1 ? std::vector{graph::PerTensor(stated)}
                                            : graph::PerChannel(stated, stated.quantization.axis);
  if (!info.quantized()) info.quantization = std::move(stated.quantization);
  std::erase(program().layers.back().inputs, InId(input));
  std::erase(program().layers.back().inputs, InId(input + 1));
  return channels;
}

Affine Node::Scale(int input, TensorId tensor) {
  const std::vector<Affine> channels = Scales(input, tensor, 1);
  Require(channels.size() == 1, "expected one scale at input {}, found {}", input, channels.size());
  return channels[0];
}

void Node::Define(ElementType type, const Shape& shape, int output) {
  ProgramTensor& tensor = program().tensors[OutId(output)];
  tensor.info.type = type;
  if (shape.size() == 4) tensor.channel_axis = -3;
  SetShape(shape, output);
}

void Node::DefineLike(const Shape& shape, int output) {
  Define(In().type, shape, output);
  if (In().quantization.channels.size() == 1)
    program().tensors[OutId(output)].info.quantization = In().quantization;
}

TensorId Node::Combined(PlainBinary::Kind kind, TensorId a, const Shape& a_shape, TensorId b,
                        const Shape& b_shape) {
  const ElementType type = program().info(a).type;
  SupportType(program().info(b), type);
  Require(ElementCount(b_shape) == program().info(b).elements() &&
              BroadcastShapes(a_shape, b_shape) == a_shape,
          "an operand of {} does not fit one of {}", ToString(program().info(b).shape),
          ToString(a_shape));
  return Step(PlainBinary{kind, type, Walk::Broadcast({a_shape, b_shape}, a_shape)}, {a, b}, type,
              a_shape);
}

TensorId Node::FloatConstant(const std::vector<float>& values) const {
  return AddConstant({"", ElementType::kFloat32, {static_cast<int>(values.size())}},
                     ToBytes(AsBytes(values)));
}

void Node::NoteInexact(FloatError error, int64_t terms) const {
  NoteInexact(graph::BoundOfFloat(error, static_cast<double>(terms)));
}

double PeakOf(const Session& session, TensorId id) {
  return LargestMagnitude(session.Read(id), session.program().info(id));
}

void Node::NoteCancellation(const std::function<double(const Session&)>& gain) const {
  program().layers.back().further_error = [gain, id = InId(0)](const Session& session) {
    return 0x1p-23 * PeakOf(session, id) * gain(session);
  };
}

void Node::NoteSignOfZero() const {
  if (Out().type == ElementType::kFloat32) NoteInexact(FloatError::kZeroSign);
}

void Node::NoteInexact(ErrorBound bound) const {
  std::optional<ErrorBound>& own = program().layers.back().unmodelled;
  const ErrorBound earlier = own.value_or(ErrorBound{});
  own = {earlier.absolute + bound.absolute, earlier.relative + bound.relative};
  LowerBasis(Basis::kAssumed);
}

namespace {

void InheritInexactness(const Node& node) {
  for (int k = 0; k < node.input_count() && !node.program().layers.back().unmodelled; ++k) {
    if (!node.Has(k) || !node.InValue(k).is_inexact) continue;
    node.Out().type == ElementType::kFloat32 ? node.NoteInexact(FloatError::kSum)
                                             : node.NoteInexact(ErrorBound{1});
  }
}

// The descriptions of its parts are not the layer's.
void LowerParts(graph::Op& op) {
  for (const graph::Operator& part : op.stored().parts) op.graph().LowerOperator(part);
  Layer& layer = op.program().layers.back();
  layer.describe = nullptr;
  layer.traits.converts = std::ranges::all_of(layer.parts, [](const std::string& part) {
    return IsOneOf(part,
                   "DequantizeLinear Flatten Identity QuantizeLinear Reshape Squeeze Unsqueeze");
  });
  layer.reshapes = layer.traits.keeps_scale = layer.traits.moves_values = false;
}

}  // namespace
}  // namespace bittrue::onnx

namespace bittrue::graph {

OperatorTable OnnxOperators() {
  OperatorTable table;
  for (const auto family :
       {onnx::ConversionLowerings, onnx::ElementwiseLowerings, onnx::IndexingLowerings,
        onnx::NormalizationLowerings, onnx::ProductLowerings, onnx::QuantizedLowerings,
        onnx::RecurrentLowerings, onnx::ReductionLowerings, onnx::ShapeLowerings,
        onnx::SpatialLowerings}) {
    for (const auto& entry : family()) {
      table[std::string(onnx::kPrefix) + entry.first] = [lower = entry.second](Op& op) {
        // A custom operator of another format could bear such a name.
        if (op.options().onnx == nullptr) Refuse("bittrue does not know this operator");
        if (!op.stored().parts.empty()) return onnx::LowerParts(op);
        onnx::Node node(op);
        op.program().layers.back().parts.push_back(
            op.name().substr(op.name().find_last_of(":.") + 1));
        lower(node);
        onnx::InheritInexactness(node);
        node.RefuseUnreadAttributes();
        if (op.options().onnx->is_unmodelled) node.NoteInexact({INFINITY, INFINITY});
      };
    }
  }
  return table;
}

}  // namespace bittrue::graph
