// Layers that bring values onto their output's scale: element-wise ones, concatenations and
// conversions.
#include <cmath>

#include "layers/movement.h"
#include "layers/prepare.h"
#include "layers/transposition.h"
#include "sim/c7x/c7x_model.h"
#include "sim/c7x/site.h"

namespace bittrue::c7x {
namespace {

WeightedFold FoldOfInputs(const Site& site) {
  using enum ElementwiseKind;
  static const std::map<ElementwiseKind, WeightedFold::Kind> kKinds = {
      {kSum, WeightedFold::Kind::kSum},
      {kProduct, WeightedFold::Kind::kProduct},
      {kMaximum, WeightedFold::Kind::kMaximum},
      {kMinimum, WeightedFold::Kind::kMinimum}};
  const auto kind = kKinds.find(site.layer.elementwise.kind);
  if (kind == kKinds.end())
    Refuse("the element-wise kind {} is not known", static_cast<int>(site.layer.elementwise.kind));
  WeightedFold fold{.kind = kind->second, .shape = site.inputs[0].shape};
  for (const Tensor& input : site.inputs) {
    fold.terms.push_back({input.type, input.shape});
    fold.shape = BroadcastShapes(fold.shape, input.shape);
  }
  site.RequireShape(fold.shape);
  return fold;
}

// The shapes tell it, whichever way a release numbers its axes.
size_t JoinedAxis(const Site& site) {
  const Shape& whole = site.output.shape;
  const size_t axis =
      std::mismatch(whole.begin(), whole.end() - 1, site.inputs[0].shape.begin()).first -
      whole.begin();
  int64_t total = 0;
  for (const Tensor& input : site.inputs) {
    Shape shape = whole;
    shape[axis] = input.shape[axis];
    total += shape[axis];
    Require(shape == input.shape, "{} is no part of {}", ToString(input.shape), ToString(whole));
  }
  Require(total == whole[axis], "its inputs do not add up to {}", ToString(whole));
  return axis;
}

// In integers per unit, also where the net stores TFLite's.
float StepsPerUnit(const Site& site, const Tensor& tensor) {
  RequireScale(tensor.scale);
  return site.is_prequantized() && IsShort(tensor) ? 1 / tensor.scale : tensor.scale;
}

// y = x * ratio + offset, where offset = the output's zero point - the input's * ratio.
struct Line {
  float from = 1, to = 1;  // The scales.
  int input_zero_point = 0, output_zero_point = 0;

