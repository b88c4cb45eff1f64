// TFLite's quantised activation functions, from stored input to stored output, ready to tabulate.
#pragma once

#include <array>
#include <optional>

#include "layers/unary.h"

namespace bittrue {

struct UnaryScales {
  Affine input, output;
};

// Dequantise, apply, multiply by the reciprocal of the output scale, round: all in float32.
IntegerFunction ThroughFloat(UnaryScales scales, std::function<float(float)> function);

// A function of an int16, as 512 linear pieces.
struct InterpolatedTable {
  std::array<int16_t, 513> knots;

  int32_t operator()(int32_t x) const;
};

// Each knot is lowered by half the error at the middle of its piece. Real is float or double.
template <class Real>
InterpolatedTable Interpolate(Real input_scale, int32_t input_zero_point, Real output_scale,
                              const std::function<Real(Real)>& function, bool fused = false);

// A pipeline of 16-bit words, for 8-bit tensors.
IntegerFunction HardSwish8(UnaryScales scales);
IntegerFunction QuantizedInverseSqrt(UnaryScales scales, bool derive_in_double, Rounding rounding);

// TFLite Micro's, in fixed point. The output spans the function's range with all of int8.
IntegerFunction Logistic8(Affine input);
IntegerFunction Tanh8(Affine input);

// With outputs of scale 2^-15. They interpolate one table of the logistic function.
IntegerFunction Logistic16(float input_scale);
IntegerFunction Tanh16(float input_scale);
// The same on an input of scale 1/12288.
int32_t LogisticOfScaled(int64_t x);
int32_t TanhOfScaled(int64_t x);

// log2 of a scale that is a power of two, give or take a thousandth as TFLite allows.
std::optional<int> PowerOfTwo(float scale);

}  // namespace bittrue
