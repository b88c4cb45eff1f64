#include "conformance/faults/axes.h"

#include <algorithm>
#include <iterator>

namespace bittrue {

Axes::Axes(const TensorInfo& tensor, int channel_axis) {
  const auto place = [&](Axis& axis, int from_end) {
    const int position = tensor.rank() + from_end;
    if (position < 0) return;
    axis.count = tensor.shape[position];
    axis.stride = ElementCount(tensor.shape, position + 1, tensor.shape.size());
  };
  const bool planar = channel_axis == -3 && tensor.rank() >= 3;
  place(channel, planar ? -3 : -1);
  if (tensor.rank() >= (planar ? 3 : 4)) {
    place(row, planar ? -2 : -3);
    place(column, planar ? -1 : -2);
    pixel = {pixel.noun, row.count * column.count, column.stride};
  } else {
    place(row, -2);
  }
  value.count = tensor.elements();
}

int64_t Axes::Depth(int64_t element) const {
  const int64_t y = row.SliceOf(element), x = column.SliceOf(element);
  return std::min({y, x, row.count - 1 - y, column.count - 1 - x});
}

std::function<int64_t(int64_t)> Misordered(const std::vector<int>& sizes,
                                           const std::vector<int>& written,
                                           const std::vector<int>& read) {
  const auto moving = [&](std::vector<int> order) {
    std::erase_if(order, [&](int axis) { return sizes[axis] <= 1; });
    return order;
  };
  if (moving(written) == moving(read)) return nullptr;
  const std::vector<int64_t> strides = Strides(sizes);
  return [=, count = ElementCount(sizes)](int64_t element) {
    int64_t address = 0, source = element / count * count;
    for (const int axis : read)
      address = address * sizes[axis] + element / strides[axis] % sizes[axis];
    for (auto axis = written.rbegin(); axis != written.rend(); address /= sizes[*axis++])
      source += address % sizes[*axis] * strides[*axis];
    return source;
  };
}

}  // namespace bittrue
