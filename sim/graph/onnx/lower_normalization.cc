// The operators that scale float32 values by statistics, stored or their own.
#include <numeric>

#include "layers/transposition.h"
#include "sim/graph/onnx/channels_last.h"
#include "sim/graph/onnx/rows.h"
#include "sim/session.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;
using enum PlainBinary::Kind;

void KeepFloats(Node& node, int least_rank) {
  node.SupportTypes({kFloat32});
  node.SupportFilled(0, least_rank);
  if (node.output_count() > 1) Refuse("its statistics are not supported as outputs");
  node.Define(kFloat32, node.In().shape);
}

void LowerSoftmax(Node& node, bool logarithmic) {
  KeepFloats(node, 1);
  const AxisSplit split =
      SplitOfSoftmax(node, node.opset(), node.opset() < kFirstSoftmaxAlongAxis ? 1 : -1);
  FinishOnRows(node, split, [=](Rows rows) {
    return ReferenceKernel(FloatSoftmax{rows, 1, logarithmic});
  });
  node.NoteInexact(FloatError::kSum, split.length);
}

// Where a row's mean is large beside its spread, float32 loses digits of both. The runtime may take
// the variance as a difference of squares.
double ErrorOfOffset(const Standardization& layer, ByteSpan input) {
  const double unit = 0x1p-23 * std::sqrt(layer.rows.length);
  double worst = 0;
  for (int64_t row = 0; row < layer.rows.count && layer.centres; ++row) {
    const std::span values(reinterpret_cast<const float*>(input.data()) + row * layer.rows.length,
                           layer.rows.length);
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / layer.rows.length;
    double variance = layer.epsilon, farthest = 0;
    for (const float value : values) {
      variance += (value - mean) * (value - mean) / layer.rows.length;
      farthest = std::max(farthest, std::abs(value - mean));
    }
    worst = std::max(
        worst, unit * (std::abs(mean) + farthest * mean * mean / variance) / std::sqrt(variance));
  }
  return worst;
}

// Standardises runs of `length` values. Then it sees the result as `shape`, and inputs 1 and 2,
// which scale and shift it, as their `affine_shape`.
void FinishStandardized(Node& node, int64_t length, bool centres, const Shape& shape,
                        const std::optional<Shape>& affine_shape) {
  const Rows rows{node.In().elements() / length, static_cast<int>(length)};
  if (node.Integer("stash_type", 1) != 1)
    Refuse("a stash_type other than float32 is not supported");
  const Standardization layer{rows, node.Real("epsilon", 1e-5F), centres};
  TensorId result = node.Step(layer, {node.InId(0)}, kFloat32, shape);
  for (const int input : {1, 2}) {
    if (!node.Has(input)) continue;
    result = node.Combined(input == 1 ? kMultiply : kAdd, result, shape, node.InId(input),
                           affine_shape.value_or(node.In(input).shape));
  }
  node.FinishWithCopy(result);
  node.NoteInexact(FloatError::kSum, length);
  node.program().layers.back().further_error = [layer, input = node.InId(0),
                                                scale = node.InId(1)](const Session& session) {
    return ErrorOfOffset(layer, session.Read(input)) *
           (scale == kNoTensor ? 1 : PeakOf(session, scale));
  };
}

void LowerLayerNormalization(Node& node, bool centres) {
  KeepFloats(node, 1);
  const Shape& shape = node.In().shape;
  FinishStandardized(node, ElementCount(shape, node.Axis(-1), shape.size()), centres, shape, {});
}

// Operator set 18 has a scale for each group, and later ones for each channel.
void LowerGroupNormalization(Node& node, bool by_channel) {
  KeepFloats(node, 2);
  const int batches = node.In().shape[0], channels = node.In().shape[1];
  const int64_t groups = by_channel ? channels : node.Integer("num_groups");
  Require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels,
          groups);
  const int scales = node.In(1).elements() == groups ? static_cast<int>(groups) : channels;
  const int64_t image = node.In().elements() / batches;
  FinishStandardized(node, image / groups, true,
                     {batches, scales, static_cast<int>(image / scales)}, Shape{scales, 1});
}

