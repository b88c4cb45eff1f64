// The int8 kernels of the Cortex-M backend. Their multipliers and shifts are stored, and their
// scales are not. An "offset" is added to a value, so that of an input is minus its zero point.
#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "sim/graph/executorch/call.h"

namespace bittrue::graph::executorch {
namespace {

using enum ElementType;

constexpr Range kByte{INT8_MIN, INT8_MAX}, kByteOffset{-INT8_MAX, -INT8_MIN};
// The exporter folds a constant that it adds into a zero point. Differences must still fit 16 bits.
constexpr Range kFactorZeroPoint{-(1 << 14), 1 << 14};

// A subtraction is a sum with a negative one.
Multiplier StoredMultiplier(int64_t fraction, int64_t shift) {
  Require(fraction >= -INT32_MAX && fraction <= INT32_MAX && shift >= -31 && shift <= 30,
          "expected a multiplier of 31 bits and a shift from -31 to 30, found {} and {}", fraction,
          shift);
  return {static_cast<int32_t>(fraction), static_cast<int>(shift)};
}

Multiplier MultiplierAt(const Call& call, int k) {
  return StoredMultiplier(call.Integer(k), call.Integer(k + 1));
}

Range ClampAt(const Call& call, int lower, int upper) {
  const int32_t lowest = call.Integer(lower, kByte);
  return {lowest, call.Integer(upper, {lowest, INT8_MAX})};
}

OutputStage ByteStage(const Op& op, std::vector<Multiplier> multipliers, int32_t zero_point,
                      Range range = kByte) {
  op.SupportTypes({kInt8});
  op.SupportSameType(op.Out());
  return {kInt8, std::move(multipliers), op.rules().rounding, zero_point, range};
}

// Some kernels name their layout, and the others take it from the order of axes.
Shape ImageShape(const Op& op, const Tensor& tensor) {
  const Shape sizes = LogicalShape(tensor);
  Require(sizes.size() == 4 && tensor.info.elements() > 0, "expected an image of 4 axes, found {}",
          ToString(sizes));
  const bool is_named = op.name().ends_with("_nhwc");
  Require(is_named ? LiesAs(tensor) : LiesAs(tensor, {0, 2, 3, 1}),
          "its kernel takes only images that lie channels-last");
  return is_named ? sizes : Shape{sizes[0], sizes[2], sizes[3], sizes[1]};
}

Integers ConstantWords(const Op& op, int position, int64_t count) {
  op.SupportType(op.In(position), kInt32);
  Require(op.In(position).elements() == count, "expected {} values in input {}, found {}", count,
          position, op.In(position).elements());
  return ReadIntegers(kInt32, op.Constant(position).data(), count);
}

void EmitWeighted(Op& op, Products form, int32_t weight_zero_point = 0) {
  const ConvolutionGeometry& geometry = form.layer.geometry;
  op.SupportType(op.In(form.weights), kInt8);
  if (op.Has(form.bias)) ConstantWords(op, form.bias, geometry.output_channels);
  op.SetShape(op.Out().shape);
  CountProducts(op, geometry);
  form.channels = {{.zero_point = weight_zero_point}};
  form.has_scales = false;
  EmitProducts(op, form);
}

void LowerConvolution(Op& op) {
  const bool depthwise = op.name().find("depthwise") != std::string::npos;
  const bool transposed = op.name().find("transpose") != std::string::npos;
  const Call call(op, depthwise    ? "TTT?IIIiiiTTii"
                      : transposed ? "TTT?IIIIiiTTii"
                                   : "TTT?IIIiiTTii");
  const int offsets = call.count() - 6;
  const Shape in = ImageShape(op, call.Stored(0)), out = ImageShape(op, StoredOutput(op));
  // The kernel reads the sizes of the weights, and then their bytes.
  const Shape weights = LogicalShape(call.Stored(1));
  const int group_inputs = depthwise ? 1 : weights.size() == 4 ? weights[3] : 0;
  Require(weights.size() == 4 && call.In(1).elements() > 0 && in[0] == out[0] &&
              weights[depthwise ? 3 : 0] == out[3] && (!depthwise || weights[0] == 1) &&
              in[3] % group_inputs == 0 && out[3] % (in[3] / group_inputs) == 0,
          "an input of {} and weights of {} cannot give an output of {}", ToString(in),
          ToString(weights), ToString(out));
  if (transposed && group_inputs != in[3]) Refuse("groups of channels are not supported");
  const std::array strides = call.Pair(3, 1), padding = call.Pair(4, 0),
                   dilation = call.Pair(transposed ? 6 : 5, 1);
  if (transposed && dilation != std::array{1, 1}) Refuse("a dilation is not supported");
  const auto axis = [&](size_t i) -> WindowAxis {
    const int taps = weights[i + 1];
    Require(taps <= limits::kWindowStep && (!transposed || padding[i] < taps),
            "a window of {} with a padding of {} is out of range", taps, padding[i]);
    if (transposed) return {in[i + 1], out[i + 1], taps, 1, 1, taps - 1 - padding[i], strides[i]};
    const WindowAxis window{in[i + 1], out[i + 1], taps, strides[i], dilation[i], padding[i]};
    Require(window.Span(window.output) <= int64_t{window.input} + padding[i] + window.Span(1),
            "its window cannot give {} positions from {} cells", window.output, window.input);
    return window;
  };
  const Integers fractions = ConstantWords(op, call.Position(offsets + 2), out[3]);
  const Integers shifts = ConstantWords(op, call.Position(offsets + 3), out[3]);
  std::vector<Multiplier> multipliers(out[3]);
  for (int c = 0; c < out[3]; ++c) multipliers[c] = StoredMultiplier(fractions[c], shifts[c]);
  Convolution layer{{{in[0], axis(0), axis(1)}, in[3], out[3], in[3] / group_inputs},
                    kInt8,
                    -call.Integer(offsets, kByteOffset)};
  layer.stage = ByteStage(op, multipliers, call.Integer(offsets + 1, kByte),
                          ClampAt(call, offsets + 4, offsets + 5));
  EmitWeighted(op, {layer, 0, 1, call.Position(2), depthwise, transposed});
}

// A build for Helium has sums in place of the bias, which include what the input's offset adds.
void LowerLinear(Op& op) {
  const Call call(op, "TTT?T?iiiIIii");
  SupportContiguous(op);
  const Shape weights = LogicalShape(call.Stored(1));
  Shape shape = LogicalShape(call.Stored(0));
  Require(weights.size() == 2 && call.In(1).elements() > 0 && op.In().elements() > 0 &&
              !shape.empty() && shape.back() == weights[1],
          "weights of {} do not fit an input of {}", ToString(weights), ToString(shape));
  shape.back() = weights[0];
  Require(LogicalShape(StoredOutput(op)) == shape, "expected an output of {}", ToString(shape));
  if (call.List(7).size() != 1 || call.List(8).size() != 1)
    Refuse("it is supported with one multiplier only");
  Products form{
      {MatrixGeometry(static_cast<int>(op.In().elements() / weights[1]), weights[1], weights[0]),
       kInt8, -call.Integer(4, kByteOffset)}};
  form.layer.stage = ByteStage(op, {StoredMultiplier(call.List(7)[0], call.List(8)[0])},
                               call.Integer(6, kByte), ClampAt(call, 10, 9));
  form.bias = call.Position(call.Has(3) ? 3 : 2);
  if (call.Has(3)) {
    form.adapt = [](Convolution& layer) {
      for (int c = 0; c < layer.geometry.output_channels; ++c)
        layer.bias[c] += layer.input_zero_point * WeightSum(layer, c);
    };
  }
  EmitWeighted(op, form, -call.Integer(5, kByteOffset));
}

void LowerMatrixProducts(Op& op) {
  const Call call(op, "TiTiiii");
  SupportContiguous(op);
  op.SupportSameType(op.In(1));
  const Shape left = LogicalShape(call.Stored(0)), right = LogicalShape(call.Stored(2));
  Require(left.size() == 3 && right.size() == 3 && left[0] == right[0] && left[2] == right[2] &&
              op.In().elements() > 0 && op.In(1).elements() > 0,
          "matrices of {} and {} do not multiply", ToString(left), ToString(right));
  SetLogicalShape(op, {left[0], left[1], right[1]});
  Convolution layer{MatrixGeometry(left[1], left[2], right[1]),
                    kInt8,
                    -call.Integer(1, kByteOffset),
                    {},
                    Integers(right[1])};
  layer.stage = ByteStage(op, {MultiplierAt(call, 5)}, call.Integer(4, kByte));
  EmitMatrixProducts(op, left[0], layer, op.InId(0), op.InId(1), -call.Integer(3, kByteOffset));
}

void LowerQuantizedAdd(Op& op) {
  constexpr int kFractionBits = 20;
  const Call call(op, "TiiiTiiiiii|TiiiTiiiiiiii");
  QuantizedBinary layer{QuantizedBinary::Kind::kAdd, kInt8, BroadcastLogically(op)};
  for (const int side : {0, 1}) {
    layer.operands[side] = {call.Integer(4 * side + 1, kByte), kFractionBits,
                            MultiplierAt(call, 4 * side + 2), op.rules().rounding};
  }
  layer.stage = ByteStage(op, {MultiplierAt(call, 9)}, call.Integer(8, kByte),
                          call.Has(11) ? ClampAt(call, 11, 12) : kByte);
  op.Emit(layer);
}

void LowerQuantizedMultiply(Op& op) {
  const Call call(op, "TiTiiii");
  QuantizedBinary layer{QuantizedBinary::Kind::kMultiply, kInt8, BroadcastLogically(op)};
  for (const int side : {0, 1})
    layer.operands[side].zero_point = call.Integer(2 * side + 1, kFactorZeroPoint);
  layer.stage = ByteStage(op, {MultiplierAt(call, 5)}, call.Integer(4, kByte));
  op.Emit(layer);
}

// In float32, with ties away from zero. A divisor of zero gives zero.
void LowerQuantizedDivide(Op& op) {
  const Call call(op, "TiTiir");
  op.SupportTypes({kInt8, kInt16});
  const Range range = RangeOf(op.In().type);
  Require(std::abs(call.Real(5)) < 1e30, "expected a finite scale, found {}", call.Real(5));
  op.Emit(IntegerPairMap{
      op.In().type, BroadcastLogically(op),
      [range, left = call.Integer(1, range), right = call.Integer(3, range),
       zero_point = call.Integer(4, range),
       scale = static_cast<float>(call.Real(5))](int64_t a, int64_t b) {
        const float ratio =
            b == right ? 0 : static_cast<float>(a - left) / static_cast<float>(b - right);
        return TruncateSaturating(double{std::round(ratio * scale)} + zero_point, range);
      }});
}

void LowerTable(Op& op) {
  const Call call(op, "TT");
  op.SupportTypes({kInt8});
  op.SupportSameType(op.In(1));
  op.SupportSameType(op.Out());
  Require(op.In(1).elements() == 256, "expected a table of 256 values, found {}",
          op.In(1).elements());
  KeepLayout(op);
  const ByteSpan table = op.Constant(1);
  op.Emit(TableOf(op, [&](int32_t x) { return static_cast<int8_t>(table[x - INT8_MIN]); }),
          {op.InId(0)}, {op.OutId()});
}

void LowerByteSoftmax(Op& op) {
  const Call call(op, "Tiiiiii");
  op.SupportTypes({kInt8});
  op.SupportSameType(op.Out());
  SupportContiguous(op);
  KeepLayout(op);
  const int rank = op.In().rank();
  Require(NormalizeAxis(call.Integer(1), rank) == rank - 1 && call.Integer(3) == INT8_MIN &&
              op.In().elements() > 0,
          "its kernel takes only the last axis, and an output with the zero point -128");
  const int length = LogicalShape(call.Stored(0)).back();
  const Multiplier to_argument{call.Integer(4, {0, INT32_MAX}), call.Integer(5, {0, 30})};
  // Any farther distance would overflow when it is shifted.
  const Range distances{-(int64_t{INT32_MAX} >> to_argument.exponent), 0};
  Softmax8 layer = MakeSoftmax8(to_argument, -call.Integer(6, distances));
  layer.rows = {op.In().elements() / length, length};
  op.Emit(layer);
}

void LowerExtremeOfTwo(Op& op, PlainBinary::Kind kind) {
  const Call call(op, "TT");
  op.SupportTypes({kInt8});
  op.SupportSameType(op.In(1));
  op.SupportSameType(op.Out());
  // The kernel takes every operand for contiguous.
  const std::vector<Shape> sizes = {LogicalShape(call.Stored(0)), LogicalShape(call.Stored(1))};
  const Shape whole = BroadcastShapes(sizes[0], sizes[1]);
  SetLogicalShape(op, whole);
  op.Emit(PlainBinary{kind, kInt8, Walk::Broadcast(sizes, whole)});
  const Tensor& output = StoredOutput(op);
  const auto is_read_rightly = [&](int k) {
    return call.In(k).elements() == 1 || (LiesAs(call.Stored(k)) && LiesAs(output)) ||
           (sizes[k] == whole && LiesAs(call.Stored(k), output.axis_order));
  };
  if (!is_read_rightly(0) || !is_read_rightly(1))
    op.NoteDefect("its kernel ignores the orders of its operands' axes, which differ");
}

}  // namespace

// Neither kind rescales, whatever its further arguments say.
Pooling DescribeBytePool(Op& op, Pooling::Kind kind) {
  const bool is_maximum = kind == Pooling::Kind::kMaximum;
  const Call call(op, is_maximum ? "TIIIIiiiii" : "TIIIiiii|TIIIiii");
  op.SupportTypes({kInt8});
  op.SupportSameType(op.Out());
  if (is_maximum && call.Pair(4, 1, {1, 1}) != std::array{1, 1})
    Refuse("a dilation is not supported");
  const bool rounds_up = is_maximum ? call.Integer(5) != 0 : call.Has(7) && call.Integer(4) != 0;
  const Shape in = ImageShape(op, call.Stored(0)), out = ImageShape(op, StoredOutput(op));
  Require(in[0] == out[0] && in[3] == out[3], "an input of {} cannot give an output of {}",
          ToString(in), ToString(out));
  op.SetShape(op.Out().shape);
  Pooling layer =
      DescribePool(op, call, {in[0], in[3], {in[1], in[2]}, {out[1], out[2]}}, kind, rounds_up);
  layer.range = is_maximum ? ClampAt(call, 8, 9) : kByte;
  return layer;
}

OperatorTable CortexMOperators() {
  OperatorTable table = {
      {"cortex_m::maximum", [](Op& op) { LowerExtremeOfTwo(op, PlainBinary::Kind::kMaximum); }},
      {"cortex_m::minimum", [](Op& op) { LowerExtremeOfTwo(op, PlainBinary::Kind::kMinimum); }},
      {"cortex_m::quantized_activation", LowerTable},
      {"cortex_m::quantized_add", LowerQuantizedAdd},
      {"cortex_m::quantized_batch_matmul", LowerMatrixProducts},
      {"cortex_m::quantized_div", LowerQuantizedDivide},
      {"cortex_m::quantized_linear", LowerLinear},
      {"cortex_m::quantized_mul", LowerQuantizedMultiply},
      {"cortex_m::softmax", LowerByteSoftmax},
  };
  const OperatorTable on_images = {
      {"avg_pool2d", [](Op& op) { op.Emit(DescribeBytePool(op, Pooling::Kind::kAverage)); }},
      {"conv2d", LowerConvolution},
      {"depthwise_conv2d", LowerConvolution},
      {"max_pool2d", [](Op& op) { op.Emit(DescribeBytePool(op, Pooling::Kind::kMaximum)); }},
      {"transpose_conv2d", LowerConvolution},
  };
  for (const auto& [name, lower] : on_images)
    table["cortex_m::quantized_" + name] = table["cortex_m::quantized_" + name + "_nhwc"] = lower;
  return table;
}

}  // namespace bittrue::graph::executorch
