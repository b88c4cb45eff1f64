// The operators that sum products.
#include <algorithm>

#include "base/lists.h"
#include "layers/float_layers.h"
#include "sim/description.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// The width of 16x8 sums is the bias's. Without one, an option gives it.
bool HasWideSums(const Op& op, const Products& form) {
  if (op.In(form.input).type != kInt16) return false;
  return op.Has(form.bias) ? op.In(form.bias).type == kInt64 : !op.options().int32_bias;
}

Rule RuleOf(const Op& op, const Products& form) {
  const Rules& rules = op.rules();
  if (op.name() == "FULLY_CONNECTED") {
    const bool per_channel = op.In(form.weights).quantization.channels.size() > 1;
    return per_channel ? rules.fully_connected_per_channel : rules.fully_connected_per_tensor;
  }
  if (op.In(form.input).type != kUint8) return rules.convolution;
  return form.channels_last ? rules.depthwise_uint8 : rules.convolution_uint8;
}

void CheckQuantizedTypes(const Op& op, const Products& form) {
  const ElementType input = op.In(form.input).type;
  const ElementType output = op.Out().type;
  const bool widens = op.name() == "FULLY_CONNECTED" && input == kUint8 && output == kInt16;
  if (!IsNarrow(input) || (output != input && !widens)) op.RefuseTypes();
  op.SupportType(op.In(form.weights), input == kUint8 ? kUint8 : kInt8);
  if (op.Has(form.bias) && !(input == kInt16 && op.In(form.bias).type == kInt64)) {
    op.SupportType(op.In(form.bias), kInt32);
  }
}

bool HasConstantWeights(const Op& op, const Products& form) {
  return op.IsConstant(form.weights) && (!op.Has(form.bias) || op.IsConstant(form.bias));
}

// Empty for null.
Floats FloatsAt(const void* data, int64_t count) {
  const auto* first = static_cast<const float*>(data);
  return data == nullptr ? Floats() : Floats(first, first + count);
}

void FlipTaps(const ConvolutionGeometry& geometry, Floats& weights) {
  for (auto at = weights.begin(); at != weights.end(); at += geometry.depth())
    std::reverse(at, at + geometry.depth());
  for (auto at = weights.begin(); at != weights.end(); at += geometry.group_inputs())
    std::reverse(at, at + geometry.group_inputs());
}

void EmitFloat(Op& op, const Products& form) {
  op.SupportType(op.In(form.weights), kFloat32);
  op.SupportType(op.Out(), kFloat32);
  if (op.Has(form.bias)) op.SupportType(op.In(form.bias), kFloat32);
  FloatConvolution layer{form.layer.geometry, form.layer.geometry.depth(), 1,
                         RealRangeOf(op.options().activation)};
  if (form.channels_last) {
    layer.channel_stride = 1;
    layer.depth_stride = form.layer.geometry.output_channels;
  }
  const auto pack = [layer, flipped = form.flipped, set = op.program().kernels](
                        const void* weight_data, const void* bias_data) {
    const int channels = layer.geometry.output_channels;
    Floats values = FloatsAt(weight_data, channels * layer.geometry.depth());
    if (flipped) FlipTaps(layer.geometry, values);
    return Prepare(layer, std::move(values), FloatsAt(bias_data, channels), set);
  };
  const std::vector ids = {op.InId(form.input), op.InId(form.weights), op.InId(form.bias)};
  if (HasConstantWeights(op, form)) {
    const void* bias = op.Has(form.bias) ? op.Constant(form.bias).data() : nullptr;
    return op.EmitKernel(pack(op.Constant(form.weights).data(), bias), {ids[0]}, {op.OutId()});
  }
  const auto pack_and_run = [pack](const Operands& operands) {
    pack(operands.inputs[1], operands.inputs[2]).run(operands);
  };
  op.EmitKernel({pack_and_run}, ids, {op.OutId()});
}

Products WithStage(const Op& op, Products form, Rule rule) {
  CheckQuantizedTypes(op, form);
  const TensorInfo& weights = op.In(form.weights);
  const Affine input = PerTensor(op.In(form.input));
  form.channels = PerChannel(weights, form.channels_last ? 3 : 0);
  const bool per_tensor = weights.quantization.channels.size() == 1;
  if (!per_tensor && weights.type == kUint8) Refuse("uint8 weights per channel are not supported");
  const bool may_have_zero_point =
      per_tensor && (weights.type == kUint8 || op.name() == "FULLY_CONNECTED");
  const float output_scale = PerTensor(op.Out()).scale;
  std::vector<Multiplier> multipliers;
  multipliers.reserve(form.channels.size());
  for (const Affine& channel : form.channels) {
    if (channel.zero_point != 0 && !may_have_zero_point) {
      Refuse("these weights are supported with the zero point 0 only, found {}",
             channel.zero_point);
    }
    multipliers.push_back(
        ExactMultiplier(DeriveScale(input.scale, channel.scale, output_scale, rule.derivation)));
  }
  if (HasWideSums(op, form) && !IsFloatingPoint(rule.rounding))
    rule.rounding = op.rules().wide_sums;
  // The runtime shifts right by 15 less the exponent, and first adds half of that step.
  if (rule.rounding == Rounding::kQ15 &&
      std::ranges::any_of(multipliers, [](Multiplier one) { return one.exponent >= 15; })) {
    op.Qualify(Basis::kDocumented,
               "the output's scale is so small that the runtime's shift is undefined; the exact "
               "product is clamped");
  }
  form.layer.input_type = op.In(form.input).type;
  form.layer.input_zero_point = input.zero_point;
  form.layer.stage =
      MakeStage(op.Out(), multipliers, rule.rounding, RealRangeOf(op.options().activation));
  return form;
}

