// The operators that sum products, on float32 and on integers.
#include "base/lists.h"
#include "layers/checked.h"
#include "layers/float_layers.h"
#include "layers/transposition.h"
#include "sim/description.h"
#include "sim/graph/onnx/channels_last.h"
#include "sim/graph/onnx/windows.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

// The values of each of the node's inputs, or null.
using OperandData = std::vector<const void*>;
using Packer = std::function<Kernel(const OperandData&)>;

// What the forms on float32 and on integers share.
struct ProductForm {
  ConvolutionGeometry geometry;
  int weights = 1;  // Their position among the inputs.
  // Walks them by group, output of the group, tap row, tap column and input of the group.
  View stored;
  Shape output;
  bool is_image = false;
  TensorId input = kNoTensor;  // As the core takes it.
  // For a stack of products, the numbers of each one's left and right matrix.
  std::optional<Walk> matrices;

  // In the core's order, or else with the output channels last.
  template <class T>
  std::vector<T> Arranged(const void* data, bool outputs_last = false) const {
    Shape extents = {geometry.groups, geometry.group_outputs(), geometry.window.y.taps,
                     geometry.window.x.taps, geometry.group_inputs()};
    View from = stored;
    if (outputs_last) {
      std::rotate(extents.begin(), extents.begin() + 2, extents.end());
      std::rotate(from.strides.begin(), from.strides.begin() + 2, from.strides.end());
    }
    std::vector<T> values(ElementCount(extents));
    RunOnce(ReferenceKernel(DenseCopy(sizeof(T), extents, from)), {data}, {values.data()});
    return values;
  }
};

ProductForm FormOfConvolution(Node& node, int weights, bool transposed = false) {
  node.SupportFilled(weights, 3);
  const Shape& sizes = node.In(weights).shape;
  const Integers taps(sizes.begin() + 2, sizes.end());
  const PaddedWindow padded = transposed ? TransposedWindowOf(node, taps) : WindowOf(node, taps);
  const int64_t groups = node.Integer("group", 1), inputs = node.In().shape[1];
  Require(
      groups > 0 && sizes[0] % groups == 0 && inputs == (transposed ? sizes[0] : sizes[1] * groups),
      "weights of {} in {} groups do not fit an input of {} channels", ToString(sizes), groups,
      inputs);
  const auto outputs = static_cast<int>(transposed ? sizes[1] * groups : sizes[0]);
  ProductForm form{
      .geometry = {padded.window, static_cast<int>(inputs), outputs, static_cast<int>(groups)},
      .weights = weights,
      .output = padded.OutputShape(node.In().rank(), outputs),
      .is_image = true,
      .input = ChannelsLast(node)};
  const int64_t row = padded.window.x.taps, plane = form.geometry.taps(), filter = sizes[1] * plane,
                group = sizes[0] / groups * filter;
  form.stored = transposed ? View{0, plane - 1, {group, plane, -row, -1, filter}}
                           : View{0, 0, {group, filter, row, 1, plane}};
  return form;
}

// As NumPy's matmul. Only matrices can be transposed.
ProductForm FormOfMatrices(Node& node, int weights, bool turn_left = false,
                           bool turn_right = false) {
  node.SupportFilled(0, 1);
  node.SupportFilled(weights, 1);
  Shape left = node.In().shape, right = node.In(weights).shape;
  ProductForm form{.weights = weights, .input = node.InId(0)};
  if (turn_left) {
    form.input = node.Step(Transposition{1, left[0], left[1], SizeOf(node.In().type)}, {form.input},
                           node.In().type, left);
    std::swap(left[0], left[1]);
  }
  if (turn_right) std::swap(right[0], right[1]);
  const bool has_rows = left.size() > 1, has_columns = right.size() > 1;
  if (!has_rows) left.insert(left.begin(), 1);
  if (!has_columns) right.push_back(1);
  const int rows = left.end()[-2], depth = left.back(), columns = right.back();
  Require(depth == right.end()[-2], "matrices of {} and {} do not multiply",
          ToString(node.In().shape), ToString(node.In(weights).shape));
  left.resize(left.size() - 2);
  right.resize(right.size() - 2);
  form.output = BroadcastShapes(left, right);
  if (ElementCount(right) > 1) form.matrices = Walk::Broadcast({left, right}, form.output);
  form.geometry = MatrixGeometry(static_cast<int>(form.matrices ? rows : rows * ElementCount(left)),
                                 depth, columns);
  form.stored.strides = {0, turn_right ? depth : 1, 0, 0, turn_right ? 1 : columns};
  if (has_rows) form.output.push_back(rows);
  if (has_columns) form.output.push_back(columns);
  return form;
}

