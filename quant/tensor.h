// What a tensor is, apart from its bytes. Data is always dense and row-major.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "quant/element_type.h"

namespace bittrue {

using Shape = std::vector<int>;

// Fails on a negative dimension, and past the limits on rank and size.
Shape CheckedShape(const std::vector<int64_t>& dimensions);

// The product of dimensions [first, last), or of them all.
int64_t ElementCount(const Shape& shape, size_t first, size_t last);
int64_t ElementCount(const Shape& shape);

// The distance in elements between neighbours along each axis.
std::vector<int64_t> Strides(const Shape& shape);
std::vector<int> Coordinates(const Shape& shape, int64_t flat_index);
// Without its axes of one. Compilers add and drop those, which moves no value.
Shape Squeezed(Shape shape);

// "1x49x10x1", or "scalar".
std::string ToString(const Shape& shape);
// From "1x49x10x1", "1,49,10,1" or "[1, 49, 10, 1]".
Shape ParseShape(std::string_view text);

// real = scale * (stored - zero_point)
struct Affine {
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Affine&) const = default;
};

struct Quantization {
  std::vector<Affine> channels;  // None, one for the tensor, or one per index along `axis`.
  int axis = 0;

  float largest_scale() const;  // 0 without channels.
};

struct TensorInfo {
  std::string name;
  ElementType type = ElementType::kInt8;
  Shape shape;
  Quantization quantization;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return ElementCount(shape); }
  size_t bytes() const { return static_cast<size_t>(elements()) * SizeOf(type); }
  bool quantized() const { return !quantization.channels.empty(); }
  // Of its first channel.
  int32_t zero_point() const { return quantized() ? quantization.channels[0].zero_point : 0; }
};

// "int8 1x49x10x1"
std::string Describe(const TensorInfo& tensor);

// Of the finite values, as they are stored.
double LargestMagnitude(ByteSpan values, const TensorInfo& tensor);

}  // namespace bittrue
