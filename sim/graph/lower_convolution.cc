// The operators that sum products.
#include <algorithm>

#include "layers/movement.h"
#include "sim/arithmetics/c7x.h"
#include "sim/arithmetics/optimized.h"
#include "sim/arithmetics/xnnpack.h"
#include "sim/description.h"
#include "sim/graph/geometry.h"
#include "sim/graph/lower_float.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"
#include "sim/graph/scales.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// How an operator's tensors map onto a Convolution.
struct Form {
  ConvolutionGeometry geometry;
  int input = 0, weights = 1, bias = 2;  // Positions among the operator's inputs.
  bool channels_last = false;            // The weights' output channel is their last axis.
  bool flipped = false;                  // Taps are stored in the opposite order.
};

std::vector<int16_t> ArrangeWeights(const Form& form, ElementType type, const void* data,
                                    int32_t zero_point) {
  const int64_t channels = form.geometry.output_channels;
  const int64_t taps = form.geometry.taps();
  const int64_t inputs = form.geometry.group_inputs();
  std::vector<int16_t> weights(channels * taps * inputs);
  VisitNarrowType(type, [&]<class T>(T) {
    int16_t* to = weights.data();
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t stored_tap = form.flipped ? taps - 1 - tap : tap;
        const T* from = static_cast<const T*>(data) +
                        (form.channels_last ? stored_tap * channels + channel
                                            : (channel * taps + stored_tap) * inputs);
        for (int64_t i = 0; i < inputs; ++i) *to++ = static_cast<int16_t>(from[i] - zero_point);
      }
    }
  });
  return weights;
}

// The reference kernels take the width of 16x8 sums from an option and ignore the bias's type.
bool HasWideSums(const Op& op, const Form& form) {
  if (op.In(form.input).type != kInt16) return false;
  if (form.flipped && op.profile().transposed_bias_is_int64) {
    if (op.Has(form.bias) && op.In(form.bias).type != kInt64)
      Refuse("TFLite Micro misreads a bias that is not int64");
    return true;
  }
  const bool wide_by_option = !op.options().int32_bias;
  if (!op.Has(form.bias)) return wide_by_option;
  const bool wide = op.In(form.bias).type == kInt64;
  if (wide != wide_by_option) {
    op.Qualify(Basis::kAssumed,
               "the bias's type disagrees with quantized_bias_type, so TensorFlow's reference "
               "kernels misread it. This result follows the bias's type, as TFLite Micro does");
  }
  return wide;
}

void CheckQuantizedTypes(const Op& op, const Form& form) {
  const ElementType input = op.In(form.input).type;
  const ElementType output = op.Out().type;
  const bool widens = op.stored().name == "FULLY_CONNECTED" && input == kUint8 && output == kInt16;
  if (!IsNarrow(input) || (output != input && !widens)) op.RefuseTypes();
  op.SupportType(op.In(form.weights), input == kUint8 ? kUint8 : kInt8);
  if (op.Has(form.bias) && !(input == kInt16 && op.In(form.bias).type == kInt64)) {
    op.SupportType(op.In(form.bias), kInt32);
  }
}

void EmitFloat(Op& op, const Form& form) {
  op.SupportType(op.In(form.weights), kFloat32);
  op.SupportType(op.Out(), kFloat32);
  if (op.Has(form.bias)) op.SupportType(op.In(form.bias), kFloat32);
  FloatConvolution layer{form.geometry, form.geometry.depth(), 1,
                         RealRangeOf(op.options().activation)};
  if (form.channels_last) {
    layer.channel_stride = 1;
    layer.depth_stride = form.geometry.output_channels;
  }
  EmitFloatConvolution(op, layer, form.flipped, op.InId(form.input), op.InId(form.weights),
                       op.InId(form.bias));
}

