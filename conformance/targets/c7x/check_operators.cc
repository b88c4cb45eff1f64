// Which operators of a TFLite model TIDL 11.2 offloads. No model compiled by that release has
// confirmed these rules.
#include <algorithm>
#include <bit>

#include "base/text.h"
#include "conformance/check/node.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/check.h"

namespace bittrue::checks {
namespace {

using c7x::Pair;

constexpr size_t kMaxRank = 6;
constexpr int64_t kMaxMeanPlane = 1024;

const Shape& ShapeOf(const graph::Tensor& tensor) { return tensor.info.shape; }
std::string Format(Pair pair) { return fmt::format("{}x{}", pair[0], pair[1]); }

Pair PlaneOf(const graph::Tensor& tensor) {
  return {static_cast<int>(SizeAt(tensor, 1)), static_cast<int>(SizeAt(tensor, 2))};
}

bool IsAmong(Pair pair, std::initializer_list<Pair> pairs) {
  return std::find(pairs.begin(), pairs.end(), pair) != pairs.end();
}

int64_t FromStart(int64_t axis, const graph::Tensor& tensor) {
  return axis < 0 ? axis + tensor.info.rank() : axis;
}

// Each rule gives the reason for a rejection, or nothing.
class Judge {
 public:
  Judge(const Node& node, const c7x::Soc* soc, bool prequantized, CheckReport& report)
      : node_(node),
        small_(soc != nullptr && soc->has_small_accelerator()),
        prequantized_(prequantized),
        report_(report) {}

  std::string Reject() const {
    for (int k = 0; k < node_.input_count(); ++k) {
      if (const size_t rank = ShapeOf(node_.In(k)).size(); rank > kMaxRank)
        return fmt::format("an input has rank {}, and the limit is {}", rank, kMaxRank);
    }
    if (node_.Is("CONV_2D DEPTHWISE_CONV_2D")) return Convolution();
    if (node_.Is("TRANSPOSE_CONV")) return TransposedConvolution();
    if (node_.Is("MAX_POOL_2D AVERAGE_POOL_2D")) return Pooling();
    if (node_.Is("MEAN")) return Mean();
    if (node_.Is("ADD MUL SUB DIV")) return Arithmetic();
    if (node_.Is("FULLY_CONNECTED")) return FullyConnected();
    if (node_.Is("PRELU")) return Prelu();
    if (node_.Is("CONCATENATION")) return Concatenation();
    if (node_.Is("STRIDED_SLICE")) return StridedSlice();
    if (node_.Is("PAD")) return Pad();
    if (node_.Is("RESHAPE"))
      return node_.Has(1) && !IsConstant(node_.In(1)) ? "its shape is not constant" : "";
    if (node_.Is("TRANSPOSE")) return Transpose();
    if (node_.Is("ARG_MAX")) return ArgMax();
    if (node_.Is("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")) return Resize();
    if (node_.Is("DEPTH_TO_SPACE SPACE_TO_DEPTH")) return Blocks();
    return node_.Is(
               "RELU LEAKY_RELU ELU TANH LOGISTIC SOFTMAX QUANTIZE DEQUANTIZE CAST SQUEEZE PACK "
               "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND")
               ? ""
               : "TIDL does not have this operator";
  }

 private:
  std::string AcceptedSince(std::string_view release, std::string_view what) const {
    node_.Report(report_, {"c7x-release-dependent", Severity::kNote,
                           fmt::format("{} may need release {} or later", what, release),
                           "With an older release, expect it on the CPU"});
    return "";
  }

