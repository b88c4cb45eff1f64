// Which nodes of an ONNX model TIDL offloads, by the list of operators in edgeai-tidl-tools for
// release 11.2. No model compiled by that release has confirmed these rules.
#include <algorithm>

#include "base/text.h"
#include "conformance/targets/c7x/operator_rules.h"
#include "formats/onnx/attributes.h"
#include "sim/offload/onnx_source.h"

namespace bittrue::checks {
namespace {

// ONNX Runtime removes the last two before TIDL sees the graph.
constexpr std::string_view kTakenAsTheyAre =
    "Abs Acos Asin Asinh Atan Cos Cosh Elu Exp Flatten Floor HardSigmoid HardSwish LeakyRelu Log "
    "Mish Neg Relu Sigmoid Sin Sinh Sqrt Squeeze Tan Tanh Unsqueeze Dropout Identity";

// Each rule gives the reason for a rejection, or nothing.
class OnnxJudge {
 public:
  OnnxJudge(const Node& node, const LayerRules& rules, const std::vector<bool>& variable)
      : node_(node), rules_(rules), variable_(variable), rank_(node.In(0).info.rank()) {}

  std::string Reject() const {
    using Rule = std::string (OnnxJudge::*)() const;
    static constexpr std::array<std::pair<std::string_view, Rule>, 27> kRules = {{
        {"Conv", &OnnxJudge::Convolution},
        {"ConvTranspose DeformConv", &OnnxJudge::OtherConvolution},
        {"AveragePool MaxPool", &OnnxJudge::Pooling},
        {"GlobalAveragePool", &OnnxJudge::GlobalPooling},
        {"Add Div Max Min Mul Sub Sum", &OnnxJudge::Arithmetic},
        {"Gemm MatMul", &OnnxJudge::Product},
        {"BatchNormalization InstanceNormalization LayerNormalization", &OnnxJudge::Normalization},
        {"PRelu", &OnnxJudge::Slope},
        {"Clip", &OnnxJudge::Clip},
        {"Pow", &OnnxJudge::Power},
        {"Erf", &OnnxJudge::Erf},
        {"Softmax TopK", &OnnxJudge::AlongPlane},
        {"ArgMax ArgMin", &OnnxJudge::Extreme},
        {"ReduceMax ReduceMin", &OnnxJudge::ReductionOfHeight},
        {"ReduceMean ReduceSum", &OnnxJudge::Reduction},
        {"Concat", &OnnxJudge::Concatenation},
        {"Slice Split", &OnnxJudge::Slice},
        {"Resize Upsample", &OnnxJudge::Resize},
        {"DepthToSpace SpaceToDepth", &OnnxJudge::Blocks},
        {"Pad", &OnnxJudge::Pad},
        {"Expand Reshape", &OnnxJudge::Reshape},
        {"Transpose", &OnnxJudge::Transpose},
        {"Gather", &OnnxJudge::Gather},
        {"ScatterElements ScatterND", &OnnxJudge::Scatter},
        {"GridSample", &OnnxJudge::GridSample},
        {"Cast", &OnnxJudge::Cast},
        {"DequantizeLinear QuantizeLinear", &OnnxJudge::Conversion},
    }};
    for (const auto& [operators, rule] : kRules) {
      if (node_.Is(operators)) return c7x::HasKnownShape(node_.In(0)) ? (this->*rule)() : "";
    }
    return node_.Is(kTakenAsTheyAre) ? "" : kNotInTidl;
  }

 private:
  using Integers = std::vector<int64_t>;

