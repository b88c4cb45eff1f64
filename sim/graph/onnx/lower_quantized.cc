// ONNX Runtime's integer kernels that sum no products. All their arithmetic is in float32, and ties
// go to even.
#include <cfloat>
#include <numeric>

#include "base/limits.h"
#include "sim/graph/onnx/joining.h"
#include "sim/graph/onnx/rows.h"
#include "sim/graph/onnx/windows.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

// An operand as the kernel sees it. A zero point's rounding depends on whether it has been shifted.
struct ByteOperand {
  ElementType type;
  int shift;  // From a stored value to the kernel's.
  float scale;
  int zero_point;

  int Seen(int byte) const { return (type == kInt8 ? static_cast<int8_t>(byte) : byte) + shift; }
  Affine stored() const { return {scale, zero_point - shift}; }
  // x86 converts whatever an int32 cannot hold to its lowest value.
  uint8_t Rounded(float value) const {
    constexpr float kNoFraction = 0x1.8p23F;
    const auto lowest = static_cast<float>(type == kInt8 ? INT8_MIN + shift : 0);
    value = std::abs(value) < 0x1p31F ? std::clamp(value, lowest, lowest + UINT8_MAX) : lowest;
    return static_cast<uint8_t>(std::bit_cast<int32_t>(value + kNoFraction) - shift);
  }
};

ByteOperand OperandOf(Node& node, TensorId id, int scale) {
  const ElementType type = node.program().info(id).type;
  if (type != kInt8 && type != kUint8) node.RefuseTypes();
  const int shift = node.options().onnx->as_unsigned && type == kInt8 ? 128 : 0;
  const Affine affine = node.Scale(scale, id);
  return {type, shift, affine.scale, affine.zero_point + shift};
}

// Its scale and zero point follow it.
ByteOperand InputAt(Node& node, int input) {
  return OperandOf(node, node.InValue(input).id, input + 1);
}

// `like` is the input whose type it has if no zero point says.
ByteOperand DefineOutput(Node& node, const Shape& shape, int scale, int like = 0) {
  node.Define(node.In(node.Has(scale + 1) ? scale + 1 : like).type, shape);
  return OperandOf(node, node.OutId(), scale);
}

FloatConversion Conversion(FloatConversion::Kind kind, ElementType type, Affine affine,
                           int64_t count) {
  return {kind, type, count, {affine}, count};
}

// Dequantises, applies the function, and quantises.
TableLookup TableBetween(const ByteOperand& from, const ByteOperand& to, int64_t count,
                         const std::function<float(float)>& function = std::identity()) {
  const Kernel quantize =
      ReferenceKernel(Conversion(FloatConversion::Kind::kQuantizeToEven, to.type, to.stored(), 1));
  return Tabulate(from.type, to.type, std::max<int64_t>(count, 1), [&](int32_t value) {
    const float real = function(static_cast<float>(value - from.stored().zero_point) * from.scale);
    uint8_t result = 0;
    RunOnce(quantize, {&real}, {&result});
    return LoadInteger(to.type, &result, 0);
  });
}

void LowerByTable(Node& node, const std::function<float(float)>& function) {
  const ByteOperand from = InputAt(node, 0), to = DefineOutput(node, node.In().shape, 3);
  EitherOrder(node, {0}).Finish(TableBetween(from, to, node.In().elements(), function));
}

// The runtime's own: a half plus a ratio of polynomials, with every step of both fused.
float RationalSigmoid(float x) {
  x = std::clamp(x, -18.0F, 18.0F);
  const auto polynomial = [square = x * x](std::initializer_list<float> coefficients) {
    float sum = 0;
    for (const float coefficient : coefficients) sum = std::fma(sum, square, coefficient);
    return sum;
  };
  const float above =
      x * polynomial({4.37031012579801e-11F, 1.15627324459942e-07F, 6.08574864600143e-05F,
                      8.51377133304701e-03F, 2.48287947061529e-01F});
  const float below =
      polynomial({6.10247389755681e-13F, 5.76102136993427e-09F, 6.29106785017040e-06F,
                  1.70198817374094e-03F, 1.16817656904453e-01F, 9.93151921023180e-01F});
  return std::max(above / below + 0.5F, 0.0F);
}

template <class Function>
Bytes PairTable(const ByteOperand& a, const ByteOperand& b, const ByteOperand& result,
                Function function) {
  Bytes table(1 << 16);
  for (int i = 0; i < std::ssize(table); ++i)
    table[i] = result.Rounded(function(a.Seen(i >> 8), b.Seen(i & UINT8_MAX)));
  return table;
}

