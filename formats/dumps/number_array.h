// Numbers of another type than their tensor's, and the exact ways back to its stored values.
#pragma once

#include <optional>
#include <string>

#include "formats/dumps/npy.h"

namespace bittrue {

// IEEE 754 binary16: a sign, 5 bits of exponent with the bias 15, and 10 of fraction.
float WidenHalf(uint16_t half);

struct NumberType {
  enum class Kind { kSigned, kUnsigned, kFloat };

  Kind kind = Kind::kSigned;
  size_t bytes = 1;

  // Of an array that holds integers, floats or booleans.
  static NumberType Of(const npy::Header& header);
  bool operator==(const NumberType&) const = default;
  bool is_float() const { return kind == Kind::kFloat; }
  std::string name() const;  // "float32"
};

// A view of little-endian numbers.
struct NumberArray {
  NumberType type;
  ByteSpan data;

  size_t size() const { return data.size() / type.bytes; }
  double Real(size_t index) const;
  // Null unless it is a whole number that int64 holds.
  std::optional<int64_t> Integer(size_t index) const;
  // "element 7 is 0.25"
  std::string Quote(size_t index) const;
};

struct StoredValues {
  Bytes values;
  std::string fault;  // If there are none: "element 7 is 300, which is no int8".

  explicit operator bool() const { return fault.empty(); }
};

// Each number must be a value of `type`.
StoredValues AsStored(const NumberArray& numbers, ElementType type);

// Each number must be what exactly one stored value dequantises to, within float32's rounding.
StoredValues AsDequantized(const NumberArray& numbers, const TensorInfo& tensor);

// Fails on a number that float32 could only make infinite.
std::vector<float> NearestFloats(const NumberArray& numbers);

// The neighbours that share a scale and a zero point.
int64_t ElementsPerScale(const TensorInfo& tensor);

}  // namespace bittrue
