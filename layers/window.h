// The geometry of a window that slides over an NHWC tensor.
#pragma once

#include <cstdint>

namespace bittrue {

struct WindowAxis {
  int input = 1;
  int output = 1;
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int padding = 0;  // Before the first input cell. Padding after it follows from `output`.
  int spacing = 1;  // Input cell i stands at i * spacing, with padding between: a transposed layer.

  // The input cell under a tap, or -1 over padding.
  int Source(int position, int tap) const {
    return CellAt(int64_t{position} * stride + int64_t{tap} * dilation);
  }
  // The same for a position counted from the start of the padding.
  int CellAt(int64_t padded) const {
    const int64_t at = padded - padding;
    if (at < 0 || at % spacing != 0 || at / spacing >= input) return -1;
    return static_cast<int>(at / spacing);
  }
  // The padded cells that `positions` neighbouring outputs read.
  int64_t Span(int positions) const {
    return int64_t{positions - 1} * stride + int64_t{taps - 1} * dilation + 1;
  }
  // Each output comes from the input of its own position alone.
  bool is_identity() const {
    return taps == 1 && stride == 1 && spacing == 1 && padding == 0 && input == output;
  }
};

struct Window {
  int batches = 1;
  WindowAxis y, x;

  int64_t output_pixels() const { return int64_t{batches} * y.output * x.output; }
  int64_t InputPixel(int batch, int row, int column) const {
    return (int64_t{batch} * y.input + row) * x.input + column;
  }

  // Calls visit(pixel, batch, row, column) for each output pixel, in order.
  template <class Visit>
  void ForEachOutput(Visit visit) const {
    int64_t pixel = 0;
    for (int batch = 0; batch < batches; ++batch) {
      for (int row = 0; row < y.output; ++row) {
        for (int column = 0; column < x.output; ++column) visit(pixel++, batch, row, column);
      }
    }
  }

  // Calls visit(tap, input pixel) for each tap of one output that is not over padding, in order.
  template <class Visit>
  void ForEachTap(int batch, int row, int column, Visit visit) const {
    for (int tap_y = 0; tap_y < y.taps; ++tap_y) {
      const int source_y = y.Source(row, tap_y);
      if (source_y < 0) continue;
      for (int tap_x = 0; tap_x < x.taps; ++tap_x) {
        const int source_x = x.Source(column, tap_x);
        if (source_x >= 0) visit(tap_y * x.taps + tap_x, InputPixel(batch, source_y, source_x));
      }
    }
  }
};

}  // namespace bittrue
