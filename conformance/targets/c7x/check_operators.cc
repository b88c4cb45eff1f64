// Which operators of a source model TIDL 11.2 offloads, with the rules for TFLite's. No model
// compiled by that release has confirmed them.
#include <algorithm>

#include "base/text.h"
#include "conformance/check/node.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/operator_rules.h"
#include "formats/onnx/reader.h"
#include "sim/offload/onnx_source.h"
#include "sim/offload/partition.h"

namespace bittrue::checks {
namespace {

using c7x::Pair;

const Shape& ShapeOf(const graph::Tensor& tensor) { return tensor.info.shape; }

Pair PlaneOf(const graph::Tensor& tensor) {
  return {static_cast<int>(SizeAt(tensor, 1)), static_cast<int>(SizeAt(tensor, 2))};
}

// Each rule gives the reason for a rejection, or nothing.
class Judge {
 public:
  Judge(const Node& node, const LayerRules& rules, bool prequantized, CheckReport& report)
      : node_(node), rules_(rules), prequantized_(prequantized), report_(report) {}

  std::string Reject() const {
    const graph::Options& options = node_.options();
    if (node_.Is("CONV_2D DEPTHWISE_CONV_2D")) return Convolution();
    if (node_.Is("TRANSPOSE_CONV"))
      return rules_.TransposedConvolution(PlaneOf(node_.In(1)), options.stride);
    if (node_.Is("MAX_POOL_2D AVERAGE_POOL_2D"))
      return rules_.Pooling(options.taps, options.stride, node_.Is("MAX_POOL_2D"));
    if (node_.Is("MEAN")) return Mean();
    if (node_.Is("ADD MUL SUB DIV")) return Arithmetic();
    if (node_.Is("FULLY_CONNECTED")) return FullyConnected();
    if (node_.Is("PRELU")) return Prelu();
    if (node_.Is("CONCATENATION")) return rules_.Concatenation(options.axis);
    if (node_.Is("STRIDED_SLICE")) return StridedSlice();
    if (node_.Is("PAD")) return Pad();
    if (node_.Is("RESHAPE"))
      return node_.Has(1) && !IsConstant(node_.In(1)) ? "its shape is not constant" : "";
    if (node_.Is("TRANSPOSE")) return Transpose();
    if (node_.Is("ARG_MAX")) return ArgMax();
    if (node_.Is("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")) return Resize();
    if (node_.Is("DEPTH_TO_SPACE SPACE_TO_DEPTH"))
      return rules_.Blocks(options.block_size, node_.Is("DEPTH_TO_SPACE"), SizeAt(node_.In(0), 3),
                           PlaneOf(node_.In(0)));
    return node_.Is(
               "RELU LEAKY_RELU ELU TANH LOGISTIC SOFTMAX QUANTIZE DEQUANTIZE CAST SQUEEZE PACK "
               "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND")
               ? ""
               : kNotInTidl;
  }

 private:
  std::string Convolution() const {
    if (!IsConstant(node_.In(1))) return "its weights are not constant";
    const Pair taps = PlaneOf(node_.In(1)), plane = PlaneOf(node_.In(0)),
               stride = node_.options().stride;
    const bool depthwise = node_.Is("DEPTHWISE_CONV_2D");
    const int64_t channels = SizeAt(node_.In(0), 3);
    const int64_t span = (SizeAt(node_.Out(), 2) - 1) * stride[1] +
                         int64_t{taps[1] - 1} * node_.options().dilation[1] + 1;
    const bool keeps_channels = SizeAt(node_.In(1), 3) == channels;
    return rules_.Convolution({taps, stride, plane, depthwise ? channels > 1 : !keeps_channels,
                               depthwise && keeps_channels && channels > 1,
                               (span - plane[1] + 1) / 2});
  }

  std::string Mean() const {
    const graph::Tensor& input = node_.In(0);
    const int64_t plane = SizeAt(input, -3) * SizeAt(input, -2);
    if (std::string why = LayerRules::GlobalAverage(plane); !why.empty()) return why;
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
    for (int axis = -1; axis >= -static_cast<int>(kMaxC7xRank); --axis) {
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
      return rules_.AcceptedSince("11.0", "Having two variable inputs");
    return "";
  }

  std::string FullyConnected() const {
    if (std::string why = rules_.InnerProduct(); !why.empty()) return why;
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
    return order.size() >= 4 && order[0] != 0
               ? rules_.AcceptedSince("10_01_04", "Moving the batch axis")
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
    if (!DoublesEvenly(from, to)) {
      node_.Report(report_,
                   {"c7x-doubtful", Severity::kWarning,
                    "It is counted as offloaded, but one of TIDL's checks refuses this ratio",
                    "Look for it in allowedNode.txt after compiling",
                    fmt::format("{} to {}", FormatPair(from), FormatPair(to)),
                    "the same power of two in height and width"});
    }
    return "";
  }

  const Node& node_;
  const LayerRules& rules_;
  bool prequantized_;
  CheckReport& report_;
};

}  // namespace

bool TakesDetectionPath(const graph::Model& model) {
  const std::vector<graph::Operator>& operators = model.subgraphs[0].operators;
  return std::any_of(operators.begin(), operators.end(), [](const graph::Operator& op) {
    return op.name.starts_with("CUSTOM:") || op.name.starts_with("NON_MAX_SUPPRESSION") ||
           op.name == "NonMaxSuppression";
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
  const std::vector<bool> variable = c7x::VariableTensors(model.subgraphs[0]);
  for (int i = 0; i < count; ++i) {
    const Node node(model, 0, i);
    if (c7x::IsGap(node.op())) continue;
    const std::optional<graph::Origin>& origin = node.op().origin;
    bool denied = false;
    for (const std::string& entry : options.deny) {
      if (Lowercase(entry) != Lowercase(node.name()) && entry != node.Out().info.name &&
          (!origin || entry != origin->module))
        continue;
      denied = true;
      unused.erase(entry);
    }
    if (prequantized && node.Is("SOFTMAX AVERAGE_POOL_2D")) {
      rejections[i] = "TIDL never takes this operator from a pre-quantised model";
    } else if (!in_pattern.contains(i)) {
      const LayerRules rules(node, soc, report);
      rejections[i] = denied ? "it is on the deny list" : rules.Ranks();
      if (!rejections[i].empty()) continue;
      rejections[i] = onnx::IsModel(model) ? RejectOnnxNode(node, rules, variable)
                                           : Judge(node, rules, prequantized, report).Reject();
    }
  }
  if (!unused.empty())
    Fail("--deny expects an operator of this model or the name of its first output, found '{}'",
         *unused.begin());
  return rejections;
}

}  // namespace bittrue::checks
