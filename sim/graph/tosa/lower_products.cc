// The operators that sum products.
#include <algorithm>

#include "base/limits.h"
#include "layers/movement.h"
#include "sim/description.h"
#include "sim/graph/reference.h"
#include "sim/graph/tosa/scaling.h"

namespace bittrue::tosa {
namespace {

using enum ElementType;

// Of preparing a kernel, however small.
constexpr int64_t kPackingWork = 64 * limits::kStepWork;

// An operator as the shared core computes it, without its weights, bias and stage.
struct ProductForm {
  graph::Products products;
  ElementType weight_type = kInt8;
  int32_t weight_zero_point = 0;
  int64_t bias_count = 0;  // None, one for all channels, or one each.
  ElementType sum_type = kInt32;
  int matrices = 1;  // Each has its own weights, and its own part of the input and the output.
  // What brings the input or the weights into the core's order first, if anything.
  std::optional<Preamble> of_input, of_weights;

  const ConvolutionGeometry& geometry() const { return products.layer.geometry; }
  Range sums() const {
    return sum_type == kInt32 ? RangeOf(kInt32)
                              : Range{-(int64_t{1} << 47), (int64_t{1} << 47) - 1};
  }
};

// The zero points are inputs `zero_points` and the next. They are read first, since GCC 12 destroys
// a nested aggregate twice if a later initialiser throws.
ProductForm FormOfOperands(const Op& op, int zero_points, ElementType weight_type) {
  const ElementType type = op.In().type;
  op.SupportType(op.In(1), weight_type);
  const int32_t of_input = ZeroPointOf(op, zero_points, type);
  const int32_t of_weights = ZeroPointOf(op, zero_points + 1, weight_type);
  return {.products = {.layer = {.input_type = type, .input_zero_point = of_input}},
          .weight_type = weight_type,
          .weight_zero_point = of_weights,
          .sum_type = type == kInt8 ? kInt32 : kInt64};
}

void DescribeTransposed(const Op& op, ConvolutionGeometry& geometry) {
  const Attributes& given = AttributesOf(op);
  Require(given.pad.size() == 4 && given.stride.size() == 2,
          "expected the padding and stride of 2 axes");
  // A convolution with flipped weights, over the input spaced out by the stride.
  const auto along = [&](size_t axis) {
    const int input = op.In().shape[1 + axis], taps = op.In(1).shape[1 + axis];
    const int stride = given.stride[axis], most = limits::kWindowStep;
    const int before = given.pad[2 * axis], after = given.pad[2 * axis + 1];
    Require(
        stride >= 1 && std::max({stride, taps, before, after}) <= most &&
            std::min(before, after) > -taps,
        "expected a stride from 1, a padding above {}, and nothing above {}; found {}, {} and {}",
        -taps, most, stride, before, after);
    const int output = CheckedShape({int64_t{input - 1} * stride + before + after + taps})[0];
    return WindowAxis{input, output, taps, 1, 1, taps - 1 + before, stride};
  };
  geometry.window.y = along(0);
  geometry.window.x = along(1);
}

// Each output plane becomes an image, whose channels are those of all the planes under its taps.
void DescribeVolume(Op& op, ProductForm& form) {
  const Shape &input = op.In().shape, &weights = op.In(1).shape;
  const WindowAxis depth = WindowAlong(op, 0, 3, weights[1], true);
  const Window window{1, WindowAlong(op, 1, 3, weights[2], true),
                      WindowAlong(op, 2, 3, weights[3], true)};
  Declare(op, form.sum_type,
          {input[0], depth.output, window.y.output, window.x.output, weights[0]});
  const int pixels = input[2] * input[3], channels = input[4];
  const Shape stacked = CheckedShape({input[0], depth.output, pixels, depth.taps, channels});
  limits::kOperators.Check(int64_t{depth.output} * depth.taps, "the number of its planes' taps");
  const std::vector<int64_t> from = Strides({input[0], input[1], pixels, channels}),
                             to = Strides(stacked);
  Rearrangement stacking{
      SizeOf(op.In().type), {}, ElementCount(stacked), Bytes(SizeOf(op.In().type))};
  StoreInteger(op.In().type, stacking.fill.data(), 0, form.products.layer.input_zero_point);
  for (int plane = 0; plane < depth.output; ++plane) {
    for (int tap = 0; tap < depth.taps; ++tap) {
      const int source = depth.Source(plane, tap);
      if (source < 0) continue;
      stacking.Add({input[0], pixels, channels}, {0, source * from[1], {from[0], from[2], 1}},
                   {0, plane * to[1] + tap * to[3], {to[0], to[2], 1}});
    }
  }
  const size_t bytes = stacking.fill_count * stacking.element_size;
  form.of_input = {ReferenceKernel(std::move(stacking)), bytes};
  const std::vector<int64_t> strides = Strides(weights);
  form.of_weights = {
      ReferenceKernel(DenseCopy(1, {weights[0], weights[2] * weights[3], weights[1], channels},
                                {0, 0, {strides[0], strides[3], strides[1], 1}})),
      op.In(1).bytes()};
  form.products.layer.geometry = {window, depth.taps * channels, weights[0]};
  form.products.layer.geometry.window.batches = input[0] * depth.output;
}

ProductForm DescribeConvolution(Op& op) {
  op.RequireInputCount(5, 5);
  op.SupportTypes({kInt8, kInt16});
  const bool is_volume = op.name() == "tosa::CONV3D",
             depthwise = op.name() == "tosa::DEPTHWISE_CONV2D";
  op.RequireRank(0, is_volume ? 5 : 4);
  op.RequireRank(1, is_volume ? 5 : 4);
  const TensorInfo& input = op.In();
  const Shape& weights = op.In(1).shape;
  ProductForm form = FormOfOperands(op, 3, kInt8);
  form.products.channels_last = depthwise;
  form.products.flipped = op.name() == "tosa::TRANSPOSE_CONV2D";
  form.bias_count = op.In(2).elements();
  op.SupportType(op.In(2), form.sum_type);
  const int bits = input.type == kInt8 ? 32 : 48;
  Require(AttributesOf(op).sum_bits == bits, "expected the accumulator type int{}", bits);
  const int inputs = input.shape.back(), outputs = depthwise ? weights[2] * weights[3] : weights[0];
  Require(inputs == (depthwise ? weights[2] : weights.back()),
          "weights of {} do not fit an input of {} channels", ToString(weights), inputs);
  Require(form.bias_count == 1 || form.bias_count == outputs,
          "expected one bias, or one for each of {} channels, found {}", outputs, form.bias_count);
  if (is_volume) {
    DescribeVolume(op, form);
    return form;
  }
  ConvolutionGeometry& geometry = form.products.layer.geometry;
  geometry = {{input.shape[0]}, inputs, outputs, depthwise ? inputs : 1};
  Window& window = geometry.window;
  if (form.products.flipped) {
    DescribeTransposed(op, geometry);
  } else {
    window.y = WindowAlong(op, 0, 2, weights[depthwise ? 0 : 1], true);
    window.x = WindowAlong(op, 1, 2, weights[depthwise ? 1 : 2], true);
  }
  Declare(op, form.sum_type, {window.batches, window.y.output, window.x.output, outputs});
  return form;
}

ProductForm DescribeMatMul(Op& op) {
  op.RequireInputCount(4, 4);
  op.SupportTypes({kInt8, kInt16});
  op.RequireRank(0, 3);
  op.RequireRank(1, 3);
  const ElementType type = op.In().type;
  const Shape &a = op.In(0).shape, &b = op.In(1).shape;
  Require(a[0] == b[0] && a[2] == b[1], "matrices of {} and {} do not multiply", ToString(a),
          ToString(b));
  ProductForm form = FormOfOperands(op, 2, type);
  form.products.layer.geometry = MatrixGeometry(a[1], a[2], b[2]);
  form.matrices = a[0];
  form.of_weights = {ReferenceKernel(DenseCopy(SizeOf(type), {b[2], b[1]}, {0, 0, {1, b[2]}})),
                     op.In(1).bytes() / b[0]};
  Declare(op, form.sum_type, {a[0], a[1], b[2]});
  return form;
}

ProductForm DescribeForm(Op& op) {
  return op.name() == "tosa::MATMUL" ? DescribeMatMul(op) : DescribeConvolution(op);
}

// Only a value that is no int48 is clamped, and it stays far outside the accumulator.
Integers BiasOf(const ProductForm& form, const void* data) {
  Integers bias = graph::ReadIntegers(form.sum_type, data, form.bias_count);
  for (int64_t& value : bias) value = Range{INT64_MIN / 2, INT64_MAX / 2}.Clamp(value);
  bias.resize(form.geometry().output_channels, bias.empty() ? 0 : bias[0]);
  return bias;
}

// Of one matrix.
Convolution CoreOf(const ProductForm& form, const void* weights, const void* bias) {
  Bytes ordered(form.of_weights ? form.of_weights->output_bytes : 0);
  if (form.of_weights) RunOnce(form.of_weights->kernel, {weights}, {ordered.data()});
  Convolution core = form.products.layer;
  core.weights = ArrangeWeights(form.products, form.weight_type,
                                form.of_weights ? ordered.data() : weights, form.weight_zero_point);
  core.bias = BiasOf(form, bias);
  return core;
}

// How far the products of each channel can add up, at any point on the way.
Integers ReachOfProducts(const ProductForm& form, const std::optional<Convolution>& known) {
  const Convolution& layer = form.products.layer;
  const int64_t depth = layer.geometry.depth();
  Integers reach(layer.geometry.output_channels,
                 depth * LargestMagnitude(form.weight_type, form.weight_zero_point));
  for (int64_t channel = 0; channel < std::ssize(reach); ++channel) {
    if (known)
      reach[channel] = SumOfMagnitudes(std::span(known->weights).subspan(channel * depth, depth));
    reach[channel] *= LargestMagnitude(layer.input_type, layer.input_zero_point);
    if (reach[channel] > form.sums().max)
      Refuse("a sum of {} products that could leave its accumulator is not supported", depth);
  }
  return reach;
}

class ProductLowering {
 public:
  explicit ProductLowering(Op& op) : op_(op), form_(DescribeForm(op)) {
    const bool has_bias = form_.bias_count > 0, knows_bias = !has_bias || op.IsConstant(2);
    const void* stored_bias = has_bias && knows_bias ? op.Constant(2).data() : nullptr;
    if (form_.matrices == 1 && op.IsConstant(1) && knows_bias)
      core_ = CoreOf(form_, op.Constant(1).data(), stored_bias);
    const Integers reach = ReachOfProducts(form_, core_);
    if (!knows_bias) return;
    const Integers bias = BiasOf(form_, stored_bias);
    for (size_t channel = 0; channel < reach.size(); ++channel)
      sums_.push_back({bias[channel] - reach[channel], bias[channel] + reach[channel]});
  }

