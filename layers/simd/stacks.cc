#include "layers/simd/stacks.h"

#include <cstring>

#include "layers/aligned_vector.h"

namespace bittrue::simd {
namespace {

// Half of a first-level cache.
constexpr int64_t kStackBytes = 16 << 10;

}  // namespace

// They lie as [level][row][column][lane]. A level is a group of the window's rows.
std::optional<Stacks> Stacks::Plan(const Convolution& layer, const Band& band, int block,
                                   int pixels) {
  Stacks stacks;
  stacks.stack_ = band.core().stack;
  stacks.block_ = block;
  stacks.group_size_ = band.group_size();
  stacks.pixels_ = pixels;
  const Window& window = stacks.window_ = band.window();
  const WindowAxis& x = window.x;
  const int64_t channels = layer.geometry.input_channels, span = x.Span(x.output);
  // With few channels, a vector takes neighbouring columns.
  const int64_t lanes = stacks.column_lanes_ = channels > block / 2 ? block : channels;
  const Cells cells = CellsAmong(x, 0, span);
  const bool is_one_piece = lanes == channels && x.spacing == 1 && cells.count > 0;
  stacks.task_ = {.row_step = window.y.stride,
                  .tap_step = window.y.dilation,
                  .format = band.format(),
                  .first_element = cells.first * channels,
                  .pieces = is_one_piece ? Pieces{1, cells.count * lanes}
                                         : Pieces{cells.count, lanes, channels, x.spacing * lanes},
                  .first_lane = cells.count > 0 ? cells.position * lanes : 0,
                  .row_lanes = RoundUp<int64_t>(span * lanes, block / 2)};

  const int64_t all_levels = DivideUp(window.y.taps, stacks.group_size_) * stacks.task_.row_lanes;
  if (all_levels > kMaxBandElements || !RangeOf(layer.input_type).Contains(layer.input_zero_point))
    return std::nullopt;
  const int64_t most = std::max<int64_t>(kStackBytes / kGroupBytes / all_levels, 1);
  stacks.output_rows_ = static_cast<int>(
      DivideUp<int64_t>(band.output_rows(), DivideUp<int64_t>(band.output_rows(), most)));
  stacks.band_span_ = window.y.Span(band.output_rows());

  const size_t size = SizeOf(layer.input_type);
  stacks.row_bytes_ = x.input * channels * static_cast<int64_t>(size);
  if (channels % block != 0) stacks.last_rows_ = DivideUp<int64_t>(block, x.input * channels);
  stacks.padding_row_.resize(stacks.row_bytes_ + block * size);
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    std::fill_n(reinterpret_cast<T*>(stacks.padding_row_.data()), x.input * channels + block,
                static_cast<T>(layer.input_zero_point));
  });
  return stacks;
}

size_t Stacks::bytes() const {
  const size_t lanes = DivideUp(window_.y.taps, group_size_) * LanesPerLevel() + block_;
  return RoundUp(lanes * kGroupBytes, kCacheLine);
}

// The pointers, then the copy.
size_t Stacks::row_table_bytes() const {
  return RoundUp(band_span_ * sizeof(char*) + last_rows_ * row_bytes_ + block_ * sizeof(int16_t),
                 kCacheLine);
}

std::vector<int32_t> Stacks::WindowOffsets() const {
  return PixelOffsets(output_rows_, task_.row_lanes * kGroupBytes, window_.x.output / pixels_,
                      column_lanes_ * pixels_ * window_.x.stride * kGroupBytes);
}

int32_t Stacks::GroupOffset(int tap_row, int tap_column) const {
  const int64_t lane =
      tap_row / group_size_ * LanesPerLevel() + column_lanes_ * tap_column * window_.x.dilation;
  return static_cast<int32_t>(lane * kGroupBytes);
}

void Stacks::FindRows(const void* input, int batch, int first_row, int rows, char* table) const {
  const WindowAxis& y = window_.y;
  auto* const pointers = reinterpret_cast<const char**>(table);
  char* const copy = table + band_span_ * sizeof(char*);
  std::fill_n(pointers, y.Span(rows), reinterpret_cast<const char*>(padding_row_.data()));
  const Cells cells = CellsAmong(y, int64_t{first_row} * y.stride, y.Span(rows));
  const int64_t first_copied = int64_t{window_.batches} * y.input - last_rows_;
  for (int64_t i = 0; i < cells.count; ++i) {
    const int64_t row = int64_t{batch} * y.input + cells.first + i;
    const char* from = static_cast<const char*>(input) + row * row_bytes_;
    if (row >= first_copied)
      from = static_cast<char*>(
          std::memcpy(copy + (row - first_copied) * row_bytes_, from, row_bytes_));
    pointers[cells.position + i * y.spacing] = from;
  }
}

void Stacks::Fill(const char* table, int first_channel, int first_row, int rows,
                  int32_t* stacks) const {
  StackTask task = task_;
  task.output_rows = rows;
  task.first_element += first_channel;
  task.stacks = stacks;
  for (int tap = 0; tap < window_.y.taps; tap += group_size_, task.stacks += LanesPerLevel()) {
    task.rows = reinterpret_cast<const char* const*>(table) + first_row * task.row_step +
                tap * task.tap_step;
    task.taps = std::min(group_size_, window_.y.taps - tap);
    stack_(task);
  }
}

}  // namespace bittrue::simd