void EmitQuantized(Op& op, const Form& form, Rule rule, bool weights_may_have_zero_point) {
  CheckQuantizedTypes(op, form);
  const TensorInfo& weights = op.In(form.weights);
  const Affine input = PerTensor(op.In(form.input));
  const std::vector<Affine> channels = PerChannel(weights, form.channels_last ? 3 : 0);
  const bool per_tensor = weights.quantization.channels.size() == 1;
  if (!per_tensor && weights.type == kUint8) Refuse("uint8 weights per channel are not supported");
  const float output_scale = PerTensor(op.Out()).scale;
  std::vector<Multiplier> multipliers;
  for (const Affine& channel : channels) {
    if (channel.zero_point != 0 && !(per_tensor && weights_may_have_zero_point)) {
      Refuse("these weights are supported with the zero point 0 only, found {}",
             channel.zero_point);
    }
    multipliers.push_back(
        ExactMultiplier(DeriveScale(input.scale, channel.scale, output_scale, rule.derivation)));
  }
  if (HasWideSums(op, form) && !IsFloatingPoint(rule.rounding))
    rule.rounding = op.profile().wide_sums;

  Convolution layer{form.geometry, op.In(form.input).type, input.zero_point};
  layer.stage =
      MakeStage(op.Out(), multipliers, rule.rounding, RealRangeOf(op.options().activation));
  if (op.Uses(Kernels::kXnnpack)) xnnpack::AdaptConvolution(op, layer);
  if (op.Uses(Kernels::kOptimized)) optimized::AdaptConvolution(op, layer);
  const auto prepare = [set = op.program().kernels, optimized = op.Uses(Kernels::kOptimized),
                        transposed = form.flipped](Convolution whole) {
    return optimized && transposed ? optimized::PrepareTransposed(std::move(whole), set)
                                   : Prepare(std::move(whole), set);
  };
  const auto adapt = op.profile().on_c7x ? c7x::ConvolutionAdapter(op, channels) : nullptr;
  const bool has_bias = op.Has(form.bias);
  const auto complete = [=, type = weights.type, zero_point = channels[0].zero_point,
                         bias_type = has_bias ? op.In(form.bias).type : kInt32](
                            const void* weight_data, const void* bias_data) {
    Convolution whole = layer;
    whole.weights = ArrangeWeights(form, type, weight_data, zero_point);
    const int count = form.geometry.output_channels;
    whole.bias = has_bias ? ReadIntegers(bias_type, bias_data, count) : Integers(count);
    for (int64_t& bias : whole.bias) bias = Range{INT64_MIN / 2, INT64_MAX / 2}.Clamp(bias);
    if (adapt) adapt(whole);
    return whole;
  };
  op.SetDescriber([=, type = weights.type, output = PerTensor(op.Out()),
                   ids = std::array{op.InId(form.input), op.InId(form.weights),
                                    op.InId(form.bias)}](const Session& session) {
    LayerDescription description{
        complete(session.Read(ids[1]).data(), has_bias ? session.Read(ids[2]).data() : nullptr),
        {ids[0]},
        type,
        channels[0].zero_point};
    for (const Affine& channel : channels) {
      description.float_multipliers.push_back(
          DeriveMultiplier(input.scale, channel.scale, output.scale, Derivation::kFloat));
    }
    return description;
  });
  if (op.IsConstant(form.weights) && (!has_bias || op.IsConstant(form.bias))) {
    Convolution whole = complete(op.Constant(form.weights).data(),
                                 has_bias ? op.Constant(form.bias).data() : nullptr);
    op.program().layers.back().weight_digest += WeightDigest(whole.weights);
    op.EmitKernel(prepare(std::move(whole)), {op.InId(form.input)}, {op.OutId()});
    return;
  }
  const auto pack_and_run = [complete, prepare](const Operands& operands) {
    RunOnce(prepare(complete(operands.inputs[1], operands.inputs[2])), {operands.inputs[0]},
            {operands.outputs[0]});
  };
  op.EmitKernel({pack_and_run}, {op.InId(form.input), op.InId(form.weights), op.InId(form.bias)},
                {op.OutId()});
}

