#pragma once

#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "layers/window.h"

namespace bittrue {

// Works on stored values and never rescales. An average counts only the cells inside the image,
// with ties away from zero. Every window holds at least one such cell, and there is no dilation.
struct Pooling {
  enum class Kind { kMaximum, kAverage, kRootMeanSquare };  // The last on float32 only.

  Kind kind = Kind::kMaximum;
  ElementType type = ElementType::kInt8;  // int8, uint8, int16 or float32
  Window window;
  int channels = 1;
  Range range;
  RealRange real_range;
};

// The part of one output's window that lies inside the image, along one axis.
struct CellRange {
  int first = 0;
  int count = 0;
};
CellRange CellsInside(const WindowAxis& axis, int position);

void RunReference(const Pooling& layer, const Operands& operands);

}  // namespace bittrue
