// From stored values to real ones and back, and the sums that measure an error.
#pragma once

#include <cmath>

#include "conformance/accuracy/report.h"

namespace bittrue::accuracy {

using Reals = std::vector<float>;

// Without `affine`, a stored value stands for itself.
struct Coding {
  ElementType type = ElementType::kFloat32;
  std::optional<Affine> affine;

  bool operator==(const Coding&) const = default;
};

Coding CodingOf(const TensorInfo& tensor);
Reals Decode(const Coding& coding, ByteSpan stored);
// Rounds and clamps as a layer that quantises does.
Bytes Encode(const Coding& coding, std::span<const float> reals);
Bytes Recode(const Coding& from, const Coding& to, ByteSpan stored);

struct Extremes {
  float lowest = INFINITY, highest = -INFINITY;

  void Add(float low, float high) {
    lowest = std::min(lowest, low);
    highest = std::max(highest, high);
  }
};

// The real values of the type's ends. `coding` must have a scale.
Extremes RealLimits(const Coding& coding);

struct LossSums {
  int64_t count = 0, saturated = 0;
  int64_t skipped = 0;  // Where the reference is infinite or NaN.
  double signal = 0, power = 0, product = 0, noise = 0, max_error = 0;
  Extremes reference, actual;

  void Add(const Reals& expected, const Reals& found, const Coding& coding);
  void Merge(const LossSums& other);
  // Null if nothing was added.
  std::optional<Loss> Result(const Coding& coding) const;
};

}  // namespace bittrue::accuracy