  std::string Convolution() const {
    if (!IsConstant(node_.In(1))) return "its weights are not constant";
    const Pair taps = PlaneOf(node_.In(1)), plane = PlaneOf(node_.In(0)),
               stride = node_.options().stride;
    const bool depthwise = node_.Is("DEPTHWISE_CONV_2D");
    const int64_t channels = SizeAt(node_.In(0), 3);
    if (stride[0] != stride[1]) return fmt::format("its strides, {}, are unequal", Format(stride));
    if (stride[0] == 2 && std::min(taps[0], taps[1]) > 7)
      return fmt::format("its kernel is {}, and at stride 2 one side must be at most 7",
                         Format(taps));
    const bool grouped = depthwise ? channels > 1 : SizeAt(node_.In(1), 3) != channels;
    const bool tiles = taps == Pair{4, 4} && !grouped && plane[0] % 4 == 0 && plane[1] % 4 == 0;
    if (stride[0] == 4 && taps != Pair{11, 11} && !tiles)
      return fmt::format(
          "its kernel is {}, and stride 4 needs 11x11, or an ungrouped 4x4 that tiles the input",
          Format(taps));
    if (small_ && stride[0] == 3 && taps == Pair{3, 3})
      return "this SoC has no 3x3 kernel at stride 3";
    const int64_t span = (SizeAt(node_.Out(), 2) - 1) * stride[1] +
                         int64_t{taps[1] - 1} * node_.options().dilation[1] + 1;
    if (const int64_t padding = (span - plane[1] + 1) / 2; small_ && padding > plane[1])
      return fmt::format(
          "its horizontal padding of {} is wider than the input, {}, which this SoC cannot do",
          padding, plane[1]);
    return depthwise && SizeAt(node_.In(1), 3) == channels && channels > 1
               ? Depthwise(taps, stride[0])
               : "";
  }

  std::string Depthwise(Pair taps, int stride) const {
    if (IsAmong(taps, {{3, 3}, {5, 5}, {7, 7}}) && stride <= 2) return "";
    if (IsAmong(taps, {{1, 1}, {1, 3}}) && stride == 1)
      return AcceptedSince("11.2", "This depthwise kernel");
    return fmt::format(
        "its kernel is {} at stride {}; depthwise kernels are 3x3, 5x5 or 7x7 at stride 1 or 2, "
        "and 1x1 or 1x3 at stride 1",
        Format(taps), stride);
  }

  std::string TransposedConvolution() const {
    const Pair taps = PlaneOf(node_.In(1)), stride = node_.options().stride;
    if (!IsAmong(taps, {{2, 2}, {3, 3}, {4, 4}}) || stride != Pair{2, 2})
      return fmt::format("its kernel is {} at stride {}, and not 2x2, 3x3 or 4x4 at stride 2",
                         Format(taps), Format(stride));
    if (small_ && node_.Out().info.type == ElementType::kInt16)
      return "this SoC cannot do it in 16 bits";
    return AcceptedSince("11.2", "This operator");
  }

  std::string Pooling() const {
    const Pair taps = node_.options().taps, stride = node_.options().stride;
    const bool small_step = IsAmong(stride, {{1, 1}, {2, 2}});
    if ((taps == Pair{2, 2} && stride == taps) || (taps == Pair{3, 3} && small_step)) return "";
    if (node_.Is("MAX_POOL_2D")) {
      if (taps == Pair{1, 1} && small_step) return "";
      if (IsAmong(taps, {{1, 2}, {2, 1}, {1, 3}, {3, 1}}) && stride == taps)
        return AcceptedSince("11.2", "This window");
    }
    return fmt::format(
        "its window is {} at stride {}; windows are 2x2 at stride 2 and 3x3 at stride 1 or 2, "
        "and for a maximum a few of one row or column",
        Format(taps), Format(stride));
  }

  std::string Mean() const {
    const graph::Tensor& input = node_.In(0);
    const int64_t plane = SizeAt(input, -3) * SizeAt(input, -2);
    if (plane > kMaxMeanPlane)
      return fmt::format("its plane has {} elements, and the limit is {}", plane, kMaxMeanPlane);
    std::set<int64_t> axes;
    for (const int64_t axis : node_.Integers(1)) axes.insert(FromStart(axis, input));
    if (input.info.rank() == 4 && axes == std::set<int64_t>{1, 2}) return "";
    node_.Report(
        report_,
        {"c7x-mean-axes", Severity::kWarning,
         "TIDL takes every MEAN for an average over height and width, which this one is not",
         "Put it on the deny list, or expect wrong values",
         fmt::format("axes {} of rank {}", FormatRanges({axes.begin(), axes.end()}),
                     input.info.rank()),
         "axes 1-2 of rank 4"});
    return "";
  }

