// How far each value of a layer may lie from the real result, and a count of those that lie
// further.
#pragma once

#include "conformance/accuracy/flow.h"
#include "conformance/accuracy/loss.h"
#include "conformance/noise/precision.h"

namespace bittrue::noise {

using accuracy::Reals;

// All but the rounding of the result is allowed this many times over.
inline constexpr double kMargin = 1.5;

// An input that varies, in steps from its zero point.
struct Operand {
  Reals steps;
  double zero_point = 0;
};

// What the scales explain of the error in each of `count` outputs, in steps, less the parts that go
// by the result. `cut_off` has, for each channel, how many steps a weight loses at its limit.
Reals Explained(const Precision& precision, const std::vector<Operand>& operands, size_t count,
                const std::vector<double>& cut_off);

struct Tally {
  struct Channel {
    int64_t errors = 0, unclipped = 0;
    double sum = 0, largest = 0;  // Of the unclipped values' errors, and of their magnitudes.
    double excess = 0;            // The most by which a value is beyond its allowance.
  };
  struct Wrong {
    int64_t element = 0, frame = 0;
    float expected = 0, actual = 0;  // In real units.
  };

  int64_t values = 0, errors = 0;
  int64_t doubtful = 0;  // Of the errors: those that a forceful calibration might explain.
  // Of those whose real result is not 0: all, those beyond the range, those of them below a range
  // that starts at 0, and those that are larger than their allowance.
  int64_t nonzero = 0, clipped = 0, negative = 0, telling = 0;
  int64_t lost = 0;  // Of those beyond the range: the ones that a quantised source would hold.
  double squares = 0, largest = 0;
  // The greatest share of its allowance that a value uses, rounding aside; and that value's
  // figures.
  double used = -1, error = 0, allowance = 0;
  std::vector<Channel> channels;
  std::vector<Wrong> first;

  void Merge(const Tally& other);
};

// One output, with all in its own order.
struct Trial {
  const Precision& precision;
  const Reals& explained;
  double extra = 0;         // Allowed beside that, in steps.
  bool calibrated = false;  // What calibration may do to a bias is allowed too.
  // Of a float tensor, the scale says what counts as a step.
  ElementType type = ElementType::kInt8;
  Affine affine;
  accuracy::Extremes source_limits;  // A result may be clamped to them, or not.
  int64_t frame = 0;
};

// `beyond`, if given, gets each error in steps that exceeds its allowance, and 0 for the others.
Tally Judge(const Trial& trial, std::span<const float> expected, ByteSpan found,
            Reals* beyond = nullptr);

}  // namespace bittrue::noise