ProductForm FormOfGemm(Node& node, int weights) {
  node.RequireRank(0, 2);
  node.RequireRank(weights, 2);
  return FormOfMatrices(node, weights, node.Flag("transA"), node.Flag("transB"));
}

// Null unless all inputs but the first are constants, and one product serves.
std::optional<OperandData> ConstantsOf(const Node& node, const ProductForm& form) {
  OperandData data(node.input_count());
  for (int k = 1; k < node.input_count(); ++k) {
    if (node.Has(k) && !node.IsConstant(k)) return std::nullopt;
    if (node.Has(k)) data[k] = node.Constant(k).data();
  }
  return form.matrices ? std::nullopt : std::optional(data);
}

// Packs the weights in every frame.
Kernel PackingKernel(const Node& node, const ProductForm& form, ElementType type, Packer pack) {
  const ConvolutionGeometry& geometry = form.geometry;
  const int64_t rows = geometry.window.output_pixels(), columns = geometry.output_channels;
  const size_t left = rows * geometry.depth() * SizeOf(node.In().type),
               right = columns * geometry.depth() * SizeOf(node.In(form.weights).type),
               result = rows * columns * SizeOf(type);
  return {[=, pack = std::move(pack)](const Operands& operands) {
    OperandData data(operands.inputs.begin(), operands.inputs.end());
    form.matrices.value_or(Walk({}, {})).ForEach([&](int64_t index, const Walk::Offsets& at) {
      data[form.weights] = operands.Input<uint8_t>(form.weights) + at[1] * right;
      RunOnce(pack(data), {operands.Input<uint8_t>() + at[0] * left},
              {operands.Output<uint8_t>() + index * result});
    });
  }};
}

// A kernel and its inputs.
struct Product {
  Kernel kernel;
  std::vector<TensorId> inputs;
};

// Output 0 must be defined.
Product PrepareProduct(Node& node, const ProductForm& form, ElementType type, const Packer& pack) {
  graph::CountProducts(node, form.geometry, form.matrices ? form.matrices->elements() : 1);
  if (const std::optional<OperandData> data = ConstantsOf(node, form))
    return {pack(*data), {form.input}};
  Product product{PackingKernel(node, form, type, pack), node.InIds()};
  product.inputs[0] = form.input;
  return product;
}

void FinishProduct(Node& node, const ProductForm& form, Product product) {
  if (form.is_image)
    return FinishChannelsLast(node, std::move(product.kernel), std::move(product.inputs));
  node.EmitKernel(std::move(product.kernel), std::move(product.inputs), {node.OutId()});
}

// Each run of a row gets a scale of its own, from its largest magnitude.
TensorId RoundedInRuns(Node& node, const ProductForm& form, int64_t length) {
  const auto round = [length, depth = form.geometry.depth(),
                      count = node.In().elements()](const Operands& operands) {
    for (int64_t first = 0; first < count;) {
      const std::span run(operands.Input<float>() + first, std::min(length, depth - first % depth));
      float largest = 0;
      for (const float value : run) largest = std::max(largest, std::abs(value));
      const float gain = largest == 0 ? 0 : INT8_MAX / largest;
      for (const float value : run)
        operands.Output<float>()[first++] = std::nearbyint(value * gain) * (largest / INT8_MAX);
    }
  };
  const TensorId rounded = node.Temporary(kFloat32, node.In().shape);
  node.EmitKernel({round}, {form.input}, {rounded});
  return rounded;
}

