#include "formats/ethosu/weight_order.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace bittrue::ethosu {
namespace {

constexpr int kPadding = -1;

// A stream is a series of rows: up to `length` input channels of one tap of one output channel.
struct Row {
  int output, tap, first_input, length;
};

// The taps of the sub-kernel at (top, left), as the NPU walks them.
std::vector<int> TapsOf(const WeightLayout& layout, const Npu& npu, int top, int left) {
  const int height = std::min(layout.sub_kernel_height, layout.height - top);
  const int width = std::min(layout.sub_kernel_width, layout.width - left);
  const bool by_tap = layout.depthwise || layout.kernel_first;
  // U85 takes each phase of the stride by itself, and snakes through its rows.
  const int step_y = npu.is_u85() && by_tap ? layout.stride_y : 1;
  const int step_x = npu.is_u85() && by_tap ? layout.stride_x : 1;
  std::vector<int> taps;
  for (int phase = 0; phase < step_y * step_x; ++phase) {
    for (int y = phase / step_x; y < height; y += step_y) {
      const ptrdiff_t start = std::ssize(taps);
      for (int x = phase % step_x; x < width; x += step_x)
        taps.push_back((top + y) * layout.width + left + x);
      if (npu.is_u85() && y / step_y % 2 == 1) std::reverse(taps.begin() + start, taps.end());
    }
  }
  size_t multiple = !by_tap ? 1 : layout.wide_input && !layout.depthwise ? 2 : 4;
  if (npu.is_u85() && by_tap)
    multiple = layout.depthwise || layout.sparse || layout.wide_input ? 10 : 5;
  taps.resize(RoundUp(taps.size(), multiple), kPadding);
  if (npu.is_u85() && layout.depthwise) {
    const int extra = npu.macs > 512 ? 6 : npu.macs > 256 || layout.wide_input ? 2 : 0;
    for (ptrdiff_t end = std::ssize(taps); end > 0; end -= 10)
      taps.insert(taps.begin() + end, extra, kPadding);
  }
  return taps;
}

std::vector<std::vector<int>> SubKernels(const WeightLayout& layout, const Npu& npu) {
  const int rows = DivideUp(layout.height, layout.sub_kernel_height);
  const int columns = DivideUp(layout.width, layout.sub_kernel_width);
  std::vector<std::vector<int>> all(static_cast<size_t>(rows) * columns);
  for (int i = 0; i < rows * columns; ++i) {
    const int row = npu.is_u85() ? i % rows : i / columns;
    const int column = npu.is_u85() ? i / rows : i % columns;
    all[i] = TapsOf(layout, npu, row * layout.sub_kernel_height, column * layout.sub_kernel_width);
  }
  return all;
}

// The input channels that one tap takes before the next tap.
int InputUnit(const WeightLayout& layout, const Npu& npu) {
  if (layout.depthwise) return 1;
  if (!layout.kernel_first) return InputBlockDepth(layout, npu);
  return npu.is_u85() && (layout.sparse || !layout.wide_input) ? 16 : 8;
}

template <class Visit>
void ForEachRow(const WeightLayout& layout, const Npu& npu, int stream, Visit visit) {
  const auto sub_kernels = SubKernels(layout, npu);
  const int input_block = InputBlockDepth(layout, npu);
  const int unit = InputUnit(layout, npu);
  const int length = layout.depthwise ? 1 : layout.sparse ? 16 : 8;
  // The cores of a U65 take turns by channel; the decoders of a U85 by four lanes of a micro-block.
  const int cores = npu.is_u85() ? 1 : layout.streams;
  const int core = npu.is_u85() ? 0 : stream;
  const int outputs = (layout.outputs + cores - 1 - core) / cores;
  const int block = std::max((layout.block_depth + cores - 1 - core) / cores, 1);
  std::vector<int> lanes;
  for (int lane = 0; lane < layout.micro_block_depth; ++lane) {
    if (!npu.is_u85() || lane / 4 % layout.streams == stream) lanes.push_back(lane);
  }
  const auto micro_block = [&](int first_output, const std::vector<int>& taps, int first_input) {
    for (const int tap : taps) {
      for (int input = first_input; input < first_input + unit; input += length) {
        for (const int lane : lanes)
          visit(Row{(first_output + lane) * cores + core, tap, input, length});
      }
    }
  };
  const int input_blocks = DivideUp(layout.inputs, input_block);
  for (int o = 0; o < outputs; o += block) {
    const bool backwards = npu.is_u85() && o / block % 2 == 1;
    for (int i = 0; i < input_blocks; ++i) {
      const int c = (backwards ? input_blocks - 1 - i : i) * input_block;
      for (const std::vector<int>& taps : sub_kernels) {
        for (int input = c; input < std::min(c + input_block, layout.inputs); input += unit) {
          for (int g = o; g < std::min(o + block, outputs); g += layout.micro_block_depth)
            micro_block(g, taps, input);
        }
      }
    }
  }
}

// The fast format deals runs of its one list to the decoders in turn.
std::vector<int16_t> ShareOf(const std::vector<int16_t>& all, const WeightLayout& layout,
                             const Npu& npu, int stream) {
  const int taps = layout.depthwise                     ? 10
                   : !layout.kernel_first               ? 1
                   : layout.sparse || layout.wide_input ? 10
                                                        : 5;
  const ptrdiff_t run =
      std::max(layout.micro_block_depth * InputUnit(layout, npu) * taps / layout.streams, 1);
  std::vector<int16_t> share;
  for (ptrdiff_t at = stream * run; at < std::ssize(all); at += run * layout.streams) {
    share.insert(share.end(), all.begin() + at, all.begin() + std::min(at + run, std::ssize(all)));
  }
  return share;
}

}  // namespace

