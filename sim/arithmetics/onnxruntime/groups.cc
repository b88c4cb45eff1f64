// Which nodes ONNX Runtime fuses with the conversions around them, and into what.
#include <cmath>

#include "base/lists.h"
#include "sim/arithmetics/onnxruntime/draft.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;
using graph::Operator;

bool IsByte(ElementType type) { return type == kInt8 || type == kUint8; }

// A node with the conversions around it.
class Group {
 public:
  Group(Draft& draft, Operator& node)
      : draft_(draft), node_(node), inputs_(Mapped(node.inputs, [&](int tensor) {
          return draft.Writer(tensor, kDequantize);
        })) {}

  bool Fuse() {
    const auto is_fixed = [&](int tensor) {
      const Operator* writer = draft_.Writer(tensor, kDequantize);
      return tensor < 0 || draft_.IsConstant(writer == nullptr ? tensor : writer->inputs[0]);
    };
    if (std::ranges::all_of(node_.inputs, is_fixed) || !FindOutput()) return false;
    if (Is(node_, "Conv")) return FuseConvolution();
    if (Is(node_, "Gemm")) return FuseGemm() || RoundInRuns();
    if (Is(node_, "MatMul")) return FuseMatMul() || RoundInRuns();
    if (Is(node_, "Add Mul")) return FusePair();
    if (Is(node_, "Concat")) return FuseConcat();
    return FuseUnary();
  }

  // For a node that works on stored values as well, and gives the same.
  bool DropConversions() {
    constexpr int kFirstToPoolBytes = 12;
    const Operator* input = inputs_[0];
    if (input == nullptr || draft_.IsConstant(input->inputs[0])) return false;
    const ElementType type = TypeOf(input->inputs[0]);
    const std::vector<std::string>& mode = AttributeOf(node_, "mode").texts;
    if ((Is(node_, "DepthToSpace MaxPool ReduceMax ReduceMin Resize") && !IsByte(type)) ||
        (Is(node_, "MaxPool") && draft_.opset() < kFirstToPoolBytes) ||
        (Is(node_, "Resize") && !mode.empty() && mode[0] != "nearest"))
      return false;
    std::vector<Operator*> ends;
    for (const int tensor : node_.outputs) {
      Operator* end = ends.emplace_back(draft_.SoleReader(tensor, kQuantize));
      if (end == nullptr || !draft_.AreAlike(*input, *end) || TypeOf(end->outputs[0]) != type)
        return false;
    }
    std::vector<int> inputs = node_.inputs;
    inputs[0] = input->inputs[0];
    for (Operator* end : ends) {
      OwnAttributes(node_).is_unmodelled |= end->options.onnx->is_unmodelled;
      draft_.Drop(*end);
    }
    inputs_.resize(1);
    return Replace(node_.name.substr(kPrefix.size()), inputs,
                   Mapped(ends, [](Operator* end) { return end->outputs[0]; }),
                   *node_.options.onnx);
  }

 private:
  ElementType TypeOf(int tensor) const {
    return draft_.shifted.contains(tensor) ? kUint8 : draft_.Info(tensor).type;
  }

  // Of input k. float32 if it is not dequantised.
  ElementType InputType(size_t k) const {
    return k < inputs_.size() && inputs_[k] != nullptr ? TypeOf(inputs_[k]->inputs[0]) : kFloat32;
  }
  ElementType OutputType() const {
    return output_ == nullptr ? kFloat32 : TypeOf(output_->outputs[0]);
  }

  bool IsQuantizedLater() const {
    return std::ranges::any_of(draft_.Readers(node_.outputs[0]),
                               [](const Operator* reader) { return Is(*reader, kQuantize); });
  }

  // A clamp behind the node rules every group out, unless the quantisation makes it needless.
  bool FindOutput() {
    output_ = draft_.SoleReader(node_.outputs[0], kQuantize);
    const std::vector<Operator*> readers = draft_.Readers(node_.outputs[0]);
    if (readers.size() != 1 || !Is(*readers[0], "Clip Relu") || readers[0]->outputs.empty() ||
        draft_.Readers(readers[0]->outputs[0]).size() != 1)
      return true;
    Operator* clamp = draft_.SoleReader(node_.outputs[0], "Clip Relu");
    if (clamp == nullptr) return false;
    clamp_ = clamp;
    output_ = draft_.SoleReader(clamp->outputs[0], kQuantize);
    const std::optional<Affine> affine =
        output_ == nullptr ? std::nullopt : draft_.AffineOf(*output_);
    const std::optional<std::pair<float, float>> bounds = BoundsOf(draft_, *clamp);
    if (!affine || !bounds || !HasScalars(*output_)) return false;
    const Range range = RangeOf(draft_.Info(output_->outputs[0]).type);
    // As x86 converts, what an int32 cannot hold counts as its lowest value.
    const auto stored = [&](float bound) {
      const float steps = std::nearbyint(bound / affine->scale);
      return std::abs(steps) < 0x1p31F ? static_cast<int64_t>(steps) + affine->zero_point
                                       : range.min;
    };
    return stored(bounds->first) <= range.min &&
           (Is(*clamp, "Relu") || stored(bounds->second) >= range.max);
  }