Products FormOfConvolution(Op& op) {
  const bool depthwise = op.name() == "DEPTHWISE_CONV_2D";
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
  op.SetShape({window.batches, window.y.output, window.x.output, outputs});
  return {.layer = {{window, inputs, outputs, inputs / group_inputs}}, .channels_last = depthwise};
}

// A convolution with flipped weights, over the input spaced out by the stride.
Products FormOfTransposed(Op& op) {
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
  op.SetShape(output);
  return {.layer = {{window, input[3], weights[0]}}, .input = 2, .bias = 3, .flipped = true};
}

Products FormOfFullyConnected(Op& op) {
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
  return {{MatrixGeometry(rows, depth, outputs)}};
}

void LowerProducts(Op& op) {
  if (IsDynamicRange(op)) return EmitDynamicRange(op, DescribeDynamicRange(op));
  const Products form = DescribeOperands(op);
  if (op.In(form.input).type == kFloat32) return EmitFloat(op, form);
  EmitProducts(op, WithStage(op, form, RuleOf(op, form)));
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
  op.Emit(DenseCopy(SizeOf(op.In(input).type), shape, {0, 0, strides}), {op.InId(input)}, {rows});
  return rows;
}

// `left` is [batches][rows][depth], and `right` [batches][columns][depth]. `pack` makes a kernel
// of one batch of the latter.
void EmitBatches(const Op& op, int64_t batches, const ConvolutionGeometry& geometry, TensorId left,
                 TensorId right, const std::function<Kernel(const void*)>& pack) {
  op.CountMacs(batches * geometry.macs());
  const auto multiply = [=, size = SizeOf(op.In().type)](const Operands& operands) {
    const int64_t rows = geometry.window.output_pixels(), columns = geometry.output_channels;
    for (int64_t batch = 0; batch < batches; ++batch) {
      const size_t step = batch * size;
      RunOnce(pack(operands.Input<uint8_t>(1) + step * columns * geometry.depth()),
              {operands.Input<uint8_t>(0) + step * rows * geometry.depth()},
              {operands.Output<uint8_t>() + step * rows * columns});
    }
  };
  op.EmitKernel({multiply}, {left, right}, {op.OutId()});
}

}  // namespace

void CountProducts(const Op& op, const ConvolutionGeometry& geometry, int64_t times) {
  const int64_t visited = times * geometry.macs();
  const int64_t macs = visited / geometry.window.y.spacing / geometry.window.x.spacing;
  op.CountMacs(macs);
  // A transposed layer also visits the gaps between its inputs.
  op.program().CountWork(static_cast<double>(visited - macs));
}

Products DescribeOperands(Op& op) {
  Products form = op.name() == "FULLY_CONNECTED"  ? FormOfFullyConnected(op)
                  : op.name() == "TRANSPOSE_CONV" ? FormOfTransposed(op)
                                                  : FormOfConvolution(op);
  const ConvolutionGeometry& geometry = form.layer.geometry;
  if (op.Has(form.bias)) {
    Require(op.In(form.bias).elements() == geometry.output_channels,
            "expected a bias for each of {} channels, found {}", geometry.output_channels,
            op.In(form.bias).elements());
  }
  CountProducts(op, geometry);
  return form;
}

