#include "layers/activations.h"

#include <cmath>

#include "base/error.h"
#include "layers/logistic_table.h"
#include "quant/fixed_point.h"

namespace bittrue {
namespace {

constexpr Range kWord{INT16_MIN, INT16_MAX};
constexpr Range kLong{INT32_MIN, INT32_MAX};

// Scaled by 2^bits, for |x| in steps of 2^-bits table entries; `beyond` past the table's end.
int64_t InterpolateLogistic(int64_t x, int bits, int64_t beyond) {
  const int64_t entry = std::abs(x) >> bits;
  if (entry >= 255) return beyond;
  const int64_t base = kLogisticTable[entry];
  return (base << bits) + (std::abs(x) - (entry << bits)) * (kLogisticTable[entry + 1] - base);
}

// Takes stored values to the scale 1/12288: exactly from the scales 2^-12 up to 2^largest_exact,
// otherwise by a multiplier cut to 15 bits.
IntegerFunction OnScaled(float scale, int largest_exact, int32_t (*function)(int64_t)) {
  const std::optional<int> power = PowerOfTwo(scale);
  if (power && *power >= -12 && *power <= largest_exact) {
    return [=](int32_t x) { return function(int64_t{3} * x << (*power + 12)); };
  }
  double factor = scale * 12288.0;
  int shift = 0;
  for (; factor <= 32767.0 / 2 && shift <= 30; ++shift) factor *= 2;
  Require(factor >= 1 && factor < 65536, "an input scale of {:g} is out of range", scale);
  return [=](int32_t x) {
    return function(ShiftRightTiesUp(static_cast<int64_t>(factor) * x, shift));
  };
}

// The function on its input in Q4, from 15 on either side the end of int8.
IntegerFunction OnQ4(Affine input, int32_t (*function)(int32_t), int shift, int zero_point) {
  const Multiplier to_q4 = QuantizeMultiplier(std::ldexp(double{input.scale}, 27));
  const int64_t radius = (int64_t{15} << 27) >> std::max(to_q4.exponent, 0);
  return [=](int32_t stored) -> int64_t {
    const int32_t x = stored - input.zero_point;
    if (x <= -radius) return INT8_MIN;
    if (x >= radius) return INT8_MAX;
    return ShiftRightTiesAway(function(Rescale(x, to_q4)), shift) + zero_point;
  };
}

int64_t TimesShortFraction(int64_t x, Multiplier multiplier) {
  const int64_t fraction = kWord.Clamp(ShiftRightTiesUp(multiplier.fraction, 16));
  return ShiftRightTiesUp(x * fraction, 15);
}

}  // namespace

IntegerFunction ThroughFloat(UnaryScales scales, std::function<float(float)> function) {
  return [scales, function = std::move(function)](int32_t stored) {
    const float x = scales.input.scale * static_cast<float>(stored - scales.input.zero_point);
    const float steps = std::round(function(x) * (1 / scales.output.scale));
    return TruncateSaturating(steps + static_cast<float>(scales.output.zero_point), kLong);
  };
}

int32_t InterpolatedTable::operator()(int32_t x) const {
  const int piece = (x >> 7) + 256;
  const auto rise = static_cast<int16_t>(knots[piece + 1] - knots[piece]);
  return static_cast<int16_t>(knots[piece] + ShiftRightTiesUp(int64_t{rise} * (x & 127), 7));
}

template <class Real>
InterpolatedTable Interpolate(Real input_scale, int32_t input_zero_point, Real output_scale,
                              const std::function<Real(Real)>& function) {
  const Real first = input_scale * static_cast<Real>(INT16_MIN - input_zero_point);
  const Real last = input_scale * static_cast<Real>(INT16_MAX - input_zero_point);
  const Real width = (last - first) / 512;
  const Real gain = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto steps = [&](Real x) { return function(x) * gain; };
  const auto knot = [&](int i) { return first + static_cast<Real>(i) * width; };

  InterpolatedTable table{};
  for (int i = 0; i < 512; ++i) {
    const Real start = std::round(steps(knot(i)));
    const Real chord_middle = std::round((steps(knot(i + 1)) + start) / 2);
    const Real error = chord_middle - std::round(steps(knot(i) + width / 2));
    table.knots[i] = static_cast<int16_t>(TruncateSaturating(start - std::round(error / 2), kWord));
  }
  table.knots[512] = static_cast<int16_t>(TruncateSaturating(std::round(steps(last)), kWord));
  return table;
}

template InterpolatedTable Interpolate(float, int32_t, float, const std::function<float(float)>&);
template InterpolatedTable Interpolate(double, int32_t, double,
                                       const std::function<double(double)>&);

IntegerFunction HardSwish8(UnaryScales scales) {
  // x * gate(x), with x held 7 bits up and the gate rising from 0 at x = -3 to 1 at x = 3.
  const float fine_scale = scales.input.scale / 128;
  const Multiplier to_output = QuantizeMultiplier(fine_scale / scales.output.scale);
  const Multiplier to_thirds = QuantizeMultiplier(fine_scale / (3.0F / 32768));
  if (to_output.exponent > 0) Refuse("an input scale of 128 output steps or more is not supported");
  return [=](int32_t stored) {
    const int64_t x = int64_t{stored - scales.input.zero_point} * 128;
    const int shift = to_thirds.exponent;
    const int64_t thirds =
        shift > 0 ? kWord.Clamp(2 * TimesShortFraction(kWord.Clamp(x << (shift - 1)), to_thirds))
                  : ShiftRightTiesAway(TimesShortFraction(x, to_thirds), -shift);
    const int64_t gate = (thirds + 32768) / 2;
    const int64_t gated = gate * TimesShortFraction(x, to_output) / 32768;
    return ShiftRightTiesAway(gated, -to_output.exponent) + scales.output.zero_point;
  };
}

IntegerFunction QuantizedInverseSqrt(UnaryScales scales, bool derive_in_double, Rounding rounding) {
  constexpr int kFractionBits = 20;
  const double divisor = derive_in_double
                             ? std::sqrt(double{scales.input.scale}) * scales.output.scale
                             : std::sqrt(scales.input.scale) * scales.output.scale;
  Multiplier to_output = QuantizeMultiplier(1.0 / divisor);
  to_output.exponent -= kFractionBits;
  return [=](int32_t stored) -> int64_t {
    if (stored <= scales.input.zero_point) return INT32_MAX;
    Multiplier root = FixedInverseSqrt(stored - scales.input.zero_point);
    root.exponent += kFractionBits;
    return int64_t{Rescale(Rescale(1, root, rounding), to_output, rounding)} +
           scales.output.zero_point;
  };
}

IntegerFunction Logistic8(Affine input) { return OnQ4(input, FixedLogistic32, 23, INT8_MIN); }
IntegerFunction Tanh8(Affine input) { return OnQ4(input, FixedTanh32, 24, 0); }

int32_t LogisticOfScaled(int64_t x) {
  const int64_t upper = ShiftRightTiesUp(InterpolateLogistic(x, 9, int64_t{32767} << 10), 10);
  return static_cast<int32_t>(x >= 0 ? upper : 32768 - upper);
}

int32_t TanhOfScaled(int64_t x) {
  // tanh x = 2 logistic(2x) - 1
  const int64_t size = ShiftRightTiesUp(InterpolateLogistic(x, 8, int64_t{65535} << 8), 8) - 32768;
  return static_cast<int32_t>(x >= 0 ? size : -size);
}

IntegerFunction Logistic16(float input_scale) {
  return OnScaled(input_scale, -12, LogisticOfScaled);
}

IntegerFunction Tanh16(float input_scale) { return OnScaled(input_scale, -11, TanhOfScaled); }

std::optional<int> PowerOfTwo(float scale) {
  const float exponent = std::log(scale) * (1 / std::log(2.0F));
  if (std::abs(exponent - std::round(exponent)) < 1e-3F) return std::lround(exponent);
  return std::nullopt;
}

}  // namespace bittrue
