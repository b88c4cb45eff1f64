// What the kernels of LiteRT and TFLite Micro ask of their operands' types and shapes, and of their
// options, beyond what makes a graph valid.
#include <cmath>

#include "conformance/targets/tflite/kernel.h"

namespace bittrue::checks {
namespace {

using enum CpuRuntime;
using Call = const KernelCall&;
using graph::Activation;
using tflite::Defect;

bool InputIs(Call call, int input, std::string_view types) {
  return !call.Has(input) || IsOneOf(TypeOf(call.In(input)), types);
}

bool HasFittingBias(Call call) {
  const std::string_view types = call.type() == "float32" ? "float32"
                                 : call.type() == "int16" ? "int32 int64"
                                                          : "int32";
  return InputIs(call, call.bias_input(), types);
}

bool HasFittingWeights(Call call) {
  if (call.type() == "float32") return InputIs(call, 1, "float32 float16 int8 uint8 int4 int2");
  if (call.Is("FULLY_CONNECTED"))
    return InputIs(call, 1, "int8 uint8 int4 int2") ||
           (call.type() == "int16" && InputIs(call, 1, "int16"));
  if (call.type() == "uint8") return InputIs(call, 1, "uint8");
  return InputIs(call, 1, "int8 int4");
}

bool HasSoftmaxTypes(Call call) {
  const std::string output = TypeOf(call.Out());
  return output == call.type() || (IsOneOf(call.type(), "int8 uint8") && output == "int16") ||
         call.type() == "float16";
}

bool HasQuantizeTypes(Call call) {
  const std::string_view types = call.type() == "int16"     ? "int8 int16 int32"
                                 : call.type() == "int32"   ? "int8 int16"
                                 : call.type() == "float32" ? "int8 uint8 int16 int4 uint4"
                                                            : "int8 uint8 int16";
  return IsOneOf(TypeOf(call.Out()), types) || call.Out().was_int4;
}

bool HasRank(Call call, std::initializer_list<int> inputs, int rank) {
  return std::ranges::all_of(inputs, [&](int input) {
    // The shape of a computed tensor may be left out.
    const graph::Tensor& tensor = call.In(input);
    return !call.Has(input) || tensor.info.rank() == rank ||
           (tensor.info.rank() == 0 && !IsConstant(tensor));
  });
}

bool IndicesAreInside(Call call) {
  const bool table_first = !call.Is("EMBEDDING_LOOKUP");
  const graph::Tensor& table = call.In(table_first ? 0 : 1);
  if (table.info.rank() == 0 || std::ranges::count(table.dynamic, true) > 0) return true;
  const std::vector<int64_t> indices = call.Integers(table_first ? 1 : 0);
  const int64_t depth = call.Is("GATHER_ND") ? SizeAt(call.In(1), -1) : 1;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int axis = call.Is("GATHER") ? call.options().axis : static_cast<int>(i % depth);
    if (indices[i] < 0 || indices[i] >= SizeAt(table, axis)) return false;
  }
  return true;
}

bool ScattersInside(Call call) {
  const std::vector<int64_t> indices = call.Integers(0), shape = call.Integers(2);
  const auto depth = static_cast<size_t>(SizeAt(call.In(0), -1));
  for (size_t i = 0; i < indices.size() && depth <= shape.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= shape[i % depth]) return false;
  }
  return true;
}

// The convolution that it transposes must turn the output's size into the input's.
bool TransposesItsSizes(Call call) {
  const std::vector<int64_t> output = call.Integers(0);
  if (output.size() != 4 || call.In(2).info.rank() != 4 ||
      std::ranges::count(call.In(2).dynamic, true) > 0)
    return true;
  return std::ranges::all_of(std::array{1, 2}, [&](int axis) {
    const int64_t stride = call.options().stride[axis - 1];
    const int64_t taps = call.options().valid_padding ? SizeAt(call.In(1), axis) : 1;
    return stride < 1 || (output[axis] + stride - taps) / stride == SizeAt(call.In(2), axis);
  });
}

