// The fixed-point elementary functions behind TFLite's softmax, LSTM and normalisations. Their
// series, constants and order of roundings are gemmlowp's, since every bit of the result shows.
// Qm means m integer bits, a sign bit, and the rest of the word as fraction.
#pragma once

#include <cstdint>

#include "quant/multiplier.h"

namespace bittrue {

// e^x in Q0, for x <= 0 in Q5.
int32_t FixedExp(int32_t x);

// ln x in Q5, for x >= 1 in Q12.
int32_t FixedLog(int32_t x);

// 1 / x, for x > 0 with `integer_bits` integer bits.
Multiplier FixedReciprocal(int32_t x, int integer_bits);

// 1 / sqrt(x), for an integer x. The fraction is not normalised. Below 2 it is just under 1.
Multiplier FixedInverseSqrt(int32_t x);

// In Q0, for x in Q4.
int32_t FixedLogistic32(int32_t x);
int32_t FixedTanh32(int32_t x);

// In Q0, for x in Q3.
int16_t FixedLogistic(int16_t x);

// In Q0, for x with 0 to 6 integer bits.
int16_t FixedTanh(int16_t x, int integer_bits);

}  // namespace bittrue
