#include "sim/graph/lower_float.h"

#include <algorithm>
#include <cmath>

#include "layers/float_layers.h"
#include "sim/graph/recurrent_operands.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// Empty for null.
Floats FloatsAt(const void* data, int64_t count) {
  const auto* first = static_cast<const float*>(data);
  return data == nullptr ? Floats() : Floats(first, first + count);
}

// Empty for an input that is left out.
Floats OptionalFloats(const Op& op, int input, int64_t count) {
  if (!op.Has(input)) return {};
  RequireSize(op, input, kFloat32, count);
  return FloatsAt(op.Constant(input).data(), count);
}

Floats RequiredFloats(const Op& op, int input, int64_t count) {
  RequireSize(op, input, kFloat32, count);
  return OptionalFloats(op, input, count);
}

Floats FloatsOrZeros(const Op& op, int input, int count) {
  return op.Has(input) ? RequiredFloats(op, input, count) : Floats(count);
}

void FlipTaps(const ConvolutionGeometry& geometry, Floats& weights) {
  for (auto at = weights.begin(); at != weights.end(); at += geometry.depth())
    std::reverse(at, at + geometry.depth());
  for (auto at = weights.begin(); at != weights.end(); at += geometry.group_inputs())
    std::reverse(at, at + geometry.group_inputs());
}

Kernel RowProduct(const Op& op, int inputs, int outputs, Floats weights, Floats bias = {},
                  RealRange range = {}) {
  return Prepare({MatrixGeometry(1, inputs, outputs), inputs, 1, range}, std::move(weights),
                 std::move(bias), op.program().kernels);
}

std::function<float(float)> ActivationOf(const Op& op) {
  if (op.options().activation == Activation::kTanh) return [](float x) { return std::tanh(x); };
  return [range = RealRangeOf(op.options().activation)](float x) { return range.Clamp(x); };
}

RealRange Within(float clip) { return clip > 0 ? RealRange{-clip, clip} : RealRange(); }

FloatLstmGate MakeFloatGate(const Op& op, const FloatLstm& layer, int gate) {
  const int64_t cells = layer.cells;
  const Floats from_input = RequiredFloats(op, kInputWeights + gate, cells * layer.inputs);
  const Floats from_output = RequiredFloats(op, kRecurrentWeights + gate, cells * layer.outputs);
  Floats joined;
  for (int64_t cell = 0; cell < cells; ++cell) {
    std::copy_n(&from_input[cell * layer.inputs], layer.inputs, std::back_inserter(joined));
    std::copy_n(&from_output[cell * layer.outputs], layer.outputs, std::back_inserter(joined));
  }
  op.CountMacs(int64_t{layer.batches} * layer.steps * std::ssize(joined));
  return {RowProduct(op, layer.inputs + layer.outputs, layer.cells, std::move(joined)),
          gate == kCellGate ? Floats() : OptionalFloats(op, kPeepholes + std::min(gate, 2), cells),
          OptionalFloats(op, kNormWeights + gate, cells),
          FloatsOrZeros(op, kBiases + gate, layer.cells)};
}

// IEEE 754 binary16: a sign, 5 bits of exponent with the bias 15, and 10 of fraction.
float Widen(uint16_t half) {
  const int exponent = half >> 10 & 31;
  const auto fraction = static_cast<float>(half & 1023);
  float magnitude = fraction == 0 ? INFINITY : NAN;
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent > 0 && exponent < 31) magnitude = std::ldexp(1024 + fraction, exponent - 25);
  return half >> 15 != 0 ? -magnitude : magnitude;
}

}  // namespace

void EmitFloatConvolution(const Op& op, const FloatConvolution& layer, bool flipped, TensorId input,
                          TensorId weights, TensorId bias) {
  const auto pack = [layer, flipped, set = op.program().kernels](const void* weight_data,
                                                                 const void* bias_data) {
    const int channels = layer.geometry.output_channels;
    Floats values = FloatsAt(weight_data, channels * layer.geometry.depth());
    if (flipped) FlipTaps(layer.geometry, values);
    return Prepare(layer, std::move(values), FloatsAt(bias_data, channels), set);
  };
  const auto constant = [&](TensorId id) {
    return id == kNoTensor ? nullptr : op.program().tensors[id].data.data();
  };
  const auto varies = [&](TensorId id) {
    return id != kNoTensor && op.program().tensors[id].storage != Storage::kConstant;
  };
  if (!varies(weights) && !varies(bias))
    return op.EmitKernel(pack(constant(weights), constant(bias)), {input}, {op.OutId()});
  const auto pack_and_run = [pack](const Operands& operands) {
    pack(operands.inputs[1], operands.inputs[2]).run(operands);
  };
  op.EmitKernel({pack_and_run}, {input, weights, bias}, {op.OutId()});
}