  const onnx::Attribute& Attribute(std::string_view name) const {
    static const onnx::Attribute kAbsent;
    const auto& values = node_.options().onnx->values;
    const auto found = values.find(name);
    return found == values.end() ? kAbsent : found->second;
  }
  int64_t Integer(std::string_view name, int64_t fallback = 0) const {
    return Attribute(name).integers.empty() ? fallback : Attribute(name).integers[0];
  }
  std::string Text(std::string_view name, std::string_view fallback) const {
    return Attribute(name).texts.empty() ? std::string(fallback) : Attribute(name).texts[0];
  }
  // What was an attribute in earlier operator sets is an input in later ones.
  Integers List(std::string_view name, int input) const {
    return node_.Has(input) ? node_.Integers(input) : Attribute(name).integers;
  }
  double Real(std::string_view name, double fallback, int input = INT32_MAX) const {
    const graph::Tensor& tensor = node_.In(input);
    if (IsConstant(tensor) && tensor.unsupported.empty())
      return LoadReal(tensor.info.type, tensor.data.data(), 0);
    return Attribute(name).reals.empty() ? fallback : Attribute(name).reals[0];
  }
  // A window of one axis lies along the width.
  c7x::Pair PairOf(std::string_view name) const {
    const Integers& values = Attribute(name).integers;
    const auto at = [&](size_t back) {
      return values.size() < back ? 1 : static_cast<int>(values[values.size() - back]);
    };
    return {at(2), at(1)};
  }
  static c7x::Pair Plane(const graph::Tensor& tensor) {
    return {tensor.info.rank() < 4 ? 1 : static_cast<int>(SizeAt(tensor, -2)),
            static_cast<int>(SizeAt(tensor, -1))};
  }
  c7x::Pair Stride() const {
    const c7x::Pair stride = PairOf("strides");
    return {rank_ < 4 ? stride[1] : stride[0], stride[1]};
  }
  bool Varies(int input) const { return node_.Has(input) && variable_[node_.op().inputs[input]]; }
  bool OthersVary() const {
    for (int k = 1; k < node_.input_count(); ++k) {
      if (Varies(k)) return true;
    }
    return false;
  }
  int64_t FromEnd(int64_t axis) const { return FromStart(axis, node_.In(0)) - rank_; }

  // What all operators with a window need.
  std::string Window(bool may_dilate) const {
    if (OthersVary()) return "its weights are not constant";
    if (rank_ > 4) return "its window has more than two axes";
    return may_dilate || PairOf("dilations") == c7x::Pair{1, 1} ? "" : "it is dilated";
  }

  std::string Convolution() const {
    if (std::string why = Window(true); !why.empty()) return why;
    const Integers& pads = Attribute("pads").integers;
    const int64_t groups = Integer("group", 1);
    return rules_.Convolution(
        {Plane(node_.In(1)), Stride(), Plane(node_.In(0)), groups > 1,
         groups > 1 && groups == SizeAt(node_.In(0), 1) && groups == SizeAt(node_.In(1), 0),
         pads.size() < 2 ? 0 : std::max(pads[pads.size() / 2 - 1], pads.back())});
  }

  std::string OtherConvolution() const {
    if (node_.Is("DeformConv")) {
      const bool fits = Plane(node_.In(1)) == c7x::Pair{3, 3} && Stride() == c7x::Pair{1, 1};
      return fits ? "" : "its kernel is not 3x3 at stride 1";
    }
    const std::string why = Window(false);
    return why.empty() ? rules_.TransposedConvolution(Plane(node_.In(1)), Stride()) : why;
  }

  std::string Pooling() const {
    if (node_.op().outputs.size() > 1) return "it also gives indices";
    const std::string why = Window(false);
    return why.empty()
               ? rules_.Pooling(PairOf("kernel_shape"), PairOf("strides"), node_.Is("MaxPool"))
               : why;
  }

  std::string GlobalPooling() const {
    const c7x::Pair plane = Plane(node_.In(0));
    return rank_ > 4 ? Window(false) : LayerRules::GlobalAverage(int64_t{plane[0]} * plane[1]);
  }

  std::string Arithmetic() const {
    if (node_.input_count() != 2 && !node_.Is("Sum")) return "it does not have two inputs";
    if (node_.Is("Min")) return rules_.AcceptedSince("11.2", "This operator");
    return node_.Is("Div") && Varies(0) && Varies(1)
               ? rules_.AcceptedSince("11.0", "Having two variable inputs")
               : "";
  }

  std::string Product() const {
    if (node_.Is("MatMul") && !c7x::HasKnownShape(node_.In(1))) return "";
    if (node_.Is("Gemm")) {
      if (OthersVary()) return "its weights or its bias are not constant";
      if (Integer("transA") != 0 || Real("alpha", 1) != 1 || Real("beta", 1) != 1)
        return "it has a transA other than 0, or an alpha or beta other than 1";
      if (node_.Has(2) &&
          node_.In(2).info.elements() != SizeAt(node_.In(1), Integer("transB") != 0 ? 0 : 1))
        return "its bias does not have one value for each column";
    }
    return rules_.InnerProduct();
  }