  // Whether no sum can leave the accumulator, or the values that the RESCALE takes.
  bool IsSafe(const CheckedRescale* rescale) const {
    for (size_t channel = 0; channel < sums_.size(); ++channel) {
      const Range sums = sums_[channel];
      if (!form_.sums().Contains(sums.min) || !form_.sums().Contains(sums.max) ||
          (rescale != nullptr && !rescale->IsDefined(sums, channel)))
        return false;
    }
    return !sums_.empty();
  }

  void EmitSums() {
    if (IsSafe(nullptr) && form_.sum_type == kInt32) return Emit(op_, OutputStage::Sums());
    const OutputStage exact{.type = kInt64, .rounding = Rounding::kSingle};
    if (IsSafe(nullptr)) return Emit(op_, exact);
    const TensorId wide = op_.Temporary(kInt64, op_.Out().shape);
    Emit(op_, exact, wide);
    op_.SetDescriber({});
    const auto narrow = [count = op_.Out().elements(), range = form_.sums(),
                         type = form_.sum_type](const Operands& operands) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t sum = operands.Input<int64_t>()[i];
        if (!range.Contains(sum))
          RefuseUnpredictable(
              fmt::format("element {} would be {}, which leaves the accumulator", i, sum));
        StoreInteger(type, operands.outputs[0], i, sum);
      }
    };
    op_.EmitKernel({narrow}, {wide}, {op_.OutId()});
  }