void EmitForm(Op& op, const Form& form, Rule rule, bool weights_may_have_zero_point) {
  if (op.Has(form.bias)) {
    Require(op.In(form.bias).elements() == form.geometry.output_channels,
            "expected a bias for each of {} channels, found {}", form.geometry.output_channels,
            op.In(form.bias).elements());
  }
  const int64_t macs =
      form.geometry.macs() / form.geometry.window.y.spacing / form.geometry.window.x.spacing;
  op.CountMacs(macs);
  // A transposed layer also visits the gaps between its inputs.
  op.program().CountWork(static_cast<double>(form.geometry.macs() - macs));
  if (op.In(form.input).type == kFloat32) return EmitFloat(op, form);
  EmitQuantized(op, form, rule, weights_may_have_zero_point);
}

void EmitSpatial(Op& op, const Form& form) {
  op.SetShape(OutputShape(form.geometry.window, form.geometry.output_channels));
  const bool is_unsigned = op.In(form.input).type == kUint8;
  const Profile& profile = op.profile();
  const Rule unsigned_rule =
      form.channels_last ? profile.depthwise_uint8 : profile.convolution_uint8;
  EmitForm(op, form, is_unsigned ? unsigned_rule : profile.convolution, is_unsigned);
}

void LowerConvolution(Op& op, bool depthwise) {
  op.RequireInputCount(2, 3);
  op.RequireRank(0, 4);
  op.RequireRank(1, 4);
  const Shape& weights = op.In(1).shape;
  const int inputs = op.In().shape[3];
  const int outputs = weights[depthwise ? 3 : 0];
  const int group_inputs = weights[depthwise ? 0 : 3];
  Require(inputs % group_inputs == 0 && outputs % (inputs / group_inputs) == 0 &&
              (!depthwise || group_inputs == 1),
          "weights of {} do not fit an input of {} channels", ToString(weights), inputs);
  const Window window = MakeWindow(op.In().shape, {weights[1], weights[2]}, op.options());
  EmitSpatial(op, {.geometry = {window, inputs, outputs, inputs / group_inputs},
                   .channels_last = depthwise});
}

// A convolution with flipped weights, over the input spaced out by the stride.
void LowerTransposeConvolution(Op& op) {
  op.RequireInputCount(3, 4);
  op.RequireRank(1, 4);
  op.RequireRank(2, 4);
  const Shape& weights = op.In(1).shape;
  const Shape& input = op.In(2).shape;
  const Shape output =
      CheckedShape(op.Known(0, Integers(op.Out().shape.begin(), op.Out().shape.end())));
  Require(output.size() == 4 && output[0] == input[0] && output[3] == weights[0] &&
              weights[3] == input[3],
          "an input of {} and weights of {} cannot give an output of {}", ToString(input),
          ToString(weights), ToString(output));
  const Window forward = MakeWindow(output, {weights[1], weights[2]}, op.options());
  const auto reverse = [](const WindowAxis& axis, int cells) {
    return WindowAxis{cells,      axis.input, axis.taps, 1, 1, axis.taps - 1 - axis.padding,
                      axis.stride};
  };
  const Window window{input[0], reverse(forward.y, input[1]), reverse(forward.x, input[2])};
  EmitSpatial(op,
              {.geometry = {window, input[3], weights[0]}, .input = 2, .bias = 3, .flipped = true});
}

void LowerFullyConnected(Op& op) {
  op.RequireInputCount(2, 3);
  op.RequireRank(1, 2);
  if (op.options().shuffled_weights) Refuse("shuffled weights are not supported");
  const TensorInfo& input = op.In();
  const int outputs = op.In(1).shape[0];
  const int depth = op.In(1).shape[1];
  const bool keep_dims = op.options().keep_dims;
  Require(
      keep_dims ? input.rank() > 0 && input.shape.back() == depth : input.elements() % depth == 0,
      "expected an input with rows of {} values, found {}", depth, ToString(input.shape));
  const auto rows = static_cast<int>(input.elements() / depth);
  Shape shape = keep_dims ? input.shape : Shape{rows, depth};
  shape.back() = outputs;
  op.SetShape(shape);
  const bool per_channel = op.In(1).quantization.channels.size() > 1;
  EmitForm(op, {MatrixGeometry(rows, depth, outputs)},
           per_channel ? op.profile().fully_connected_per_channel
                       : op.profile().fully_connected_per_tensor,
           true);
}

