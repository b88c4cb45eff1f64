// A convolution reads its input through a band: a few rows, in the form that the core multiplies
// and with their padding written out. The band stays in cache while every block of output channels
// passes over it, and microkernels need no border cases.
#pragma once

#include <optional>
#include <vector>

#include "layers/convolution.h"
#include "layers/simd/microkernels.h"

namespace bittrue::simd {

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

  // Leaves the first window of every `pixels` neighbours.
  void Fold(int pixels);

  // The layer's window, or an equal one that is quicker to walk.
  const Window& window() const { return window_; }
  int output_rows() const { return output_rows_; }
  size_t bytes() const;
  int element_size() const { return element_size_; }
  // What the input's zero point becomes.
  int32_t zero() const { return zero_; }

  // In bytes: of each output pixel's first tap, and of a tap from the first.
  const std::vector<int32_t>& window_offsets() const { return window_offsets_; }
  int32_t TapOffset(int tap) const;

  // For `rows` output rows from `first_row` on.
  void Fill(const void* input, int batch, int first_row, int rows, char* band) const;

 private:
  void Convert(const uint8_t* source, int64_t count, char* to) const;
  void Pad(int64_t count, char* to) const;
  void FillRow(const uint8_t* source, char* row) const;

  const Microkernels* microkernels_ = nullptr;
  Window window_;
  InputRow format_{};
  int element_size_ = 2;
  int32_t zero_ = 0;
  int16_t padding_ = 0;  // Of a band of int16.
  int64_t channels_ = 0;
  int64_t row_size_ = 0;  // In elements.
  int output_rows_ = 0;
  std::vector<int32_t> window_offsets_;
};

}  // namespace bittrue::simd
