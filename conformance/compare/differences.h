// Counting how two copies of a tensor differ.
#pragma once

#include <variant>
#include <vector>

#include "base/bytes.h"
#include "quant/tensor.h"

namespace bittrue {

using Number = std::variant<int64_t, float>;
Number LoadNumber(ElementType type, const void* data, size_t index);

struct Difference {
  int64_t frame = 0;
  std::vector<int> coordinates;
  Number expected, actual;
};

struct Differences {
  static constexpr size_t kListed = 10;

  int64_t compared = 0;
  int64_t errors = 0;
  int64_t tolerated = 0;  // Differing elements that are within the tolerance.
  double max_abs = 0;     // Infinite where only one side is NaN.
  std::vector<Difference> first;

  void Add(const Differences& later);
};

// With no tolerance floats must have the same bits, except that any NaN equals any other.
Differences FindDifferences(const TensorInfo& tensor, ByteSpan expected, ByteSpan actual,
                            double tolerance = 0, int64_t frame = 0);

}  // namespace bittrue
