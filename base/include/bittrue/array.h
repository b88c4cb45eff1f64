// Values on their way into or out of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace bittrue::api {

// The size of each axis, the outermost first. A scalar has none.
using Shape = std::vector<int64_t>;

// NumPy's name for a type, such as "int8" or "float32".
template <class T>
std::string DtypeOf() {
  static_assert(std::is_arithmetic_v<T>);
  if (std::is_same_v<T, bool>) return "bool";
  const char* kind = std::is_floating_point_v<T> ? "float" : std::is_signed_v<T> ? "int" : "uint";
  return kind + std::to_string(8 * sizeof(T));
}

// Dense, row-major values that something else owns. They are never converted.
struct Array {
  std::string dtype;  // As DtypeOf gives it.
  Shape shape;
  const void* data = nullptr;  // The first value.
  size_t bytes = 0;            // Of all values, which must fit `dtype` and `shape`.
};

// A view of `values`, which must outlive it. The call that gets the array checks its shape.
template <class T>
Array ArrayOf(const std::vector<T>& values, Shape shape) {
  return {DtypeOf<T>(), std::move(shape), values.data(), values.size() * sizeof(T)};
}
template <class T>
Array ArrayOf(const std::vector<T>&& values, Shape shape) = delete;

// Describes a tensor of a model. It holds no values.
struct Tensor {
  int index = -1;     // In the model file; -1 if it has none there.
  std::string name;   // May be empty, and need not be unique.
  std::string dtype;  // As in Array.
  Shape shape;
  // real = scale * (stored - zero_point). None, one, or one for each index along `axis`.
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int axis = 0;
  int id = -1;  // Tells the tensors of one Model apart.
};

// Names a tensor. The call that gets it throws InputError unless it fits exactly one.
struct Key {
  // A layer's output, by the layer's index. One of several needs its position too.
  Key(int layer_index, std::optional<int> position = std::nullopt)
      : layer(layer_index), output(position) {}
  // A tensor's name, or what a dump file could be called: "tensor_12", "output_0".
  Key(std::string text) : name(std::move(text)) {}
  template <size_t kSize>
  Key(const char (&text)[kSize]) : name(text) {}
  // A tensor that the same Model gave.
  Key(const Tensor& tensor) : id(tensor.id) {}

  // What the constructor was given.
  std::optional<int> layer, output, id;
  std::string name;
};

}  // namespace bittrue::api
