#include "sim/graph/geometry.h"

#include "base/error.h"
#include "base/limits.h"

namespace bittrue::graph {
namespace {

WindowAxis MakeAxis(int input, int taps, int stride, int dilation, bool valid) {
  for (const auto& [what, size] :
       {std::pair{"window", taps}, std::pair{"stride", stride}, std::pair{"dilation", dilation}}) {
    Require(size >= 1 && size <= limits::kWindowStep, "expected a {} from 1 to {}, found {}", what,
            limits::kWindowStep, size);
  }
  WindowAxis axis{input, 0, taps, stride, dilation};
  const auto extent = static_cast<int>(axis.Span(1));
  axis.output = DivideUp(std::max(valid ? input - extent + 1 : input, 0), stride);
  axis.padding = static_cast<int>(std::max<int64_t>(axis.Span(axis.output) - input, 0) / 2);
  return axis;
}

}  // namespace

Window MakeWindow(const Shape& input, std::array<int, 2> taps, const Options& options) {
  const auto axis = [&](size_t i) {
    return MakeAxis(input[i + 1], taps[i], options.stride[i], options.dilation[i],
                    options.valid_padding);
  };
  return {input[0], axis(0), axis(1)};
}

}  // namespace bittrue::graph