// Without an int32 vector as its second input it goes by its options, and never by the stored
// shape.
bool HasNewShape(Call call) {
  return (call.Has(1) && InputIs(call, 1, "int32") && HasRank(call, {1}, 1)) ||
         !call.options().dimensions.empty() || call.Data().info.elements() == 1;
}

bool HasSelectShapes(Call call) {
  const Shape &condition = call.In(0).info.shape, &values = call.In(1).info.shape;
  const auto is_one = [](const graph::Tensor& tensor) { return tensor.info.elements() == 1; };
  if (is_one(call.In(0)) && is_one(call.In(1)) && is_one(call.In(2))) return true;
  return values == call.In(2).info.shape &&
         (condition == values || condition.empty() ||
          (condition.size() == 1 && condition[0] == SizeAt(call.In(1), 0)));
}

bool IsPlainLstm(Call call) {
  return call.input_count() == 24 && call.Has(1) &&
         std::ranges::none_of(std::array{9, 10, 11, 16, 17, 20, 21, 22, 23},
                              [&](int input) { return call.Has(input); });
}

bool HasBit(uint32_t mask, size_t entry) { return entry < 32 && (mask >> entry) % 2 != 0; }

// The kernel ignores both masks. That is harmless beyond the last entry, and for an ellipsis that
// stands for one axis which its entry takes whole.
bool NeedsNoAxisMasks(Call call) {
  const graph::SliceMasks& masks = call.options().masks;
  const std::vector<int64_t> begin = call.Integers(1), end = call.Integers(2),
                             steps = call.Integers(3);
  if (begin.empty() || end.size() != begin.size() || steps.size() != begin.size())
    return masks.ellipsis == 0 && masks.new_axis == 0;
  for (size_t i = 0; i < begin.size(); ++i) {
    const bool is_whole = std::ssize(begin) == call.In(0).info.rank() && steps[i] == 1 &&
                          !HasBit(masks.shrink, i) && (HasBit(masks.begin, i) || begin[i] == 0) &&
                          (HasBit(masks.end, i) || end[i] >= call.In(0).info.shape[i]);
    if (HasBit(masks.new_axis, i) || (HasBit(masks.ellipsis, i) && !is_whole)) return false;
  }
  return true;
}

// With `offset`, the kernel sizes its output by the ends alone, masked or not.
bool OffsetsGiveSizes(Call call) {
  const graph::SliceMasks& masks = call.options().masks;
  const std::vector<int64_t> end = call.Integers(2), steps = call.Integers(3);
  if (!masks.end_is_offset || masks.ellipsis != 0 || masks.new_axis != 0 ||
      end.size() != steps.size())
    return true;
  int axis = 0;
  for (size_t i = 0; i < end.size() && axis < call.Out().info.rank(); ++i) {
    if (HasBit(masks.shrink, i)) continue;
    if (steps[i] != 0 && !call.Out().dynamic[axis] &&
        std::ceil(static_cast<double>(end[i]) / static_cast<double>(steps[i])) !=
            static_cast<double>(SizeAt(call.Out(), axis)) &&
        HasBit(masks.end, i))
      return false;
    ++axis;
  }
  return true;
}

// LiteRT lets the output take over the memory of an input, and then gives a variable none.
bool SharesNoVariable(Call call) {
  const graph::Subgraph& graph = call.subgraph();
  if (!call.Out().is_variable || std::ranges::count(graph.outputs, call.op().outputs[0]) > 0)
    return true;
  // An output whose shape is computed gets its memory later.
  if (call.Is("EXPAND_DIMS RESHAPE") && call.Has(1) && !IsConstant(call.In(1))) return true;
  return std::ranges::none_of(call.DataInputs(), [&](int input) {
    const graph::Tensor& tensor = call.In(input);
    const int index = call.op().inputs[input];
    int64_t reads = std::ranges::count(graph.outputs, index);
    for (const graph::Operator& op : graph.operators) reads += std::ranges::count(op.inputs, index);
    return !IsConstant(tensor) && !tensor.is_variable &&
           std::ranges::count(graph.inputs, index) == 0 &&
           tensor.info.bytes() == call.Out().info.bytes() && tensor.info.bytes() > 4 &&
           (reads == 1 || call.Is("EXPAND_DIMS RESHAPE SQUEEZE"));
  });
}

