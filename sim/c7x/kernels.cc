#include "sim/c7x/kernels.h"

#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "formats/c7x/releases.h"
#include "layers/movement.h"
#include "layers/planar.h"
#include "layers/prepare.h"
#include "layers/reduction.h"
#include "sim/c7x/arithmetic.h"

namespace bittrue::c7x {
namespace {

using enum ElementType;

constexpr int kSum = 1;
constexpr int kAverageBits = 12;

bool IsByte(const Tensor& tensor) { return tensor.type == kInt8 || tensor.type == kUint8; }
int64_t Plane(const Tensor& tensor) { return int64_t{tensor.height()} * tensor.width(); }
bool ShiftIsSane(int shift) { return shift >= 0 && shift <= ShortMultiplier::kMaxShift; }

bool SameNumbers(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.scale == b.scale && a.zero_point == b.zero_point;
}

bool IsSymmetric(const Net& net, const Layer& layer) {
  const Style style = net.style();
  return style == Style::kSymmetric || style == Style::kPowerOfTwo ||
         (style == Style::kAsymmetric && !layer.stored_stage);
}

class Preparer {
 public:
  Preparer(const Net& net, const Layer& layer, const Tensor& output, InstructionSet set)
      : net_(net), layer_(layer), output_(output), set_(set) {
    for (const int id : layer.inputs) inputs_.push_back(net.At(id));
  }

  PreparedLayer Run() {
    if (net_.header.version == kVersion8_2) Assume("that release 8.2 computes as 9.0 does");
    if (net_.header.version != kVersion9_0) Weaken(Basis::kDocumented);
    result_.kernel = Choose();
    return std::move(result_);
  }

 private:
  void Weaken(Basis basis) { result_.basis = std::max(result_.basis, basis); }

  void Assume(std::string_view what) {
    Weaken(Basis::kAssumed);
    result_.assumptions.emplace_back(what);
  }

  void AssumeParameterPlaces() {
    if (!LayoutIsConfirmed(net_.header.version))
      Assume("that this release stores the layer's parameters where 9.0 does");
  }

  const Tensor& OnlyInput() const {
    Require(inputs_.size() == 1, "expected 1 input, found {}", inputs_.size());
    return inputs_[0];
  }

  Kernel Choose() {
    switch (layer_.type) {
      case LayerType::kConvolution:
        return Convolve();
      case LayerType::kPooling:
        return Pool();
      case LayerType::kElementwise:
        return Add();
      case LayerType::kConcat:
        return Concatenate();
      case LayerType::kDataConvert:
        return Convert();
      case LayerType::kReshape:
        return Reshape();
      default:
        Refuse("the arithmetic of this kind of layer is not known");
    }
  }

  void SupportBytes() const {
    if (!IsByte(output_) || !std::all_of(inputs_.begin(), inputs_.end(), IsByte))
      Refuse("only 8-bit arithmetic is known");
  }

  void SupportSymmetricBytes() const {
    SupportBytes();
    if (!IsSymmetric(net_, layer_)) Refuse("its {} arithmetic is not known", Name(net_.style()));
    Require(ShiftIsSane(output_.shift), "a shift of {} is impossible", output_.shift);
    for (const Tensor& tensor : inputs_) SupportSymmetric(tensor);
    SupportSymmetric(output_);
  }

  static void RequireScale(float scale) {
    Require(std::isfinite(scale) && scale > 0, "a scale of {} is impossible", scale);
  }

  static void SupportSymmetric(const Tensor& tensor) {
    RequireScale(tensor.scale);
    if (tensor.zero_point != 0) Refuse("symmetric arithmetic with a zero point is not known");
  }

  void SupportNoActivation() const {
    if (layer_.activation != Activation::kNone)
      Refuse("its arithmetic with {} is not known", Name(layer_.activation));
  }

  // ReLU is saturation to an unsigned type.
  Range SymmetricRange() {
    const bool rectifies =
        layer_.activation == Activation::kRelu || layer_.activation == Activation::kRelu6;
    if (!rectifies || output_.type != kUint8) SupportNoActivation();
    if (layer_.activation == Activation::kRelu6) Assume("that ReLU6 has no clamp but its type's");
    return RangeOf(output_.type);
  }

  WindowAxis Axis(size_t axis, int taps, int stride, int dilation, int before) const {
    for (const int step : {taps, stride, dilation}) {
      Require(step >= 1 && step <= limits::kWindowStep,
              "expected a kernel, stride and dilation from 1 to {}, found {}", limits::kWindowStep,
              step);
    }
    const auto size = [&](const Tensor& t) { return axis == 0 ? t.height() : t.width(); };
    return {size(inputs_[0]), size(output_), taps, stride, dilation, before};
  }

