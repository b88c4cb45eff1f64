#include "layers/real_values.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "layers/simd/float_tasks.h"
#include "layers/simd/microkernels.h"

namespace bittrue {
namespace {

// Its place in the tables of microkernels. Null where a float cannot hold its steps.
std::optional<size_t> AffineKernelOf(ElementType type, Affine affine) {
  constexpr std::array kTypes = {ElementType::kInt8, ElementType::kUint8, ElementType::kInt16};
  const size_t index = std::ranges::find(kTypes, type) - kTypes.begin();
  const bool fits = index < kTypes.size() && std::in_range<int16_t>(affine.zero_point);
  return fits ? std::optional(index) : std::nullopt;
}

// An end that stands for 0 is a ReLU's floor, which clips only what lies beyond it.
float FloorOf(const ErrorSums& sums) { return sums.lowest_end == 0 ? 0 : INFINITY; }

void AddEach(std::span<const float> expected, std::span<const float> found, ErrorSums& given) {
  ErrorSums sums = given;  // A copy can stay in registers.
  const double floor = FloorOf(sums);
  for (size_t i = 0; i < expected.size(); ++i) {
    const double x = expected[i];
    if (!std::isfinite(x)) {
      ++sums.skipped;
      continue;
    }
    const double y = std::isfinite(found[i]) ? found[i] : std::numeric_limits<float>::max();
    const double error = std::abs(y - x);
    const size_t lane = i % simd::kErrorLanes;
    sums.parts[ErrorSums::kSignal][lane] += x * x;
    sums.parts[ErrorSums::kPower][lane] += y * y;
    sums.parts[ErrorSums::kProduct][lane] += x * y;
    sums.parts[ErrorSums::kNoise][lane] += error * error;
    sums.max_error = std::max(sums.max_error, error);
    sums.lowest_expected = std::min(sums.lowest_expected, expected[i]);
    sums.highest_expected = std::max(sums.highest_expected, expected[i]);
    sums.lowest_found = std::min(sums.lowest_found, found[i]);
    sums.highest_found = std::max(sums.highest_found, found[i]);
    if (error > sums.half_step && (y == sums.highest_end || (y == sums.lowest_end && x < floor)))
      ++sums.saturated;
  }
  given = sums;
}

// Of equal values the first stays, which tells in the sign of a zero.
float FirstLike(float value, std::span<const float> values) {
  return value == 0 ? *std::ranges::find(values, value) : value;
}

// False, with nothing added, if these values are for AddEach().
bool AddVectors(std::span<const float> expected, std::span<const float> found,
                const simd::FloatMicrokernels& microkernels, ErrorSums& sums) {
  simd::ErrorTask task{.expected = expected.data(),
                       .found = found.data(),
                       .count = std::ssize(expected),
                       .lowest_end = sums.lowest_end,
                       .highest_end = sums.highest_end,
                       .floor = FloorOf(sums),
                       .half_step = sums.half_step};
  static_assert(sizeof task.sums == sizeof sums.parts);
  std::memcpy(task.sums, sums.parts.data(), sizeof task.sums);
  microkernels.add_errors(task);
  // The squares of finite floats cannot overflow a double.
  const auto is_finite = [](double sum) { return std::isfinite(sum); };
  if (!std::ranges::all_of(task.sums[ErrorSums::kNoise], is_finite) || task.saturated < 0)
    return false;
  std::memcpy(sums.parts.data(), task.sums, sizeof task.sums);
  sums.max_error = std::max(sums.max_error, task.max_error);
  sums.saturated += task.saturated;
  if (task.lowest[0] < sums.lowest_expected)
    sums.lowest_expected = FirstLike(task.lowest[0], expected);
  if (task.highest[0] > sums.highest_expected)
    sums.highest_expected = FirstLike(task.highest[0], expected);
  if (task.lowest[1] < sums.lowest_found) sums.lowest_found = FirstLike(task.lowest[1], found);
  if (task.highest[1] > sums.highest_found) sums.highest_found = FirstLike(task.highest[1], found);
  return true;
}

}  // namespace

void DecodeReals(ElementType type, Affine affine, ByteSpan stored, std::span<float> reals,
                 InstructionSet set) {
  const simd::Microkernels* microkernels = simd::MicrokernelsFor(set);
  if (const auto kernel = AffineKernelOf(type, affine); kernel && microkernels != nullptr) {
    return microkernels->floats->dequantize[*kernel](
        {stored.data(), reals.data(), std::ssize(reals), affine.scale, affine.zero_point});
  }
  const double scale = affine.scale, zero_point = affine.zero_point;
  VisitType(type, [&]<class T>(T) {
    for (size_t i = 0; i < reals.size(); ++i) {
      const T value = LoadAt<T>(stored.data(), i);
      if constexpr (std::is_integral_v<T>) {
        reals[i] = static_cast<float>(scale * (static_cast<double>(value) - zero_point));
      } else {
        reals[i] = value;
      }
    }
  });
}

void EncodeReals(ElementType type, Affine affine, std::span<const float> reals,
                 std::span<uint8_t> stored, InstructionSet set) {
  const simd::Microkernels* microkernels = simd::MicrokernelsFor(set);
  if (const auto kernel = AffineKernelOf(type, affine); kernel && microkernels != nullptr) {
    return microkernels->floats->quantize[*kernel](
        {reals.data(), stored.data(), std::ssize(reals), affine.scale, affine.zero_point});
  }
  VisitType(type, [&]<class T>(T) {
    const Range range = std::is_integral_v<T> ? RangeOf(type) : Range();
    for (size_t i = 0; i < reals.size(); ++i) {
      T value;
      if constexpr (std::is_integral_v<T>) {
        // Truncating after adding a half rounds ties away from zero.
        const double steps = std::min(0x1p62, std::max(-0x1p62, double{reals[i] / affine.scale}));
        const auto rounded = static_cast<int64_t>(steps + std::copysign(0.5, steps));
        value = static_cast<T>(range.Clamp(rounded + affine.zero_point));
      } else {
        value = reals[i];
      }
      std::memcpy(&stored[i * sizeof(T)], &value, sizeof(T));
    }
  });
}

void ErrorSums::Add(std::span<const float> expected, std::span<const float> found,
                    InstructionSet set) {
  const simd::Microkernels* microkernels = simd::MicrokernelsFor(set);
  const size_t whole =
      microkernels == nullptr ? 0 : expected.size() - expected.size() % (2 * simd::kErrorLanes);
  for (size_t at = 0; at < whole; at += simd::kMostErrors) {
    const size_t count = std::min<size_t>(simd::kMostErrors, whole - at);
    const std::span<const float> xs = expected.subspan(at, count), ys = found.subspan(at, count);
    if (!AddVectors(xs, ys, *microkernels->floats, *this)) AddEach(xs, ys, *this);
  }
  AddEach(expected.subspan(whole), found.subspan(whole), *this);
}

}  // namespace bittrue
