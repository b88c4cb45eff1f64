#include "quant/fixed_point.h"

#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>

namespace bittrue {
namespace {

// Arithmetic on words of a sign bit and `bits` more, carried in 64 bits so that nothing wraps.
struct Word {
  int bits;

  int64_t Largest() const { return (int64_t{1} << bits) - 1; }
  int64_t Saturate(int64_t x) const { return std::clamp(x, -Largest() - 1, Largest()); }
  // Qa times Qb gives Q(a+b).
  int64_t Times(int64_t a, int64_t b) const { return Saturate(ShiftRightTiesUp(a * b, bits)); }
  // Constants are rounded to 31 bits first, whatever the word.
  int64_t Constant(double real, int integer_bits = 0) const {
    return ShiftRightTiesAway(std::llround(std::ldexp(real, 31 - integer_bits)), 31 - bits);
  }
};

constexpr Word kShort{15};
constexpr Word kLong{31};

// Splits x into a rest in [-1/4, 0) and whole quarters. The rest goes through a fourth-order Taylor
// series about -1/8; each bit of the quarters multiplies by a constant.
int64_t Exp(Word w, int64_t x, int integer_bits) {
  if (x == 0) return w.Largest();
  const int64_t quarter = int64_t{1} << (w.bits - integer_bits - 2);
  if (x < -128 * quarter) return 0;
  const int64_t quarters = (-x - 1) / quarter;
  const int64_t t = ((x + quarters * quarter) << integer_bits) + w.Constant(0.125);

  const int64_t t2 = w.Times(t, t);
  const int64_t cubic_and_up = ShiftRightTiesAway(w.Times(t2, t2), 2) + w.Times(t2, t);
  const int64_t tail = ShiftRightTiesAway(w.Times(cubic_and_up, w.Constant(1.0 / 3)) + t2, 1);
  const int64_t centre = w.Constant(std::exp(-0.125));
  int64_t result = w.Saturate(centre + w.Times(centre, t + tail));

  for (int bit = 0; quarters >> bit != 0; ++bit) {
    if ((quarters >> bit) % 2 == 0) continue;
    result = w.Times(result, w.Constant(std::exp(-std::ldexp(0.25, bit))));
  }
  return result;
}

// 2 / (1 + x) in Q2, for x in [0, 1) in Q0: three Newton steps from the best linear guess.
int64_t TwoOverOnePlus(Word w, int64_t x) {
  const int64_t divisor = ShiftRightTiesAway(x + w.Largest(), 1);
  int64_t y = w.Constant(48.0 / 17, 2) + w.Times(divisor, w.Constant(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    y += w.Saturate(4 * w.Times(y, w.Constant(1, 2) - w.Times(divisor, y)));
  }
  return y;
}

int64_t OneOverOnePlus(Word w, int64_t x) { return w.Saturate(2 * TwoOverOnePlus(w, x)); }

int64_t Logistic(Word w, int64_t x, int integer_bits) {
  if (x == 0) return w.Constant(0.5);
  const int64_t upper = OneOverOnePlus(w, Exp(w, -std::abs(x), integer_bits));
  return x > 0 ? upper : w.Largest() - upper;
}

// tanh |x| = 2 / (1 + e^(-2|x|)) - 1
int64_t Tanh(Word w, int64_t x, int integer_bits) {
  if (x == 0) return 0;
  const int64_t e = Exp(w, -std::abs(x), integer_bits + 1);
  const int64_t size = w.Saturate(4 * (TwoOverOnePlus(w, e) - w.Constant(1, 2)));
  return x < 0 ? -size : size;
}

// How far a positive word can move left and stay positive.
int Headroom(int64_t x) { return std::countl_zero(static_cast<uint32_t>(x)) - 1; }

}  // namespace

int32_t FixedExp(int32_t x) { return static_cast<int32_t>(Exp(kLong, x, 5)); }

int32_t FixedLog(int32_t x) {
  const Word w = kLong;
  const double root = std::sqrt(std::numbers::sqrt2);  // 2^(1/4)
  const int64_t sqrt_half = w.Constant(std::numbers::sqrt2 / 2);

  // x = r * 2^(n/2), with r in [2^(-1/2), 1): n is odd or even as x's leading bits decide.
  const int odd_shift = Headroom(x);
  const int even_shift = Headroom(w.Times(x, sqrt_half));
  const int64_t r = std::min(w.Saturate(2 * w.Times(int64_t{x} << odd_shift, sqrt_half)),
                             w.Saturate(int64_t{x} << even_shift));
  const int quarters = std::max(45 - 4 * odd_shift, 47 - 4 * even_shift);

  // A rational approximation of ln(r * 2^(1/4)).
  const int64_t centre = w.Constant(1 / root);
  const int64_t mean = ShiftRightTiesAway(r + centre, 1);
  const int64_t d = 2 * (r - centre);
  const int64_t d2 = w.Times(d, d);
  const int64_t above = w.Times(d, r) + w.Times(w.Times(d, d2), w.Constant(root * 11 / 240));
  const int64_t series = w.Constant(2 / root - root) + d + w.Times(d2, w.Constant(root / 20));
  const int64_t below_less_one = w.Times(mean, series) + w.Times(d, w.Constant(root / 4));

  const int64_t in_q6 = w.Times(quarters * w.Constant(0.25, 6), w.Constant(std::numbers::ln2)) +
                        w.Times(ShiftRightTiesAway(above, 6), OneOverOnePlus(w, below_less_one));
  return static_cast<int32_t>(w.Saturate(2 * in_q6));
}

Multiplier FixedReciprocal(int32_t x, int integer_bits) {
  const int shift = Headroom(x) + 1;
  const int64_t above_one = (int64_t{x} << shift) - (int64_t{1} << 31);
  return {static_cast<int32_t>(OneOverOnePlus(kLong, above_one)), shift - integer_bits};
}

Multiplier FixedInverseSqrt(int32_t x) {
  if (x <= 1) return {INT32_MAX, 0};
  const Word w = kLong;
  // Brings x into [2^27, 2^29) by a power of four.
  const int fours = (Headroom(x) / 2) - 1;
  const int64_t scaled = fours >= 0 ? int64_t{x} << (2 * fours) : x >> 2;
  const int64_t half = ShiftRightTiesAway(scaled >> 1, 1);

  // Five Newton steps in Q3: y <- 3/2 y - (x/2) y^3.
  int64_t y = w.Constant(1, 3);
  for (int step = 0; step < 5; ++step) {
    const int64_t cube = w.Saturate(64 * w.Times(w.Times(y, y), y));
    y = w.Saturate(8 * (w.Times(w.Constant(1.5, 3), y) - w.Times(half, cube)));
  }
  y = w.Times(y, w.Constant(std::numbers::sqrt2 / 2));
  const int exponent = fours - 11;
  return {static_cast<int32_t>(y << std::max(exponent, 0)), std::min(exponent, 0)};
}

int32_t FixedLogistic32(int32_t x) { return static_cast<int32_t>(Logistic(kLong, x, 4)); }
int32_t FixedTanh32(int32_t x) { return static_cast<int32_t>(Tanh(kLong, x, 4)); }
int16_t FixedLogistic(int16_t x) { return static_cast<int16_t>(Logistic(kShort, x, 3)); }

int16_t FixedTanh(int16_t x, int integer_bits) {
  return static_cast<int16_t>(Tanh(kShort, x, integer_bits));
}

}  // namespace bittrue
