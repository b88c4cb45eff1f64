// Counting how two copies of a tensor differ. It takes the bytes of both, and gives the number and
// size of the differences and the first few. compare/ calls it, and report/ draws its maps.
#pragma once

#include <optional>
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

struct WrongChecksum {
  int64_t frame = 0;
  uint32_t expected = 0, actual = 0;
};

struct Differences {
  static constexpr size_t kListed = 10;

  int64_t compared = 0;
  int64_t errors = 0;
  int64_t tolerated = 0;   // Differing elements that are within the tolerance.
  int64_t unmodelled = 0;  // Differing elements within the bound of a rule that is not modelled.
  double max_abs = 0;      // Infinite where only one side is NaN.
  std::vector<Difference> first;
  int64_t checksummed = 0;  // Of those compared: seen only through a checksum.
  int64_t rounded = 0;      // Of those compared: floats that agree to their printed digits.
  std::optional<WrongChecksum> wrong_checksum;  // The first, where no value shows the error.

  bool differ() const { return errors > 0 || wrong_checksum; }
  // False if a checksum hides how many elements differ, or is all there is.
  bool counted() const {
    return errors > 0 || (!wrong_checksum && (checksummed == 0 || checksummed < compared));
  }
  // Of the first difference, which must exist.
  int64_t first_frame() const;
  void Add(const Differences& later);
};

// With no tolerance floats must have the same bits, except that any NaN equals any other.
Differences FindDifferences(const TensorInfo& tensor, ByteSpan expected, ByteSpan actual,
                            double tolerance = 0, int64_t frame = 0);

}  // namespace bittrue
