#include "conformance/differences/differences.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace bittrue {
namespace {

template <class T>
bool Same(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
  } else {
    return a == b;
  }
}

template <class T>
double Distance(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(a) || std::isnan(b) ? INFINITY : std::abs(double{a} - double{b});
  } else {
    return static_cast<double>(static_cast<uint64_t>(std::max(a, b)) -
                               static_cast<uint64_t>(std::min(a, b)));
  }
}

}  // namespace

Number LoadNumber(ElementType type, const void* data, size_t index) {
  if (type == ElementType::kFloat32) return LoadAt<float>(data, index);
  return LoadInteger(type, data, index);
}

int64_t Differences::first_frame() const {
  const int64_t of_values = first.empty() ? INT64_MAX : first[0].frame;
  return wrong_checksum ? std::min(of_values, wrong_checksum->frame) : of_values;
}

void Differences::Add(const Differences& later) {
  checksummed += later.checksummed;
  rounded += later.rounded;
  if (!wrong_checksum) wrong_checksum = later.wrong_checksum;
  compared += later.compared;
  errors += later.errors;
  tolerated += later.tolerated;
  unmodelled += later.unmodelled;
  max_abs = std::max(max_abs, later.max_abs);
  for (const Difference& difference : later.first) {
    if (first.size() < kListed) first.push_back(difference);
  }
}

Differences FindDifferences(const TensorInfo& tensor, ByteSpan expected, ByteSpan actual,
                            double tolerance, int64_t frame) {
  Require(expected.size() == tensor.bytes() && actual.size() == tensor.bytes(),
          "expected {} bytes for {}, found {} and {}", tensor.bytes(), Describe(tensor),
          expected.size(), actual.size());
  Differences result{.compared = tensor.elements()};
  if (std::equal(expected.begin(), expected.end(), actual.begin())) return result;
  VisitType(tensor.type, [&]<class T>(T) {
    for (int64_t i = 0; i < result.compared; ++i) {
      const T want = LoadAt<T>(expected.data(), i);
      const T have = LoadAt<T>(actual.data(), i);
      if (Same(want, have)) continue;
      const double distance = Distance(want, have);
      result.max_abs = std::max(result.max_abs, distance);
      if (tolerance > 0 && distance <= tolerance) {
        ++result.tolerated;
      } else if (static_cast<size_t>(++result.errors) <= Differences::kListed) {
        result.first.push_back({frame, Coordinates(tensor.shape, i),
                                LoadNumber(tensor.type, expected.data(), i),
                                LoadNumber(tensor.type, actual.data(), i)});
      }
    }
  });
  return result;
}

}  // namespace bittrue
