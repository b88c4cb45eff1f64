#include "formats/graph/traits.h"

#include <vector>

namespace bittrue {
namespace {

struct Family {
  Traits traits;
  // Each that ends in '*' stands for all that start as it does.
  std::vector<std::string_view> operators;
};

}  // namespace

Traits TraitsOf(std::string_view op) {
  using enum Traits::Growth;
  // Names in capitals are TFLite's or Ethos-U's, and the others TIDL's.
  static const std::vector<Family> kFamilies = {
      {{.converts = true, .elementwise = true}, {"DEQUANTIZE", "QUANTIZE"}},
      {{.converts = true}, {"DataConvert"}},  // It may also move the channels.
      {{.elementwise = true},
       {"ELU", "EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "RSQRT", "SQRT", "SQUARE",
        "SQUARED_DIFFERENCE"}},
      {{.elementwise = true, .fixed_range = true}, {"TANH"}},
      {{.fixed_range = true}, {"L2_NORMALIZATION", "LOG_SOFTMAX"}},
      {{.elementwise = true, .growth = kProduct}, {"MUL", "PRELU"}},
      {{.elementwise = true, .growth = kSum},
       {"ABS", "ADD", "ADD_N", "DIV", "FLOOR_DIV", "FLOOR_MOD", "NEG", "SUB"}},
      {{.elementwise = true, .growth = kNone},
       {"CAST", "EQUAL", "GREATER*", "LESS*", "LOGICAL_*", "MAXIMUM", "MINIMUM", "NOT_EQUAL",
        "RELU*", "SELECT*"}},
      {{.growth = kSum}, {"MEAN", "SUM"}},
      {{.growth = kNone}, {"ARG_MIN", "REDUCE_MAX", "REDUCE_MIN"}},
      {{.moves_values = true, .keeps_scale = true},
       {"BATCH_TO_SPACE_ND",
        "BROADCAST_TO",
        "DEPTH_TO_SPACE",
        "EXPAND_DIMS",
        "GATHER",
        "GATHER_ND",
        "MIRROR_PAD",
        "PAD",
        "PADV2",
        "RESHAPE",
        "REVERSE_V2",
        "SLICE",
        "SPACE_TO_BATCH_ND",
        "SPACE_TO_DEPTH",
        "SPLIT",
        "SPLIT_V",
        "SQUEEZE",
        "STRIDED_SLICE",
        "TILE",
        "TRANSPOSE",
        "UNPACK"}},
      {{.moves_values = true},
       {"CONCATENATION", "PACK", "Concat", "Crop", "DepthToSpace", "DropOut", "Flatten", "Gather",
        "Pad", "Reshape", "Slice", "Split", "Transpose"}},
      {{.keeps_scale = true}, {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}},
      {{.convolves = true},
       {"CONV", "CONV_2D", "CONV_3D", "CONV_3D_TRANSPOSE", "DEPTHWISE", "DEPTHWISE_CONV_2D",
        "TRANSPOSE_CONV", "Convolution", "Deconv2D"}},
      {{.moves_values = true, .keeps_scale = true, .pools = true}, {"MAX_POOL_2D"}},
      {{.keeps_scale = true, .pools = true}, {"AVERAGE_POOL_2D"}},
      {{.pools = true}, {"L2_POOL_2D", "POOL_*", "Pooling"}},
      {{.classifies = true, .elementwise = true, .fixed_range = true}, {"LOGISTIC"}},
      {{.classifies = true, .fixed_range = true, .growth = kNone}, {"SOFTMAX"}},
      {{.classifies = true, .growth = kNone}, {"ARG_MAX", "ArgMax", "SoftMax"}},
      // ExecuTorch's.
      {{.converts = true, .elementwise = true},
       {"cortex_m::dequantize_per_tensor", "cortex_m::quantize_per_tensor",
        "quantized_decomposed::*"}},
      {{.elementwise = true, .growth = kNone},
       {"cortex_m::maximum", "cortex_m::minimum", "cortex_m::quantized_activation",
        "cortex_m::quantized_add", "cortex_m::quantized_div", "cortex_m::quantized_mul"}},
      {{.moves_values = true},
       {"aten::alias_copy", "aten::cat", "aten::clone", "aten::expand_copy", "aten::permute_copy",
        "aten::select_copy", "aten::slice_copy", "aten::squeeze_copy", "aten::transpose_copy",
        "aten::unsqueeze_copy", "aten::view_copy", "cortex_m::pad", "cortex_m::transpose",
        "dim_order_ops::*", "executorch::copy_in", "executorch::drop_padding", "executorch::to_*",
        "executorch::view", "executorch_prim::et_view"}},
      {{.convolves = true, .growth = kNone},
       {"cortex_m::quantized_conv2d*", "cortex_m::quantized_depthwise_conv2d*",
        "cortex_m::quantized_transpose_conv2d*"}},
      {{.pools = true, .growth = kNone},
       {"aten::avg_pool2d", "aten::max_pool2d*", "cortex_m::quantized_avg_pool2d*",
        "cortex_m::quantized_max_pool2d*"}},
      {{.classifies = true, .growth = kNone},
       {"aten::_softmax", "aten::argmax", "cortex_m::softmax"}},
      {{.growth = kNone}, {"aten::argmin", "cortex_m::*", "executorch::*"}},
      // ONNX's.
      {{.converts = true, .elementwise = true}, {"onnx::DequantizeLinear", "onnx::QuantizeLinear"}},
      {{.convolves = true, .growth = kNone}, {"onnx::Conv*", "onnx::QLinearConv"}},
      {{.moves_values = true, .keeps_scale = true, .pools = true}, {"onnx::MaxPool"}},
      {{.pools = true, .growth = kNone},
       {"onnx::AveragePool", "onnx::Global*", "onnx::com.microsoft.QLinearAveragePool",
        "onnx::com.microsoft.QLinearGlobalAveragePool"}},
      {{.moves_values = true},
       {"onnx::Concat", "onnx::DepthToSpace", "onnx::Expand", "onnx::Flatten", "onnx::Gather*",
        "onnx::Identity", "onnx::Pad", "onnx::Reshape", "onnx::Slice", "onnx::SpaceToDepth",
        "onnx::Split", "onnx::Squeeze", "onnx::Tile", "onnx::Transpose", "onnx::Unsqueeze"}},
      {{.classifies = true, .elementwise = true, .growth = kNone},
       {"onnx::Sigmoid", "onnx::com.microsoft.QLinearSigmoid"}},
      {{.classifies = true, .growth = kNone},
       {"onnx::ArgMax", "onnx::Softmax", "onnx::com.microsoft.QLinearSoftmax"}},
      {{.elementwise = true, .growth = kProduct}, {"onnx::Mul", "onnx::com.microsoft.QLinearMul"}},
      {{.elementwise = true, .growth = kSum},
       {"onnx::Add", "onnx::Sub", "onnx::com.microsoft.QLinearAdd"}},
      {{.elementwise = true, .growth = kNone},
       {"onnx::Cast", "onnx::Clip", "onnx::LeakyRelu", "onnx::Relu",
        "onnx::com.microsoft.QLinearLeakyRelu"}},
      {{.measures = true}, {"SHAPE", "onnx::Shape", "onnx::Size"}},
      {{.custom = true}, {"CUSTOM*", "tosa::CUSTOM"}},
      // A TOSA layer fails where it would overflow, but for MUL, whose lowering says so. A compiled
      // layer that is named after its source has the name without the prefix.
      {{.elementwise = true, .growth = kNone},
       {"tosa::ABS", "tosa::ADD", "tosa::ARITHMETIC_RIGHT_SHIFT", "tosa::BITWISE_*", "tosa::CAST",
        "tosa::CLAMP", "tosa::CLZ", "tosa::EQUAL", "tosa::GREATER*", "tosa::INTDIV",
        "tosa::LOGICAL_*", "tosa::MAXIMUM", "tosa::MINIMUM", "tosa::MUL", "tosa::NEGATE",
        "tosa::RESCALE", "tosa::SELECT", "tosa::SUB", "tosa::TABLE"}},
      {{.moves_values = true},
       {"tosa::CONCAT", "tosa::GATHER", "tosa::IDENTITY", "tosa::PAD", "tosa::RESHAPE",
        "tosa::REVERSE", "tosa::SCATTER", "tosa::SLICE", "tosa::TILE", "tosa::TRANSPOSE"}},
      {{.convolves = true, .growth = kNone},
       {"tosa::CONV*", "tosa::DEPTHWISE_CONV2D", "tosa::TRANSPOSE_CONV2D", "CONV2D*", "CONV3D*",
        "DEPTHWISE_CONV2D*", "TRANSPOSE_CONV2D*"}},
      {{.moves_values = true, .pools = true}, {"tosa::MAX_POOL2D", "MAX_POOL2D"}},
      {{.pools = true, .growth = kNone}, {"tosa::AVG_POOL2D", "AVG_POOL2D"}},
      {{.classifies = true, .growth = kNone}, {"tosa::ARGMAX"}},
      {{.growth = kNone}, {"tosa::*"}},
  };
  for (const Family& family : kFamilies) {
    for (const std::string_view name : family.operators) {
      if (name.ends_with('*') ? op.starts_with(name.substr(0, name.size() - 1)) : op == name)
        return family.traits;
    }
  }
  return {};
}

}  // namespace bittrue
