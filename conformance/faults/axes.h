// A tensor seen as channels, rows, columns or pixels, wherever its target keeps those.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string_view>

#include "quant/tensor.h"

namespace bittrue {

struct Axis {
  std::string_view noun;
  int64_t count = 1, stride = 1;

  int64_t SliceOf(int64_t element) const { return element / stride % count; }
  // The element that lies in another slice as this one lies in its own.
  int64_t Moved(int64_t element, int64_t slice) const {
    return element + (slice - SliceOf(element)) * stride;
  }
  // The k-th element of a slice.
  int64_t ElementOf(int64_t slice, int64_t k) const {
    return (k / stride * count + slice) * stride + k % stride;
  }
};

// An axis that the tensor lacks has one slice.
struct Axes {
  Axes(const TensorInfo& tensor, int channel_axis);

  // How far an element lies from the nearest edge of its picture.
  int64_t Depth(int64_t element) const;

  Axis channel{"channel"}, row{"row"}, column{"column"}, pixel{"pixel"}, value{"value"};
};

// Where each element of an array comes from, if it is written in one order of its axes and read in
// another. Both orders list positions in `sizes`, outermost first. Null if nothing moves.
std::function<int64_t(int64_t)> Misordered(const std::vector<int>& sizes,
                                           const std::vector<int>& written,
                                           const std::vector<int>& read);

}  // namespace bittrue
