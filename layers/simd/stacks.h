// A lane multiplies a group of neighbouring values, but in a band the taps of one depthwise channel
// lie apart. So a few rows of one block of channels at a time are stacked: each value becomes a
// group with those that the next rows of the window have below it. With quads, a 3x3 window is then
// three multiplications.
#pragma once

#include <optional>
#include <vector>

#include "layers/simd/band.h"

namespace bittrue::simd {

class Stacks {
 public:
  // `pixels` neighbours count as one: see folding.h. Null if a single row is too large.
  static std::optional<Stacks> Plan(const Band& band, int block, int pixels);

  int output_rows() const { return output_rows_; }
  size_t bytes() const;

  // In bytes: of each output pixel's first group, and of the group that starts at a tap.
  std::vector<int32_t> WindowOffsets() const;
  int32_t GroupOffset(int tap_row, int tap_column) const;

  // For `rows` output rows from `first_row` of the band on. `band` points at the block's channels.
  void Fill(const char* band, int first_row, int rows, int32_t* stacks) const;

 private:
  int64_t LanesPerLevel() const { return output_rows_ * row_lanes_; }

  void (*stack_)(const StackTask&) = nullptr;
  StackTask format_{};
  Window window_;
  int group_size_ = 0;
  int pixels_ = 1;
  int output_rows_ = 0;
  int64_t column_lanes_ = 0, row_lanes_ = 0, cell_lanes_ = 0;
};

}  // namespace bittrue::simd
