// From stored values to real ones and back, and the sums that measure an error.
#pragma once

#include <cmath>

#include "conformance/accuracy/report.h"
#include "layers/instruction_set.h"

namespace bittrue::accuracy {

using Reals = std::vector<float>;

Coding CodingOf(const TensorInfo& tensor);
Reals Decode(const Coding& coding, ByteSpan stored);
// Rounds and clamps as a layer that quantises does.
Bytes Encode(const Coding& coding, std::span<const float> reals);
Bytes Recode(const Coding& from, const Coding& to, ByteSpan stored);
// The same into `result`, which holds as many elements. The instruction set changes no bit.
void Recode(const Coding& from, const Coding& to, ByteSpan stored, std::span<uint8_t> result,
            InstructionSet set);

// Real values where they lie, aligned to their type.
struct CodedValues {
  Coding coding;
  ByteSpan stored;
};

// The real values of the type's ends. `coding` must have a scale.
Extremes RealLimits(const Coding& coding);
// How far a value lies outside the limits. Within half a step that is only rounding, and gives 0.
inline double Excess(double value, const Extremes& limits, double half_step) {
  const double excess = std::max(value - limits.highest, limits.lowest - value);
  return excess > half_step ? excess : 0;
}
// Within kExactSqnr either way.
double Sqnr(double signal, double noise);

struct LossSums {
  int64_t count = 0, saturated = 0;
  int64_t skipped = 0;  // Where the reference is infinite or NaN.
  double signal = 0, power = 0, product = 0, noise = 0, max_error = 0;
  // The reference's values that the type cannot hold, and the squares of their excess.
  int64_t clipped = 0, clipped_frames = 0;
  double clip_noise = 0;
  double peaks = 0;  // Of the square of each frame's largest reference value.
  Extremes reference, actual;

  // One frame.
  void Add(const Reals& expected, const Reals& found, const Coding& coding);
  void Add(const CodedValues& expected, const CodedValues& found, const Coding& coding,
           InstructionSet set);
  void Merge(const LossSums& other);
  // Null if nothing was added.
  std::optional<Loss> Result(const Coding& coding) const;
};

}  // namespace bittrue::accuracy
