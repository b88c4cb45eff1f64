// The operators whose variable tensors persist across frames.
#include <algorithm>
#include <cmath>

#include "layers/float_layers.h"
#include "layers/recurrent.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

enum SvdfInput { kInput, kFeatureWeights, kTimeWeights, kBias };

constexpr int kInputGate = 0, kForgetGate = 1, kCellGate = 2, kOutputGate = 3, kHidden = 4;

void RequireSize(const Op& op, int input, ElementType type, int64_t count) {
  op.SupportType(op.In(input), type);
  Require(op.In(input).elements() == count, "expected {} values in input {}, found {}", count,
          input, ToString(op.In(input).shape));
}

void RequireVariable(const Op& op, int input, ElementType type, int64_t count) {
  RequireSize(op, input, type, count);
  Require(op.program().tensors[op.InId(input)].storage == Storage::kState,
          "expected input {} to be a variable", input);
}

template <class T>
std::vector<T> ConstantValues(const Op& op, int input, ElementType type, int64_t count) {
  RequireSize(op, input, type, count);
  const Integers values = ReadIntegers(type, op.Constant(input).data(), count);
  return {values.begin(), values.end()};
}

Integers BiasOrZeros(const Op& op, int input, int count) {
  const ElementType type = op.In().type == kInt16 ? kInt64 : kInt32;
  return op.Has(input) ? ConstantValues<int64_t>(op, input, type, count) : Integers(count);
}

Affine StateScale(const Op& op, int input, ElementType type, int64_t count) {
  RequireVariable(op, input, type, count);
  return PerTensor(op.In(input));
}

Projection MakeProjection(const Op& op, int weights, int outputs, int inputs, Affine from, float to,
                          Derivation derivation = Derivation::kFloat) {
  return {op.In().type,
          inputs,
          from.zero_point,
          ConstantValues<int16_t>(op, weights, kInt8, int64_t{outputs} * inputs),
          {},
          DeriveMultiplier(PerTensor(op.In(weights)).scale, from.scale, to, derivation),
          op.In().type == kInt16 ? op.rules().wide_sums : op.rules().rounding};
}

Floats RequiredFloats(const Op& op, int input, int64_t count) {
  RequireSize(op, input, kFloat32, count);
  const auto* first = reinterpret_cast<const float*>(op.Constant(input).data());
  return {first, first + count};
}

// Empty for an input that is left out.
Floats OptionalFloats(const Op& op, int input, int64_t count) {
  return op.Has(input) ? RequiredFloats(op, input, count) : Floats();
}