  // To the output of `whole`, unless another is given.
  void Emit(const Op& whole, const OutputStage& stage, TensorId output = kNoTensor) {
    if (output == kNoTensor) output = whole.OutId();
    form_.products.layer.stage = stage;
    graph::CountProducts(whole, form_.geometry(), form_.matrices);
    const std::vector ids = {op_.InId(0), op_.InId(1),
                             form_.bias_count > 0 ? op_.InId(2) : kNoTensor};
    const InstructionSet set = whole.program().kernels;
    if (form_.matrices == 1 && !form_.of_input) AddFormulas(whole, ids);
    if (core_) {
      whole.program().layers.back().weight_digest += WeightDigest(core_->weights);
      core_->stage = stage;
      return whole.EmitKernel(KernelOf(form_, std::move(*core_), set), {ids[0]}, {output});
    }
    const size_t input_bytes = op_.In().bytes() / form_.matrices;
    const size_t weight_bytes = op_.In(1).bytes() / form_.matrices;
    const size_t output_bytes = whole.program().info(output).bytes() / form_.matrices;
    whole.program().CountWork(static_cast<double>(form_.matrices * kPackingWork +
                                                  op_.In(1).elements() * limits::kElementWork));
    const auto pack_and_run = [=, form = form_](const Operands& operands) {
      for (int64_t matrix = 0; matrix < form.matrices; ++matrix) {
        const uint8_t* weights = operands.Input<uint8_t>(1) + matrix * weight_bytes;
        RunOnce(KernelOf(form, CoreOf(form, weights, operands.inputs[2]), set),
                {operands.Input<uint8_t>() + matrix * input_bytes},
                {operands.Output<uint8_t>() + matrix * output_bytes});
      }
    };
    whole.EmitKernel({pack_and_run}, ids, {output});
  }

