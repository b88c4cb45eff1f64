#include <algorithm>

#include "sim/description.h"
#include "sim/ethosu/call_lowering.h"
#include "sim/ethosu/execute.h"
#include "sim/ethosu/formula.h"

namespace bittrue::ethosu {
namespace {

using Unpacker = std::function<LayerDescription(const Session&)>;

bool HasPlainStage(const Operation& op) { return !op.rearranges() && StageOf(op).has_value(); }

std::optional<LayerDescription::PostOp> TableOf(const Operation& op, int64_t elements) {
  if (op.activation.function != Activation::Function::kLookUp) return std::nullopt;
  return {{"a table", ReferenceKernel(ByteTableOf(op, elements))}};
}

Unpacker WithItsTable(const Stream& stream, const Assembly& assembly, TensorId input,
                      const TensorInfo& info) {
  const std::function<Convolution()> unpack = ConvolutionOf(stream, assembly, info);
  if (!unpack) return {};
  const Operation& first = stream.operations[assembly.pieces[0].operation];
  return [unpack, input, &first, elements = assembly.elements()](const Session&) {
    return LayerDescription{
        .arithmetic = unpack(), .inputs = {input}, .post_op = TableOf(first, elements)};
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
    return WithItsTable(stream, assembly, inputs[0], program.info(inputs[0]));
  if (first.code == code::kElementwise && inputs.size() == 2)
    return BinaryOf(first, assembly, program, inputs, layer.outputs[0]);
  return {};
}

}  // namespace bittrue::ethosu
