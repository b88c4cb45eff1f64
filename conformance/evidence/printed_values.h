// From printed numbers back to a tensor's stored values.
#pragma once

#include <optional>

#include "formats/logs/log.h"
#include "quant/tensor.h"

namespace bittrue {

// What a printed number says of one element.
struct Cell {
  enum class Kind : uint8_t {
    kExact,
    kRounded,       // A float, to its printed digits.
    kUndetermined,  // Too few digits to tell neighbouring stored values apart.
    kImpossible,    // No stored value prints like this.
  };

  int64_t bits = 0;            // The nearest stored value.
  float below = 0, above = 0;  // How far from it the true one may lie.
  Kind kind = Kind::kExact;
};

// Values that were printed together, and so are neighbours.
struct Run {
  std::vector<Cell> cells;
  int64_t line = 0;
  std::vector<std::string> labels;
  std::optional<int64_t> position;  // Of its first element, where the printout fixes it.
  bool may_be_cut = false;
};

using Reading = std::vector<Run>;

// What only a whole log shows about how it prints.
struct PrintingHabits {
  bool hex = false;        // Some row without 0x has the digits a to f.
  bool fractions = false;  // Some value is no integer.
  bool only_zeros = true;
  bool mostly_real = false;
  bool decimal_checksums = false;
  int decimals = 0, significant = 0;  // The most that any value has.
};

PrintingHabits HabitsOf(const std::vector<LogBlock>& blocks);

struct PrintedAmount {
  int64_t numbers = 0;
  int64_t hex_bytes = 0;  // If it can be read as hexadecimal words of one width.
  bool elided = false;
};

PrintedAmount AmountOf(const LogBlock& block);

// The ways to read a block as values of `tensor`, the likeliest first. All have runs of the same
// lengths. There are several only where, say, "80 10" could be decimal or hexadecimal.
std::vector<Reading> ReadingsOf(const LogBlock& block, const TensorInfo& tensor,
                                const PrintingHabits& habits);

// The stored value of element `index` that dequantises to `real`, give or take `margin`.
Cell Requantize(double real, double margin, const TensorInfo& tensor, int64_t index);

std::optional<uint32_t> ChecksumOf(const Heading& heading, const PrintingHabits& habits);

}  // namespace bittrue