Floats FloatsOrZeros(const Op& op, int input, int count) {
  return op.Has(input) ? RequiredFloats(op, input, count) : Floats(count);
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

// Checks the operands that the integer and the float32 form share, and counts the filters.
int StartSvdf(const Op& op) {
  op.RequireInputCount(5, 5);
  op.SupportTypes({kInt8, kFloat32});
  op.SupportSameType(op.Out());
  op.RequireRank(kInput, 2);
  op.RequireRank(kTimeWeights, 2);
  const int filters = op.In(kTimeWeights).shape[0];
  const int rank = op.options().rank;
  Require(rank > 0 && filters % rank == 0, "the rank {} does not divide {} filters", rank, filters);
  return filters;
}

void LowerFloatSvdf(Op& op) {
  const int filters = StartSvdf(op);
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
  RequireVariable(op, kSvdfState, kFloat32, layer.batches * history);
  op.SetShape({layer.batches, layer.units});
  op.CountMacs(layer.batches * (features + history));
  op.Emit(std::move(layer), {op.InId(kInput)}, {op.OutId(), op.InId(kSvdfState)});
}

void LowerSvdf(Op& op) {
  if (op.In().type == kFloat32) return LowerFloatSvdf(op);
  Svdf layer = DescribeSvdf(op);
  if (layer.state_type == kInt8) op.RefuseTypes();
  EmitSvdf(op, std::move(layer));
}

// Only the scales of these tensors matter.
Affine Intermediate(const Op& op, int index) {
  const std::vector<int>& tensors = op.stored().intermediates;
  if (tensors.size() != 5)
    Refuse("only the form with 5 intermediate tensors is supported, found {}", tensors.size());
  TensorInfo info = op.graph().value(tensors[index]).stored->info;
  info.type = kInt32;
  return PerTensor(info);
}

// The reference kernels step through the cells in rows as long as the output. After a projection
// to fewer values, the later cells therefore get the wrong weights, or none.
std::vector<int16_t> SpreadPeepholes(const Lstm& layer, const std::vector<int16_t>& weights) {
  if (layer.outputs > layer.cells) Refuse("peepholes with a widening projection are not supported");
  const int64_t batches_at_once = layer.time_major ? layer.batches : 1;
  std::vector<int16_t> spread(int64_t{layer.batches} * layer.cells);
  for (int64_t i = 0; i < std::ssize(spread); ++i) {
    const int64_t position = i % (batches_at_once * layer.cells);
    if (position < batches_at_once * layer.outputs) spread[i] = weights[position % layer.outputs];
  }
  return spread;
}

LstmGate MakeGate(const Op& op, const Lstm& layer, int gate, Derivation derivation) {
  const bool normalized = op.Has(kNormWeights + kForgetGate);
  const float scale = normalized ? Intermediate(op, gate).scale : 0x1p-12F;
  LstmGate result;
  result.from_input = MakeProjection(op, kInputWeights + gate, layer.cells, op.In().shape[2],
                                     PerTensor(op.In()), scale, derivation);
  result.from_output = MakeProjection(op, kRecurrentWeights + gate, layer.cells, layer.outputs,
                                      PerTensor(op.In(kOutputState)), scale, derivation);
  op.CountMacs(int64_t{layer.batches} * layer.steps * layer.cells *
               (op.In().shape[2] + layer.outputs));
  const Integers bias = BiasOrZeros(op, kBiases + gate, layer.cells);
  if (normalized) {
    const float weight_scale = PerTensor(op.In(kNormWeights + gate)).scale;
    Require(weight_scale < 1e5F, "a normalisation scale of {:g} is out of range", weight_scale);
    result.normalization = {ConstantValues<int16_t>(op, kNormWeights + gate, kInt16, layer.cells),
                            bias, QuantizeMultiplier(weight_scale),
                            std::max(1, static_cast<int32_t>(10000 * weight_scale))};
  } else {
    result.from_input.bias = bias;
  }
  const int peephole = kPeepholes + std::min(gate, 2);
  if (gate != kCellGate && op.Has(peephole)) {
    result.peephole =
        SpreadPeepholes(layer, ConstantValues<int16_t>(op, peephole, kInt16, layer.cells));
    result.peephole_multiplier =
        DeriveMultiplier(std::ldexp(1.0F, layer.cell_exponent), PerTensor(op.In(peephole)).scale,
                         scale, Derivation::kFloat);
  }
  return result;
}

// Symmetric, about the stored value 0.
Range ClipRange(float clip, float scale, ElementType type) {
  const int64_t limit = TruncateSaturating(clip / scale, RangeOf(type));
  return limit > 0 ? Range{-limit, limit} : RangeOf(type);
}

// Checks the operands that the integer and the float32 form share, and gives a layer of their
// sizes.
template <class Description>
Description StartLstm(const Op& op) {
  op.RequireInputCount(20, 24);
  op.SupportTypes({kInt8, kInt16, kFloat32});
  op.SupportSameType(op.Out());
  op.RequireRank(0, 3);
  op.RequireRank(kRecurrentWeights + kOutputGate, 2);
  if (op.options().diagonal) Refuse("diagonal recurrent weights are not supported");
  const bool time_major = op.options().time_major;
  const Shape& recurrent = op.In(kRecurrentWeights + kOutputGate).shape;
  return {.batches = op.In().shape[time_major ? 1 : 0],
          .steps = op.In().shape[time_major ? 0 : 1],
          .cells = recurrent[0],
          .outputs = recurrent[1],
          .time_major = time_major};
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

void LowerFloatLstm(Op& op) {
  auto layer = StartLstm<FloatLstm>(op);
  const Options& options = op.options();
  const Shape& input = op.In().shape;
  layer.inputs = input[2];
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

void LowerLstm(Op& op) {
  if (op.In().type == kFloat32) return LowerFloatLstm(op);
  if (op.In().type == kInt16) op.RefuseTypes();
  Lstm layer = DescribeLstmCell(op);
  Affine hidden = Intermediate(op, kHidden);
  layer.hidden_multiplier = DeriveMultiplier(0x1p-15F, 0x1p-15F, hidden.scale, Derivation::kFloat);
  if (op.Has(kProjectionWeights)) {
    const Affine output = PerTensor(op.In(kOutputState));
    hidden.zero_point =
        -static_cast<int16_t>(hidden.zero_point);  // As the reference kernels store it.
    layer.projection =
        MakeProjection(op, kProjectionWeights, layer.outputs, layer.cells, hidden, output.scale);
    layer.projection->bias = BiasOrZeros(op, kProjectionBias, layer.outputs);
    layer.output_zero_point = output.zero_point;
    layer.projection_range =
        ClipRange(op.options().projection_clip, PerTensor(op.Out()).scale, kInt8);
  }
  layer.hidden_zero_point = hidden.zero_point;
  EmitLstm(op, std::move(layer));
}

}  // namespace

Svdf DescribeSvdf(Op& op) {
  const int filters = StartSvdf(op);
  const int rank = op.options().rank;
  Svdf layer{op.In().shape[0], filters / rank, rank, op.In(kTimeWeights).shape[1]};
  layer.state_type = op.In(kTimeWeights).type == kInt8 ? kInt8 : kInt16;
  layer.feature_range = RangeOf(layer.state_type);
  const int64_t history = op.In(kTimeWeights).elements();
  const float state_scale =
      StateScale(op, kSvdfState, layer.state_type, layer.batches * history).scale;
  const Rule rule = op.rules().svdf;
  layer.features = MakeProjection(op, kFeatureWeights, filters, op.In().shape[1],
                                  PerTensor(op.In()), state_scale, rule.derivation);
  layer.time_weights = ConstantValues<int16_t>(op, kTimeWeights, layer.state_type, history);
  layer.bias = BiasOrZeros(op, kBias, layer.units);
  // The integer kernels ignore the fused activation.
  layer.stage = MakeStage(op.Out(),
                          {DeriveMultiplier(state_scale, PerTensor(op.In(kTimeWeights)).scale,
                                            PerTensor(op.Out()).scale, rule.derivation)},
                          rule.rounding);
  op.SetShape({layer.batches, layer.units});
  op.CountMacs(layer.batches * (std::ssize(layer.features.weights) + history));
  return layer;
}

void EmitSvdf(Op& op, Svdf layer) {
  op.Emit(std::move(layer), {op.InId(kInput)}, {op.OutId(), op.InId(kSvdfState)});
}

Lstm DescribeLstmCell(Op& op, Derivation derivation) {
  auto layer = StartLstm<Lstm>(op);
  layer.type = op.In().type;
  StateScale(op, kOutputState, layer.type, int64_t{layer.batches} * layer.outputs);
  const float cell_scale =
      StateScale(op, kCellState, kInt16, int64_t{layer.batches} * layer.cells).scale;
  layer.cell_exponent = PowerOfTwo(cell_scale).value_or(0);
  if (layer.cell_exponent < -15 || layer.cell_exponent > -9) {
    Refuse("the cell's scale is supported as a power of two from 2^-15 to 2^-9, found {:g}",
           cell_scale);
  }
  layer.cell_range = ClipRange(op.options().cell_clip, cell_scale, kInt16);
  if (op.Has(kInputWeights + kInputGate))
    layer.input_gate = MakeGate(op, layer, kInputGate, derivation);
  layer.forget_gate = MakeGate(op, layer, kForgetGate, derivation);
  layer.cell_gate = MakeGate(op, layer, kCellGate, derivation);
  layer.output_gate = MakeGate(op, layer, kOutputGate, derivation);
  layer.rounding = op.rules().rounding;
  return layer;
}

void EmitLstm(Op& op, Lstm layer) {
  Require(layer.projection || layer.cells == layer.outputs,
          "{} cells need a projection to give {} outputs", layer.cells, layer.outputs);
  op.SetShape({op.In().shape[0], op.In().shape[1], layer.outputs});
  op.Emit(std::move(layer), {op.InId(0)}, {op.OutId(), op.InId(kOutputState), op.InId(kCellState)});
}

OperatorTable RecurrentOperators() {
  return {{"SVDF", LowerSvdf}, {"UNIDIRECTIONAL_SEQUENCE_LSTM", LowerLstm}};
}

}  // namespace bittrue::graph