// Whether the runtime's innermost loop repeats one value of the first operand.
bool RepeatsFirst(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) return a.empty() || a.back() == 1;
  size_t back = 1;
  while (back < std::min(a.size(), b.size()) && a[a.size() - back] == 1 && b[b.size() - back] == 1)
    ++back;
  return a[a.size() - back] == 1;
}

// The operand that repeats is added first. The optimiser may reorder the axes, by costs that are
// not modelled, and so change which one that is.
Bytes SumTable(const Node& node, const ByteOperand& a, const ByteOperand& b,
               const ByteOperand& sum) {
  const auto table = [&](bool swapped) {
    const ByteOperand &last = swapped ? b : a, &first = swapped ? a : b;
    const float last_ratio = last.scale / sum.scale, first_ratio = first.scale / sum.scale;
    const float offset = static_cast<float>(sum.zero_point) -
                         std::fma(last_ratio, static_cast<float>(last.zero_point),
                                  first_ratio * static_cast<float>(first.zero_point));
    std::array<float, 256> partial{};
    for (int byte = 0; byte <= UINT8_MAX; ++byte) {
      const int value = first.Seen(byte);
      partial[value & UINT8_MAX] = std::fma(static_cast<float>(value), first_ratio, offset);
    }
    return PairTable(a, b, sum, [&](int x, int y) {
      return std::fma(static_cast<float>(swapped ? y : x), last_ratio,
                      partial[(swapped ? x : y) & UINT8_MAX]);
    });
  };
  const bool swapped = RepeatsFirst(node.In().shape, node.In(3).shape);
  Bytes chosen = table(swapped);
  const int64_t count = node.In().elements();
  if (node.arithmetic().optimise != nullptr && count > 1 && count < node.Out().elements() &&
      table(!swapped) != chosen)
    node.NoteInexact(ErrorBound{1});
  return chosen;
}

Bytes ProductTable(const Node& /*node*/, const ByteOperand& a, const ByteOperand& b,
                   const ByteOperand& product) {
  return PairTable(a, b, product, [&, ratio = a.scale * b.scale / product.scale](int x, int y) {
    return static_cast<float>((x - a.zero_point) * (y - b.zero_point)) * ratio +
           static_cast<float>(product.zero_point);
  });
}

void LowerPair(Node& node, decltype(SumTable) tabulate) {
  const ByteOperand a = InputAt(node, 0), b = InputAt(node, 3);
  const ByteOperand result =
      DefineOutput(node, BroadcastShapes(node.In().shape, node.In(3).shape), 6);
  const EitherOrder operands(node, {0, 3});
  node.program().CountWork(limits::kElementWork << 16);
  operands.Finish(BytePairTable{operands.walk(), tabulate(node, a, b, result)});
}

// Operand k of `operands`, which is that input, in the quantisation of the output.
TensorId Requantized(Node& node, const EitherOrder& operands, size_t k, int input,
                     const ByteOperand& to) {
  const ByteOperand from = InputAt(node, input);
  if (from.type == to.type && from.stored() == to.stored()) return operands.id(k);
  return node.Step(TableBetween(from, to, node.In(input).elements()), {operands.id(k)}, to.type,
                   operands.shape(k));
}

void LowerQuantizedConcat(Node& node) {
  std::vector<int> inputs;
  for (int input = 2; input < node.input_count(); input += 3) inputs.push_back(input);
  const ByteOperand to = DefineOutput(node, JoinedShape(node, inputs), 0, 2);
  const EitherOrder operands(node, inputs);
  std::vector<TensorId> parts(inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k)
    parts[k] = Requantized(node, operands, k, inputs[k], to);
  operands.FinishWith(ReferenceKernel(Joining(node, operands, inputs.size())), parts);
}

void LowerQuantizedWhere(Node& node) {
  node.SupportTypes({kBool});
  const ByteOperand to = DefineOutput(
      node, BroadcastShapes(node.In().shape, BroadcastShapes(node.In(1).shape, node.In(4).shape)),
      7, 1);
  const EitherOrder operands(node, {0, 1, 4});
  operands.FinishWith(ReferenceKernel(Selection{1, operands.walk()}),
                      {operands.id(0), Requantized(node, operands, 1, 1, to),
                       Requantized(node, operands, 2, 4, to)});
}