  // Of rank 0, and not only of one element.
  bool HasScalars(const Operator& conversion) const {
    const int zero_point = InputAt(conversion, 2);
    return draft_.AffineOf(conversion) && draft_.Info(conversion.inputs[1]).rank() == 0 &&
           (zero_point < 0 || draft_.Info(zero_point).rank() == 0);
  }

  bool IsByTensor(const Operator* conversion) const {
    return conversion == nullptr || draft_.AffineOf(*conversion);
  }

  // The scale and the zero point, which is 0 if it is left out.
  void AppendAffine(std::vector<int>& inputs, const Operator& conversion, int stored) const {
    const int zero_point = InputAt(conversion, 2);
    inputs.push_back(conversion.inputs[1]);
    inputs.push_back(zero_point >= 0 ? zero_point
                                     : draft_.AddConstant(draft_.Info(stored).type, {}, {0}));
  }

  void AppendInputs(std::vector<int>& inputs, size_t count) const {
    for (const Operator* input : std::span(inputs_).first(count)) {
      inputs.push_back(input->inputs[0]);
      AppendAffine(inputs, *input, input->inputs[0]);
    }
  }

  void AppendOutput(std::vector<int>& inputs) const {
    if (output_ != nullptr) AppendAffine(inputs, *output_, output_->outputs[0]);
  }

  // The first `count` inputs and the output, in the order of most integer operators.
  std::vector<int> Operands(size_t count) const {
    std::vector<int> inputs;
    AppendInputs(inputs, count);
    AppendOutput(inputs);
    return inputs;
  }

  bool Replace(std::string_view kind, const std::vector<int>& inputs,
               const std::vector<int>& outputs, Attributes attributes) {
    for (Operator* part : {&node_, clamp_, output_}) {
      if (part == nullptr) continue;
      attributes.is_unmodelled |= part->options.onnx->is_unmodelled;
      draft_.Drop(*part);
    }
    for (Operator* input : inputs_) {
      if (input != nullptr) draft_.DropIfUnread(*input);
    }
    draft_.Add(kind, inputs, outputs, std::move(attributes));
    return true;
  }

  bool Become(std::string_view kind, const std::vector<int>& inputs) {
    Attributes attributes = *node_.options.onnx;
    attributes.as_unsigned = InputType(0) == kUint8;
    attributes.values.erase("beta");
    if (Is(node_, "Softmax")) {
      attributes.values["opset"] = {{attributes.opset}};
      if (attributes.opset < kFirstSoftmaxAlongAxis)
        attributes.values.try_emplace("axis", Attribute{{1}});
    }
    return Replace(kind, inputs, output_ == nullptr ? node_.outputs : output_->outputs, attributes);
  }

  bool BecomeOwnForm(const std::vector<int>& inputs) {
    return Become("com.microsoft.QLinear" + node_.name.substr(kPrefix.size()), inputs);
  }

  // The stored bias is used as it is, if its scale is near that of the sums.
  bool HasFittingBias() const {
    if (InputType(2) != kInt32) return false;
    const std::vector<double> biases = draft_.Values(inputs_[2]->inputs[1]),
                              weights = draft_.Values(inputs_[1]->inputs[1]);
    const double input = draft_.AffineOf(*inputs_[0]).value().scale;
    for (size_t i = 0; i < std::max(biases.size(), weights.size()); ++i) {
      const double product = input * weights[i % weights.size()];
      if (std::abs(biases[i % biases.size()] - product) > 1e-6 + 0.01 * product) return false;
    }
    return true;
  }

  bool FuseConvolution() {
    const bool has_bias = InputAt(node_, 2) >= 0;
    if (InputType(0) != kUint8 || !IsByte(InputType(1)) || OutputType() != kUint8 ||
        !IsByTensor(inputs_[0]) || !IsByTensor(output_) || (has_bias && !HasFittingBias()))
      return false;
    std::vector<int> inputs = Operands(2);
    if (has_bias) inputs.push_back(inputs_[2]->inputs[0]);
    return Become("QLinearConv", inputs);
  }

