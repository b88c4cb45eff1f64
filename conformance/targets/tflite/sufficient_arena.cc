// The buffers are those that the kernels ask for in TFLite Micro 90b983c2 and CMSIS-NN 4ab83cc3,
// rounded up. The fixed sizes leave room for other releases, and for 64-bit pointers.
#include "conformance/targets/tflite/sufficient_arena.h"

#include <algorithm>

#include "conformance/check/node.h"
#include "conformance/targets/tflite/memory_plan.h"

namespace bittrue::checks {
namespace {

constexpr int64_t kInterpreterBytes = 1024;
constexpr int64_t kBytesPerOperator = 1024;  // Its node, its options and its kernel's own data.
constexpr int64_t kBytesPerTensor = 192;     // The interpreter's and the planner's records.
constexpr int64_t kBytesPerChannel = 20;  // A multiplier and a shift, a copy, and the weights' sum.

int64_t ElementsOf(const graph::Tensor& tensor) { return tensor.info.elements(); }
int64_t StoredBytes(const graph::Tensor& tensor) {
  return static_cast<int64_t>(tensor.info.bytes());
}

// Four patches of the input, as int16 and padded to whole vectors.
int64_t PatchBytes(const Node& node) {
  const graph::Tensor& weights = node.In(1);
  return 4 * 2 * (SizeAt(weights, 1) * SizeAt(weights, 2) * SizeAt(node.Data(), 3) + 16);
}

// A patch of int16, or on Helium four of a block of int8 channels. With one input channel, Helium
// runs a convolution on a copy of the weights.
int64_t DepthwiseBytes(const Node& node) {
  constexpr int64_t kChannelBlock = 124;
  const int64_t taps = SizeAt(node.In(1), 1) * SizeAt(node.In(1), 2);
  const bool in_blocks = node.Out().info.type == ElementType::kInt8;
  return taps * std::max(in_blocks ? 4 * kChannelBlock : 0, 2 * SizeAt(node.Out(), 3) + 8);
}

// A sum for each output, or for a band of rows, or else a convolution by reversed weights.
int64_t TransposedBytes(const Node& node) {
  const graph::Tensor& weights = node.In(1);
  const int64_t stride = std::max(node.options().stride[0], node.options().stride[1]);
  const int64_t width = SizeAt(node.Data(), 2) * stride + SizeAt(weights, 2);
  const int64_t band = std::max(SizeAt(weights, 1), stride) * width * SizeAt(node.Out(), 3);
  return std::max({4 * StoredBytes(node.Out()), 4 * band, ElementsOf(weights) + PatchBytes(node)});
}

int64_t WeightedBytes(const Node& node) {
  const int64_t unpacked = node.In(1).was_int4 ? ElementsOf(node.In(1)) : 0;
  const int64_t kept = unpacked + kBytesPerChannel * SizeAt(node.Out(), -1);
  if (node.Is("CONV_2D")) return kept + PatchBytes(node);
  if (node.Is("DEPTHWISE_CONV_2D")) return kept + DepthwiseBytes(node);
  return kept + (node.Is("TRANSPOSE_CONV") ? TransposedBytes(node) : 0);
}

// Lists of floats and indices: for each box, by coordinate, by class and by detection.
int64_t DetectionBytes(const Node& node) {
  const double most = graph::ReadCustomOptions(node.op().custom_options)["max_detections"];
  const auto detections = static_cast<int64_t>(std::clamp(most, 0.0, 1e9));
  return 4 * SizeAt(node.In(0), 1) * (8 + 2 * SizeAt(node.In(1), 2) + 5 * detections);
}

int64_t KernelBytes(const Node& node) {
  if (node.HasWeights()) return WeightedBytes(node);
  // Both operands transposed, and the sums of the second.
  if (node.Is("BATCH_MATMUL")) {
    return StoredBytes(node.In(0)) + StoredBytes(node.In(1)) +
           4 * std::max(SizeAt(node.In(1), -1), SizeAt(node.In(1), -2));
  }
  if (node.Is("AVERAGE_POOL_2D")) return 4 * SizeAt(node.Out(), -1);
  if (node.Is("MEAN SUM")) return 4 * ElementsOf(node.Out());
  if (node.Is("SOFTMAX")) return 2 * 513 * 2;  // Two tables of int16.
  // Sums by filter and by unit for each batch, and the weights' sums.
  if (node.Is("SVDF")) return 4 * SizeAt(node.In(1), 0) * (2 * SizeAt(node.In(0), 0) + 1);
  // Four gates for each cell of the state, and the sums of eight matrices.
  if (node.Is("UNIDIRECTIONAL_SEQUENCE_LSTM"))
    return 4 * 4 * ElementsOf(node.In(18)) + 8 * 8 * SizeAt(node.Out(), -1);
  if (node.Is("ASSIGN_VARIABLE")) return StoredBytes(node.In(1));
  return node.Is("CUSTOM:TFLite_Detection_PostProcess") ? DetectionBytes(node) : 0;
}

}  // namespace

int64_t SufficientArena(const graph::Model& model) {
  int64_t bytes = kInterpreterBytes + UnsharedTensorBytes(model);
  for (const graph::Subgraph& subgraph : model.subgraphs) {
    // A kernel that looks at a tensor gets a copy of its zero points.
    for (const graph::Tensor& tensor : subgraph.tensors)
      bytes += kBytesPerTensor + 4 * std::ssize(tensor.info.quantization.channels);
  }
  for (const Node& node : NodesOf(model)) bytes += kBytesPerOperator + KernelBytes(node);
  return bytes;
}

}  // namespace bittrue::checks