void FinishGlobalAverage(Node& node, const ByteOperand& from, const ByteOperand& to) {
  const Shape image = WithChannelsLast(node.In().shape);
  const int64_t outputs = node.Out().elements(), cells = node.In().elements() / outputs;
  const float ratio = from.scale / (to.scale * static_cast<float>(cells));
  node.Finish(QuantizedReduction{false,
                                 from.type,
                                 from.stored().zero_point,
                                 {Walk::Broadcast({WithChannelsLast(node.Out().shape)}, image),
                                  outputs, cells},
                                 {to.type,
                                  {ExactMultiplier(ratio)},
                                  Rounding::kFloat32,
                                  to.stored().zero_point,
                                  RangeOf(to.type)}},
              {ChannelsLast(node)});
}

void SupportPlanes(Node& node) {
  node.SupportFilled(0, 3);
  if (node.Flag("channels_last")) Refuse("channels_last is not supported");
}

void LowerGlobalAverage(Node& node) {
  SupportPlanes(node);
  Shape shape = node.In().shape;
  std::fill(shape.begin() + 2, shape.end(), 1);
  const ByteOperand from = InputAt(node, 0);
  FinishGlobalAverage(node, from, DefineOutput(node, shape, 3));
}

// It averages real values, and adds the zero point before it rounds. Padding counts even where a
// window reaches past it.
void LowerQuantizedAverage(Node& node) {
  using enum FloatConversion::Kind;
  SupportPlanes(node);
  Pooling layer = DescribePooling(node, Pooling::Kind::kAverage);
  const ByteOperand from = InputAt(node, 0), to = DefineOutput(node, PooledShape(node, layer), 3);
  const Window& window = layer.window;
  const auto is_whole = [](const WindowAxis& axis) {
    return axis.taps == axis.input && axis.padding == 0;
  };
  Pooling::Divisor& divisor = layer.divisor.value();
  if (is_whole(window.y) && is_whole(window.x) && divisor.padding_after == std::array{0, 0})
    return FinishGlobalAverage(node, from, to);
  layer.type = kFloat32;
  if (divisor.counts_padding) divisor.fixed = window.y.taps * window.x.taps;
  const Shape& shape = node.Out().shape;
  const int64_t count = node.Out().elements();
  const TensorId reals =
      node.Step(Conversion(kDequantize, from.type, from.stored(), node.In().elements()),
                {ChannelsLast(node)}, kFloat32, node.In().shape);
  const auto in_steps = [to](float mean) {
    return mean / to.scale + static_cast<float>(to.zero_point);
  };
  const TensorId steps = node.Step(FloatMap{count, in_steps},
                                   {node.Step(layer, {reals}, kFloat32, shape)}, kFloat32, shape);
  FinishChannelsLast(
      node, ReferenceKernel(Conversion(kQuantizeToEven, to.type, {1, -to.shift}, count)), {steps});
}

// Its table is as large as a row's sum allows. The gain is the whole part of 1 / scale, which is
// 254 for the usual scale of 1/255.
void LowerQuantizedSoftmax(Node& node) {
  node.SupportFilled(0, 1);
  const ByteOperand from = InputAt(node, 0), to = DefineOutput(node, node.In().shape, 3);
  FinishOnRows(node, SplitOfSoftmax(node, node.Integer("opset"), -1), [&](Rows rows) {
    const double room = std::log(FLT_MAX / static_cast<float>(rows.length));
    const double shift = std::max(room - 5, 0.0) / from.scale;
    SoftmaxByGain layer{
        rows, from.type, to.type, {}, std::floor(1 / to.scale), to.stored().zero_point};
    for (int distance = 0; distance <= UINT8_MAX; ++distance)
      layer.exponentials.push_back(static_cast<float>(std::exp((shift - distance) * from.scale)));
    return ReferenceKernel(std::move(layer));
  });
}

}  // namespace

Lowerings QuantizedLowerings() {
  return {
      {"com.microsoft.QLinearAdd", [](Node& node) { LowerPair(node, SumTable); }},
      {"com.microsoft.QLinearAveragePool", LowerQuantizedAverage},
      {"com.microsoft.QLinearConcat", LowerQuantizedConcat},
      {"com.microsoft.QLinearGlobalAveragePool", LowerGlobalAverage},
      {"com.microsoft.QLinearLeakyRelu",
       [](Node& node) {
         LowerByTable(
             node, [alpha = node.Real("alpha", 0.01F)](float x) { return x >= 0 ? x : x * alpha; });
       }},
      {"com.microsoft.QLinearMul", [](Node& node) { LowerPair(node, ProductTable); }},
      {"com.microsoft.QLinearSigmoid", [](Node& node) { LowerByTable(node, RationalSigmoid); }},
      {"com.microsoft.QLinearSoftmax", LowerQuantizedSoftmax},
      {"com.microsoft.QLinearWhere", LowerQuantizedWhere},
  };
}

}  // namespace bittrue::onnx