  std::string Arithmetic() const {
    if (node_.input_count() != 2) return "it does not have two inputs";
    for (int axis = -1; axis >= -static_cast<int>(kMaxRank); --axis) {
      const int64_t a = SizeAt(node_.In(0), axis), b = SizeAt(node_.In(1), axis);
      if (a != b && a != 1 && b != 1) return "its inputs do not broadcast";
    }
    for (const int k : {0, 1}) {
      const graph::Tensor &constant = node_.In(k), &other = node_.In(1 - k);
      const int64_t size = SizeAt(constant, 0);
      if (IsConstant(constant) && constant.info.rank() == 1 && size != 1 &&
          size != SizeAt(other, -1) && size != SizeAt(other, -2))
        return fmt::format(
            "its constant has {} values, which is neither the channel count nor the width", size);
    }
    if (node_.Is("DIV") && !IsConstant(node_.In(0)) && !IsConstant(node_.In(1)))
      return AcceptedSince("11.0", "Having two variable inputs");
    return "";
  }

  std::string FullyConnected() const {
    if (node_.In(1).info.rank() < 2) return "its weights have a rank below 2";
    const Shape& bias = ShapeOf(node_.In(2));
    if (bias.size() > 2 || (bias.size() == 2 && bias[0] != 1))
      return fmt::format("its bias is {}, and not N or 1xN", ToString(bias));
    const Shape& input = ShapeOf(node_.In(0));
    if (std::count_if(input.begin(), input.end(), [](int size) { return size > 1; }) > 4)
      return fmt::format("its input, {}, has more than 4 dimensions above 1", ToString(input));
    if (prequantized_ && node_.In(1).info.quantization.channels.size() > 1) {
      node_.Report(report_,
                   {"c7x-per-channel-fully-connected", Severity::kWarning,
                    "Its weights have a scale for each channel, but a pre-quantised import takes "
                    "the first for all",
                    "Quantise dense layers per tensor, or put this one on the deny list",
                    Counted(std::ssize(node_.In(1).info.quantization.channels), "scale"), "1"});
    }
    return "";
  }

  std::string Prelu() const {
    const graph::Tensor& slope = node_.In(1);
    if (!IsConstant(slope)) return "its slope is not constant";
    if (slope.info.elements() == SizeAt(slope, -1)) return "";
    return fmt::format("its slope is {}, and neither one value nor one for each channel",
                       ToString(ShapeOf(slope)));
  }

  std::string Concatenation() const {
    const int rank = node_.Out().info.rank();
    const int64_t axis = FromStart(node_.options().axis, node_.Out());
    if (axis >= rank - 3 && axis < rank && (axis > 0 || rank < 4)) return "";
    return fmt::format("it joins along axis {} of {}, and not along channels, height or width",
                       axis, rank);
  }

  std::string StridedSlice() const {
    const Shape &input = ShapeOf(node_.In(0)), &output = ShapeOf(node_.Out());
    if (input.size() != 4 || output.size() != 4)
      return fmt::format("it leads from rank {} to rank {}, and both must be 4", input.size(),
                         output.size());
    if (input[0] != 1) return fmt::format("its batch is {}, and not 1", input[0]);
    if (!IsConstant(node_.In(1)) || !IsConstant(node_.In(2)) || !IsConstant(node_.In(3)))
      return "its arguments are not constant";
    return node_.Integers(3) == std::vector<int64_t>(node_.Integers(3).size(), 1)
               ? ""
               : "its strides are not all 1";
  }

  std::string Pad() const {
    if (ShapeOf(node_.In(1)) != Shape{4, 2})
      return fmt::format("its padding table is {}, for rank {}, and TIDL takes only 4x2",
                         ToString(ShapeOf(node_.In(1))), node_.In(0).info.rank());
    const std::vector<int64_t> table = node_.Integers(1);
    if (table.size() != 8) return "its padding is not constant";
    return (table[0] | table[1] | table[6] | table[7]) == 0
               ? ""
               : "it pads the batch or the channels, and TIDL only height and width";
  }

  std::string Transpose() const {
    const std::vector<int64_t> order = node_.Integers(1);
    return order.size() >= 4 && order[0] != 0 ? AcceptedSince("10_01_04", "Moving the batch axis")
                                              : "";
  }

