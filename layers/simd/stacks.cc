#include "layers/simd/stacks.h"

#include "base/bytes.h"
#include "layers/aligned_vector.h"

namespace bittrue::simd {
namespace {

// Half of a first-level cache.
constexpr int64_t kStackBytes = 16 << 10;

}  // namespace

// They lie as [level][row][column][lane]. A level is a group of the window's rows.
std::optional<Stacks> Stacks::Plan(const Band& band, int block, int pixels) {
  Stacks stacks;
  stacks.stack_ = band.core().stack;
  stacks.group_size_ = band.group_size();
  stacks.pixels_ = pixels;
  const Window& window = stacks.window_ = band.window();
  // With few channels, a vector takes neighbouring columns.
  const bool whole_blocks = band.channels() > block / 2;
  stacks.cell_lanes_ = whole_blocks ? block : block / 2;
  stacks.column_lanes_ = whole_blocks ? block : band.channels();
  stacks.row_lanes_ =
      RoundUp(window.x.Span(window.x.output) * stacks.column_lanes_, stacks.cell_lanes_);
  stacks.format_ = {
      .tap_step = window.y.dilation * band.row_bytes(),
      .row_step = window.y.stride * band.row_bytes(),
      .cells = stacks.row_lanes_ / stacks.cell_lanes_,
      .cell_step = (whole_blocks ? band.channels() : stacks.cell_lanes_) * band.element_size(),
      .whole_blocks = whole_blocks};

  const int64_t lanes = DivideUp(window.y.taps, stacks.group_size_) * stacks.row_lanes_;
  if (lanes > kMaxBandElements) return std::nullopt;
  const int64_t most = std::max<int64_t>(kStackBytes / kGroupBytes / lanes, 1);
  stacks.output_rows_ = static_cast<int>(
      DivideUp<int64_t>(band.output_rows(), DivideUp<int64_t>(band.output_rows(), most)));
  return stacks;
}

size_t Stacks::bytes() const {
  // The last window's vector may reach past the end.
  const size_t lanes = DivideUp(window_.y.taps, group_size_) * LanesPerLevel() + cell_lanes_;
  return RoundUp(lanes * kGroupBytes, kCacheLine);
}

std::vector<int32_t> Stacks::WindowOffsets() const {
  return PixelOffsets(output_rows_, row_lanes_ * kGroupBytes, window_.x.output / pixels_,
                      column_lanes_ * pixels_ * window_.x.stride * kGroupBytes);
}

int32_t Stacks::GroupOffset(int tap_row, int tap_column) const {
  const int64_t lane =
      tap_row / group_size_ * LanesPerLevel() + column_lanes_ * tap_column * window_.x.dilation;
  return static_cast<int32_t>(lane * kGroupBytes);
}

void Stacks::Fill(const char* band, int first_row, int rows, int32_t* stacks) const {
  StackTask task = format_;
  task.rows = rows;
  task.stacks = stacks;
  for (int tap = 0; tap < window_.y.taps; tap += group_size_, task.stacks += LanesPerLevel()) {
    task.band = band + first_row * task.row_step + tap * task.tap_step;
    task.taps = std::min(group_size_, window_.y.taps - tap);
    stack_(task);
  }
}

}  // namespace bittrue::simd