  std::string Normalization() const {
    if (OthersVary()) return "its parameters are not constant";
    if (Integer("training_mode") != 0) return "it is in training mode";
    return node_.Is("LayerNormalization") && FromEnd(Integer("axis", -1)) != -1
               ? "it normalises more than the last axis"
               : "";
  }

  std::string Slope() const {
    if (OthersVary()) return "its slope is not constant";
    const graph::Tensor& slope = node_.In(1);
    if (slope.info.elements() == SizeAt(slope, 1 - rank_)) return "";
    return fmt::format("its slope is {}, and neither one value nor one for each channel",
                       ToString(slope.info.shape));
  }

  std::string Clip() const {
    if (OthersVary()) return "its limits are not constant";
    return Real("min", -1, 1) <= 0 && Real("max", 1, 2) > 0
               ? ""
               : "its lower limit is above 0, or its upper one is not";
  }

  std::string Power() const {
    return Varies(1) || node_.In(1).info.elements() != 1 ? "its exponent is not one constant" : "";
  }

  // In a GELU, 1 is added to its result.
  std::string Erf() const {
    int result = node_.op().outputs[0];
    for (const graph::Operator& op : std::span(node_.subgraph().operators).subspan(node_.index())) {
      if (std::ranges::count(op.inputs, result) == 0) continue;
      if (op.name == "Add") return "";
      if (IsOneOf(op.name, "DequantizeLinear QuantizeLinear")) result = op.outputs[0];
    }
    return "TIDL takes it only within a GELU";
  }

  std::string AlongPlane() const {
    if (OthersVary() || Integer("sorted", 1) == 0)
      return "its count is not constant, or it does not sort";
    const bool is_early = node_.Is("Softmax") && node_.options().onnx->opset < 13;
    return FromEnd(Integer("axis", is_early ? 1 : -1)) >= -2
               ? ""
               : "its axis is not one of the last two";
  }

  std::string Extreme() const {
    if (FromEnd(Integer("axis")) != -3) return "its axis is not the channels";
    if (Integer("keepdims", 1) == 0 || Integer("select_last_index") != 0)
      return "it drops its axis, or selects the last index";
    return node_.Is("ArgMin") ? rules_.AcceptedSince("11.2", "This operator") : "";
  }

  std::string ReductionOfHeight() const {
    const Integers axes = List("axes", 1);
    if (axes.size() != 1 || FromEnd(axes[0]) != -2) return "it does not reduce the height alone";
    return Integer("keepdims", 1) == 0 ? "it drops its axis" : "";
  }

  std::string Reduction() const { return rules_.AcceptedSince("11.2", "This operator by itself"); }

  std::string Concatenation() const {
    return c7x::HasKnownShape(node_.Out()) ? rules_.Concatenation(Integer("axis")) : "";
  }

  std::string Slice() const {
    if (OthersVary()) return "its arguments are not constant";
    if (rank_ > 4) return "its rank is above 4";
    if (rank_ == 4 && SizeAt(node_.In(0), 0) != 1)
      return fmt::format("its batch is {}, and not 1", SizeAt(node_.In(0), 0));
    const Integers steps = node_.Integers(4);
    return steps == Integers(steps.size(), 1) ? "" : "its steps are not all 1";
  }

  std::string Resize() const {
    const graph::Tensor &input = node_.In(0), &output = node_.Out();
    if (OthersVary()) return "its size is not constant";
    if (c7x::HasKnownShape(output)) {
      if (rank_ != 4 || SizeAt(input, 0) != SizeAt(output, 0) ||
          SizeAt(input, 1) != SizeAt(output, 1))
        return "it does not resize height and width alone";
      if (!DoublesEvenly(Plane(input), Plane(output)))
        return fmt::format("it leads from {} to {}, which is not one power of two for both sides",
                           FormatPair(Plane(input)), FormatPair(Plane(output)));
    }
    const std::string mode = Text("mode", "nearest");
    if (!IsOneOf(mode, "nearest linear")) return fmt::format("its mode is {}", Printable(mode));
    if (Integer("antialias") != 0 || Integer("exclude_outside") != 0 ||
        Text("keep_aspect_ratio_policy", "stretch") != "stretch")
      return "it sets antialias, exclude_outside or keep_aspect_ratio_policy";
    if (node_.options().onnx->opset < 11) return "";  // It has none of the attributes below.
    const std::string grid = Text("coordinate_transformation_mode", "half_pixel");
    const std::string rounding = Text("nearest_mode", "round_prefer_floor");
    const bool fits = IsOneOf(grid, "half_pixel pytorch_half_pixel")
                          ? mode == "linear" || rounding == "round_prefer_ceil"
                          : grid == "asymmetric" && mode == "nearest" && rounding == "floor";
    if (fits) return "";
    return Printable(
        fmt::format("it is {} with {} coordinates; TIDL takes linear or round_prefer_ceil with "
                    "half_pixel, and floor with asymmetric",
                    mode == "linear" ? mode : rounding, grid));
  }