 private:
  static Kernel KernelOf(const ProductForm& form, Convolution core, InstructionSet set) {
    Kernel kernel = Prepare(std::move(core), set);
    return form.of_input ? WithPreambles({*form.of_input}, std::move(kernel)) : kernel;
  }

  void AddFormulas(const Op& whole, const std::vector<TensorId>& ids) const {
    const auto unpack = [form = form_, ids](const Session& session) {
      const void* bias = ids[2] == kNoTensor ? nullptr : session.Read(ids[2]).data();
      return CoreOf(form, session.Read(ids[1]).data(), bias);
    };
    whole.SetDescriber([=, type = form_.weight_type,
                        zero_point = form_.weight_zero_point](const Session& session) {
      return LayerDescription{unpack(session), {ids[0]}, type, zero_point};
    });
    if (!core_) return;
    // The file has the multipliers themselves, so a compiler has no other way to derive them.
    op_.SetWindow(0, [=, own = form_.products.layer.stage.multipliers](const Session& session) {
      return WindowFormula{.core = unpack(session), .derivations = {own}};
    });
  }

  Op& op_;
  ProductForm form_;
  std::optional<Convolution> core_;  // If it is the same in every frame.
  std::vector<Range> sums_;          // For each channel; empty if the bias is no constant.
};

void LowerSums(Op& op) { ProductLowering(op).EmitSums(); }

}  // namespace

bool EmitScaledProducts(Op& whole, Op& products, const CheckedRescale& rescale) {
  if (!ProductOperators().contains(products.name().substr(kPrefix.size()))) return false;
  ProductLowering lowering(products);
  if (!lowering.IsSafe(&rescale)) return false;
  lowering.Emit(whole, rescale.stage);
  return true;
}

OperatorTable ProductOperators() {
  return {
      {"CONV2D", LowerSums}, {"CONV3D", LowerSums},           {"DEPTHWISE_CONV2D", LowerSums},
      {"MATMUL", LowerSums}, {"TRANSPOSE_CONV2D", LowerSums},
  };
}

}  // namespace bittrue::tosa
