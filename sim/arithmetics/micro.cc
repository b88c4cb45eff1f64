// TFLite Micro's reference kernels.
#include <algorithm>

#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// int16 is rescaled whatever pot_scale_int16 says, and an int32 ADD has no activation.
bool MicroSum(Op& op) {
  if (IsQuantized(op)) {
    op.Emit(DescribeSum(op));
    return true;
  }
  if (op.name() != "ADD" || op.In().type != kInt32) return false;
  op.Emit(DescribePlain(op, PlainBinary::Kind::kAdd));
  return true;
}

// It starts at zero, and not at its first operand, which makes 0 of a sum of -0.
void MicroAddN(Op& op) {
  const Summation layer = DescribeAddN(op);
  const TensorId sum = op.Temporary(kFloat32, op.In().shape);
  op.Emit(layer, op.InIds(), {sum});
  op.Emit(FloatMap{layer.count, [](float x) { return x + 0.0F; }}, {sum}, {op.OutId()});
}

// It takes the first channel's scale and zero point for all.
void MicroDequantize(Op& op) {
  FloatConversion layer = DescribeFloatConversion(op);
  layer.channels.resize(1);
  layer.inner = op.In().elements();
  op.Emit(std::move(layer));
}

bool IsPerChannel(const Op& op) { return op.In().quantization.channels.size() > 1; }

// It clamps, and does not rescale.
void MicroRelu6(Op& op) {
  KeepTypeAndShape(op);
  op.Emit(
      TableOf(op, [stored = StoredRange(op.In(), {0, 6})](int32_t x) { return stored.Clamp(x); }));
}

void MicroSigmoidal(Op& op) {
  KeepTypeAndShape(op);
  op.Emit(TableOf(op, (op.name() == "TANH" ? Tanh8 : Logistic8)(ScalesOf(op).input)));
}

void MicroInverseSqrt(Op& op) { LowerFixedInverseSqrt(op, /*derive_in_double=*/true); }

// It fills its tables in float32, but applies beta in double.
void MicroSoftmax16(Op& op) {
  const SoftmaxForm form = DescribeSoftmax(op);
  Softmax16 layer = MakeSoftmax16<float>(form.rows, double{form.input_scale} * form.beta);
  layer.rounding = op.rules().rounding;
  op.Emit(layer);
}

// By element of the output, whether no copy writes it.
std::vector<bool> CellsLeftToFill(Rearrangement layer, const Op& op) {
  layer.element_size = 1;
  layer.fill = {1};
  const Bytes input(op.In().elements());
  Bytes output(op.Out().elements());
  RunOnce(ReferenceKernel(std::move(layer)), {input.data()}, {output.data()});
  return {output.begin(), output.end()};
}

void LeaveUninitialised(const Op& op, std::vector<bool> cells) {
  // Inside a loop or a branch no dump can show them.
  if (op.graph().depth() > 0) return op.QualifyUnmodelled("the cells that it leaves uninitialised");
  Program& program = op.program();
  program.warnings.push_back(fmt::format(
      "{}: the runtime leaves {} of its {} values uninitialised. They have no expected value, and "
      "hold 0 here. What later layers compute from them may be anything on a device",
      Describe(program.layers.back()), std::count(cells.begin(), cells.end(), true), cells.size()));
  program.tensors[op.OutId()].uninitialised =
      std::make_shared<const std::vector<bool>>(std::move(cells));
}

// It pads with a byte of the arena that nothing has written. 0 stands in for that.
bool MicroSpaceToBatch(Op& op) {
  Rearrangement layer = DescribeBlocksAsBatches(op);
  std::ranges::fill(layer.fill, 0);
  if (op.Out().elements() > op.In().elements()) LeaveUninitialised(op, CellsLeftToFill(layer, op));
  op.Emit(std::move(layer));
  return true;
}

// On int16 its sums have 64 bits, whatever the options and the bias's type say.
bool MicroTransposed(Op& op) {
  if (op.Out().type != kInt16) return false;
  Products products = DescribeProducts(op);
  if (op.Has(products.bias) && op.In(products.bias).type != kInt64)
    Refuse("TFLite Micro misreads a bias that is not int64");
  products.layer.stage.rounding = op.rules().wide_sums;
  EmitProducts(op, products);
  return true;
}

void RefuseDynamicRange(Op& /*op*/) {
  Refuse("TFLite Micro has no dynamic-range (hybrid) kernels, so this layer is not supported");
}

// Its state may be int8, and has a zero point.
void MicroSvdf(Op& op) {
  Svdf layer = DescribeSvdf(op);
  layer.state_zero_point = PerTensor(op.In(kSvdfState)).zero_point;
  EmitSvdf(op, std::move(layer));
}