  std::string Blocks() const {
    return rules_.Blocks(Integer("blocksize"), node_.Is("DepthToSpace"), SizeAt(node_.In(0), 1),
                         Plane(node_.In(0)));
  }

  std::string Pad() const {
    if (OthersVary()) return "its padding is not constant";
    if (Text("mode", "constant") != "constant" || Real("value", 0, 2) != 0)
      return "it does not pad with zeros";
    const Integers pads = List("pads", 1), axes = node_.Integers(3);
    for (size_t k = 0; k < pads.size(); ++k) {
      const size_t place = k % std::max<size_t>(pads.size() / 2, 1);
      if (pads[k] != 0 &&
          FromEnd(place < axes.size() ? axes[place] : static_cast<int64_t>(place)) < -2)
        return "it pads the batch or the channels, and TIDL only height and width";
    }
    return "";
  }

  std::string Reshape() const {
    if (OthersVary()) return "its shape is not constant";
    if (Integer("allowzero") != 0) return "it sets allowzero";
    return node_.Is("Expand") ? rules_.AcceptedSince("11.2", "This operator") : "";
  }

  // TIDL widens every tensor to six axes, at the front.
  std::string Transpose() const {
    const Integers& order = Attribute("perm").integers;
    const auto place = order.empty() ? 0 : std::ranges::find(order, rank_ - 1) - order.begin();
    return place < rank_ - 4 ? "it moves the last axis in front of the last four" : "";
  }

  std::string Gather() const {
    if (!Varies(0)) return "its data is constant";
    if (rank_ < 2 || node_.In(1).info.rank() > 1)
      return "its data has one axis, or its indices have several";
    for (int axis = 0; axis < std::min<int64_t>(FromStart(Integer("axis"), node_.In(0)), rank_);
         ++axis) {
      if (SizeAt(node_.In(0), axis) != 1) return "an axis before its own is larger than 1";
    }
    return "";
  }

  std::string Scatter() const {
    const std::string reduction = Text("reduction", "none");
    if (node_.Is("ScatterND") ? reduction == "mul" : reduction != "none")
      return fmt::format("its reduction is {}", Printable(reduction));
    if (node_.Is("ScatterElements") && FromEnd(Integer("axis")) != -1)
      return "its axis is not the last";
    if (SizeAt(node_.In(2), -3) != 1) return "its updates have several channels";
    return std::ranges::any_of(node_.In(0).data, std::identity()) ? "its constant data is not all 0"
                                                                  : "";
  }

  std::string GridSample() const {
    const bool fits = rank_ == 4 && IsOneOf(Text("mode", "linear"), "nearest linear bilinear") &&
                      Text("padding_mode", "zeros") == "zeros";
    return fits ? "" : "it is not nearest or bilinear in two dimensions, with zeros around";
  }

  std::string Cast() const {
    const graph::Subgraph& graph = node_.subgraph();
    const bool is_at_end = std::ranges::count(graph.inputs, node_.op().inputs[0]) > 0 ||
                           std::ranges::count(graph.outputs, node_.op().outputs[0]) > 0;
    // ONNX Runtime removes one that changes nothing.
    const bool is_idle =
        node_.In(0).info.type == node_.Out().info.type && node_.Out().unsupported.empty();
    return is_at_end || is_idle ? "" : "it is not at an input or an output of the model";
  }

  std::string Conversion() const {
    if (OthersVary()) return "its scale is not constant";
    return node_.In(1).info.elements() > 1 && Integer("axis", 1) != 1
               ? "its scales do not lie along axis 1"
               : "";
  }

  const Node& node_;
  const LayerRules& rules_;
  const std::vector<bool>& variable_;
  int rank_;
};

}  // namespace

std::string RejectOnnxNode(const Node& node, const LayerRules& rules,
                           const std::vector<bool>& variable) {
  return OnnxJudge(node, rules, variable).Reject();
}

}  // namespace bittrue::checks
