// Loops over the real values of whole tensors, for measuring what quantisation loses. Each gives
// the same bits on every instruction set.
#pragma once

#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "base/bytes.h"
#include "layers/instruction_set.h"
#include "quant/tensor.h"

namespace bittrue {

// Both spans hold as many elements. Values of float32 are copied.
void DecodeReals(ElementType type, Affine affine, ByteSpan stored, std::span<float> reals,
                 InstructionSet set);
// Rounds ties away from zero, and clamps. NaN takes the lowest value.
void EncodeReals(ElementType type, Affine affine, std::span<const float> reals,
                 std::span<uint8_t> stored, InstructionSet set);

// Of expected values x and found values y. Each sum is kept in eight parts, which take the
// elements of a call in turn, so that vectors of any width add in the same order.
struct ErrorSums {
  // A value is saturated if it is at one of these ends and further than half a step from x.
  float lowest_end = NAN, highest_end = NAN, half_step = 0;

  enum Sum { kSignal, kPower, kProduct, kNoise, kSums };  // Of x², y², xy and (y - x)².
  using Parts = std::array<double, 8>;
  std::array<Parts, kSums> parts{};
  double max_error = 0;
  int64_t saturated = 0;
  int64_t skipped = 0;  // Where x is infinite or NaN. Such a y counts as the largest float.
  float lowest_expected = INFINITY, highest_expected = -INFINITY;
  float lowest_found = INFINITY, highest_found = -INFINITY;

  void Add(std::span<const float> expected, std::span<const float> found, InstructionSet set);
  static double Total(const Parts& of) { return std::accumulate(of.begin(), of.end(), 0.0); }
  double total(Sum sum) const { return Total(parts[sum]); }
};

}  // namespace bittrue
