#include "layers/simd/band.h"

#include "base/bytes.h"
#include "layers/aligned_vector.h"

namespace bittrue::simd {
namespace {

// Input and output together: a fraction of a second-level cache.
constexpr int64_t kTargetBytes = 64 << 10;

}  // namespace

Cells CellsAmong(const WindowAxis& axis, int64_t start, int64_t span) {
  const auto cells_before = [&](int64_t position) {
    const int64_t at = std::max<int64_t>(position - axis.padding, 0);
    return std::min<int64_t>(axis.spacing == 1 ? at : DivideUp<int64_t>(at, axis.spacing),
                             axis.input);
  };
  const int64_t first = cells_before(start);
  return {first, cells_before(start + span) - first, first * axis.spacing + axis.padding - start};
}

std::vector<int32_t> PixelOffsets(int rows, int64_t row_step, int columns, int64_t column_step) {
  std::vector<int32_t> offsets(int64_t{rows} * columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      offsets[row * columns + column] = static_cast<int32_t>(row * row_step + column * column_step);
  }
  return offsets;
}

std::optional<Band> Band::Plan(const Convolution& layer, const Microkernels& microkernels,
                               bool quads) {
  Band band;
  band.core_ = quads ? &microkernels.quads : &microkernels.pairs;
  band.block_ = microkernels.block;
  band.format_ = {.type = layer.input_type,
                  .zero_point = static_cast<int16_t>(layer.input_zero_point)};
  if (quads) {
    band.element_size_ = 1;
    band.format_.zero_point =
        static_cast<int16_t>(RangeOf(layer.input_type).min - RangeOf(microkernels.quad_input).min);
    band.format_.padding = static_cast<int16_t>(layer.input_zero_point - band.format_.zero_point);
  }
  band.channels_ = layer.geometry.input_channels;
  Window& window = band.window_ = layer.geometry.window;
  if (window.y.is_identity() && window.x.is_identity() && !layer.geometry.is_depthwise()) {
    window = MatrixGeometry(static_cast<int>(window.output_pixels()), 1, 1).window;
  }
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  if (x.Span(x.output) > kMaxBandElements / band.channels_) return std::nullopt;
  band.row_size_ = x.Span(x.output) * band.channels_;

  const int64_t bytes_per_row =
      band.row_bytes() * y.stride + int64_t{x.output} * layer.geometry.output_channels;
  // Rows that neighbouring bands share are copied twice, so a band is at least a window high.
  int64_t rows = std::max(kTargetBytes / bytes_per_row, DivideUp<int64_t>(y.Span(1), y.stride));
  rows = DivideUp<int64_t>(y.output, std::max<int64_t>(y.output / rows, 1));
  rows = RoundUp<int64_t>(rows, DivideUp(kPixelMultiple, x.output));
  band.output_rows_ = static_cast<int>(std::min<int64_t>(rows, y.output));
  if (y.Span(band.output_rows_) > kMaxBandElements / band.row_size_) return std::nullopt;
  return band;
}

void Band::Recentre(ElementType type, int32_t zero_point) {
  format_.zero_point = static_cast<int16_t>(MiddleOf(type));
  format_.padding = static_cast<int16_t>(zero_point - MiddleOf(type));
}

size_t Band::bytes() const {
  // Microkernels write and read up to two blocks past the end. The weights there are zero.
  const size_t elements = window_.y.Span(output_rows_) * row_size_ + int64_t{2} * block_;
  return RoundUp(elements * element_size_, kCacheLine);
}

std::vector<int32_t> Band::WindowOffsets() const {
  return PixelOffsets(output_rows_, window_.y.stride * row_bytes(), window_.x.output,
                      window_.x.stride * channels_ * element_size_);
}

int32_t Band::TapOffset(int tap) const {
  const int64_t row = int64_t{tap / window_.x.taps} * window_.y.dilation;
  const int64_t column = int64_t{tap % window_.x.taps} * window_.x.dilation;
  return static_cast<int32_t>((row * row_size_ + column * channels_) * element_size_);
}

void Band::Pad(int64_t first, int64_t end, char* band) const {
  if (element_size_ == 2 && format_.padding != 0) {
    std::fill_n(reinterpret_cast<int16_t*>(band) + first, end - first, format_.padding);
  } else {
    std::fill(band + first * element_size_, band + end * element_size_,
              static_cast<char>(format_.padding));
  }
}

const char* Band::Fill(const void* input, int batch, int first_row, int rows, char* band) const {
  const WindowAxis& y = window_.y;
  const WindowAxis& x = window_.x;
  if (element_size_ == 1 && format_.zero_point == 0 && y.is_identity() && x.is_identity() &&
      (y.input - first_row - rows) * row_size_ >= int64_t{2} * block_) {
    return static_cast<const char*>(input) + window_.InputPixel(batch, first_row, 0) * channels_;
  }
  const Cells down = CellsAmong(y, int64_t{first_row} * y.stride, y.Span(rows));
  const Cells across = CellsAmong(x, 0, x.Span(x.output));
  int64_t done = 0;
  const auto copy = [&](int64_t row, int64_t pieces, int64_t length, int64_t input_step,
                        int64_t band_step) {
    const int64_t at = (down.position + row * y.spacing) * row_size_ + across.position * channels_;
    const int64_t pixel = window_.InputPixel(batch, static_cast<int>(down.first + row),
                                             static_cast<int>(across.first));
    Pad(done, at, band);
    core_->fill({static_cast<const char*>(input) + pixel * channels_ * SizeOf(format_.type),
                 format_,
                 {pieces, length, input_step, band_step},
                 band + at * element_size_});
    done = at + (pieces - 1) * band_step + length;
  };
  const int64_t length = across.count * channels_, input_row = x.input * channels_;
  if (down.count == 0 || across.count == 0) {
    // Only padding.
  } else if (x.spacing > 1) {
    for (int64_t row = 0; row < down.count; ++row)
      copy(row, across.count, channels_, channels_, x.spacing * channels_);
  } else if (length == input_row && length == y.spacing * row_size_) {
    copy(0, 1, down.count * length, 0, 0);
  } else {
    copy(0, down.count, length, input_row, y.spacing * row_size_);
  }
  Pad(done, y.Span(rows) * row_size_, band);
  return band;
}

}  // namespace bittrue::simd