// Its gates use FULLY_CONNECTED, and the int16 LOGISTIC, TANH and MUL.
void MicroLstm(Op& op) {
  Lstm layer = DescribeLstmCell(op, op.rules().fully_connected_per_tensor.derivation);
  if (!layer.input_gate || !layer.forget_gate.peephole.empty() || layer.forget_gate.normalization ||
      op.Has(kProjectionWeights)) {
    Refuse("TFLite Micro has no CIFG, peepholes, layer normalisation or projection");
  }
  const Affine hidden = PerTensor(op.In(kOutputState));
  layer.from_operators = true;
  layer.hidden_multiplier = DeriveMultiplier(0x1p-15F, 0x1p-15F, hidden.scale, Derivation::kDouble);
  layer.hidden_zero_point = hidden.zero_point;
  EmitLstm(op, std::move(layer));
}

bool MicroDetection(Op& op) {
  const Detection layer = DescribeDetection(op);
  if (layer.classes_per_detection > 1)
    op.QualifyUnmodelled("several classes for each detection, which it lists in another way");
  op.Emit(layer);
  return true;
}

// Whatever the type, each byte of a variable starts as the zero point of the first value that is
// assigned to it.
bool MicroAssign(Op& op) {
  Lowering& lowering = op.graph().lowering();
  const std::string& name = op.InValue(0).resource;
  if (lowering.unassigned.erase(name) == 0 && lowering.resources.contains(name)) return false;
  LowerAsReference(op);
  if (!op.In(1).quantized()) return true;
  const auto fill = static_cast<uint8_t>(op.In(1).quantization.channels[0].zero_point);
  ProgramTensor& state = op.program().tensors[lowering.resources.at(name)];
  state.data = op.program().Keep(Bytes(state.info.bytes(), fill));
  return true;
}

// So a variable may be read before it is assigned.
bool MicroRead(Op& op) {
  Lowering& lowering = op.graph().lowering();
  const std::string& name = op.InValue(0).resource;
  if (lowering.resources.contains(name)) return false;
  lowering.resources[name] =
      op.program().AddTensor({op.OutValue(0).stored->info, -1, Storage::kState});
  lowering.unassigned.insert(name);
  op.program().warnings.push_back(fmt::format(
      "the variable '{}' is read before it is assigned, so in the first frame it holds its zero "
      "point, whatever CALL_ONCE gives it later",
      name));
  LowerAsReference(op);
  return true;
}

}  // namespace

Arithmetic Micro(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.target = "tflm";
  arithmetic.runs_on = "microcontrollers";
  Rules& rules = arithmetic.rules;
  rules.fully_connected_per_tensor = rules.batch_matmul = rules.multiply = rules.prelu =
      rules.relu = {Rounding::kDouble, Derivation::kDouble};
  arithmetic.overrides = {
      {"*", When(IsDynamicRange, RefuseDynamicRange)},
      {"ADD", MicroSum},
      {"ADD_N", When(IsOn<kFloat32>, MicroAddN)},
      {"ASSIGN_VARIABLE", MicroAssign},
      {"CUSTOM:TFLite_Detection_PostProcess", MicroDetection},
      {"DEQUANTIZE", When(IsPerChannel, MicroDequantize)},
      {"LOGISTIC", When(IsOn<kInt8>, MicroSigmoidal)},
      {"READ_VARIABLE", MicroRead},
      {"RELU6", When(IsQuantized, MicroRelu6)},
      {"RSQRT", When(IsQuantized, MicroInverseSqrt)},
      {"SOFTMAX", When(IsOn<kInt16>, MicroSoftmax16)},
      {"SPACE_TO_BATCH_ND", MicroSpaceToBatch},
      {"SUB", MicroSum},
      {"SUM", When(IsQuantized, LowerAsReference)},
      {"SVDF", When(IsOn<kInt8>, MicroSvdf)},
      {"TANH", When(IsOn<kInt8>, MicroSigmoidal)},
      {"TRANSPOSE_CONV", MicroTransposed},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", When(IsOn<kInt8, kInt16>, MicroLstm)},
  };
  arithmetic.AddFloatErrors(FloatError::kZeroSign, {"RELU6"});
  arithmetic.review = [inherited = base.review](const Op& op) {
    // MicroTransposed() has settled what the options say of the bias.
    if (op.name() != "TRANSPOSE_CONV" || op.Out().type != kInt16) inherited(op);
    const Shape& stored = op.OutValue(0).stored->info.shape;
    if (!stored.empty() && ElementCount(stored) != op.Out().elements())
      op.QualifyUnmodelled("an output whose stored shape is wrong, which TFLite Micro may trust");
  };
  return arithmetic;
}

}  // namespace bittrue::graph