void EmitFloatMatrixProducts(const Op& op, int64_t batches, const ConvolutionGeometry& geometry,
                             TensorId left, TensorId right) {
  op.CountMacs(batches * geometry.macs());
  const auto multiply = [=, set = op.program().kernels](const Operands& operands) {
    const int64_t rows = geometry.window.output_pixels();
    const int64_t columns = geometry.output_channels;
    const int64_t depth = geometry.depth();
    for (int64_t batch = 0; batch < batches; ++batch) {
      const float* weights = operands.Input<float>(1) + batch * columns * depth;
      RunOnce(Prepare({geometry, depth}, FloatsAt(weights, columns * depth), {}, set),
              {operands.Input<float>(0) + batch * rows * depth},
              {operands.Output<float>() + batch * rows * columns});
    }
  };
  op.EmitKernel({multiply}, {left, right}, {op.OutId()});
}

void LowerFloatSvdf(Op& op) {
  enum { kInput, kFeatureWeights, kTimeWeights, kBias, kState };
  const int filters = op.In(kTimeWeights).shape[0];
  const int rank = op.options().rank;
  FloatSvdf layer{op.In().shape[0], op.In().shape[1], filters / rank, rank,
                  op.In(kTimeWeights).shape[1]};
  const int64_t features = int64_t{filters} * layer.inputs;
  const int64_t history = op.In(kTimeWeights).elements();
  layer.features =
      RowProduct(op, layer.inputs, filters, RequiredFloats(op, kFeatureWeights, features));
  layer.time_weights = RequiredFloats(op, kTimeWeights, history);
  layer.bias = FloatsOrZeros(op, kBias, layer.units);
  layer.activation = ActivationOf(op);
  RequireVariable(op, kState, kFloat32, layer.batches * history);
  op.SetShape({layer.batches, layer.units});
  op.CountMacs(layer.batches * (features + history));
  op.Emit(std::move(layer), {op.InId(kInput)}, {op.OutId(), op.InId(kState)});
}

void LowerFloatLstm(Op& op) {
  const Options& options = op.options();
  const Shape& input = op.In().shape;
  const Shape& recurrent = op.In(kRecurrentWeights + kOutputGate).shape;
  FloatLstm layer{.batches = input[options.time_major ? 1 : 0],
                  .steps = input[options.time_major ? 0 : 1],
                  .inputs = input[2],
                  .cells = recurrent[0],
                  .outputs = recurrent[1],
                  .time_major = options.time_major};
  if (op.Has(kInputWeights + kInputGate)) layer.input_gate = MakeFloatGate(op, layer, kInputGate);
  layer.forget_gate = MakeFloatGate(op, layer, kForgetGate);
  layer.cell_gate = MakeFloatGate(op, layer, kCellGate);
  layer.output_gate = MakeFloatGate(op, layer, kOutputGate);
  layer.activation = ActivationOf(op);
  layer.cell_range = Within(options.cell_clip);
  if (op.Has(kProjectionWeights)) {
    layer.projection = RowProduct(
        op, layer.cells, layer.outputs,
        RequiredFloats(op, kProjectionWeights, int64_t{layer.outputs} * layer.cells),
        OptionalFloats(op, kProjectionBias, layer.outputs), Within(options.projection_clip));
  } else {
    Require(layer.cells == layer.outputs, "{} cells need a projection to give {} outputs",
            layer.cells, layer.outputs);
  }
  RequireVariable(op, kOutputState, kFloat32, int64_t{layer.batches} * layer.outputs);
  RequireVariable(op, kCellState, kFloat32, int64_t{layer.batches} * layer.cells);
  op.SetShape({input[0], input[1], layer.outputs});
  op.Emit(std::move(layer), {op.InId(0)}, {op.OutId(), op.InId(kOutputState), op.InId(kCellState)});
}

bool WidenHalfWeights(Op& op) {
  if (op.stored().name != "DEQUANTIZE" || op.input_count() != 1 || op.output_count() != 1 ||
      !op.Has(0) || op.InValue(0).stored->unsupported != "type float16" || !op.IsConstant(0)) {
    return false;
  }
  RequireSupported(*op.OutValue(0).stored);
  op.SupportType(op.Out(), kFloat32);
  op.SetShape(op.In().shape);
  Floats values(op.In().elements());
  const ByteSpan halves = op.Constant(0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = Widen(LoadAt<uint16_t>(halves.data(), i));
  ProgramTensor& output = op.program().tensors[op.OutId()];
  output.storage = Storage::kConstant;
  output.data = op.program().Keep(ToBytes(AsBytes(values)));
  return true;
}

}  // namespace bittrue::graph
