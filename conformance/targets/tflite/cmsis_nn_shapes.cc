#include "conformance/targets/tflite/cmsis_nn_shapes.h"

#include <algorithm>

namespace bittrue::checks {
namespace {

// One spatial axis of a convolution.
struct Side {
  int64_t input, output, taps, stride, dilation;

  // How many cells the windows need beyond the input. Negative if they leave some unread.
  int64_t overhang() const { return (output - 1) * stride + (taps - 1) * dilation + 1 - input; }
};

constexpr int kDown = 0, kAcross = 1;

Side SideOf(const Node& node, int axis) {
  const graph::Options& options = node.options();
  return {SizeAt(node.Data(), axis + 1), SizeAt(node.Out(), axis + 1), SizeAt(node.In(1), axis + 1),
          std::max(options.stride[axis], 1), std::max(options.dilation[axis], 1)};
}

bool IsDilated(const Node& node) { return node.options().dilation != std::array{1, 1}; }

bool IsPointwise(const Node& node) {
  return SizeAt(node.In(1), 1) == 1 && SizeAt(node.In(1), 2) == 1;
}

bool TakesPointwiseKernel(const Node& node) { return IsPointwise(node) && !IsDilated(node); }

bool TakesRowKernel(const Node& node) {
  const int64_t channels = SizeAt(node.In(0), 3);
  // Helium makes an ordinary convolution of a depthwise one over a single channel.
  const bool is_dense = node.Is("CONV_2D") ? SizeAt(node.In(1), 3) == channels
                                           : channels == 1 && SizeAt(node.Out(), 3) > 1;
  const Side down = SideOf(node, kDown), across = SideOf(node, kAcross);
  return is_dense && !node.In(1).was_int4 && !TakesPointwiseKernel(node) && down.input == 1 &&
         down.taps == 1 && across.dilation == 1 && across.stride * channels % 4 == 0;
}

// The other kernel is an ordinary convolution over the spaced-out input, and is right.
bool TransposesByRows(const Node& node) {
  return SizeAt(node.Data(), 3) <= 16 || std::ranges::max(node.options().stride) > 2;
}

// Of the convolution that a TRANSPOSE_CONV reverses.
int64_t PaddingBefore(Side transposed, bool valid) {
  const int64_t cells = transposed.output;
  const int64_t windows =
      (cells - (valid ? transposed.taps : 1) + transposed.stride) / transposed.stride;
  const Side forward{cells, windows, transposed.taps, transposed.stride, 1};
  return std::max<int64_t>(forward.overhang(), 0) / 2;
}

// Such a layer runs as a 1x1 convolution, with its one multiplier repeated in a scratch buffer.
bool RepeatsItsMultiplier(const Node& node) {
  const int rank = node.Out().info.rank();
  return TypeOf(node.In(0)) == "int8" && TypeOf(node.In(1)) == "int8" && (rank == 3 || rank == 4) &&
         node.In(1).info.quantization.channels.size() == 1 && SizeAt(node.In(1), -1) % 4 == 0;
}

// The fewest that the operator asks for in any build.
int ScratchBuffers(const Node& node) {
  const std::string type = TypeOf(node.Data());
  const bool real = type == "float32";
  if (node.Is("UNIDIRECTIONAL_SEQUENCE_LSTM")) return real ? 4 : 3;
  if (node.Is("MEAN SUM")) return type == "int8" || type == "int16" ? 3 : 2;
  if (node.Is("REDUCE_MAX REDUCE_MIN REDUCE_ALL MIRROR_PAD")) return 2;
  if (node.Is("SVDF")) return real ? 1 : 2;
  if (node.Is("ADD_N CUSTOM:ethos-u")) return 1;
  if (real) return 0;
  if (node.Is("TRANSPOSE_CONV")) return type == "int8" ? 2 : 1;
  if (node.Is("CONV_2D")) return type == "int8" && TakesPointwiseKernel(node) ? 0 : 1;
  return node.Is("FULLY_CONNECTED") && RepeatsItsMultiplier(node) ? 1 : 0;
}

}  // namespace

RowOutcome RowKernelOutcome(const Node& node) {
  if (!TakesRowKernel(node)) return RowOutcome::kRight;
  const Side side = SideOf(node, kAcross);
  const int64_t overhang = side.overhang();
  if (overhang < -1) return RowOutcome::kFails;
  if (overhang <= 0) return overhang == 0 ? RowOutcome::kRight : RowOutcome::kWrongEnd;
  const int64_t left = overhang / 2, right = overhang - left;
  const auto windows_over = [&](int64_t cells) { return (cells + side.stride - 1) / side.stride; };
  // Where one window hangs over both ends, the general kernel takes over.
  if (windows_over(left) + windows_over(right) > side.output) return RowOutcome::kRight;
  // The last windows read a copy of the row's end. It is given taps - 1 columns however many are
  // left, and for an odd overhang one column of padding for each window.
  const int64_t columns_left =
      side.input + left - side.stride * (side.output - windows_over(right));
  const bool is_padded = left == right || windows_over(right) == right;
  return columns_left == side.taps - 1 && is_padded ? RowOutcome::kRight : RowOutcome::kWrongEnd;
}

bool DisplacesRows(const Node& node) {
  const Side down = SideOf(node, kDown);
  return TransposesByRows(node) &&
         PaddingBefore(down, node.options().valid_padding) % down.stride != 0;
}

bool OverrunsRowBuffer(const Node& node) {
  const Side across = SideOf(node, kAcross);
  return TransposesByRows(node) &&
         across.stride > std::max(across.taps, SideOf(node, kDown).stride);
}

bool OutgrowsRowBuffer(const Node& node) {
  const auto outgrows = [&](int axis) {
    const Side side = SideOf(node, axis);
    return side.output > (side.input - 1) * side.stride + std::max(side.taps, side.stride);
  };
  return TransposesByRows(node) && (outgrows(kDown) || outgrows(kAcross));
}

// Pixels go in pairs, and one that is left over has a loop of its own.
bool LastPixelMayWrap(const Node& node) {
  const int64_t channels = SizeAt(node.In(1), 0);
  const ByteSpan weights = node.In(1).data;
  if (SizeAt(node.Out(), 1) * SizeAt(node.Out(), 2) % 2 == 0 || channels == 0) return false;
  const int64_t depth = std::ssize(weights) / channels;
  for (int64_t channel = 0; channel < channels; ++channel) {
    int64_t total = 0;
    for (const uint8_t weight : weights.subspan(channel * depth, depth))
      total += std::abs(static_cast<int8_t>(weight));
    if (total * -INT16_MIN > INT32_MAX) return true;
  }
  return false;
}

bool TakesFastDepthwiseKernel(const Node& node) {
  return SizeAt(node.In(0), 3) == SizeAt(node.Out(), 3) && SizeAt(node.In(0), 0) == 1 &&
         !IsDilated(node);
}

// With an odd number of channels the general kernel steps through the packed weights tap by tap.
// That fails with a depth multiplier, and wherever padding makes it skip a tap.
bool MisreadsNibbles(const Node& node) {
  const int64_t channels = SizeAt(node.In(0), 3);
  if (!node.In(1).was_int4 || channels % 2 == 0 || IsPointwise(node) ||
      TakesFastDepthwiseKernel(node))
    return false;
  return SizeAt(node.Out(), 3) > channels || SideOf(node, kDown).overhang() > 0 ||
         SideOf(node, kAcross).overhang() > 0;
}

// The assertion wants the buffer's index to be 4 or more. Subgraphs are prepared in their order.
bool FailsScratchAssertion(const Node& node) {
  if (!RepeatsItsMultiplier(node)) return false;
  int earlier = 0;
  for (int graph = node.graph(); graph >= 0; --graph) {
    const auto count = static_cast<int>(node.model().subgraphs[graph].operators.size());
    for (int index = graph == node.graph() ? node.index() : count; index-- > 0;) {
      earlier += ScratchBuffers(Node(node.model(), graph, index));
      if (earlier >= 4) return false;
    }
  }
  return true;
}

}  // namespace bittrue::checks