bool HasMarginsForEachAxis(Call call) {
  const int axes = call.In(0).info.rank() - 2;
  return axes < 1 || call.In(1).info.rank() != 1 || call.In(2).info.rank() != 2 ||
         (SizeAt(call.In(1), 0) == axes && call.In(2).info.shape == Shape{axes, 2});
}

bool SlopesFitData(Call call) {
  const graph::Tensor& data = call.In(0);
  if (data.info.rank() == 0 || std::ranges::count(data.dynamic, true) > 0) return true;
  return call.In(1).info.rank() <= data.info.rank() &&
         std::ranges::all_of(std::array{-1, -2, -3, -4, -5, -6}, [&](int axis) {
           return SizeAt(data, axis) != 1 || SizeAt(call.In(1), axis) == 1;
         });
}

// It copies operands in and out by their stored sizes, which no turn of the loop can change.
bool LoopKeepsSizes(Call call) {
  const auto agree = [&](const std::vector<int>& own, const graph::Subgraph& body,
                         const std::vector<int>& its) {
    for (size_t k = 0; k < std::min(own.size(), its.size()); ++k) {
      if (own[k] >= 0 &&
          call.subgraph().tensors[own[k]].info.elements() != body.tensors[its[k]].info.elements())
        return false;
    }
    return true;
  };
  const graph::Subgraph& body = call.model().subgraphs[call.options().subgraphs[1]];
  return agree(call.op().inputs, body, body.inputs) && agree(call.op().outputs, body, body.outputs);
}