int InputBlockDepth(const WeightLayout& layout, const Npu& npu) {
  if (layout.depthwise) return 1;
  if (layout.kernel_first) return 16;
  if (!npu.is_u85()) return layout.wide_input ? 16 : 32;
  if (layout.sparse) return layout.wide_input ? 64 : 128;
  return layout.micro_block_depth == 16 && npu.macs <= 256 ? 32 : 64;
}

Weights ReadWeights(const std::vector<ByteSpan>& streams, const WeightLayout& layout,
                    const Npu& npu) {
  Weights weights{std::vector<int16_t>(layout.count())};
  const std::vector<int16_t> fast =
      layout.fast ? DecodeFastWeights(streams[0]) : std::vector<int16_t>();
  const auto most = static_cast<size_t>(limits::kNpuElements.value());
  for (int stream = 0; stream < layout.streams; ++stream) {
    size_t wanted = 0;
    ForEachRow(layout, npu, stream, [&](const Row& row) {
      if ((wanted += row.length) > most)
        limits::kNpuElements.Check(wanted, "with its padding, the kernel");
    });
    std::vector<int16_t> list =
        layout.fast ? ShareOf(fast, layout, npu, stream) : DecodeWeights(streams[stream], wanted);
    if (list.size() < wanted || (list.size() > wanted && !layout.fast)) {
      weights.fault = fmt::format("decodes to {}{} weights where the operation needs {}",
                                  list.size() > wanted ? "at least " : "", list.size(), wanted);
    }
    list.resize(wanted);
    const int16_t* next = list.data();
    int padding = 0;
    ForEachRow(layout, npu, stream, [&](const Row& row) {
      const bool real = row.tap != kPadding && row.output < layout.outputs;
      const int count = real ? std::clamp(layout.inputs - row.first_input, 0, row.length) : 0;
      const int64_t at =
          (int64_t{row.output} * layout.height * layout.width + row.tap) * layout.inputs +
          row.first_input;
      for (int i = 0; i < count; ++i) weights.values[at + i] = next[i];
      for (int i = count; i < row.length; ++i) padding |= next[i];
      next += row.length;
    });
    if (padding != 0 && weights.fault.empty())
      weights.fault = "has weights where the operation expects padding";
  }
  return weights;
}

}  // namespace bittrue::ethosu