// An operand as [batches...][rows][depth], broadcast and transposed as needed.
TensorId AsRows(Op& op, int input, const Shape& batches, bool transpose) {
  const Shape& stored = op.In(input).shape;
  Shape shape = batches;
  shape.insert(shape.end(), stored.end() - 2, stored.end());
  if (shape == stored && !transpose) return op.InId(input);
  std::vector<int64_t> strides = BroadcastStrides(stored, shape);
  if (transpose) {
    std::swap(shape.back(), shape[batches.size()]);
    std::swap(strides.back(), strides[batches.size()]);
  }
  const TensorId rows = op.Temporary(op.In(input).type, shape);
  Rearrangement copy{SizeOf(op.In(input).type)};
  copy.Add(shape, {0, 0, strides}, {0, 0, Strides(shape)});
  op.Emit(copy, {op.InId(input)}, {rows});
  return rows;
}

void LowerBatchMatMul(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportTypes({kInt8, kInt16, kFloat32});
  op.SupportSameType(op.In(1));
  op.SupportSameType(op.Out());
  const Shape& a = op.In(0).shape;
  const Shape& b = op.In(1).shape;
  Require(a.size() >= 2 && b.size() >= 2, "expected two matrices, found {} and {}", ToString(a),
          ToString(b));
  Shape shape = BroadcastShapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  const TensorId left = AsRows(op, 0, shape, op.options().transpose_left);
  const TensorId right = AsRows(op, 1, shape, !op.options().transpose_right);
  const Shape& left_shape = op.program().info(left).shape;
  const Shape& right_shape = op.program().info(right).shape;
  const int rows = left_shape[shape.size()];
  const int columns = right_shape[shape.size()];
  const int depth = left_shape.back();
  Require(depth == right_shape.back(), "matrices of {} and {} do not multiply", ToString(a),
          ToString(b));
  const int64_t batches = ElementCount(shape);
  shape.insert(shape.end(), {rows, columns});
  op.SetShape(shape);

  const ElementType type = op.In().type;
  if (type == kFloat32)
    return EmitFloatMatrixProducts(op, batches, MatrixGeometry(rows, depth, columns), left, right);
  const Affine x = PerTensor(op.In(0));
  const Affine w = PerTensor(op.In(1));
  if (type == kInt16 && w.zero_point != 0) Refuse("int16 is supported with the zero point 0 only");
  const Rule rule = op.profile().batch_matmul;
  Convolution layer{
      MatrixGeometry(rows, depth, columns), type, x.zero_point, {}, Integers(columns)};
  layer.stage = MakeStage(
      op.Out(), {DeriveMultiplier(x.scale, w.scale, PerTensor(op.Out()).scale, rule.derivation)},
      type == kInt16 ? op.profile().wide_sums : rule.rounding);
  op.CountMacs(batches * layer.geometry.macs());
  const auto multiply = [=, set = op.program().kernels](const Operands& operands) {
    for (int64_t batch = 0; batch < batches; ++batch) {
      const size_t step = batch * SizeOf(type);
      Convolution product = layer;
      product.weights =
          ArrangeWeights({layer.geometry}, type,
                         operands.Input<uint8_t>(1) + step * columns * depth, w.zero_point);
      RunOnce(Prepare(std::move(product), set), {operands.Input<uint8_t>(0) + step * rows * depth},
              {operands.Output<uint8_t>() + step * rows * columns});
    }
  };
  op.EmitKernel({multiply}, {left, right}, {op.OutId()});
}

}  // namespace

OperatorTable ConvolutionOperators() {
  return {
      {"BATCH_MATMUL", LowerBatchMatMul},
      {"CONV_2D", [](Op& op) { LowerConvolution(op, false); }},
      {"DEPTHWISE_CONV_2D", [](Op& op) { LowerConvolution(op, true); }},
      {"FULLY_CONNECTED", LowerFullyConnected},
      {"TRANSPOSE_CONV", LowerTransposeConvolution},
  };
}

}  // namespace bittrue::graph
