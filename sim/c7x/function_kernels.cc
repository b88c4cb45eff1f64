// Activations that have a layer of their own, softmax and argmax.
#include <cmath>

#include "layers/normalization.h"
#include "layers/planar.h"
#include "layers/prepare.h"
#include "sim/c7x/site.h"

namespace bittrue::c7x {
namespace {

// Of AM62A and AM67A, whose vectors are half as long.
constexpr int kSmallDevice = 4;

// value * 2^exponent, rounded down.
int64_t TimesPowerOfTwo(int64_t value, int64_t exponent) {
  return exponent < 0 ? value >> -exponent : value << exponent;
}

IntegerFunction StoredFunction(const Site& site) {
  const ActivationParameters& p = site.layer.function;
  const int64_t lowest = RangeOf(site.inputs[0].type).min;
  if (p.table_method != ActivationParameters::kInterpolated)
    return [&p, lowest](int32_t x) { return p.table[x - lowest]; };
  if (SizeOf(site.inputs[0].type) != 2 || SizeOf(site.output.type) != 2)
    Refuse("an interpolated table is known only for 16 bits");
  return [&p, lowest](int32_t x) {
    const int64_t piece = (x - lowest) / 256, along = (x - lowest) % 256;
    const int64_t rise = TimesPowerOfTwo(static_cast<int16_t>(p.table[2 * piece]) * along,
                                         Range{-24, 8}.Clamp(p.slope_exponent));
    return TimesPowerOfTwo(rise + p.table[2 * piece + 1], Range{-17, 15}.Clamp(p.result_exponent));
  };
}

// From a real input to the output's steps, as a whole number.
std::function<double(float)> ComputedFunction(Site& site) {
  const float scale = site.output.scale, zero_point = static_cast<float>(site.output.zero_point);
  switch (site.layer.activation) {
    case Activation::kHardSigmoid:
      return [=, line = site.layer.function.line](float t) {
        const float slope = static_cast<float>(line[0]) / 0x1p24F,
                    offset = static_cast<float>(line[1]) / 0x1p24F;
        return std::round(double{std::clamp(slope * t + offset, 0.0F, 1.0F)} * scale + zero_point);
      };
    case Activation::kHardSwish:
      return [=](float t) {
        return std::nearbyint(t * std::clamp(t * 0.166666666F + 0.5F, 0.0F, 1.0F) * scale +
                              zero_point);
      };
    case Activation::kTanh:
      // The device multiplies by an estimate of the reciprocal, which is good to 8 bits or so.
      site.Approximate(1 + scale / 128);
      return [=](float t) {
        constexpr SeriesExponential kExp{1.44269504090F, 0.1666667F, 0.0416667F};
        const float e = kExp(std::clamp(2 * t, -6.0F, 6.0F));
        return std::nearbyint((e - 1) / (e + 1) * scale + zero_point);
      };
    case Activation::kSigmoid:
      // The device has a cubic for the exponential, and the small one straight pieces for it all.
      site.Approximate(1 + scale / (site.net.header.device == kSmallDevice ? 8.0 : 16.0));
      return [=](float t) { return std::trunc(scale / (1 + std::exp(-t))) + zero_point; };
    default:
      Refuse(
          "the net has no table for its {}, which the device computes in a way that is not known",
          Name(site.layer.activation));
  }
}

}  // namespace

Kernel Activate(Site& site) {
  const Tensor& input = site.OnlyInput();
  const ActivationParameters& p = site.layer.function;
  site.SupportShortTypes();
  site.RequireShape(input.shape);
  const auto look_up = [&](const IntegerFunction& function) {
    return Prepare(Tabulate(input.type, site.output.type, ElementCount(input.shape), function),
                   site.set);
  };
  if (!p.table.empty()) {
    site.RestOn({});
    return look_up(StoredFunction(site));
  }
  if (p.table_method != 0 && p.table_method != 1)
    Refuse("the method {} of its table is not known", p.table_method);
  if (site.is_prequantized()) Refuse("its {} arithmetic is not known", Name(site.net.style()));
  RequireScale(input.scale);
  RequireScale(site.output.scale);
  const std::function<double(float)> function = ComputedFunction(site);
  site.RestOn({{site.layer.activation == Activation::kTanh ? kVersion10_0 : 0}});
  return look_up([&](int32_t x) {
    const float real = static_cast<float>(x - input.zero_point) * (1 / input.scale);
    return TruncateSaturating(function(real), RangeOf(site.output.type));
  });
}

Kernel Softmax(Site& site) {
  if (site.output.type != ElementType::kFloat32 || !IsShort(site.inputs[0]) ||
      site.is_prequantized())
    Refuse("only a softmax from integers to floats is known");
  const Tensor& input = site.OnlyInput();
  const SoftmaxParameters& p = site.layer.softmax;
  const int64_t count = ElementCount(input.shape);
  Require(ElementCount(site.output.shape) == count, "it changes the number of elements");
  RequireScale(input.scale);
  int length = input.width();
  if (count != int64_t{input.shape[0]} * length) {
    const Shape& shape = input.shape;
    if (p.axis < 0 || p.axis >= std::ssize(shape) || p.transposes ||
        ElementCount(shape, p.axis + 1, shape.size()) != 1)
      Refuse("only a softmax along the innermost axis is known");
    length = shape[p.axis];
    site.Assume("that a softmax treats each row as it does a classifier's one");
  }
  // No recording shows the cells that fill a vector up, since they were too far below the rest.
  const Range range = RangeOf(input.type);
  const bool is_recorded =
      SizeOf(input.type) == 1 &&
      SeriesExponential()(static_cast<float>(range.min - range.max) / input.scale) == 0;
  site.RestOn({{kVersion10_0, kVersion10_1},
               {is_recorded ? kVersion10_0 : 0, is_recorded ? kVersion10_1 : 0}});
  const bool is_small = site.net.header.device == kSmallDevice;
  if (is_small && site.net.header.settings.value_or(NetSettings{}).built_for_cores == 2)
    site.Assume("that AM67A sums a softmax in 8 lanes, as AM62A does");
  return Prepare(
      SoftmaxInLanes{{count / length, length}, input.type, 1 / input.scale, is_small ? 8 : 16},
      site.set);
}

Kernel ArgMax(Site& site) {
  const Tensor& input = site.OnlyInput();
  if (!IsShort(input) || site.output.type != ElementType::kUint8 || input.channels() > 256)
    Refuse("only an argmax from integers to uint8, over at most 256 channels, is known");
  Shape shape = input.shape;
  shape[shape.size() - 3] = 1;
  if (site.output.shape != shape) Refuse("only an argmax over the channels is known");
  site.RestOn({{kVersion8_2, kVersion11_1}});
  return Prepare(PlanarArgMax{input.type, input.channels(), PlaneOf(input), input.batches(),
                              site.layer.argmax.smallest, site.layer.argmax.last},
                 site.set);
}

}  // namespace bittrue::c7x