  // Whether the outputs are exactly the windows that lie within the padded input.
  static bool Fills(const WindowAxis& axis, int after) {
    const int64_t padded = int64_t{axis.padding} + axis.input + after;
    return axis.Span(axis.output) <= padded && axis.Span(axis.output + 1) > padded;
  }

  ConvolutionGeometry Geometry() {
    const ConvolutionParameters& p = layer_.convolution;
    const Tensor& input = OnlyInput();
    Require(p.inputs == input.channels() && p.outputs == output_.channels() &&
                p.inputs % p.groups == 0 && p.outputs % p.groups == 0 &&
                input.batches() == output_.batches(),
            "{} to {} channels in {} groups do not lead from {} to {}", p.inputs, p.outputs,
            p.groups, ToString(input.shape), ToString(output_.shape));
    ConvolutionGeometry geometry{{}, p.inputs, p.outputs, p.groups};
    for (size_t i = 0; i < 2; ++i) {
      const WindowAxis axis = Axis(i, p.taps[i], p.stride[i], p.dilation[i], p.pad_before[i]);
      const Range pads{0, limits::kWindowStep};
      if (p.stride[i] > 1 && (p.pad_before[i] != 0 || p.pad_after[i] != 0))
        Refuse("the alignment of padding at stride {} is not known", p.stride[i]);
      if (!pads.Contains(p.pad_before[i]) || !pads.Contains(p.pad_after[i]) ||
          !Fills(axis, p.pad_after[i]))
        Refuse("its stored padding does not lead from {} to {}", ToString(input.shape),
               ToString(output_.shape));
      (i == 0 ? geometry.window.y : geometry.window.x) = axis;
    }
    if (p.taps[0] != p.taps[1] || p.pad_before != p.pad_after || p.pad_before[0] != p.pad_before[1])
      Weaken(Basis::kDocumented);
    if (p.stride != Pair{1, 1} || p.dilation != Pair{1, 1} || p.groups > 1)
      Assume("that strides, dilation and groups leave the rule as it is");
    return geometry;
  }

  void SetSymmetricStage(Convolution& convolution) {
    const ConvolutionParameters& p = layer_.convolution;
    SupportSymmetricBytes();
    if (p.groups > 1 && p.groups == p.inputs) Assume("that all channels share one shift");
    convolution.stage.multipliers = {ShortMultiplier{1, output_.shift}.Widened()};
    convolution.stage.range = SymmetricRange();
    if (p.bias.empty()) return;
    const float ratio = p.weight_scale * inputs_[0].scale / p.bias_scale;
    RequireScale(ratio);
    for (int channel = 0; channel < p.outputs; ++channel) {
      convolution.bias[channel] =
          SymmetricBias(LoadAt<int16_t>(p.bias.data(), channel), ratio, inputs_[0].type == kInt8);
    }
  }

  // The accelerator sums raw inputs and pads with the zero point; the core subtracts it first.
  void SetStoredStage(Convolution& convolution) {
    const ConvolutionParameters& p = layer_.convolution;
    if (layer_.activation == Activation::kPrelu || layer_.activation > Activation::kClip)
      SupportNoActivation();
    if (net_.style() == Style::kPrequantized)
      Assume("that a pre-quantised net stores its output stage as an asymmetric one does");
    const int zero_point = inputs_[0].zero_point;
    const Range type = RangeOf(output_.type);
    Require(RangeOf(inputs_[0].type).Contains(zero_point) && p.clamp.min <= p.clamp.max,
            "an input zero point of {} with limits of {} and {} is impossible", zero_point,
            p.clamp.min, p.clamp.max);
    convolution.input_zero_point = zero_point;
    convolution.stage.range = {type.Clamp(p.clamp.min), type.Clamp(p.clamp.max)};
    convolution.stage.multipliers.clear();
    for (int channel = 0; channel < p.outputs; ++channel) {
      Require(ShiftIsSane(p.shifts[channel]), "a shift of {} is impossible", p.shifts[channel]);
      convolution.stage.multipliers.push_back(
          ShortMultiplier{p.multipliers[channel], p.shifts[channel]}.Widened());
      convolution.bias[channel] = LoadAt<int32_t>(p.derived_bias.data(), channel) +
                                  zero_point * WeightSum(convolution, channel);
    }
  }

  Kernel Convolve() {
    const ConvolutionParameters& p = layer_.convolution;
    SupportBytes();
    if (layer_.weight_bits > 8) Refuse("only 8-bit arithmetic is known");
    Convolution convolution{Geometry(), inputs_[0].type};
    const auto* stored = reinterpret_cast<const int8_t*>(p.weights.data());
    convolution.weights =
        InCoreOrder(convolution.geometry, std::vector<int16_t>(stored, stored + p.weights.size()));
    convolution.bias.resize(p.outputs);
    convolution.stage = {.type = output_.type, .rounding = Rounding::kSingle};
    if (p.multipliers.empty()) {
      SetSymmetricStage(convolution);
    } else {
      SetStoredStage(convolution);
    }
    result_.convolution = convolution;
    return OnPlanes(Prepare(std::move(convolution), set_), output_.batches(),
                    {p.inputs, Plane(inputs_[0])}, {p.outputs, Plane(output_)});
  }

