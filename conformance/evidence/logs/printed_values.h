// From printed numbers back to a tensor's stored values.
#pragma once

#include "conformance/evidence/observation.h"
#include "formats/logs/log.h"

namespace bittrue {

// What only a whole log shows about how it prints.
struct PrintingHabits {
  bool hex = false;        // Some row without 0x has the digits a to f.
  bool fractions = false;  // Some value is no integer.
  bool only_zeros = true;
  bool mostly_real = false;
  bool decimal_checksums = false;
  int decimals = 0, significant = 0;  // The most that any value has.
};

PrintingHabits HabitsOf(const Log& log);

struct Notation {
  enum class Style : uint8_t {
    kDecimal,
    kHex,
    kDecimalBytes,
    kHexBytes,  // In the order of memory, however they are grouped.
    kHexWords,  // Little-endian.
    kReal,
    kStoredAsReal,  // -128.0
  };

  Style style = Style::kDecimal;
  size_t bytes = 1;      // That one number stands for.
  bool cut_off = false;  // Its floats are not rounded.

  bool hex() const {
    return style == Style::kHex || style == Style::kHexBytes || style == Style::kHexWords;
  }
  // How many numbers print a whole tensor.
  int64_t NumbersFor(const TensorInfo& tensor) const {
    return static_cast<int64_t>(DivideUp(tensor.bytes(), bytes));
  }
};

// The likeliest first. There are several only where, say, "80 10" could be decimal or hexadecimal.
std::vector<Notation> NotationsOf(LogRows rows, const Heading& heading, const TensorInfo& tensor,
                                  const PrintingHabits& habits);

// Elements in the order in which they were printed.
struct PrintedValues {
  Bytes values;  // The nearest stored ones.
  // Of those whose digits do not tell the stored value. Their `element` counts in this order too.
  std::vector<Observation::Bounds> bounds;
  std::vector<int> row_ends;
  int count = 0;
  int impossible = 0, impossible_line = 0;  // Numbers that no element prints as, and the first.
};

PrintedValues Decode(LogRows rows, Notation notation, const TensorInfo& tensor,
                     const PrintingHabits& habits);

// NumPy leaves out the middle of each long axis. An ellipsis at the end only marks a prefix.
bool IsElided(LogRows rows);
// Each number's element, or nothing if the brackets do not fit the tensor.
std::vector<int> ElidedPositions(LogRows rows, const TensorInfo& tensor);

std::optional<uint32_t> ReadChecksum(std::string_view printed, const PrintingHabits& habits);

}  // namespace bittrue
