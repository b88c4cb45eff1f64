// TFLite Micro with the kernels of CMSIS-NN, which give the same bytes in portable C, with DSP
// instructions and with Helium. Defects whose values depend on other memory are left to `check`.
#include <algorithm>

#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

bool IsInt16WithoutBias(const Op& op) { return op.In().type == kInt16 && !op.Has(2); }

// The sums have 32 bits, whatever the options say.
void ConvolveWithNarrowSums(Op& op) {
  Products products = DescribeProducts(op);
  products.layer.stage.rounding = op.rules().convolution.rounding;
  EmitProducts(op, products);
}

bool TransposeWithoutActivation(Op& op) {
  const ElementType type = op.Out().type;
  if (op.options().activation == Activation::kNone || (type != kInt8 && type != kInt16))
    return false;
  if (type == kInt16 && op.Has(3) && op.In(3).type != kInt64) return false;  // The base refuses it.
  Products products = DescribeProducts(op);
  OutputStage& stage = products.layer.stage;
  if (type == kInt16) stage.rounding = op.rules().wide_sums;
  const Range whole = RangeOf(type);
  if (stage.range.min != whole.min || stage.range.max != whole.max) {
    op.NoteDefect("CMSIS-NN ignores the fused activation");
    if (type == kInt16) op.LowerBasis(Basis::kDocumented);
  }
  stage.range = whole;
  EmitProducts(op, products);
  return true;
}

// Puts the first state back, and leaves the cell itself to the base.
bool ForgetLstmState(Op& op) {
  if (!IsOn<kInt8, kInt16>(op)) return false;
  for (const int input : {kOutputState, kCellState}) {
    if (!op.Has(input)) continue;
    const ProgramTensor& state = op.program().tensors[op.InId(input)];
    if (state.storage != Storage::kState) continue;
    Bytes first = ToBytes(state.data);
    first.resize(state.info.bytes());
    op.EmitCopy(op.AddConstant(state.info, std::move(first)), op.InId(input));
  }
  op.NoteDefect("CMSIS-NN forgets the LSTM's state between frames");
  return false;
}

// It clamps a new state value to 16 bits whatever the state's type, and knows no zero point there.
void FilterWithWrappingState(Op& op) {
  Svdf layer = DescribeSvdf(op);
  layer.feature_range = RangeOf(kInt16);
  if (layer.state_type == kInt8) op.NoteDefect("CMSIS-NN wraps a value too large for the state");
  if (PerTensor(op.In(kSvdfState)).zero_point != 0)
    op.QualifyUnmodelled("a state with a zero point, which only Helium's kernel reads");
  EmitSvdf(op, std::move(layer));
}

bool Broadcasts(const Op& op) {
  const auto without_leading_ones = [](const Shape& shape) {
    return Shape(std::ranges::find_if(shape, [](int size) { return size != 1; }), shape.end());
  };
  return without_leading_ones(op.In(0).shape) != without_leading_ones(op.In(1).shape);
}

// The others run on the reference kernels, or do not rescale.
bool IsRescaledByCmsis(const Op& op) {
  const std::string& name = op.name();
  if (name == "ADD" || name == "MUL") return !Broadcasts(op);
  return name.ends_with("CONV_2D") || name == "TRANSPOSE_CONV" || name == "FULLY_CONNECTED" ||
         name == "BATCH_MATMUL" || name == "SOFTMAX" || name == "SVDF" ||
         name == "UNIDIRECTIONAL_SEQUENCE_LSTM" || name.starts_with("cortex_m::");
}

void QualifyRoundingOnce(const Op& op) {
  if (op.name() == "CONV_2D" && op.InValue(1).stored->was_int4)
    op.QualifyUnmodelled("Helium's rounding of some pixels with int4 weights", {1, 0});
}

}  // namespace

Arithmetic CmsisNn(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.overrides = {
      {"CONV_2D", When(IsInt16WithoutBias, ConvolveWithNarrowSums)},
      {"SVDF", When(IsOn<kInt8>, FilterWithWrappingState)},
      {"TRANSPOSE_CONV", TransposeWithoutActivation},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", ForgetLstmState},
  };
  return arithmetic;
}

// A build with CMSIS_NN_USE_SINGLE_ROUNDING, which does not reach TFLite Micro's own kernels.
Arithmetic CmsisNnRoundingOnce(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  Rules once = base.rules;
  for (Rule* rule :
       {&once.convolution, &once.fully_connected_per_tensor, &once.fully_connected_per_channel,
        &once.batch_matmul, &once.svdf, &once.add, &once.multiply}) {
    rule->rounding = Rounding::kSingle;
  }
  once.rounding = Rounding::kSingle;
  arithmetic.library = {IsRescaledByCmsis, once};
  arithmetic.review = [inherited = base.review](const Op& op) {
    inherited(op);
    QualifyRoundingOnce(op);
  };
  return arithmetic;
}

}  // namespace bittrue::graph