void NoteCancellationOfProducts(const Node& node, const ProductForm& form) {
  const auto depth = static_cast<double>(form.geometry.depth());
  if (!node.IsConstant(1))
    return node.NoteCancellation([depth, id = node.InId(1)](const Session& session) {
      return depth * PeakOf(session, id) / 2;
    });
  const std::vector<float> values = node.Floats(1);
  double mean = 0, finest = INFINITY;
  for (const float weight : values) {
    mean += std::isfinite(weight) ? std::abs(weight) : 0;
    if (weight != 0) finest = std::min<double>(finest, std::abs(weight));
  }
  mean /= static_cast<double>(values.size());
  // Such a product adds 128 steps to each weight, and takes them off the sum.
  if (node.options().onnx->rounded_run > 0 && mean > 0) mean = 4 * mean + 128 * finest;
  node.NoteCancellation([gain = depth * mean](const Session&) { return gain; });
}

Product FloatProduct(Node& node, ProductForm form, bool has_bias) {
  node.SupportTypes({kFloat32});
  if (const int length = node.options().onnx->rounded_run)
    form.input = RoundedInRuns(node, form, length);
  node.SupportSameType(node.In(1));
  const int outputs = form.geometry.output_channels;
  if (has_bias) {
    node.SupportSameType(node.In(2));
    Require(node.In(2).elements() == outputs, "expected a bias for each of {} channels, found {}",
            outputs, node.In(2).elements());
  }
  node.Define(kFloat32, form.output);
  node.NoteInexact(FloatError::kSum, form.geometry.depth());
  NoteCancellationOfProducts(node, form);
  return PrepareProduct(
      node, form, kFloat32, [=, set = node.program().kernels](const OperandData& data) {
        const auto* bias = has_bias ? static_cast<const float*>(data[2]) : nullptr;
        return Prepare(FloatConvolution{form.geometry, 1, outputs},
                       form.Arranged<float>(data[1], true),
                       has_bias ? Floats(bias, bias + outputs) : Floats(), set);
      });
}

void LowerFloatProduct(Node& node, const ProductForm& form) {
  FinishProduct(node, form, FloatProduct(node, form, form.is_image && node.Has(2)));
}

void LowerGemm(Node& node) {
  using enum PlainBinary::Kind;
  const ProductForm form = FormOfGemm(node, 1);
  const Product product = FloatProduct(node, form, false);
  const auto times = [&](TensorId id, float factor) {
    const Shape& shape = node.program().info(id).shape;
    return factor == 1 ? id : node.Combined(kMultiply, id, shape, node.FloatConstant({factor}), {});
  };
  TensorId result = node.Temporary(kFloat32, form.output);
  node.EmitKernel(product.kernel, product.inputs, {result});
  result = times(result, node.Real("alpha", 1));
  if (const float beta = node.Real("beta", 1); node.Has(2) && beta != 0) {
    node.SupportSameType(node.In(2));
    result = node.Combined(kAdd, result, form.output, times(node.InId(2), beta), node.In(2).shape);
  }
  node.FinishWithCopy(result);
}

// Positions among the inputs, which need not have them.
struct IntegerOperands {
  int input_zero_point, weight_zero_points, bias;
};