  Kernel Pool() {
    const PoolingParameters& p = layer_.pooling;
    const Tensor& input = OnlyInput();
    AssumeParameterPlaces();
    if (p.kind == 1 && p.taps == Pair{0, 0}) return AverageGlobally(input);
    if (p.kind != 0 || p.taps == Pair{0, 0})
      Refuse("only the arithmetic of a windowed maximum and of a global average is known");
    SupportBytes();
    SupportNoActivation();
    if (!SameNumbers(input, output_)) Refuse("a maximum that changes the scale is not known");
    const int64_t planes = input.batches() * input.channels();
    Require(planes == output_.batches() * output_.channels(), "it cannot lead from {} to {}",
            ToString(input.shape), ToString(output_.shape));
    const Window window{static_cast<int>(planes), Axis(0, p.taps[0], p.stride[0], 1, 0),
                        Axis(1, p.taps[1], p.stride[1], 1, 0)};
    if (!Fills(window.y, 0) || !Fills(window.x, 0)) Refuse("the padding of a maximum is not known");
    if (p.taps != Pair{2, 2} || p.stride != Pair{2, 2}) Weaken(Basis::kDocumented);
    return ReferenceKernel(PlanarMaximum{input.type, window});
  }

  Kernel AverageGlobally(const Tensor& input) {
    SupportSymmetricBytes();
    Weaken(Basis::kDocumented);
    const int64_t planes = ElementCount(output_.shape), plane = Plane(input);
    Require(planes == input.batches() * input.channels(), "it cannot lead from {} to {}",
            ToString(input.shape), ToString(output_.shape));
    const auto weight = static_cast<double>(DivideTiesAway(1 << kAverageBits, plane));
    const Shape rows = {static_cast<int>(planes), static_cast<int>(plane)};
    return Prepare(
        QuantizedReduction{.input_type = input.type,
                           .geometry = {Walk::Broadcast({{rows[0], 1}}, rows), planes, plane},
                           .stage = {output_.type,
                                     {QuantizeMultiplier(std::ldexp(weight, -output_.shift))},
                                     Rounding::kSingle,
                                     0,
                                     SymmetricRange()}},
        set_);
  }

  std::vector<WeightedSum::Term> JoiningTerms() const {
    SupportSymmetricBytes();
    Require(!inputs_.empty(), "it has no input");
    std::vector<WeightedSum::Term> terms;
    terms.reserve(inputs_.size());
    for (const Tensor& input : inputs_)
      terms.push_back({input.type, JoiningWeight(input.scale, output_.scale, output_.shift)});
    return terms;
  }

  Kernel Add() {
    if (layer_.elementwise_kind != kSum) Refuse("only the arithmetic of a sum is known");
    const std::vector<WeightedSum::Term> terms = JoiningTerms();
    Assume("that the word at byte 8 of its record tells a sum from a product or a maximum");
    for (const Tensor& input : inputs_) {
      if (input.shape != output_.shape) Refuse("a sum that broadcasts is not known");
    }
    return Prepare(WeightedSum{terms, ElementCount(output_.shape), output_.shift, output_.type,
                               SymmetricRange()},
                   set_);
  }

  // The shapes tell it, whichever way a release numbers its axes.
  size_t JoinedAxis() const {
    const Shape& whole = output_.shape;
    const auto differs = std::mismatch(whole.begin(), whole.end() - 1, inputs_[0].shape.begin());
    const size_t axis = differs.first - whole.begin();
    int64_t total = 0;
    for (const Tensor& input : inputs_) {
      Shape shape = whole;
      shape[axis] = input.shape[axis];
      total += shape[axis];
      Require(shape == input.shape, "{} is no part of {}", ToString(input.shape), ToString(whole));
    }
    Require(total == whole[axis], "its inputs do not add up to {}", ToString(whole));
    return axis;
  }

  Kernel Concatenate() {
    const std::vector<WeightedSum::Term> terms = JoiningTerms();
    const size_t axis = JoinedAxis(), rank = output_.shape.size();
    if (axis != rank - 3) Weaken(Basis::kDocumented);
    const Range range = SymmetricRange();
    std::vector<Preamble> rescalings;
    Rearrangement join;
    View to{0, 0, Strides(output_.shape)};
    for (int k = 0; k < std::ssize(inputs_); ++k) {
      const Shape& part = inputs_[k].shape;
      const WeightedSum rescaling{
          {terms[k]}, ElementCount(part), output_.shift, output_.type, range};
      rescalings.push_back({Prepare(rescaling, set_), static_cast<size_t>(rescaling.count)});
      join.Add(part, {k, 0, Strides(part)}, to);
      to.offset += part[axis] * to.strides[axis];
    }
    return WithPreambles(std::move(rescalings), Prepare(std::move(join), set_));
  }

