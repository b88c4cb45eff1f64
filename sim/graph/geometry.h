#pragma once

#include "formats/graph/model.h"
#include "layers/window.h"

namespace bittrue::graph {

// The window of `taps` (y, x) over an NHWC input. With SAME padding the odd cell goes at the end.
Window MakeWindow(const Shape& input, std::array<int, 2> taps, const Options& options);

inline Shape OutputShape(const Window& window, int channels) {
  return {window.batches, window.y.output, window.x.output, channels};
}

}  // namespace bittrue::graph
