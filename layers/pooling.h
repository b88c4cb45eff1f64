#pragma once

#include <array>
#include <optional>

#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "layers/window.h"

namespace bittrue {

// Works on stored values and never rescales. An average counts only the cells inside the image,
// with ties away from zero. Every window holds at least one such cell, and there is no dilation.
struct Pooling {
  enum class Kind { kMaximum, kAverage, kRootMeanSquare };  // The last on float32 only.
  // An average that does not divide: the sum times floor(2^bits / n), shifted right with ties going
  // up. Here n also counts the padding before the image.
  struct Reciprocal {
    int bits = 0, shift = 0;

    int64_t Weight(const Window& over, int row, int column) const;
  };
  // PyTorch's average of float32 values, whose sum starts with the first of them.
  struct Divisor {
    bool counts_padding = false;
    int fixed = 0;  // In place of any count, unless 0.
    // Along y and x, if it is not as much as before the image.
    std::optional<std::array<int, 2>> padding_after;
  };

  Kind kind = Kind::kMaximum;
  ElementType type = ElementType::kInt8;  // Of 8 or 16 bits, or float32.
  Window window;
  int channels = 1;
  Range range;
  RealRange real_range;
  std::optional<Reciprocal> reciprocal;
  std::optional<Divisor> divisor;
};

// Output 1 has the position in its plane of each first maximum, as int64.
struct IndexedMaxPooling {
  ElementType type = ElementType::kFloat32;
  Window window;
  int channels = 1;
};

// The part of one output's window that lies inside the image, along one axis.
struct CellRange {
  int first = 0;
  int count = 0;
};
CellRange CellsInside(const WindowAxis& axis, int position);

void RunReference(const Pooling& layer, const Operands& operands);
void RunReference(const IndexedMaxPooling& layer, const Operands& operands);

}  // namespace bittrue