  Kernel Reshape() {
    // A second input is the new shape.
    Require(!inputs_.empty() && ElementCount(inputs_[0].shape) == ElementCount(output_.shape),
            "it changes the number of elements");
    SupportNoActivation();
    if (!SameNumbers(inputs_[0], output_)) Refuse("a reshape that changes the scale is not known");
    return ReferenceKernel(PlainCopy(ElementCount(output_.shape) * SizeOf(output_.type)));
  }

  FloatConversion ValueConversion(const Tensor& input) {
    const bool quantizes = input.type == kFloat32 && IsByte(output_);
    if (net_.style() == Style::kPrequantized ||
        !(quantizes || (IsByte(input) && output_.type == kFloat32)))
      Refuse("a conversion from {} at scale {} to {} at scale {} is not known",
             bittrue::Name(input.type), input.scale, bittrue::Name(output_.type), output_.scale);
    RequireScale(input.scale);
    RequireScale(output_.scale);
    const Tensor& bytes = quantizes ? output_ : input;
    Require(RangeOf(kInt16).Contains(bytes.zero_point), "a zero point of {} is impossible",
            bytes.zero_point);
    if (bytes.zero_point != 0) Assume("that a conversion applies the zero point to the integer");
    if (!quantizes && output_.scale != 1)
      Refuse("a conversion to floats at scale {} is not known", output_.scale);
    using enum FloatConversion::Kind;
    const int64_t count = ElementCount(input.shape);
    return {quantizes ? kQuantizeByProduct : kDequantize,
            bytes.type,
            count,
            {{output_.scale / input.scale, bytes.zero_point}},
            count};
  }

  Kernel Convert() {
    const Tensor& input = OnlyInput();
    const auto [from, to] = layer_.layouts;
    AssumeParameterPlaces();
    SupportNoActivation();
    if (from < 0 || from > 1 || to < 0 || to > 1)
      Refuse("the layouts {} and {} are not known", from, to);
    if (from != to && input.shape != output_.shape)
      Refuse("a change of layout and of shape is not known");
    Require(ElementCount(input.shape) == ElementCount(output_.shape),
            "it changes the number of elements");
    if (from == 0 && to == 1) Assume("that a conversion to NHWC undoes the one from NHWC");
    // Each batch item is a matrix of `rows` that is transposed. One row is a plain copy.
    const int64_t count = ElementCount(output_.shape), item = count / output_.batches();
    const int64_t rows = from == to ? 1 : from == 1 ? Plane(output_) : output_.channels();
    const Shape matrices = {static_cast<int>(count / item), static_cast<int>(rows),
                            static_cast<int>(item / rows)};
    Rearrangement transposition{SizeOf(output_.type)};
    transposition.Add(matrices, {0, 0, Strides(matrices)}, {0, 0, {item, 1, rows}});
    if (SameNumbers(input, output_)) return Prepare(transposition, set_);
    return WithPreambles({{Prepare(ValueConversion(input), set_), count * SizeOf(output_.type)}},
                         Prepare(transposition, set_));
  }

  const Net& net_;
  const Layer& layer_;
  const Tensor& output_;
  InstructionSet set_;
  std::vector<Tensor> inputs_;
  PreparedLayer result_;
};

}  // namespace

PreparedLayer PrepareLayer(const Net& net, const Layer& layer, InstructionSet set) {
  if (!layer.output) Refuse("it has no output");
  bool empty = ElementCount(layer.output->shape) == 0;
  for (const int id : layer.inputs) empty |= ElementCount(net.At(id).shape) == 0;
  if (empty) Refuse("it has an empty tensor");
  return Preparer(net, layer, *layer.output, set).Run();
}

std::vector<int> ErasedInputs(const Net& net, const Layer& layer) {
  const bool joins = layer.type == LayerType::kConcat ||
                     (layer.type == LayerType::kElementwise && layer.elementwise_kind == kSum);
  const std::optional<Tensor>& output = layer.output;
  if (!joins || !output || !IsSymmetric(net, layer) || !IsByte(*output)) return {};
  std::vector<int> erased;
  for (const int id : layer.inputs) {
    if (JoiningWeight(net.At(id).scale, output->scale, output->shift) == 0) erased.push_back(id);
  }
  return erased;
}

}  // namespace bittrue::c7x