  std::string ArgMax() const {
    const std::vector<int64_t> axis = node_.Integers(1);
    return axis.size() == 1 && FromStart(axis[0], node_.In(0)) == node_.In(0).info.rank() - 1
               ? ""
               : "its axis is not the channels";
  }

  std::string Resize() const {
    if (node_.In(0).info.rank() > 4) return "its rank is above 4";
    const Pair from = PlaneOf(node_.In(0)), to = PlaneOf(node_.Out());
    const int64_t ratio = to[0] / std::max(from[0], 1);
    if (!std::has_single_bit(static_cast<uint64_t>(ratio)) || from[0] * ratio != to[0] ||
        from[1] * ratio != to[1]) {
      node_.Report(report_,
                   {"c7x-doubtful", Severity::kWarning,
                    "It is counted as offloaded, but one of TIDL's checks refuses this ratio",
                    "Look for it in allowedNode.txt after compiling",
                    fmt::format("{} to {}", Format(from), Format(to)),
                    "the same power of two in height and width"});
    }
    return "";
  }

  std::string Blocks() const {
    const graph::Tensor& input = node_.In(0);
    if (input.info.rank() != 4) return "its rank is not 4";
    const int64_t block = std::max(node_.options().block_size, 1);
    const bool divides = node_.Is("DEPTH_TO_SPACE")
                             ? SizeAt(input, 3) % (block * block) == 0
                             : SizeAt(input, 1) % block == 0 && SizeAt(input, 2) % block == 0;
    if (!divides)
      return fmt::format("its block of {} does not divide {}", block, ToString(ShapeOf(input)));
    return AcceptedSince("11.0", "This operator");
  }

  const Node& node_;
  bool small_, prequantized_;
  CheckReport& report_;
};

}  // namespace

bool TakesDetectionPath(const graph::Model& model) {
  const std::vector<graph::Operator>& operators = model.subgraphs[0].operators;
  return std::any_of(operators.begin(), operators.end(), [](const graph::Operator& op) {
    return op.name.starts_with("CUSTOM:") || op.name.starts_with("NON_MAX_SUPPRESSION");
  });
}

bool IsPrequantized(const graph::Model& model) {
  const graph::Subgraph& graph = model.subgraphs[0];
  return std::ranges::any_of(graph.operators, [&](const graph::Operator& op) {
    if (op.outputs.empty()) return false;
    const TensorInfo& output = graph.tensors[op.outputs[0]].info;
    return IsNarrow(output.type) && output.quantized();
  });
}

std::vector<std::string> C7xRejections(const graph::Model& model, const c7x::Soc* soc,
                                       bool prequantized, const CheckRequest& options,
                                       CheckReport& report) {
  const std::vector<graph::Operator>& operators = model.subgraphs[0].operators;
  const int count = static_cast<int>(operators.size());
  // TIDL takes PACK, PACK, RESHAPE for a nearest-neighbour enlargement.
  std::set<int> in_pattern;
  for (int i = 0; i + 2 < count; ++i) {
    if (operators[i].name == "PACK" && operators[i + 1].name == "PACK" &&
        operators[i + 2].name == "RESHAPE")
      in_pattern.insert({i, i + 1, i + 2});
  }
  std::set<std::string> unused(options.deny.begin(), options.deny.end());
  std::vector<std::string> rejections(count);
  for (int i = 0; i < count; ++i) {
    const Node node(model, 0, i);
    bool denied = false;
    for (const std::string& entry : options.deny) {
      if (Lowercase(entry) != Lowercase(node.name()) && entry != node.Out().info.name) continue;
      denied = true;
      unused.erase(entry);
    }
    if (prequantized && node.Is("SOFTMAX AVERAGE_POOL_2D")) {
      rejections[i] = "TIDL never takes this operator from a pre-quantised model";
    } else if (!in_pattern.contains(i)) {
      rejections[i] =
          denied ? "it is on the deny list" : Judge(node, soc, prequantized, report).Reject();
    }
  }
  if (!unused.empty())
    Fail("--deny expects an operator of this model or the name of its first output, found '{}'",
         *unused.begin());
  return rejections;
}

}  // namespace bittrue::checks
