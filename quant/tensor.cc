#include "quant/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace bittrue {

Shape CheckedShape(const std::vector<int64_t>& dimensions) {
  limits::kRank.Check(dimensions.size(), "a rank of {}", dimensions.size());
  Shape shape;
  double product = 1;
  for (const int64_t size : dimensions) {
    Require(size >= 0, "expected dimensions of 0 or more, found {}", size);
    // An empty axis counts as 1, so that no partial product can overflow either.
    product *= static_cast<double>(std::max<int64_t>(size, 1));
    shape.push_back(static_cast<int>(size));
  }
  limits::kTensorElements.Check(product, "a tensor of {}", fmt::join(dimensions, "x"));
  return shape;
}

int64_t ElementCount(const Shape& shape, size_t first, size_t last) {
  int64_t count = 1;
  for (size_t axis = first; axis < last; ++axis) count *= shape[axis];
  return count;
}

int64_t ElementCount(const Shape& shape) { return ElementCount(shape, 0, shape.size()); }

std::vector<int64_t> Strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = ElementCount(shape, axis + 1, shape.size());
  }
  return strides;
}

std::vector<int> Coordinates(const Shape& shape, int64_t flat_index) {
  std::vector<int> coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = static_cast<int>(flat_index % shape[axis]);
    flat_index /= shape[axis];
  }
  return coordinates;
}

Shape Squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::string ToString(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::to_string(fmt::join(shape, "x"));
}

Shape ParseShape(std::string_view text) {
  std::vector<int64_t> sizes;
  for (const std::string_view word : SplitAt(text, "xX*,; []()")) {
    sizes.push_back(ParseInteger(word).value_or(-1));
    Require(sizes.back() >= 0, "expected a shape such as 1x224x224x3, found '{}'", text);
  }
  return CheckedShape(sizes);
}

float Quantization::largest_scale() const {
  return channels.empty() ? 0 : std::ranges::max(channels, {}, &Affine::scale).scale;
}

std::string Describe(const TensorInfo& tensor) {
  return fmt::format("{} {}", Name(tensor.type), ToString(tensor.shape));
}

double LargestMagnitude(ByteSpan values, const TensorInfo& tensor) {
  return VisitType(tensor.type, [&]<class T>(T) {
    double largest = 0;
    for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
      const auto value = static_cast<double>(LoadAt<T>(values.data(), i));
      if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
    }
    return largest;
  });
}

}  // namespace bittrue
