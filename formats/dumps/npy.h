// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "quant/tensor.h"

namespace bittrue::npy {

struct Header {
  std::string type_name;            // "int8", "float64", or NumPy's code for anything stranger.
  std::optional<ElementType> type;  // Null for a type that no tensor has.
  std::vector<int64_t> shape;
  bool big_endian = false;
  bool fortran_order = false;
  size_t data_offset = 0;
  size_t element_bytes = 0;  // 0 unless it holds integers, floats or booleans.
};

bool HasMagic(ByteSpan file);
Header ReadHeader(ByteSpan file);
// The same from a file, of which `head` is the start. More is read only if the header needs it.
Header ReadHeader(const InputFile& file, ByteSpan head = {});

// Whether an array of whole frames has the tensor's axes, after any that count frames.
bool HasAxesOf(std::vector<int64_t> found, Shape expected);

// "float64 1x4x4"
std::string Describe(const Header& header);

// Fails unless the array is whole frames of the tensor's shape, in any type of number, and
// `data_bytes` is just its size.
int64_t CountFrames(const Header& header, size_t data_bytes, const TensorInfo& tensor);

// The whole array, row-major and little-endian. Fails unless the file has just that much data.
Bytes ReadValues(const Header& header, ByteSpan file);

Bytes WriteHeader(ElementType type, const std::vector<int64_t>& shape);

}  // namespace bittrue::npy
