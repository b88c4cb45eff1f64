// The order in which the NPU reads an operation's weights.
#pragma once

#include <compare>

#include "formats/ethosu/payload.h"

namespace bittrue::ethosu {

// All that decides that order.
struct WeightLayout {
  int outputs = 1;
  int inputs = 1;  // 1 for a depthwise operation.
  int height = 1, width = 1;
  int stride_y = 1, stride_x = 1;
  int sub_kernel_height = 8, sub_kernel_width = 8;  // In taps.
  int block_depth = 8;
  int streams = 1;
  int micro_block_depth = 8;
  bool depthwise = false, kernel_first = false;
  bool wide_input = false;  // 16 bits.
  bool sparse = false, fast = false;

  int64_t count() const { return int64_t{outputs} * height * width * inputs; }
  auto operator<=>(const WeightLayout&) const = default;
};

// How many input channels the NPU takes at a time.
int InputBlockDepth(const WeightLayout& layout, const Npu& npu);

struct Weights {
  std::vector<int16_t> values;  // [output][row][column][input]; 0 where a stream is too short.
  std::string fault;            // How the streams fail to fit the layout, if they do.
};

// One stream for each of layout.streams; in the fast format, one for all.
Weights ReadWeights(const std::vector<ByteSpan>& streams, const WeightLayout& layout,
                    const Npu& npu);

}  // namespace bittrue::ethosu