// Output 0 must be defined.
Product IntegerProduct(Node& node, const ProductForm& form, IntegerOperands at,
                       const OutputStage& stage) {
  node.SupportTypes({kInt8, kUint8});
  const ElementType input_type = node.In().type, weight_type = node.In(form.weights).type;
  if (weight_type != kUint8) node.SupportType(node.In(form.weights), kInt8);
  const int outputs = form.geometry.output_channels;
  // Gives its value for a channel.
  const auto list_at = [&](int input, ElementType type, int most) {
    const int64_t count = node.Has(input) ? node.In(input).elements() : 0;
    if (node.Has(input)) {
      node.SupportType(node.In(input), type);
      if (count != 1 && (count != most || node.In(input).shape.back() != most))
        Refuse("input {} is supported with one value or {}, found {}", input, most,
               ToString(node.In(input).shape));
    }
    return [=](const OperandData& data, int channel) {
      return count == 0 ? 0 : LoadInteger(type, data[input], channel % count);
    };
  };
  const auto input_zero_point = list_at(at.input_zero_point, input_type, 1),
             weight_zero_point = list_at(at.weight_zero_points, weight_type, outputs),
             bias = list_at(at.bias, kInt32, outputs);
  const auto unpack = [=](const OperandData& data) {
    const Bytes stored = form.Arranged<uint8_t>(data[form.weights]);
    Convolution layer{form.geometry,
                      input_type,
                      static_cast<int32_t>(input_zero_point(data, 0)),
                      std::vector<int16_t>(stored.size()),
                      {},
                      stage};
    const int64_t depth = form.geometry.depth();
    const int sign = weight_type == kInt8 ? 0x80 : 0;
    for (int channel = 0; channel < outputs; ++channel) {
      const int64_t zero_point = weight_zero_point(data, channel) + sign;
      for (int64_t i = channel * depth; i < (channel + 1) * depth; ++i)
        layer.weights[i] = static_cast<int16_t>((stored[i] ^ sign) - zero_point);
      layer.bias.push_back(bias(data, channel));
    }
    return layer;
  };
  const InstructionSet set = node.program().kernels;
  const std::optional<OperandData> constants = ConstantsOf(node, form);
  if (!constants) {
    return PrepareProduct(node, form, stage.type,
                          [=](const OperandData& data) { return Prepare(unpack(data), set); });
  }
  if (form.is_image || form.input == node.InId(0)) {
    node.SetDescriber([=, id = node.InId(0), data = *constants](const Session&) {
      return LayerDescription{.arithmetic = unpack(data),
                              .inputs = {id},
                              .weight_type = weight_type,
                              .weight_zero_point = static_cast<int32_t>(weight_zero_point(data, 0)),
                              .planar = form.is_image};
    });
  }
  return PrepareProduct(node, form, stage.type, [&](const OperandData& data) {
    Convolution layer = unpack(data);
    node.program().layers.back().weight_digest += WeightDigest(layer.weights);
    // The runtime's sums would wrap.
    if (LargestSum(layer) > INT32_MAX) node.NoteInexact({INFINITY, INFINITY});
    return Prepare(std::move(layer), set);
  });
}

// In all these operators, inputs 1 and 4 are the scales of the data and of the weights.
std::vector<float> ScalesOfSums(Node& node, const ProductForm& form, int axis, float alpha = 1) {
  const float input = alpha * node.Scale(1, node.InId(0)).scale;
  const std::vector<Affine> weights = node.Scales(4, node.InId(3), axis);
  Require(weights.size() == 1 || std::ssize(weights) == form.geometry.output_channels,
          "expected a scale for the weights, or one for each output channel");
  return Mapped(weights, [&](const Affine& channel) { return input * channel.scale; });
}

// With a bias that is broadcast in any way.
TensorId BiasedSums(Node& node, const ProductForm& form, int bias) {
  const Product product =
      IntegerProduct(node, form, {2, 5, node.input_count()}, OutputStage::Sums());
  node.SetDescriber(nullptr);
  const TensorId sums = node.Temporary(kInt32, form.output);
  node.EmitKernel(product.kernel, product.inputs, {sums});
  if (!node.Has(bias)) return sums;
  return node.Combined(PlainBinary::Kind::kAdd, sums, form.output, node.InId(bias),
                       node.In(bias).shape);
}

