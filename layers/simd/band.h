// A convolution reads its input through a band: a few rows, in the form that the core multiplies
// and with their padding written out. The band stays in cache while every block of output channels
// passes over it, and microkernels need no border cases. A depthwise layer is cut into the same
// bands, but copies none: see stacks.h.
#pragma once

#include <optional>
#include <vector>

#include "layers/convolution.h"
#include "layers/simd/microkernels.h"

namespace bittrue::simd {

// Whole tiles, and enough pixels to repay fetching a block's weights.
inline constexpr int kPixelMultiple = 24;

// Keeps every offset within an int32.
inline constexpr int64_t kMaxBandElements = 64 << 20;

// Of each pixel of so many rows, in order.
std::vector<int32_t> PixelOffsets(int rows, int64_t row_step, int columns, int64_t column_step);

// The input cells among `span` padded positions from `start` on.
struct Cells {
  int64_t first = 0, count = 0;
  int64_t position = 0;  // Of the first, from `start`.
};
Cells CellsAmong(const WindowAxis& axis, int64_t start, int64_t span);

class Band {
 public:
  // With `quads` it holds bytes of the type Microkernels::quad_input, else int16 less the zero
  // point. Null if dilation or stride make even the smallest band too large.
  static std::optional<Band> Plan(const Convolution& layer, const Microkernels& microkernels,
                                  bool quads);

  // For an input of 16 bits, planned as int16 with the zero point 0, that really has this type and
  // zero point. The band then holds its values less the middle of the type.
  void Recentre(ElementType type, int32_t zero_point);
  static int32_t MiddleOf(ElementType type) { return type == ElementType::kUint16 ? 1 << 15 : 0; }

  const Core& core() const { return *core_; }
  InputFormat format() const { return format_; }
  // The layer's window, or an equal one that is quicker to walk.
  const Window& window() const { return window_; }
  int output_rows() const { return output_rows_; }
  size_t bytes() const;
  int element_size() const { return element_size_; }
  int group_size() const { return kGroupBytes / element_size_; }
  // What the input's zero point becomes.
  int32_t zero() const { return element_size_ == 1 ? format_.padding : 0; }

  // In bytes: of each output pixel's first tap, and of a tap from the first.
  std::vector<int32_t> WindowOffsets() const;
  int32_t TapOffset(int tap) const;

  // For `rows` output rows from `first_row` on. Returns the band, which may be a part of the input.
  const char* Fill(const void* input, int batch, int first_row, int rows, char* band) const;

 private:
  int64_t row_bytes() const { return row_size_ * element_size_; }
  void Pad(int64_t first, int64_t end, char* band) const;

  const Core* core_ = nullptr;
  int block_ = 0;
  Window window_;
  InputFormat format_{};
  int element_size_ = 2;
  int64_t channels_ = 0;
  int64_t row_size_ = 0;  // In elements.
  int output_rows_ = 0;
};

}  // namespace bittrue::simd