constexpr KernelRule kTypeRules[] = {
    {kLite, "CONV_3D", "", "float32 for all operands",
     [](Call c) {
       return InputIs(c, 0, "float32") && InputIs(c, 1, "float32") && InputIs(c, 2, "float32") &&
              TypeOf(c.Out()) == "float32";
     }},
    {kLite, "SVDF", "int8", "int16 time weights and an int16 state",
     [](Call c) { return InputIs(c, 2, "int16") && InputIs(c, 4, "int16"); },
     "Run it on TFLite Micro, or convert it with a 16-bit state."},
    {kLite, "UNIDIRECTIONAL_SEQUENCE_LSTM", "int16", "int8 or float32 data",
     [](Call) { return false; }, "Run it on TFLite Micro, or quantise it to int8."},
    {kLite, "TOPK_V2", "", "values of its data's type, and an int16 or int32 count",
     [](Call c) { return InputIs(c, 0, TypeOf(c.Out())) && InputIs(c, 1, "int16 int32"); }},
    {kLite, "GATHER GATHER_ND", "", "int16, int32 or int64 indices",
     [](Call c) { return InputIs(c, 1, "int16 int32 int64"); }},
    {kLite, "ARG_MAX ARG_MIN SHAPE", "", "its options to name the type that later operators read",
     [](Call c) { return c.IsFreeOf(Defect::kOutputType) || !c.IsOutputTypeReliedOn(); }},
    {kLite, "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED", "",
     "weights of a type that goes with its data", HasFittingWeights},
    {kLite, "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED", "",
     "a bias of a type that goes with its data", HasFittingBias},
    {kMicro, "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", "",
     "a bias of a type that goes with its data", HasFittingBias},
    {kLite, "FULLY_CONNECTED", "", "float32 at both ends, or quantised types at both",
     [](Call c) {
       return c.type() == "float32" ? TypeOf(c.Out()) == "float32" : HasNarrowType(c.Out());
     }},
    {kLite, "FULLY_CONNECTED", "uint8", "weights with one scale",
     [](Call c) { return c.In(1).info.quantization.channels.size() <= 1; }},
    {kLite, "SOFTMAX", "", "an output of its input's type, or of int16", HasSoftmaxTypes},
    {kLite, "QUANTIZE", "", "an output type that it can make from its input's", HasQuantizeTypes},
    {kBoth, "SELECT SELECT_V2", "", "a bool condition",
     [](Call c) { return InputIs(c, 0, "bool"); }},
    {kBoth, "PADV2", "", "a pad value of its data's type",
     [](Call c) { return InputIs(c, 2, c.type()); }},
    {kBoth, "STRIDED_SLICE", "", "int32 for begin, end and strides",
     [](Call c) {
       return InputIs(c, 1, "int32") && InputIs(c, 2, "int32") && InputIs(c, 3, "int32");
     }},
    {kLite, "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY CUMSUM", "",
     "int32 axes", [](Call c) { return InputIs(c, 1, "int32"); }},
    {kBoth, "REVERSE_V2 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "", "int32 as its second input",
     [](Call c) { return InputIs(c, 1, "int32"); }},
    {kBoth, "ARG_MAX ARG_MIN BROADCAST_TO", "", "int32 or int64 as its second input",
     [](Call c) { return InputIs(c, 1, "int32 int64"); }},
    {kBoth, "BROADCAST_ARGS", "", "two inputs of one type",
     [](Call c) { return InputIs(c, 1, c.type()); }},
    {kLite, "BATCH_MATMUL", "", "a second input of its first one's type, or of int8",
     [](Call c) { return InputIs(c, 1, c.type()) || InputIs(c, 1, "int8 int4 int2 float16"); }},
    {kLite, "EXPAND_DIMS", "", "an int32 or int64 axis",
     [](Call c) { return InputIs(c, 1, "int32 int64"); }},
    {kLite, "FILL", "", "int32 or int64 sizes",
     [](Call c) { return InputIs(c, 0, "int32 int64"); }},
    {kLite, "SCATTER_ND", "", "int32 for its indices and its shape",
     [](Call c) { return InputIs(c, 0, "int32") && InputIs(c, 2, "int32"); }},
    {kMicro, "EMBEDDING_LOOKUP", "", "an output of float32, or of its table's type",
     [](Call c) { return TypeOf(c.Out()) == "float32" || TypeOf(c.Out()) == c.type(); }},
    {kBoth, "EMBEDDING_LOOKUP", "", "int32 indices", [](Call c) { return InputIs(c, 0, "int32"); }},
    {kMicro, "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "",
     "an output of one byte a value",
     [](Call c) { return IsOneOf(TypeOf(c.Out()), "bool int8 uint8 none"); }},
    {kMicro, "DEQUANTIZE", "", "a float32 output",
     [](Call c) { return TypeOf(c.Out()) == "float32"; }},
    {kMicro, "BATCH_MATMUL", "", "an output of its inputs' type",
     [](Call c) { return TypeOf(c.Out()) == c.type(); }},
};

