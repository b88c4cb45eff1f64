// Vela's known faults by which an operator that it has rewritten or fused computes something else.
#include <set>

#include "conformance/targets/ethosu/vela_faults.h"
#include "sim/ethosu/execute.h"

namespace bittrue::vela {
namespace {

using ethosu::Operation;

// The kernel of a CONV_2D or a DEPTHWISE_CONV_2D. Pairs are (y, x).
struct SourceKernel {
  std::array<int64_t, 2> taps, dilation;
  int inputs;  // 1 for a depthwise one.

  int64_t Span(size_t axis) const { return (taps[axis] - 1) * dilation[axis] + 1; }
};

std::optional<SourceKernel> KernelOf(const Suspect& s) {
  if (!s.Is({"CONV_2D", "DEPTHWISE_CONV_2D"}) || s.In().info.rank() != 4 ||
      s.In(1).info.rank() != 4 || s.Out().info.rank() != 4) {
    return std::nullopt;
  }
  const Shape& shape = s.In(1).info.shape;
  const auto [y, x] = s.op.options.dilation;
  return SourceKernel{{shape[1], shape[2]}, {y, x}, s.Is({"CONV_2D"}) ? shape[3] : 1};
}

// Of the first output channel.
std::span<const int16_t> WeightsAt(const Operation& op, int64_t row, int64_t column) {
  const ethosu::WeightLayout& layout = op.layout;
  if (!op.weights || row >= layout.height || column >= layout.width) return {};
  return std::span(op.weights->values)
      .subspan((row * layout.width + column) * layout.inputs, layout.inputs);
}

bool AllWeightsAre(std::span<const int16_t> weights, int value) {
  return !weights.empty() && std::ranges::count(weights, value) == std::ssize(weights);
}

// The NPU dilates by 2 at most. For more, Vela spreads the kernel out.
bool GapsAreNotZero(const Suspect& s) {
  const std::optional<SourceKernel> kernel = KernelOf(s);
  const int gap = -AffineOf(s.In(1)).zero_point;
  return kernel && gap != 0 && s.AnyConvolution([&](const Operation& op) {
    return (op.layout.height > kernel->taps[0] && AllWeightsAre(WeightsAt(op, 1, 0), gap)) ||
           (op.layout.width > kernel->taps[1] && AllWeightsAre(WeightsAt(op, 0, 1), gap));
  });
}

bool DilationsAreExchanged(const Suspect& s) {
  const std::optional<SourceKernel> kernel = KernelOf(s);
  if (!kernel) return false;
  const SourceKernel other{kernel->taps, {kernel->dilation[1], kernel->dilation[0]}, 1};
  return s.AnyConvolution([&](const Operation& op) {
    const auto spans = [&](const SourceKernel& k) {
      return op.window.y.Span(1) == k.Span(0) && op.window.x.Span(1) == k.Span(1);
    };
    return spans(other) && !spans(*kernel);
  });
}

// Vela saves a stride by reading neighbouring columns as channels, which only suits a dense kernel.
bool DilatedKernelIsFolded(const Suspect& s) {
  const std::optional<SourceKernel> kernel = KernelOf(s);
  return kernel && kernel->dilation[1] > 1 && kernel->taps[1] > 1 &&
         s.AnyConvolution([&](const Operation& op) {
           return op.layout.inputs > kernel->inputs &&
                  op.window.x.stride < s.op.options.stride[1] &&
                  (op.window.x.dilation > 1 || op.window.x.taps == 1 ||
                   AllWeightsAre(WeightsAt(op, 0, 1), 0));
         });
}

// The NPU takes a dilated kernel in parts of 4 taps along that axis, and of 8 along the other.
bool WeightsAreInAnotherOrder(const Suspect& s) {
  const std::optional<SourceKernel> kernel = KernelOf(s);
  if (!kernel || kernel->dilation[0] == kernel->dilation[1] ||
      std::max(kernel->taps[0], kernel->taps[1]) <= 4) {
    return false;
  }
  const std::vector<int64_t> weights = s.Integers(1);
  const int64_t each = kernel->taps[0] * kernel->taps[1] * kernel->inputs;
  const int64_t channels = each > 0 ? std::ssize(weights) / each : 0;
  const bool depthwise = s.Is({"DEPTHWISE_CONV_2D"});
  const int32_t zero_point = AffineOf(s.In(1)).zero_point;
  return channels > 0 && s.AnyConvolution([&](const Operation& op) {
    if (!op.weights || op.layout.height != kernel->taps[0] || op.layout.width != kernel->taps[1] ||
        op.layout.inputs != kernel->inputs) {
      return false;
    }
    for (int64_t c = 0; c < channels; ++c) {
      int64_t i = 0;
      while (i < each && op.weights->values[i] + zero_point ==
                             weights[depthwise ? i * channels + c : c * each + i]) {
        ++i;
      }
      if (i == each) return false;
    }
    return true;
  });
}

bool StripesLackBottomPadding(const Suspect& s) {
  const std::optional<SourceKernel> kernel = KernelOf(s);
  if (!kernel || kernel->dilation[0] == 1 || s.op.options.valid_padding) return false;
  const int rows = s.Out().info.shape[1];
  const int64_t both =
      int64_t{rows - 1} * s.op.options.stride[0] + kernel->Span(0) - s.In().info.shape[1];
  const auto is_stripe = [&](const Operation& op) { return op.height < rows; };
  const auto is_padded = [&](const Operation& op) {
    return ethosu::PaddingAfter(op.window.y) >= both - both / 2;
  };
  return s.AnyConvolution(is_stripe) && !s.AnyConvolution(is_padded);
}

// Its first tile has the output's size, and the other tiles are not set.
bool SliceHasOutputsSize(const Suspect& s) {
  if (!Suspect::Is(s.Producer(), {"SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE"})) return false;
  return s.Any([&](const Operation& op) {
    if (!op.is_kernel() || !op.operands[0].map || s.Out().info.rank() != 4) return false;
    const ethosu::FeatureMap& map = *op.operands[0].map;
    return op.width == s.Out().info.shape[2] &&
           ((map.width0 == op.width && map.width > map.width0 && map.bases[1] == 0) ||
            (map.height0 == s.Out().info.shape[1] && map.height > map.height0 &&
             map.bases[2] == 0));
  });
}

// Whether it writes rows of the tensor, or some channels of them.
bool HasRowsLike(const Operation& op, const graph::Tensor& tensor) {
  const Shape& shape = tensor.info.shape;
  return op.is_kernel() && op.output.type == tensor.info.type &&
         (shape.size() != 4 || (op.width == shape[2] && op.depth <= shape[3]));
}

bool ExceedsLimits(const Operation& op, Range limits) {
  return op.activation.range.min < limits.min || op.activation.range.max > limits.max;
}

// Regor may give all but a convolution another shape, or leave the clamp to a later copy.
bool ClampsAnywhere(const Suspect& s) {
  const Range limits = s.Limits();
  return s.Any([&](const Operation& op) {
    return op.output.type == s.Out().info.type && (!op.convolves() || HasRowsLike(op, s.Out())) &&
           op.activation.range.min == limits.min && op.activation.range.max == limits.max;
  });
}

bool GroupsAreNotClamped(const Suspect& s) {
  const std::optional<SourceKernel> kernel = KernelOf(s);
  return kernel && s.Is({"CONV_2D"}) && kernel->inputs < s.In().info.shape[3] &&
         s.AnyConvolution([&](const Operation& op) { return ExceedsLimits(op, s.Limits()); }) &&
         !ClampsAnywhere(s);
}

// The average has become a depthwise sum without a zero point, and its RELU starts at that 0.
bool PaddedAverageHasOtherLimits(const Suspect& s) {
  if (!s.Is({"AVERAGE_POOL_2D"}) || !Suspect::Is(s.Producer(), {"PAD"})) return false;
  return s.Any([&](const Operation& op) {
    return op.code == ethosu::code::kDepthwise && HasRowsLike(op, s.Out()) && op.weights &&
           AllWeightsAre(op.weights->values, 1) && op.activation.zero_point == 0 &&
           op.activation.range.min == 0 && s.Limits().min != 0;
  });
}

bool IsOnCpu(const Suspect& s) {
  return std::ranges::count(s.plan.model->subgraphs[0].operators, s.op.name,
                            &graph::Operator::name) > 0;
}

// It only changes the quantisation, and nothing writes its values with the new zero point.
bool SingleMeanIsLeftOut(const Suspect& s) {
  const int32_t zero_point = AffineOf(s.Out()).zero_point;
  const int64_t elements = s.Out().info.elements();
  return s.Is({"MEAN"}) && s.In().info.elements() == elements &&
         AffineOf(s.In()).zero_point != zero_point && !IsOnCpu(s) &&
         !s.Any([&](const Operation& op) {
           return op.is_kernel() && op.output.type == s.Out().info.type &&
                  op.output.elements() == elements && op.activation.zero_point == zero_point;
         });
}

bool IsAnyRelu(const graph::Operator* op) {
  return Suspect::Is(op, {"RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"});
}

// Vela runs these on 8 bits as a table.
bool BecomesTable(const graph::Operator* op) {
  return Suspect::Is(op, {"EXP", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOG", "LOGISTIC", "PRELU",
                          "RSQRT", "SQRT", "TANH"});
}

bool LooksUp(const Operation& op) {
  return op.activation.function == ethosu::Activation::Function::kLookUp;
}

// An operation that could write a RELU's output lets other values through, and none stops them.
// Where Vela fuses the RELU, that is an operation of the layer before.
bool ReluHasNoLimits(const Suspect& s) {
  if (!IsAnyRelu(&s.op) || !IsNarrow(s.Out().info.type)) return false;
  const Range limits = s.Limits();
  const int32_t zero_point = AffineOf(s.Out()).zero_point;
  const double ratio = double{AffineOf(s.In()).scale} / AffineOf(s.Out()).scale;
  const bool fusable = s.Producer() != nullptr && AffineOf(s.In()) == AffineOf(s.Out());
  // An average has no zero points, and a table has its input's.
  const auto could_write = [&](const Operation& op) {
    if (!HasRowsLike(op, s.Out())) return false;
    const bool pools = op.code == ethosu::code::kPool;
    const bool to_zero_point = op.activation.zero_point == zero_point;
    if (pools && op.window.y.taps * op.window.x.taps == 1 && to_zero_point &&
        IsAbout(op.scales[0], ratio)) {
      return true;
    }
    return fusable && (to_zero_point || (LooksUp(op) && BecomesTable(s.Producer())) ||
                       (pools && Suspect::Is(s.Producer(), {"AVERAGE_POOL_2D"})));
  };

  const auto lacks_limits = [&](const Operation& op) {
    return could_write(op) && ExceedsLimits(op, limits);
  };
  return s.Any(lacks_limits) && !ClampsAnywhere(s) && !IsOnCpu(s);
}

// Besides, nothing looks the RELU's values up.
bool ReluAndTableAreLost(const Suspect& s) {
  const int32_t zero_point = AffineOf(s.Out()).zero_point;
  const auto looks_up = [&](const Operation& op) {
    return LooksUp(op) && op.activation.zero_point == zero_point;
  };
  const auto on_cpu = [&](const graph::Operator& op) { return BecomesTable(&op); };
  return SizeOf(s.Out().info.type) == 1 && std::ranges::any_of(s.Consumers(), BecomesTable) &&
         ReluHasNoLimits(s) && !s.Any(looks_up) &&
         std::ranges::none_of(s.plan.model->subgraphs[0].operators, on_cpu);
}

// The Python core looks values up on their way out of an ADD of 0.
bool TableIsLeftOut(const Suspect& s) {
  const int32_t zero_point = AffineOf(s.In()).zero_point;
  return BecomesTable(&s.op) && std::ranges::any_of(s.Consumers(), IsAnyRelu) &&
         s.Any([&](const Operation& op) {
           return op.code == ethosu::code::kElementwise && op.mode == ethosu::kAdd &&
                  !op.operands[1].map && op.operands[1].scalar == 0 && HasRowsLike(op, s.Out()) &&
                  op.activation.zero_point == zero_point && !op.activation.table_extent;
         });
}

// Calls `visit` for each kernel operation, in order within each stream.
void ForEachKernelOf(const Suspect& s, const std::function<void(const Operation&)>& visit) {
  s.Any([&](const Operation& op) { return op.is_kernel() && (visit(op), false); });
}

// Of two tables in a row, the stream looks up fewer values than both need.
bool SecondTableIsLeftOut(const Suspect& s) {
  const std::initializer_list<std::string_view> tables = {"HARD_SWISH", "LOGISTIC", "TANH"};
  if (!s.Is(tables) || !Suspect::Is(s.Producer(), tables)) return false;
  int64_t looked_up = 0;
  ForEachKernelOf(s, [&](const Operation& op) {
    if (LooksUp(op) && HasRowsLike(op, s.Out())) looked_up += op.output.elements();
  });
  return looked_up > 0 && looked_up < 2 * s.Out().info.elements();
}

// The NPU clamps before it looks up.
bool TableInputIsClamped(const Suspect& s) {
  if (!IsAnyRelu(&s.op) || !BecomesTable(s.Producer())) return false;
  const Range limits = s.Limits();
  return s.Any([&](const Operation& op) {
    const Range range = op.activation.range, indices = op.activation.indices;
    return LooksUp(op) && HasRowsLike(op, s.Out()) && range.min == limits.min &&
           range.max == limits.max && (range.min > indices.min || range.max < indices.max);
  });
}

// Averaging pairs of repeated cells puts every second output on an input. Half-pixel centres put
// none there.
bool BilinearIgnoresCentres(const Suspect& s) {
  return s.Is({"RESIZE_BILINEAR"}) && s.op.options.half_pixel_centers &&
         s.Any([&](const Operation& op) {
           return op.code == ethosu::code::kPool && op.upscale == 1 && op.window.x.taps > 1 &&
                  op.window.x.padding == 0 && HasRowsLike(op, s.Out());
         });
}

bool NearestPicksOtherCells(const Suspect& s) {
  if (!s.Is({"RESIZE_NEAREST_NEIGHBOR"}) || s.op.options.half_pixel_centers ||
      s.op.options.align_corners || s.In().info.rank() != 4 || s.Out().info.rank() != 4) {
    return false;
  }
  return s.Any([&](const Operation& op) {
    if (op.code != ethosu::code::kResize || !HasRowsLike(op, s.Out())) return false;
    for (size_t axis = 0; axis < 2; ++axis) {
      const int from = s.In().info.shape[axis + 1], to = s.Out().info.shape[axis + 1];
      if (to != (axis == 0 ? op.height : op.width) || from == 0 || to % from == 0) continue;
      for (int i = 0; i < to; ++i) {
        if (Neighbours(op.resize[axis], op.mode, i, from)[0].position != int64_t{i} * from / to)
          return true;
      }
    }
    return false;
  });
}

// One pass takes in the whole input along one of the axes, and no other pass follows.
bool OneAxisIsSummed(const Suspect& s) {
  if (!s.Is({"SUM"})) return false;
  const TensorInfo& input = s.In().info;
  int64_t read = 0, written = 0;
  ForEachKernelOf(s, [&](const Operation& op) {
    const auto is_one = [](int16_t weight) { return weight == 1; };
    const bool sums = op.code == ethosu::code::kPool
                          ? op.mode == ethosu::kPoolReduceSum
                          : op.code == ethosu::code::kConv && op.weights &&
                                std::ranges::all_of(op.weights->values, is_one);
    if (!sums || op.operands[0].map->type != input.type) return;
    read += op.operands[0].map->elements();
    written += op.output.elements();
  });
  std::set<int64_t> axes;
  for (const int64_t axis : s.Integers(1)) axes.insert(axis < 0 ? axis + input.rank() : axis);
  return axes.size() > 1 && read == input.elements() && written > s.Out().info.elements();
}

bool ConditionLiesAlongChannels(const Suspect& s) {
  const TensorInfo& condition = s.In().info;
  return s.Is({"SELECT"}) && condition.rank() == 1 && condition.shape[0] > 1 &&
         s.Out().info.elements() > condition.elements() && s.Any([&](const Operation& op) {
           const auto is_condition = [&](const ethosu::Operand& operand) {
             return operand.map && operand.map->depth == condition.shape[0] &&
                    operand.map->elements() == condition.elements();
           };
           return op.code == ethosu::code::kElementwise && op.mode == ethosu::kAndNot &&
                  std::ranges::any_of(op.operands, is_condition);
         });
}

// The NPU's true is all ones, so an AND with 1 must come before an output.
bool Masks(const Operation& op) {
  return op.code == ethosu::code::kElementwise && op.mode == ethosu::kAnd;
}

bool TrueIsNotMasked(const Suspect& s) {
  if (s.Out().info.type != ElementType::kBool || s.Out().info.rank() != 0 ||
      s.largest_error() != UINT8_MAX - 1) {
    return false;
  }
  bool unmasked = false;
  ForEachKernelOf(s, [&](const Operation& op) {
    if (op.output.elements() == 1 && (op.compares() || Masks(op))) unmasked = op.compares();
  });
  return unmasked;
}

// The operator is left on the CPU, and the last to write its booleans is no such AND.
bool CpuGetsUnmaskedTrue(const Suspect& s) {
  if (s.Out().info.type != ElementType::kBool) return false;
  const graph::Subgraph& compiled = s.plan.model->subgraphs[0];
  const auto is_unmasked = [&](int tensor) {
    return std::ranges::any_of(s.plan.streams, [&](const auto& entry) {
      const ethosu::Stream& stream = entry.second;
      const auto sources = stream.output_sources.find(tensor);
      return stream.id.first == 0 && sources != stream.output_sources.end() &&
             compiled.tensors[tensor].info.type == ElementType::kBool &&
             std::ranges::any_of(sources->second.operations,
                                 [&](int last) { return !Masks(stream.operations[last]); });
    });
  };
  return std::ranges::any_of(compiled.operators, [&](const graph::Operator& op) {
    return op.name == s.op.name && std::ranges::any_of(op.inputs, is_unmasked);
  });
}

bool HalvesAreWidened(const Suspect& s) {
  return s.Is({"CAST"}) && s.In().info.type == ElementType::kInt32 &&
         s.Out().info.type == ElementType::kInt64 && s.Any([](const Operation& op) {
           return op.is_kernel() && op.operands[0].map &&
                  op.operands[0].map->type == ElementType::kInt16 &&
                  op.output.type == ElementType::kInt32;
         });
}

bool ShapeIsStoredWide(const Suspect& s) {
  const Shape& shape = s.In().info.shape;
  if (!s.Is({"SHAPE"}) || s.Out().info.type != ElementType::kInt32 || shape.size() < 2)
    return false;
  return s.AnyWithConstant(0, [&](const Operation& op, ByteSpan constant) {
    const std::optional<ethosu::FeatureMap>& map = op.operands[0].map;
    return map && map->type == ElementType::kInt32 && map->elements() == std::ssize(shape) &&
           constant.size() >= 8 && LoadAt<int64_t>(constant.data()) == shape[0];
  });
}

}  // namespace

std::span<const SignedFault> RewritingFaults() {
  static const std::vector<SignedFault> kAll = {
      {{"dilations_exchanged", "", "4.0", "A dilation above 2, with another along the other axis",
        "it takes each axis's dilation for the other's"},
       DilationsAreExchanged},
      {{"dilated_stride_folded", "3.6-5.2", "",
        "A first CONV_2D of few channels, with a stride and a dilation along the width",
        "it reads neighbouring columns as channels, as if there were no dilation"},
       DilatedKernelIsFolded},
      {{"uint8_dilation", "3.6-4.4", "4.0-4.4", "A uint8 convolution with a dilation above 2",
        "it fills the kernel's gaps with 0, not with the weights' zero point",
        "Or quantise the model to int8."},
       GapsAreNotZero},
      {{"dilated_weight_order", "3.0", "", "A kernel of 5 taps or more, dilated along one axis",
        "its weights are in the order for a dilation along the other axis"},
       WeightsAreInAnotherOrder},
      {{"dilated_stripes", "3.0-3.2", "", "A dilated convolution with SAME padding, in stripes",
        "its last stripes lack padding at the bottom, and read past the input"},
       StripesLackBottomPadding},
      {{"strided_slice_tiles", "3.0-3.2", "", "An operator with a stride reads a part of a SPLIT",
        "it gives the input the output's size, and reads the rest from address 0"},
       SliceHasOutputsSize},
      {{"legacy_grouped_activation", "4.5-5.2", "", "A grouped convolution",
        "it drops the fused activation"},
       GroupsAreNotClamped},
      {{"padded_average_relu", "3.8-5.2", "", "AVERAGE_POOL_2D with a fused RELU, after a PAD",
        "its lower limit is a stored 0, not the zero point"},
       PaddedAverageHasOtherLimits},
      {{"single_mean_dropped", "3.9-5.2", "", "MEAN of one value, to another zero point",
        "it leaves the MEAN out, and with it the change of quantisation"},
       SingleMeanIsLeftOut},
      {{"table_lost_to_relu", "3.0-5.2", "",
        "RELU or RELU6 after LOGISTIC, TANH, HARD_SWISH or another table",
        "it applies the RELU in place of the table"},
       TableIsLeftOut},
      {{"second_table_dropped", "", "4.1-4.3", "Two of LOGISTIC, TANH and HARD_SWISH in a row",
        "it leaves the second out"},
       SecondTableIsLeftOut},
      {{"relu_before_table", "", "4.3",
        "RELU or RELU6 after LOGISTIC, TANH, HARD_SWISH or another table",
        "it applies the RELU before the table"},
       TableInputIsClamped},
      {{"relu_and_table_lost", "", "4.1-4.3",
        "RELU or RELU6 before LOGISTIC, TANH or another table",
        "it fuses the two, and applies neither"},
       ReluAndTableAreLost},
      {{"relu_dropped", "", "4.0-4.2", "RELU or RELU6 as an operator of its own",
        "it leaves the limits out"},
       ReluHasNoLimits},
      {{"bilinear_centres", "3.0-3.1", "", "RESIZE_BILINEAR with half-pixel centres",
        "it resizes without them"},
       BilinearIgnoresCentres},
      {{"nearest_fractional_ratio", "", "4.0-5.2", "RESIZE_NEAREST_NEIGHBOR by a fraction, on U85",
        "it uses half-pixel centres though the model does not",
        "Export the model with half-pixel centres."},
       NearestPicksOtherCells},
      {{"sum_of_several_axes", "", "4.1-4.2, 5.0-5.2", "SUM over more than one axis",
        "it sums one of them", "Use one SUM for each axis, with keep_dims."},
       OneAxisIsSummed},
      {{"select_rank_1", "", "4.2-5.2", "SELECT with a condition of rank 1, on U85",
        "it applies the condition to the last axis, not the first",
        "Give the condition the shape of the values."},
       ConditionLiesAlongChannels},
      {{"bool_scalar", "", "4.5-5.2", "A boolean output of rank 0, on U85", "it leaves true as 255",
        "Take any value but 0 for true."},
       TrueIsNotMasked},
      {{"bool_to_cpu", "", "4.1-5.2",
        "On U85, an operator that moves or compares booleans stays on the CPU",
        "it hands that operator true as 255"},
       CpuGetsUnmaskedTrue},
      {{"int32_to_int64", "", "5.0-5.2", "CAST from int32 to int64",
        "it widens each half of a value on its own, which is right only for those of an int16"},
       HalvesAreWidened},
      {{"legacy_shape", "4.2-5.2", "", "SHAPE as int32", "it stores the sizes as int64"},
       ShapeIsStoredWide},
  };
  return kAll;
}

}  // namespace bittrue::vela