void LowerBatchNormalization(Node& node) {
  node.RequireInputCount(5, 5);
  if (node.Flag("training_mode") || !node.Flag("spatial", true))
    Refuse("only inference with statistics by channel is supported");
  node.Values("momentum");
  KeepFloats(node, 2);
  const Shape list = {node.In().shape[1]};
  for (int input = 1; input < 5; ++input) {
    node.SupportSameType(node.In(input));
    Require(node.In(input).shape == list, "expected {} values as input {}", list[0], input);
  }
  const auto inverse_spread = [epsilon = node.Real("epsilon", 1e-5F)](float variance) {
    return 1 / std::sqrt(variance + epsilon);
  };
  const auto combined = [&](PlainBinary::Kind kind, TensorId a, TensorId b) {
    return node.Combined(kind, a, list, b, list);
  };
  const TensorId factor = combined(
      kMultiply, node.Step(FloatMap{list[0], inverse_spread}, {node.InId(4)}, kFloat32, list),
      node.InId(1));
  const TensorId shift =
      combined(kSubtract, node.InId(2), combined(kMultiply, node.InId(3), factor));
  const EitherOrder operands(node, {0});
  const Shape& shape = operands.output_shape();
  Shape along(shape.size(), 1);
  along[operands.Place(1)] = list[0];
  operands.FinishWith(
      ReferenceKernel(PlainBinary{kAdd, kFloat32, Walk::Broadcast({shape, along}, shape)}),
      {node.Combined(kMultiply, operands.id(0), shape, factor, along), shift});
  node.NoteInexact(FloatError::kSum);
}

// A row of zeros stays as it is.
void LowerLpNormalization(Node& node) {
  KeepFloats(node, 1);
  if (node.Integer("p", 2) != 2) Refuse("only the Euclidean norm is supported");
  const Shape& shape = node.In().shape;
  const int axis = node.Axis(-1);
  Shape kept = shape;
  kept[axis] = 1;
  const int64_t rows = ElementCount(kept);
  const TensorId sums = node.Step(
      Reduction{Reduction::Kind::kSum, kFloat32, {Walk::Broadcast({kept}, shape), rows}},
      {node.Combined(kMultiply, node.InId(0), shape, node.InId(0), shape)}, kFloat32, kept);
  const TensorId norms =
      node.Step(FloatMap{rows, [](float sum) { return sum == 0 ? 1 : std::sqrt(sum); }}, {sums},
                kFloat32, kept);
  node.FinishWithCopy(node.Combined(kDivide, node.InId(0), shape, norms, kept));
  node.NoteInexact(FloatError::kSum, shape[axis]);
}

}  // namespace

AxisSplit SplitOfSoftmax(Node& node, int64_t opset, int default_axis) {
  const AxisSplit split = SplitAt(node.In().shape, node.Axis(default_axis));
  return opset < kFirstSoftmaxAlongAxis ? AxisSplit{split.outer, split.length * split.inner}
                                        : split;
}

void FinishOnRows(Node& node, AxisSplit split, const std::function<Kernel(Rows)>& prepare) {
  const TensorInfo& input = node.In();
  Kernel kernel = prepare({split.outer * split.inner, static_cast<int>(split.length)});
  if (split.inner == 1) return node.EmitKernel(std::move(kernel), {node.InId(0)}, {node.OutId()});
  const size_t size = SizeOf(input.type);
  const TensorId rows = node.Step(Transposition{split.outer, split.length, split.inner, size},
                                  {node.InId(0)}, input.type, input.shape),
                 results = node.Temporary(input.type, input.shape);
  node.EmitKernel(std::move(kernel), {rows}, {results});
  node.Finish(Transposition{split.outer, split.inner, split.length, size}, {results});
}

Lowerings NormalizationLowerings() {
  return {
      {"BatchNormalization", LowerBatchNormalization},
      {"GroupNormalization", [](Node& node) { LowerGroupNormalization(node, false); }},
      {"InstanceNormalization", [](Node& node) { LowerGroupNormalization(node, true); }},
      {"LayerNormalization", [](Node& node) { LowerLayerNormalization(node, true); }},
      {"LogSoftmax", [](Node& node) { LowerSoftmax(node, true); }},
      {"LpNormalization", LowerLpNormalization},
      {"RMSNormalization", [](Node& node) { LowerLayerNormalization(node, false); }},
      {"Softmax", [](Node& node) { LowerSoftmax(node, false); }},
  };
}

}  // namespace bittrue::onnx
