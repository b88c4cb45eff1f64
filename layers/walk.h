// Walking several tensors in step, each with its own strides: the loop under broadcasting,
// reductions and data movement.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "quant/tensor.h"

namespace bittrue {

class Walk {
 public:
  static constexpr size_t kMaxTensors = 3;
  using Offsets = std::array<int64_t, kMaxTensors>;

  Walk() = default;
  // One list of strides per tensor. Axes that are contiguous in all of them are merged.
  Walk(const Shape& extents, const std::vector<std::vector<int64_t>>& strides);
  // Over `output`, with the strides that broadcast each of `inputs` to it.
  static Walk Broadcast(const std::vector<Shape>& inputs, const Shape& output);

  // A run is the innermost axis: its length, and each tensor's stride along it.
  int64_t run_length() const { return axes_.back().extent; }
  const Offsets& run_strides() const { return axes_.back().strides; }

  int64_t elements() const { return elements_; }
  // The p for which a tensor's offset is always the flat index modulo p, or 0 if there is none.
  int64_t Period(size_t tensor) const;

  // Calls visit(flat index, offsets) at the start of each run, in row-major order.
  template <class Visit>
  void ForEachRun(Visit visit) const {
    Offsets offsets{};
    std::array<int64_t, kMaxAxes> position{};
    for (int64_t index = 0; index < elements_; index += run_length()) {
      visit(index, offsets);
      for (size_t axis = axes_.size() - 1; axis-- > 0;) {
        const bool carry = ++position[axis] == axes_[axis].extent;
        const int64_t move = carry ? 1 - axes_[axis].extent : 1;
        for (size_t t = 0; t < kMaxTensors; ++t) offsets[t] += move * axes_[axis].strides[t];
        if (!carry) break;
        position[axis] = 0;
      }
    }
  }

  // Calls visit(flat index, offsets) for each element.
  template <class Visit>
  void ForEach(Visit visit) const {
    const Offsets step = run_strides();
    const int64_t length = run_length();
    ForEachRun([&](int64_t index, const Offsets& at) {
      for (int64_t i = 0; i < length; ++i) {
        visit(index + i, Offsets{at[0] + i * step[0], at[1] + i * step[1], at[2] + i * step[2]});
      }
    });
  }

 private:
  // Axes of size 1 are dropped, so the limit on a tensor's size bounds their number.
  static constexpr size_t kMaxAxes = 32;

  struct Axis {
    int64_t extent;
    Offsets strides;
  };
  std::vector<Axis> axes_ = {{1, {}}};
  int64_t elements_ = 0;
};

// NumPy's rule. Fails where the shapes do not broadcast.
Shape BroadcastShapes(const Shape& a, const Shape& b);

// The strides of `input` seen as `output`: 0 along each axis that repeats it.
std::vector<int64_t> BroadcastStrides(const Shape& input, const Shape& output);

}  // namespace bittrue