constexpr KernelRule kOperandRules[] = {
    {kLite, "CONV_2D", "", "a bias", [](Call c) { return c.Has(2); }, "Give it a bias of zeros."},
    {kBoth, "DEPTHWISE_CONV_2D", "", "a bias, or only two inputs",
     [](Call c) { return c.Has(2) || c.input_count() == 2; }, "Give it a bias of zeros."},
    {kLite, "DEPTHWISE_CONV_2D", "int8 uint8", "a bias",
     [](Call c) { return c.Has(2) || c.input_count() != 2; }, "Give it a bias of zeros."},
    {kLite, "DEPTHWISE_CONV_2D", "", "a bias of rank 1", [](Call c) { return HasRank(c, {2}, 1); }},
    {kLite, "RESHAPE", "", "a shape, or only one input",
     [](Call c) { return c.Has(1) || c.input_count() == 1; }},
    {kBoth,
     "BROADCAST_TO BROADCAST_ARGS RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 TRANSPOSE", "",
     "a vector as its second input", [](Call c) { return HasRank(c, {1}, 1); }},
    {kBoth, "BROADCAST_ARGS FILL", "", "a vector as its first input",
     [](Call c) { return HasRank(c, {0}, 1); }},
    {kBoth, "FILL", "", "a scalar value", [](Call c) { return HasRank(c, {1}, 0); }},
    {kBoth, "SLICE", "", "vectors for begin and size",
     [](Call c) {
       return HasRank(c, {1, 2}, 1);
     }},
    {kLite, "STRIDED_SLICE", "", "vectors for begin, end and strides",
     [](Call c) {
       return HasRank(c, {1, 2, 3}, 1);
     }},
    {kLite, "SPLIT_V", "", "a vector of sizes", [](Call c) { return HasRank(c, {1}, 1); }},
    {kLite, "TRANSPOSE_CONV", "", "a vector for its output's shape",
     [](Call c) { return HasRank(c, {0}, 1); }},
    {kLite, "PAD PADV2", "", "a matrix of paddings or crops",
     [](Call c) { return HasRank(c, {1}, 2); }},
    {kBoth, "MIRROR_PAD", "", "a matrix of paddings or crops",
     [](Call c) { return HasRank(c, {1}, 2); }},
    {kLite, "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "",
     "a vector of block sizes and a matrix of paddings or crops",
     [](Call c) { return HasRank(c, {1}, 1) && HasRank(c, {2}, 2); }},
    {kLite, "PAD PADV2 BATCH_MATMUL", "", "a rank of at most 5",
     [](Call c) { return c.Data().info.rank() <= 5; },
     "Merge neighbouring axes with a RESHAPE before it, and restore them with another after it."},
    {kLite, "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "", "data of rank 3 or 4",
     [](Call c) { return HasRank(c, {0}, 3) || HasRank(c, {0}, 4); }},
    {kLite, "RESHAPE", "", "its new shape as an int32 vector, or in its options", HasNewShape},
    {kLite, "TRANSPOSE_CONV", "",
     "an output size that its stride and padding turn back into its input's", TransposesItsSizes},
    {kLite, "SCATTER_ND", "", "indices that lie inside its output", ScattersInside},
    {kBoth, "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "", "two inputs",
     [](Call c) { return c.Has(0) && c.Has(1); }},
    {kBoth, "ADD_N", "", "at least two inputs", [](Call c) { return c.input_count() >= 2; }},
    {kLite, "ARG_MAX ARG_MIN", "", "one axis", [](Call c) { return c.In(1).info.elements() == 1; }},
    {kMicro, "ADD_N", "", "inputs of one stored shape",
     [](Call c) {
       return std::ranges::all_of(c.DataInputs(), [&](int input) {
         return c.In(input).info.shape == c.Data().info.shape;
       });
     }},
    {kBoth, "STABLEHLO_COMPOSITE WHILE", "", "all of its inputs",
     [](Call c) { return std::ranges::count(c.op().inputs, -1) == 0; }},
    {kBoth, "IF", "", "a condition", [](Call c) { return c.Has(0); }},
    {kMicro, "WHILE", "", "operands of the sizes that its body has for them", LoopKeepsSizes,
     "Unroll the loop, or give its variables fixed shapes."},
    {kLite, "TOPK_V2", "", "two inputs and two outputs",
     [](Call c) {
       return c.Has(0) && c.Has(1) && c.input_count() == 2 && c.op().outputs.size() == 2;
     }},
    {kLite, "CONV_3D", "", "data and weights of rank 5",
     [](Call c) {
       return c.Has(0) && c.Has(1) && HasRank(c, {0, 1}, 5);
     }},
    {kLite, "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "",
     "a block size and two margins for each spatial axis", HasMarginsForEachAxis},
    {kLite, "PRELU", "", "slopes that broadcast to its data's shape", SlopesFitData},
    {kMicro, "PRELU", "", "an output of rank 4 at most",
     [](Call c) { return c.Out().info.rank() <= 4; }},
    {kLite, "ADD DIV EXPAND_DIMS MUL RESHAPE SOFTMAX SQUEEZE SUB", "",
     "an output that is no variable, where it works in place", SharesNoVariable,
     "Clear is_variable."},
    {kLite, "SELECT", "", "operands of one shape, or a condition for each row", HasSelectShapes,
     "Use SELECT_V2, which broadcasts."},
    {kBoth, "GATHER GATHER_ND EMBEDDING_LOOKUP", "", "indices that lie inside its table",
     IndicesAreInside},
};

