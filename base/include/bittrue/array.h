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
  std::string dtype;
  Shape shape;
  const void* data = nullptr;
  size_t bytes = 0;
};

template <class T>
Array ArrayOf(const std::vector<T>& values, Shape shape) {
  return {DtypeOf<T>(), std::move(shape), values.data(), values.size() * sizeof(T)};
}
template <class T>
Array ArrayOf(const std::vector<T>&& values, Shape shape) = delete;

struct Tensor {
  int index = -1;  // In the model file; -1 if it has none there.
  std::string name;
  std::string dtype;
  Shape shape;
  // real = scale * (stored - zero_point). None, one, or one for each index along `axis`.
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int axis = 0;
  int id = -1;  // Tells the tensors of one Model apart.
};

// Names a tensor.
struct Key {
  // A layer's output, by the layer's index. One of several needs its position too.
  Key(int layer_index, std::optional<int> position = std::nullopt)
      : layer(layer_index), output(position) {}
  // A tensor's name, or what a dump file could be called: "tensor_12", "output_0".
  Key(std::string text) : name(std::move(text)) {}
  template <size_t kSize>
  Key(const char (&text)[kSize]) : name(text) {}
  Key(const Tensor& tensor) : id(tensor.id) {}

  std::optional<int> layer, output, id;
  std::string name;
};

}  // namespace bittrue::api