void FinishInFloat(Node& node, const ProductForm& form, const std::vector<float>& scales,
                   int bias) {
  node.Define(kFloat32, form.output);
  const auto count = static_cast<int>(node.Out().elements()),
             period = static_cast<int>(scales.size());
  const TensorId reals = node.Step(Cast{kInt32, kFloat32, count}, {BiasedSums(node, form, bias)},
                                   kFloat32, form.output);
  node.FinishWithCopy(node.Combined(PlainBinary::Kind::kMultiply, reals, {count / period, period},
                                    node.FloatConstant(scales), {period}));
}

// `output` is the position of the output's scale. Without one, a product of matrices gives float32.
void FinishQuantized(Node& node, const ProductForm& form, const std::vector<float>& scales,
                     int output, int bias) {
  if (!form.is_image && !node.Has(output)) return FinishInFloat(node, form, scales, bias);
  node.Define(node.In(output + 1).type, form.output);
  if (node.Out().type != kUint8) node.SupportType(node.Out(), kInt8);
  const Affine affine = node.Scale(output, node.OutId());
  const OutputStage stage = graph::MakeStage(
      node.Out(),
      Mapped(scales, [&](float scale) { return ExactMultiplier(scale / affine.scale); }),
      Rounding::kFloat32);
  if (form.is_image || !node.Has(bias) || node.In(bias).rank() < 2 || node.In(bias).shape[0] == 1)
    return FinishProduct(node, form, IntegerProduct(node, form, {2, 5, bias}, stage));
  node.Finish(CheckedRescale{kInt32, 0, node.Out().elements(), stage, {RangeOf(kInt32)}},
              {BiasedSums(node, form, bias)});
}

void LowerQuantizedConvolution(Node& node) {
  if (node.Flag("channels_last")) Refuse("channels_last is not supported");
  const ProductForm form = FormOfConvolution(node, 3);
  FinishQuantized(node, form, ScalesOfSums(node, form, 0), 6, 8);
}

void LowerQuantizedMatMul(Node& node) {
  node.RequireInputCount(5, 8);
  const ProductForm form = FormOfMatrices(node, 3);
  FinishQuantized(node, form, ScalesOfSums(node, form, -1), 6, 8);
}

void LowerQuantizedGemm(Node& node) {
  const ProductForm form = FormOfGemm(node, 3);
  FinishQuantized(node, form,
                  ScalesOfSums(node, form, node.Flag("transB") ? 0 : 1, node.Real("alpha", 1)), 7,
                  6);
}

void LowerIntegerProduct(Node& node, const ProductForm& form) {
  node.RequireInputCount(2, 4);
  node.Define(kInt32, form.output);
  FinishProduct(node, form, IntegerProduct(node, form, {2, 3, 4}, OutputStage::Sums()));
}

}  // namespace

Lowerings ProductLowerings() {
  return {
      {"Conv", [](Node& node) { LowerFloatProduct(node, FormOfConvolution(node, 1)); }},
      {"ConvInteger", [](Node& node) { LowerIntegerProduct(node, FormOfConvolution(node, 1)); }},
      {"ConvTranspose",
       [](Node& node) { LowerFloatProduct(node, FormOfConvolution(node, 1, true)); }},
      {"Gemm", LowerGemm},
      {"MatMul", [](Node& node) { LowerFloatProduct(node, FormOfMatrices(node, 1)); }},
      {"MatMulInteger", [](Node& node) { LowerIntegerProduct(node, FormOfMatrices(node, 1)); }},
      {"QLinearConv", LowerQuantizedConvolution},
      {"QLinearMatMul", LowerQuantizedMatMul},
      {"com.microsoft.QGemm", LowerQuantizedGemm},
  };
}

}  // namespace bittrue::onnx
