#include "formats/dumps/number_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.h"

namespace bittrue {
namespace {

uint64_t BitsOf(const NumberArray& numbers, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, &numbers.data[index * numbers.type.bytes], numbers.type.bytes);
  return bits;
}

std::optional<int64_t> StoredValueOf(double real, Affine affine, Range range) {
  const double steps = real / affine.scale;
  const double reach = std::abs(steps) * 0x1p-22;  // The device multiplied in float32.
  if (!(affine.scale > 0 && reach < 0.25)) return std::nullopt;
  const int64_t stored = std::llround(steps) + affine.zero_point;
  if (!range.Contains(stored)) return std::nullopt;
  // Vector loops round the value and the zero point apart, which is coarser near zero.
  const float in_two_terms = static_cast<float>(stored) * affine.scale -
                             static_cast<float>(affine.zero_point) * affine.scale;
  if (std::abs(steps - std::round(steps)) > reach && real != in_two_terms) return std::nullopt;
  return stored;
}

}  // namespace

float WidenHalf(uint16_t half) {
  const int exponent = half >> 10 & 31;
  const auto fraction = static_cast<float>(half & 1023);
  float magnitude = fraction == 0 ? INFINITY : NAN;
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent > 0 && exponent < 31) magnitude = std::ldexp(1024 + fraction, exponent - 25);
  return half >> 15 != 0 ? -magnitude : magnitude;
}

NumberType NumberType::Of(const npy::Header& header) {
  const char initial = header.type_name[0];
  return NumberType{initial == 'f'   ? Kind::kFloat
                    : initial == 'i' ? Kind::kSigned
                                     : Kind::kUnsigned,
                    header.element_bytes};
}

std::string NumberType::name() const {
  return fmt::format("{}{}",
                     is_float()              ? "float"
                     : kind == Kind::kSigned ? "int"
                                             : "uint",
                     bytes * 8);
}

double NumberArray::Real(size_t index) const {
  if (type.kind == NumberType::Kind::kUnsigned) return static_cast<double>(BitsOf(*this, index));
  if (!type.is_float()) return static_cast<double>(Integer(index).value_or(0));
  if (type.bytes == 2) return WidenHalf(LoadAt<uint16_t>(data.data(), index));
  return type.bytes == 4 ? LoadAt<float>(data.data(), index) : LoadAt<double>(data.data(), index);
}

std::optional<int64_t> NumberArray::Integer(size_t index) const {
  if (type.is_float()) {
    const double real = Real(index);
    if (!(real >= -0x1p63 && real < 0x1p63) || real != std::trunc(real)) return std::nullopt;
    return static_cast<int64_t>(real);
  }
  const uint64_t bits = BitsOf(*this, index);
  if (type.kind == NumberType::Kind::kUnsigned)
    return bits >> 63 == 0 ? std::optional(static_cast<int64_t>(bits)) : std::nullopt;
  const size_t spare = 64 - 8 * type.bytes;
  return static_cast<int64_t>(bits << spare) >> spare;
}

std::string NumberArray::Quote(size_t index) const {
  if (const std::optional<int64_t> whole = Integer(index))
    return fmt::format("element {} is {}", index, *whole);
  return fmt::format("element {} is {:.9g}", index, Real(index));
}

StoredValues AsStored(const NumberArray& numbers, ElementType type) {
  Bytes values(numbers.size() * SizeOf(type));
  const bool to_float = type == ElementType::kFloat32;
  const Range range = to_float ? Range{} : RangeOf(type);
  for (size_t i = 0; i < numbers.size(); ++i) {
    bool exact = false;
    if (to_float) {
      const double real = numbers.Real(i);
      const float narrow =
          std::isfinite(real) && std::abs(real) > FLT_MAX ? 0 : static_cast<float>(real);
      exact = narrow == real || std::isnan(real);
      std::memcpy(&values[i * sizeof narrow], &narrow, sizeof narrow);
    } else if (const std::optional<int64_t> whole = numbers.Integer(i)) {
      exact = range.Contains(*whole);
      StoreInteger(type, values.data(), i, *whole);
    }
    if (!exact) return {{}, fmt::format("{}, which is no {}", numbers.Quote(i), Name(type))};
  }
  return {std::move(values)};
}

StoredValues AsDequantized(const NumberArray& numbers, const TensorInfo& tensor) {
  if (!tensor.quantized() || tensor.type == ElementType::kFloat32)
    return {{}, "the tensor is not quantised"};
  const std::vector<Affine>& channels = tensor.quantization.channels;
  const size_t inner = ElementsPerScale(tensor);
  const Range range = RangeOf(tensor.type);
  Bytes values(numbers.size() * SizeOf(tensor.type));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Affine affine = channels[i / inner % channels.size()];
    const std::optional<int64_t> stored = StoredValueOf(numbers.Real(i), affine, range);
    if (!stored) {
      return {{},
              fmt::format("{}, which is no dequantised value at the scale {} and zero point {}",
                          numbers.Quote(i), affine.scale, affine.zero_point)};
    }
    StoreInteger(tensor.type, values.data(), i, *stored);
  }
  return {std::move(values)};
}

std::vector<float> NearestFloats(const NumberArray& numbers) {
  std::vector<float> reals(numbers.size());
  for (size_t i = 0; i < reals.size(); ++i) {
    const double real = numbers.Real(i);
    // The largest float, when printed, may lie just above itself.
    if (std::isfinite(real) && std::abs(real) >= 0x1.ffffffp127)
      Fail("its {}, which is too large for float32", numbers.Quote(i));
    reals[i] = static_cast<float>(std::isfinite(real) ? std::clamp<double>(real, -FLT_MAX, FLT_MAX)
                                                      : real);
  }
  return reals;
}

int64_t ElementsPerScale(const TensorInfo& tensor) {
  const size_t first = tensor.quantization.channels.size() > 1 ? tensor.quantization.axis + 1 : 0;
  return std::max<int64_t>(ElementCount(tensor.shape, first, tensor.shape.size()), 1);
}

}  // namespace bittrue
