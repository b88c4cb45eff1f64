// An operation's compressed weights, and the order in which the NPU reads them.
#pragma once

#include <compare>

#include "base/bytes.h"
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

// Both formats of compressed weights give a flat list in -255..255, in the NPU's order. This one
// stops soon after `limit` weights, since a few bytes can stand for very many.
std::vector<int16_t> DecodeWeights(ByteSpan stream, size_t limit);

// U85's fast format. The list is padded at its end.
std::vector<int16_t> DecodeFastWeights(ByteSpan stream);

struct Weights {
  std::vector<int16_t> values;  // [output][row][column][input]; 0 where a stream is too short.
  std::string fault;            // How the streams fail to fit the layout, if they do.
};

// One stream for each of layout.streams; in the fast format, one for all.
Weights ReadWeights(const std::vector<ByteSpan>& streams, const WeightLayout& layout,
                    const Npu& npu);

}  // namespace bittrue::ethosu