std::vector<int16_t> ArrangeWeights(const Products& form, ElementType type, const void* data,
                                    int32_t zero_point) {
  const int64_t channels = form.layer.geometry.output_channels;
  const int64_t taps = form.layer.geometry.taps();
  const int64_t inputs = form.layer.geometry.group_inputs();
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

Products DescribeProducts(Op& op, std::optional<Rule> rule) {
  const Products form = DescribeOperands(op);
  return WithStage(op, form, rule.value_or(RuleOf(op, form)));
}

void EmitProducts(Op& op, const Products& products) {
  const ElementType type = op.In(products.weights).type;
  const int32_t zero_point = products.channels[0].zero_point;
  const bool has_bias = op.Has(products.bias);
  // Each closure here would otherwise copy the scales of all channels.
  const auto shared = std::make_shared<const Products>(products);
  const auto complete = [=, bias_type = has_bias ? op.In(products.bias).type : kInt32](
                            const void* weight_data, const void* bias_data) {
    Convolution whole = shared->layer;
    whole.weights = ArrangeWeights(*shared, type, weight_data, zero_point);
    const int count = whole.geometry.output_channels;
    whole.bias = has_bias ? ReadIntegers(bias_type, bias_data, count) : Integers(count);
    for (int64_t& bias : whole.bias) bias = Range{INT64_MIN / 2, INT64_MAX / 2}.Clamp(bias);
    shared->adapt(whole);
    return whole;
  };
  const std::vector ids = {op.InId(products.input), op.InId(products.weights),
                           op.InId(products.bias)};
  const auto unpack = [=](const Session& session) {
    return complete(session.Read(ids[1]).data(), has_bias ? session.Read(ids[2]).data() : nullptr);
  };
  const auto scale_of = [&](const TensorInfo& tensor) {
    return products.has_scales ? PerTensor(tensor) : Affine();
  };
  const auto derive = [input = scale_of(op.In(products.input)), output = scale_of(op.Out()),
                       shared](Derivation derivation) {
    if (!shared->has_scales) return std::vector<Multiplier>();
    return Mapped(shared->channels, [&](const Affine& channel) {
      return DeriveMultiplier(input.scale, channel.scale, output.scale, derivation);
    });
  };
  op.SetDescriber([=](const Session& session) {
    return LayerDescription{
        unpack(session), {ids[0]}, type, zero_point, derive(Derivation::kFloat)};
  });
  if (HasConstantWeights(op, products) && products.prepare == Products().prepare) {
    op.SetWindow(products.input, [=](const Session& session) {
      using enum Derivation;
      WindowFormula formula{.core = unpack(session)};
      if (shared->has_scales)
        formula.derivations = {derive(kDouble), derive(kFloatProduct), derive(kFloat)};
      return formula;
    });
  }
  const InstructionSet set = op.program().kernels;
  if (HasConstantWeights(op, products)) {
    Convolution whole = complete(op.Constant(products.weights).data(),
                                 has_bias ? op.Constant(products.bias).data() : nullptr);
    op.program().layers.back().weight_digest += WeightDigest(whole.weights);
    return op.EmitKernel(products.prepare(std::move(whole), set), {ids[0]}, {op.OutId()});
  }
  const auto pack_and_run = [complete, set, prepare = products.prepare](const Operands& operands) {
    RunOnce(prepare(complete(operands.inputs[1], operands.inputs[2]), set), {operands.inputs[0]},
            {operands.outputs[0]});
  };
  op.EmitKernel({pack_and_run}, ids, {op.OutId()});
}

void EmitMatrixProducts(const Op& op, int64_t batches, const Convolution& layer, TensorId left,
                        TensorId right, int32_t right_zero_point) {
  const auto pack = [=, set = op.program().kernels](const void* weights) {
    Convolution product = layer;
    product.weights =
        ArrangeWeights({{layer.geometry}}, layer.input_type, weights, right_zero_point);
    return Prepare(std::move(product), set);
  };
  EmitBatches(op, batches, layer.geometry, left, right, pack);
}

void LowerBatchMatMul(Op& op, Rule rule) {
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
  const ConvolutionGeometry geometry = MatrixGeometry(rows, depth, columns);
  const InstructionSet set = op.program().kernels;
  if (type == kFloat32) {
    return EmitBatches(op, batches, geometry, left, right, [=](const void* weights) {
      return Prepare({geometry, depth}, FloatsAt(weights, int64_t{columns} * depth), {}, set);
    });
  }
  const Affine x = PerTensor(op.In(0));
  const Affine w = PerTensor(op.In(1));
  if (type == kInt16 && w.zero_point != 0) Refuse("int16 is supported with the zero point 0 only");
  Convolution layer{geometry, type, x.zero_point, {}, Integers(columns)};
  layer.stage = MakeStage(
      op.Out(), {DeriveMultiplier(x.scale, w.scale, PerTensor(op.Out()).scale, rule.derivation)},
      type == kInt16 ? op.rules().wide_sums : rule.rounding);
  EmitMatrixProducts(op, batches, layer, left, right, w.zero_point);
}

OperatorTable ConvolutionOperators() {
  return {
      {"BATCH_MATMUL", [](Op& op) { LowerBatchMatMul(op, op.rules().batch_matmul); }},
      {"CONV_2D", LowerProducts},
      {"DEPTHWISE_CONV_2D", LowerProducts},
      {"FULLY_CONNECTED", LowerProducts},
      {"TRANSPOSE_CONV", LowerProducts},
  };
}

}  // namespace bittrue::graph