  // Without a QuantizeLinear behind them, products of matrices still run on integers.
  bool TakesMatrices() const {
    return IsByte(InputType(0)) && IsByte(InputType(1)) && IsByTensor(inputs_[0]) &&
           IsByTensor(output_) &&
           (output_ == nullptr ? !IsQuantizedLater() : OutputType() == InputType(0));
  }

  // The bias's own scale is ignored.
  bool FuseGemm() {
    const bool has_bias = InputAt(node_, 2) >= 0;
    const auto is_one = [&](std::string_view name) {
      const std::vector<float>& values = AttributeOf(node_, name).reals;
      return values.empty() || values[0] == 1;
    };
    if (!TakesMatrices() || (InputType(0) == kInt8 && InputType(1) != kInt8) ||
        InputAt(*inputs_[0], 2) < 0 || InputAt(*inputs_[1], 2) < 0 ||
        (has_bias && (InputType(2) != kInt32 || !is_one("alpha") || !is_one("beta"))))
      return false;
    std::vector<int> inputs;
    AppendInputs(inputs, 2);
    inputs.push_back(has_bias ? inputs_[2]->inputs[0] : -1);
    AppendOutput(inputs);
    return Become("com.microsoft.QGemm", inputs);
  }

  bool HasScalesByColumn() const {
    const int64_t axis = IntegerOf(*inputs_[1], "axis", 1);
    return IsByTensor(inputs_[1]) ||
           (draft_.Info(node_.inputs[1]).rank() == 2 && std::abs(axis) == 1);
  }

  bool FuseMatMul() {
    return TakesMatrices() && InputType(0) == kUint8 &&
           (output_ == nullptr || HasScalesByColumn()) && Become("QLinearMatMul", Operands(2));
  }

  // With only its weights in bytes, it becomes a MatMulNBits, which quantises its input as it runs.
  bool RoundInRuns() {
    constexpr int kBlock = 32;
    const Operator* weights = inputs_[1];
    if (!IsByte(InputType(1)) || !draft_.IsConstant(weights->inputs[0]) ||
        draft_.Info(node_.inputs[1]).rank() != 2 || !HasScalesByColumn() || IsByte(InputType(0)) ||
        (inputs_[0] == nullptr && IsQuantizedLater()) ||
        draft_.Readers(weights->inputs[0]).size() > 1 || draft_.IsShared(weights->inputs[1]))
      return false;
    if (Is(node_, "Gemm")) {
      for (const auto& [name, value] : node_.options.onnx->values) {
        if (value.integers != std::vector<int64_t>{0} && value.reals != std::vector{1.0F})
          return false;
      }
    }
    OwnAttributes(node_).rounded_run = kBlock;
    return false;
  }

  bool AreOfOneByte() const {
    for (size_t k = 0; k < inputs_.size(); ++k) {
      if (InputType(k) != OutputType() || !IsByTensor(inputs_[k])) return false;
    }
    return IsByte(OutputType()) && IsByTensor(output_);
  }

  bool FusePair() {
    return inputs_.size() == 2 && AreOfOneByte() && HasScalars(*inputs_[0]) &&
           HasScalars(*inputs_[1]) && HasScalars(*output_) && BecomeOwnForm(Operands(2));
  }

  bool FuseConcat() {
    if (!AreOfOneByte()) return false;
    std::vector<int> inputs;
    AppendOutput(inputs);
    AppendInputs(inputs, inputs_.size());
    return BecomeOwnForm(inputs);
  }

  bool FuseUnary() { return AreOfOneByte() && BecomeOwnForm(Operands(1)); }

  Draft& draft_;
  Operator& node_;
  std::vector<Operator*> inputs_;  // Null for one that is not dequantised.
  Operator* clamp_ = nullptr;
  Operator* output_ = nullptr;
};

}  // namespace

bool FuseGroups(Draft& draft) {
  const bool fused = draft.ForEach(
      "Add AveragePool Concat Conv Gemm GlobalAveragePool LeakyRelu MatMul Mul Sigmoid Softmax",
      [&](Operator& node) { return Group(draft, node).Fuse(); });
  return draft.ForEach(
             "DepthToSpace Expand Flatten Gather GatherElements MaxPool ReduceMax ReduceMin "
             "Reshape Resize Slice Split "
             "Squeeze Tile Transpose Unsqueeze",
             [&](Operator& node) { return Group(draft, node).DropConversions(); }) ||
         fused;
}

}  // namespace bittrue::onnx
