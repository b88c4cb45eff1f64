
#include <algorithm>

#include "sim/description.h"
#include "sim/ethosu/call_lowering.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {
namespace {

using Unpacker = std::function<LayerDescription(const Session&)>;

bool HasPlainStage(const Operation& op) { return !op.rearranges() && StageOf(op).has_value(); }

std::optional<LayerDescription::PostOp> TableOf(const Operation& op, int64_t elements) {
  if (op.activation.function != Activation::Function::kLookUp) return std::nullopt;
  return {{"a table", ReferenceKernel(ByteTableOf(op, elements))}};
}

// The first stripe has the layer's padding at the top, and the first slices its weights.
Unpacker ConvolutionOf(const Stream& stream, const Assembly& assembly, TensorId input,
                       const TensorInfo& info) {
  std::map<int, const Operation*> slices;
  for (const Piece& piece : assembly.pieces) {
    const Operation& op = stream.operations[piece.operation];
    if (!op.convolves() || !op.weights || op.initial || op.upscale == 1 || !HasPlainStage(op))
      return {};
    if (piece.y == 0 && piece.x == 0) slices[piece.c] = &op;
  }
  if (slices.empty()) return {};
  const Operation& first = *slices.begin()->second;
  const FeatureMap& map = *first.operands[0].map;
  const bool depthwise = first.layout.depthwise;
  ConvolutionGeometry geometry{first.window, depthwise ? assembly.depth : map.depth, assembly.depth,
                               depthwise ? assembly.depth : 1};
  Window& window = geometry.window;
  window.y.output = assembly.height;
  window.x.output = assembly.width;
  const bool pointwise =
      geometry.taps() == 1 && window.y.stride == 1 && window.x.stride == 1 && first.upscale == 0;
  if (!pointwise && info.rank() != 4) return {};
  window.y.input = pointwise ? assembly.height : info.shape[1];
  window.x.input = pointwise ? assembly.width : info.shape[2];
  window.y.spacing = window.x.spacing = first.upscale == 2 ? 2 : 1;
  int64_t channels = 0, weights = 0;
  for (const auto& [start, op] : slices) {
    channels += op->depth;
    weights += std::ssize(op->weights->values);
  }
  if (map.type != info.type || !IsNarrow(map.type) || channels != assembly.depth ||
      weights != channels * geometry.depth() ||
      window.InputPixel(1, 0, 0) * geometry.input_channels != info.elements())
    return {};

  return [=, &first, &map, elements = assembly.elements()](const Session&) {
    Convolution layer{geometry, map.type, map.zero_point, {}, {}, StageOf(first).value()};
    std::vector<Multiplier>& multipliers = layer.stage.multipliers;
    multipliers.clear();
    for (const auto& [start, op] : slices) {
      const OutputStage stage = StageOf(*op).value();
      layer.weights.insert(layer.weights.end(), op->weights->values.begin(),
                           op->weights->values.end());
      for (int channel = 0; channel < op->depth; ++channel) {
        layer.bias.push_back(op->bias.empty() ? 0 : op->bias[channel]);
        multipliers.push_back(stage.multiplier(channel));
      }
    }
    return LayerDescription{
        .arithmetic = layer, .inputs = {input}, .post_op = TableOf(first, elements)};
  };
}

// Which tensor is which operand shows only in the values, so both orders are tried.
Unpacker BinaryOf(const Operation& op, const Assembly& assembly, const Program& program,
                  const std::vector<TensorId>& inputs, TensorId result) {
  using Kind = QuantizedBinary::Kind;
  const ElementType type = program.info(inputs[0]).type;
  if (op.mode > kSub || !IsNarrow(type) || !HasPlainStage(op) ||
      op.activation.function != Activation::Function::kNone)
    return {};
  const Shape flat = {static_cast<int>(assembly.elements())};
  QuantizedBinary layer{op.mode == kMul   ? Kind::kMultiply
                        : op.mode == kAdd ? Kind::kAdd
                                          : Kind::kSubtract,
                        type,
                        Walk::Broadcast({flat, flat}, flat),
                        {},
                        StageOf(op).value()};
  for (size_t side = 0; side < 2; ++side) {
    const Operand& operand = op.operands[side];
    const TensorInfo& info = program.info(inputs[side]);
    const Scale& scale = operand.scale;
    const int exponent = 31 - scale.shift - scale.double_shift;
    if (!operand.map || info.type != type || info.elements() != assembly.elements() ||
        scale.multiplier > INT32_MAX || exponent < -31 || scale.double_shift > 30)
      return {};
    const Rounding rounding =
        scale.mode == RoundingMode::kDouble ? Rounding::kDouble : Rounding::kSingle;
    const Multiplier multiplier =
        exponent > 30
            ? QuantizeMultiplier(static_cast<double>(std::min<int64_t>(scale.multiplier, 1 << 29)))
            : Multiplier{static_cast<int32_t>(scale.multiplier), exponent};
    layer.operands[side] = {operand.map->zero_point, scale.double_shift, multiplier, rounding};
  }
  return [layer, inputs, result](const Session& session) {
    LayerDescription description{layer, inputs};
    const ByteSpan output = session.Read(result);
    if (Evaluate(description, {session.Read(inputs[0]), session.Read(inputs[1])}, output.size(),
                 session.program().kernels) != ToBytes(output))
      std::swap(description.inputs[0], description.inputs[1]);
    return description;
  };
}

}  // namespace

Unpacker Describer(const Program& program, const Stream& stream, const Assembly& assembly,
                   const Layer& layer) {
  const std::vector<TensorId>& inputs = layer.inputs;
  if (assembly.kind != Assembly::Kind::kComputed) return {};
  const Operation& first = stream.operations[assembly.pieces[0].operation];
  if (first.convolves() && inputs.size() == 1)
    return ConvolutionOf(stream, assembly, inputs[0], program.info(inputs[0]));
  if (first.code == code::kElementwise && inputs.size() == 2)
    return BinaryOf(first, assembly, program, inputs, layer.outputs[0]);
  return {};
}

}  // namespace bittrue::ethosu