  float ratio() const { return to / from; }
  float offset() const {
    return static_cast<float>(output_zero_point) - static_cast<float>(input_zero_point) * ratio();
  }
};

Line LineOf(Site& site) {
  const ConversionParameters& p = site.layer.conversion;
  const Tensor& input = site.inputs[0];
  const bool from_float = input.type == ElementType::kFloat32;
  const Line line{
      from_float ? 1 : StepsPerUnit(site, input), StepsPerUnit(site, site.output),
      from_float ? 0 : p.input_zero_point,
      p.role == ConversionParameters::Role::kInput ? site.output.zero_point : p.output_zero_point};
  for (const int zero_point : {line.input_zero_point, line.output_zero_point})
    Require(zero_point >= INT16_MIN && zero_point <= UINT16_MAX, "a zero point of {} is impossible",
            zero_point);
  if (site.is_prequantized())
    site.Assume("that a pre-quantised net converts as the others do, by the reciprocal scales");
  return line;
}

Kernel ConvertFloats(Site& site, const Line& line) {
  using enum FloatConversion::Kind;
  const bool quantizes = site.inputs[0].type == ElementType::kFloat32;
  const Tensor& integers = quantizes ? site.output : site.inputs[0];
  if (!IsShort(integers) || (!quantizes && line.output_zero_point != 0))
    Refuse("a conversion from {} to {} is not known", Name(site.inputs[0].type),
           Name(site.output.type));
  site.RestOn({{kVersion10_0}, {SizeOf(integers.type) == 1 ? kVersion9_0 : 0}});
  if (line.offset() != 0) site.Assume("that a conversion adds its zero point's term in float32");
  const int64_t count = ElementCount(integers.shape);
  return Prepare(
      FloatConversion{quantizes ? kQuantizeByProduct : kDequantizeInFloat,
                      integers.type,
                      count,
                      {{line.ratio(), quantizes ? line.output_zero_point : line.input_zero_point}},
                      count},
      site.set);
}

// The factor is a signed weight. So at equal scales and a shift of 7, it is 127/128.
WeightedFold ConvertIntegers(Site& site, const Line& line) {
  const Tensor& input = site.inputs[0];
  const int shift = site.output.shift;
  if (!IsShort(input)) Refuse("a conversion from {} is not known", Name(input.type));
  if (!IsShort(site.output))
    site.Assume("that a conversion to more than 16 bits follows the same rule");
  const bool has_words = SizeOf(input.type) == 2 || SizeOf(site.output.type) == 2;
  const Range weights{1, has_words ? INT16_MAX : INT8_MAX};
  OutputStage stage = site.Stage({{1, shift}});
  const auto weight = static_cast<int32_t>(weights.Clamp(JoiningWeight(line.from, line.to, shift)));
  const bool copies = weight == 1 && shift == 0 && input.type == site.output.type;
  site.RestOn({{kVersion11_0, kVersion11_1}, {copies ? kVersion9_0 : 0}});
  // The device makes the bias of two short factors, one of which may be as large as an input.
  if (line.offset() != 0) {
    site.Approximate(1 + std::ldexp(2.0 * static_cast<double>(weights.max), -shift) +
                     std::abs(line.offset()) / 64);
  }
  return {
      .terms = {{input.type, input.shape, weight}},
      .shape = input.shape,
      .bias = TruncateSaturating(std::ldexp(line.offset(), shift), RangeOf(ElementType::kInt32)),
      .stage = std::move(stage)};
}

}  // namespace

Kernel CombineElements(Site& site) {
  site.SupportShortTypes();
  WeightedFold fold = FoldOfInputs(site);
  const Layer& layer = site.layer;
  const std::vector<Tensor>& inputs = site.inputs;
  const bool adds = fold.kind == WeightedFold::Kind::kSum;
  const bool multiplies = fold.kind == WeightedFold::Kind::kProduct;
  const bool is_stored = layer.stored_stage || site.is_prequantized();
  if ((is_stored || multiplies) && inputs.size() != 2)
    Refuse("its arithmetic is known for 2 inputs, and it has {}", inputs.size());

  if (!is_stored || !(adds || multiplies)) {
    site.SupportSymmetric();
    fold.stage = site.Finish({site.output.shift});
    for (size_t k = 0; k < inputs.size() && !multiplies; ++k)
      fold.terms[k].weight = JoiningWeight(inputs[k].scale, site.output.scale, site.output.shift);
    site.RestOn(adds ? Shown{{kVersion8_2, kVersion10_0, kVersion11_0, kVersion11_1}}
                     : Shown{{multiplies ? kVersion10_0 : 0}});
  } else if (site.is_prequantized()) {
    SetPrequantizedRule(AffineOf(site.net, inputs[0]), AffineOf(site.net, inputs[1]),
                        AffineOf(site.net, site.output), site.output.type, fold);
    site.RestOn({});
  } else {
    fold.stage = site.Stage({site.StoredMultiplier(0)});
    fold.bias = site.StoredBias(0);
    for (int k = 0; k < 2; ++k) {
      if (adds) fold.terms[k].weight = static_cast<int32_t>(layer.elementwise.input_weights[k]);
      if (multiplies) fold.terms[k].zero_point = inputs[k].zero_point;
    }
    site.RestOn(adds ? Shown{{kVersion11_0, kVersion11_1}} : Shown{});
  }
  return site.Fold(std::move(fold));
}

Kernel Concatenate(Site& site) {
  const Tensor& output = site.output;
  const bool is_stored = site.layer.stored_stage;
  is_stored ? site.SupportShortTypes() : site.SupportSymmetric();
  const size_t axis = JoinedAxis(site), size = SizeOf(output.type);
  const bool is_plain = !is_stored && size == 1 && axis == output.shape.size() - 3;
  site.RestOn({{kVersion8_2, kVersion9_0, kVersion10_0, kVersion11_0, kVersion11_1},
               {is_plain ? kVersion9_0 : 0}});
  std::vector<Preamble> rescalings;
  Rearrangement join{size};
  View to{0, 0, Strides(output.shape)};
  for (int k = 0; k < std::ssize(site.inputs); ++k) {
    const Tensor& part = site.inputs[k];
    WeightedFold rescaling{.terms = {{part.type, part.shape}},
                           .shape = part.shape,
                           .bias = is_stored ? site.StoredBias(k) : 0,
                           .stage = site.Stage({is_stored ? site.StoredMultiplier(k)
                                                          : ShortMultiplier{1, output.shift}})};
    if (!is_stored)
      rescaling.terms[0].weight = JoiningWeight(part.scale, output.scale, output.shift);
    rescalings.push_back(
        {Prepare(std::move(rescaling), site.set), ElementCount(part.shape) * size});
    join.Add(part.shape, {k, 0, Strides(part.shape)}, to);
    to.offset += part.shape[axis] * to.strides[axis];
  }
  return WithPreambles(std::move(rescalings), Prepare(std::move(join), site.set));
}

Kernel Convert(Site& site) {
  const ConversionParameters& p = site.layer.conversion;
  const Tensor& input = site.OnlyInput();
  const Tensor& output = site.output;
  const Range layouts{0, 1};
  if (!Range{0, 3}.Contains(static_cast<int>(p.role)) || !layouts.Contains(p.layouts[0]) ||
      (p.is_inner() && !layouts.Contains(p.layouts[1]))) {
    Refuse("the layouts {} and {} in the role {} are not known", p.layouts[0], p.layouts[1],
           static_cast<int>(p.role));
  }
  const int64_t count = ElementCount(output.shape);
  Require(ElementCount(input.shape) == count, "it changes the number of elements");
  const size_t size = SizeOf(output.type);
  Transposition turn{1, 1, count, size};
  if (p.reads_channels_last()) turn = {output.batches(), PlaneOf(output), output.channels(), size};
  if (p.writes_channels_last()) {
    turn = {input.batches(), input.channels(), PlaneOf(input), size};
    site.RestOn({{kVersion10_0}});
  }
  const bool turns = turn.rows > 1 && turn.columns > 1;
  if (turns && input.shape != output.shape)
    site.Assume("that a conversion's planar side has the dimensions that count");

  const Line line = LineOf(site);
  const bool from_float = input.type == ElementType::kFloat32,
             to_float = output.type == ElementType::kFloat32;
  if (from_float && to_float && line.ratio() == 1 && line.offset() == 0) {
    site.RestOn({});
    return Prepare(turn, site.set);
  }
  if (!from_float && !to_float && !turns) return site.Fold(ConvertIntegers(site, line));
  Kernel values = from_float || to_float ? ConvertFloats(site, line)
                                         : Prepare(ConvertIntegers(site, line), site.set);
  if (!turns) return values;
  return WithPreambles({{std::move(values), turn.bytes()}}, Prepare(turn, site.set));
}

}  // namespace bittrue::c7x