constexpr KernelRule kOptionRules[] = {
    {kBoth, "CONCATENATION L2_NORMALIZATION", "", "to be without a fused activation",
     [](Call c) {
       return c.options().activation == Activation::kNone ||
              c.options().activation == Activation::kUndefined;
     },
     "Make the activation an operator of its own."},
    {kLite, "FULLY_CONNECTED", "", "no fused activation outside the RELU family",
     [](Call c) {
       const bool hybrid = c.type() == "float32" && HasNarrowType(c.In(1));
       return hybrid || (c.options().activation != Activation::kTanh &&
                         c.options().activation != Activation::kSignBit);
     },
     "Make the activation an operator of its own."},
    {kLite, "FULLY_CONNECTED", "",
     "plain weights, unless they are uint8 and it has a second output",
     [](Call c) {
       return !c.options().shuffled_weights || (c.type() == "uint8" && c.op().outputs.size() == 2);
     }},
    {kMicro, "FULLY_CONNECTED", "", "plain weights",
     [](Call c) { return !c.options().shuffled_weights; }},
    {kBoth, "", "", "its options to name a type that exists",
     [](Call c) { return c.IsFreeOf(Defect::kUnknownType); }},
    {kLite, "ARG_MAX ARG_MIN SHAPE", "", "its options to name int32 or int64 as the output's type",
     [](Call c) { return c.IsFreeOf(Defect::kOtherType); }},
    {kLite, "CONV_2D TRANSPOSE_CONV FULLY_CONNECTED", "int16",
     "int32 or int64 as quantized_bias_type",
     [](Call c) { return c.IsFreeOf(Defect::kOtherType) && c.IsFreeOf(Defect::kNoOptions); }},
    {kLite, "PACK UNPACK SPLIT SPLIT_V", "", "its options to count its parts",
     [](Call c) { return c.IsFreeOf(Defect::kCountTooLow) && c.IsFreeOf(Defect::kCountTooHigh); }},
    {kMicro, "PACK UNPACK", "", "its options to count its parts",
     [](Call c) { return c.IsFreeOf(Defect::kCountTooLow) && c.IsFreeOf(Defect::kCountTooHigh); }},
    {kLite, "MIRROR_PAD", "", "the mode REFLECT or SYMMETRIC",
     [](Call c) { return c.IsFreeOf(Defect::kMirrorMode); }},
    {kBoth, "RESIZE_BILINEAR", "", "align_corners or half_pixel_centers, and not both",
     [](Call c) { return !c.options().align_corners || !c.options().half_pixel_centers; },
     "Choose one."},
    {kMicro, "CONCATENATION", "", "at most 10 inputs", [](Call c) { return c.input_count() <= 10; },
     "Join them in two stages."},
    {kMicro, "STRIDED_SLICE", "", "to be without ellipsis_mask and new_axis_mask", NeedsNoAxisMasks,
     "Spell out every axis, and add new ones with RESHAPE."},
    {kMicro, "STRIDED_SLICE", "", "ends that are no offsets",
     [](Call c) { return !c.options().masks.end_is_offset; }, "Give the ends as positions."},
    {kLite, "STRIDED_SLICE", "",
     "ends that are the lengths, even under end_mask, where they are offsets", OffsetsGiveSizes,
     "Give the ends as positions."},
    {kMicro, "SVDF", "", "a bias", [](Call c) { return c.Has(3); }, "Give it a bias of zeros."},
    {kMicro, "TRANSPOSE", "", "a permutation without negative axes",
     [](Call c) {
       return std::ranges::none_of(c.Integers(1), [](int64_t axis) { return axis < 0; });
     },
     "Count the axes from the front."},
    {kMicro, "UNIDIRECTIONAL_SEQUENCE_LSTM", "",
     "to be without coupled gates, peepholes, a projection and layer normalisation", IsPlainLstm,
     "Use a plain LSTM with four gates and 24 inputs."},
};

}  // namespace

std::span<const KernelRule> TypeRules() { return kTypeRules; }
std::span<const KernelRule> OperandRules() { return kOperandRules; }
std::span<const KernelRule> OptionRules() { return kOptionRules; }

}  // namespace bittrue::checks
