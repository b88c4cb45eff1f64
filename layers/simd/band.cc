#include "layers/simd/band.h"

#include <cstring>

#include "base/bytes.h"
#include "layers/simd/packing.h"

namespace bittrue::simd {
namespace {

// Input and output together: a fraction of a second-level cache.
constexpr int64_t kTargetBytes = 64 << 10;
constexpr int64_t kMaxElements = 64 << 20;
// Whole tiles, and enough pixels to repay fetching a block's weights.
constexpr int kPixelMultiple = 24;

bool IsIdentity(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.spacing == 1 && axis.padding == 0 &&
         axis.input == axis.output;
}

}  // namespace

std::optional<Band> Band::Plan(const Convolution& layer, const Microkernels& microkernels,
                               bool quads) {
  Band band;
  band.microkernels_ = &microkernels;
  band.format_ = {nullptr, layer.input_type, static_cast<int16_t>(layer.input_zero_point), false};
  if (quads) {
    band.element_size_ = 1;
    band.zero_ = static_cast<int32_t>(layer.input_zero_point - RangeOf(layer.input_type).min +
                                      RangeOf(microkernels.quad_input).min);
  }
  band.channels_ = layer.geometry.input_channels;
  Window& window = band.window_ = layer.geometry.window;
  if (IsIdentity(window.y) && IsIdentity(window.x)) {
    window = MatrixGeometry(static_cast<int>(window.output_pixels()), 1, 1).window;
  }
  const WindowAxis& y = window.y;
  const WindowAxis& x = window.x;
  if (x.Span(x.output) > kMaxElements / band.channels_) return std::nullopt;
  band.row_size_ = x.Span(x.output) * band.channels_;

  const int64_t bytes_per_row = band.element_size_ * band.row_size_ * y.stride +
                                int64_t{x.output} * layer.geometry.output_channels;
  // Rows that neighbouring bands share are widened twice, so a band is at least a window high.
  int64_t rows = std::max(kTargetBytes / bytes_per_row, DivideUp<int64_t>(y.Span(1), y.stride));
  rows = RoundUp<int64_t>(rows, DivideUp(kPixelMultiple, x.output));
  band.output_rows_ = static_cast<int>(std::min<int64_t>(rows, y.output));
  if (y.Span(band.output_rows_) > kMaxElements / band.row_size_) return std::nullopt;

  for (int64_t row = 0; row < band.output_rows_; ++row) {
    for (int64_t column = 0; column < x.output; ++column) {
      const int64_t offset = row * y.stride * band.row_size_ + column * x.stride * band.channels_;
      band.window_offsets_.push_back(static_cast<int32_t>(offset * band.element_size_));
    }
  }
  return band;
}

void Band::Recentre(ElementType type, int32_t zero_point) {
  format_.zero_point = static_cast<int16_t>(MiddleOf(type));  // The subtraction wraps.
  padding_ = static_cast<int16_t>(zero_point - MiddleOf(type));
}

void Band::Fold(int pixels) {
  const size_t count = window_offsets_.size() / pixels;
  for (size_t i = 0; i < count; ++i) window_offsets_[i] = window_offsets_[i * pixels];
  window_offsets_.resize(count);
  window_.x.output /= pixels;
}

size_t Band::bytes() const {
  // Widening writes, and microkernels read, up to a block past the end. Its weights are zero.
  const size_t elements = window_.y.Span(output_rows_) * row_size_ + microkernels_->block;
  return RoundUp(elements * element_size_, kCacheLine);
}

int32_t Band::TapOffset(int tap) const {
  const int64_t row = int64_t{tap / window_.x.taps} * window_.y.dilation;
  const int64_t column = int64_t{tap % window_.x.taps} * window_.x.dilation;
  return static_cast<int32_t>((row * row_size_ + column * channels_) * element_size_);
}

void Band::Convert(const uint8_t* source, int64_t count, char* to) const {
  if (element_size_ == 2) {
    const InputRow row{source, format_.type, format_.zero_point, false};
    return microkernels_->widen(row, count, reinterpret_cast<int16_t*>(to));
  }
  if (format_.type == microkernels_->quad_input) {
    std::memcpy(to, source, count);
  } else {
    std::transform(source, source + count, to, [](uint8_t byte) { return byte ^ 0x80; });
  }
}

void Band::Pad(int64_t count, char* to) const {
  if (padding_ != 0) {
    std::fill_n(reinterpret_cast<int16_t*>(to), count, padding_);
  } else {
    std::fill_n(to, count * element_size_, static_cast<char>(zero_));
  }
}

void Band::FillRow(const uint8_t* source, char* row) const {
  const WindowAxis& x = window_.x;
  const int64_t cell_bytes = channels_ * static_cast<int64_t>(SizeOf(format_.type));
  int64_t done = 0;
  // Neighbouring cells go in one piece, spaced ones singly.
  for (int64_t cell = std::max(DivideUp(-x.padding, x.spacing), 0); cell < x.input;) {
    const int64_t at = (cell * x.spacing + x.padding) * channels_;
    if (at >= row_size_) break;
    const int64_t cells = x.spacing == 1 ? x.input - cell : 1;
    Pad(at - done, row + done * element_size_);
    done = std::min(at + cells * channels_, row_size_);
    Convert(source + cell * cell_bytes, done - at, row + at * element_size_);
    cell += cells;
  }
  Pad(row_size_ - done, row + done * element_size_);
}

void Band::Fill(const void* input, int batch, int first_row, int rows, char* band) const {
  const WindowAxis& y = window_.y;
  const auto row_start = [&](int row) {
    return static_cast<const uint8_t*>(input) +
           window_.InputPixel(batch, row, 0) * channels_ * SizeOf(format_.type);
  };
  if (IsIdentity(y) && IsIdentity(window_.x)) {
    return Convert(row_start(first_row), rows * row_size_, band);
  }
  for (int64_t row = 0; row < y.Span(rows); ++row, band += row_size_ * element_size_) {
    const int source = y.CellAt(int64_t{first_row} * y.stride + row);
    source < 0 ? Pad(row_size_, band) : FillRow(row_start(source), band);
  }
}

}  // namespace bittrue::simd
