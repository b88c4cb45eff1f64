// A lane multiplies a group of neighbouring values, but the taps of one depthwise channel lie
// apart. So a few rows of one block of channels at a time are stacked: each value becomes a group
// with those that the next rows of the window have below it. With quads, a 3x3 window is then three
// multiplications.
#pragma once

#include <optional>
#include <vector>

#include "base/bytes.h"
#include "layers/simd/band.h"

namespace bittrue::simd {

class Stacks {
 public:
  // `pixels` neighbours count as one: see folding.h. Null if a single row is too large, or the
  // input's type cannot hold its zero point.
  static std::optional<Stacks> Plan(const Convolution& layer, const Band& band, int block,
                                    int pixels);

  int output_rows() const { return output_rows_; }
  size_t bytes() const;
  // For FindRows().
  size_t row_table_bytes() const;

  // In bytes: of each output pixel's first group, and of the group that starts at a tap.
  std::vector<int32_t> WindowOffsets() const;
  int32_t GroupOffset(int tap_row, int tap_column) const;

  // Notes in `table` where the padded rows of a band lie.
  void FindRows(const void* input, int batch, int first_row, int rows, char* table) const;
  // For `rows` output rows from `first_row` of that band on.
  void Fill(const char* table, int first_channel, int first_row, int rows, int32_t* stacks) const;

 private:
  int64_t LanesPerLevel() const { return output_rows_ * task_.row_lanes; }

  void (*stack_)(const StackTask&) = nullptr;
  StackTask task_{};
  Window window_;
  int block_ = 0, group_size_ = 0, pixels_ = 1;
  int output_rows_ = 0;
  int64_t column_lanes_ = 0;
  int64_t band_span_ = 0;
  int64_t row_bytes_ = 0;  // Of the input.
  // Reading past these rows at the input's end would leave it, so they are read from a copy.
  int64_t last_rows_ = 0;
  Bytes padding_row_;
};

}  // namespace bittrue::simd
