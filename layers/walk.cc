#include "layers/walk.h"

#include "base/error.h"
#include "base/lists.h"

namespace bittrue {

Walk::Walk(const Shape& extents, const std::vector<std::vector<int64_t>>& strides)
    : elements_(ElementCount(extents)) {
  if (elements_ == 0) return;
  for (size_t index = 0; index < extents.size(); ++index) {
    if (extents[index] == 1) continue;
    Axis axis{extents[index], {}};
    Axis& outer = axes_.back();
    bool contiguous = true;
    for (size_t t = 0; t < strides.size(); ++t) {
      axis.strides[t] = strides[t][index];
      contiguous = contiguous && outer.strides[t] == axis.strides[t] * axis.extent;
    }
    if (contiguous || outer.extent == 1) {
      outer = {outer.extent * axis.extent, axis.strides};
    } else {
      axes_.push_back(axis);
    }
  }
}

Walk Walk::Broadcast(const std::vector<Shape>& inputs, const Shape& output) {
  const auto strides = [&](const Shape& input) { return BroadcastStrides(input, output); };
  return {output, Mapped(inputs, strides)};
}

int64_t Walk::Period(size_t tensor) const {
  int64_t period = 1;
  bool repeats = false;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const int64_t stride = axis->strides[tensor];
    if (stride != 0 && (repeats || stride != period)) return 0;
    repeats = stride == 0;
    if (!repeats) period *= axis->extent;
  }
  return period;
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  std::vector<int64_t> result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const int left = back <= a.size() ? a[a.size() - back] : 1;
    const int right = back <= b.size() ? b[b.size() - back] : 1;
    Require(left == right || left == 1 || right == 1,
            "expected shapes that broadcast, found {} and {}", ToString(a), ToString(b));
    result[result.size() - back] = left == 1 ? right : left;
  }
  return CheckedShape(result);
}

std::vector<int64_t> BroadcastStrides(const Shape& input, const Shape& output) {
  std::vector<int64_t> strides = Strides(input);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (input[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), output.size() - input.size(), 0);
  return strides;
}

}  // namespace bittrue
