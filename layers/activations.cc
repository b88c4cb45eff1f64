#include "layers/activations.h"

#include <cmath>
#include <cstdint>

#include "base/error.h"
#include "quant/fixed_point.h"
#include "quant/multiply_add.h"

namespace bittrue {
namespace {

// TensorFlow Lite's figures for 65536 * logistic(i / 24). 44 of them differ from that formula.
constexpr std::array<uint16_t, 256> kLogisticTable = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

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
                              const std::function<Real(Real)>& function, bool fused) {
  const Real first = input_scale * static_cast<Real>(INT16_MIN - input_zero_point);
  const Real last = input_scale * static_cast<Real>(INT16_MAX - input_zero_point);
  const Real width = (last - first) / 512;
  const Real gain = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto steps = [&](Real x) { return function(x) * gain; };
  const auto knot = [&](int i) { return MultiplyAdd(static_cast<Real>(i), width, first, fused); };

  InterpolatedTable table{};
  for (int i = 0; i < 512; ++i) {
    const Real start = std::round(steps(knot(i)));
    const Real chord_middle =
        std::round(MultiplyAdd(function(knot(i + 1)), gain, start, fused) / 2);
    const Real error = chord_middle - std::round(steps(knot(i) + width / 2));
    table.knots[i] = static_cast<int16_t>(TruncateSaturating(start - std::round(error / 2), kWord));
  }
  table.knots[512] = static_cast<int16_t>(TruncateSaturating(std::round(steps(last)), kWord));
  return table;
}

template InterpolatedTable Interpolate(float, int32_t, float, const std::function<float(float)>&,
                                       bool);
template InterpolatedTable Interpolate(double, int32_t, double,
                                       const std::function<double(double)>&, bool);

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
