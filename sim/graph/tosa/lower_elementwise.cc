// The operators on one, two or three stored values.
#include <algorithm>
#include <bit>

#include "sim/graph/tosa/scaling.h"

namespace bittrue::tosa {
namespace {

using enum ElementType;
using Types = std::initializer_list<ElementType>;
using BinaryFunction = std::function<int64_t(int64_t, int64_t)>;

constexpr Types kIntegers = {kInt8, kInt16, kInt32};

// Checks the first two inputs, and declares the output.
Walk DescribePair(Op& op, Types types, std::optional<ElementType> output = {}, int inputs = 2) {
  op.RequireInputCount(inputs, inputs);
  op.SupportTypes(types);
  op.SupportSameType(op.In(1));
  Declare(op, output.value_or(op.In().type), BroadcastOf(op, 2));
  return Walk::Broadcast({op.In(0).shape, op.In(1).shape}, op.Out().shape);
}

void EmitPair(const Op& op, const Walk& walk, BinaryFunction function) {
  EmitGuarded(op, CheckedBinary{op.In().type, op.Out().type, walk, std::move(function)}, 2);
}

template <class Function>
auto OfWords(Function function) {
  return [=](Op& op) { EmitPair(op, DescribePair(op, {kInt32}), function); };
}

template <class Function>
auto OfBits(Function function) {
  return [=](Op& op) { EmitPair(op, DescribePair(op, kIntegers), function); };
}

template <class Function>
auto OfTruths(Function function) {
  return [=](Op& op) {
    EmitPair(op, DescribePair(op, {kBool}),
             [=](int64_t a, int64_t b) { return function(a != 0, b != 0) ? 1 : 0; });
  };
}

auto Comparing(Comparison::Kind kind) {
  return [=](Op& op) {
    EmitLayer(op, Comparison{kind, kInt32, DescribePair(op, {kInt32}, kBool)}, 2);
  };
}

// The low `bits` bits, as a signed number.
int64_t Wrapped(int64_t value, int bits) { return value << (64 - bits) >> (64 - bits); }

// `shift` takes the value, the count, the type's bits and whether to round.
auto Shifting(int64_t (*shift)(int64_t, int, int, bool)) {
  return [=](Op& op) {
    const Walk walk = DescribePair(op, kIntegers);
    const auto bits = static_cast<int>(8 * SizeOf(op.In().type));
    EmitPair(op, walk, [=, rounds = AttributesOf(op).rounds](int64_t value, int64_t count) {
      Require(count >= 0 && count < bits, "expected a shift from 0 to {}, found {}", bits - 1,
              count);
      return shift(value, static_cast<int>(count), bits, rounds);
    });
  };
}

int64_t ShiftedLeft(int64_t value, int count, int bits, bool /*rounds*/) {
  return Wrapped(value << count, bits);
}

int64_t ShiftedRightLogically(int64_t value, int count, int bits, bool /*rounds*/) {
  return Wrapped((value & ((int64_t{1} << bits) - 1)) >> count, bits);
}

int64_t ShiftedRight(int64_t value, int count, int /*bits*/, bool rounds) {
  return rounds ? ShiftRightTiesUp(value, count) : value >> count;
}

int64_t Divided(int64_t a, int64_t b) {
  Require(b != 0, "division by zero");
  return a / b;
}

// Returns its shift.
int DescribeMul(Op& op, Walk& walk) {
  walk = DescribePair(op, kIntegers, kInt32, 3);
  op.SupportType(op.In(2), kInt8);
  const int64_t shift = ConstantOf(op, 2, 1)[0], most = op.In().type == kInt32 ? 63 : 0;
  if (shift < 0 || shift > most)
    RefuseUnpredictable(fmt::format("expected a shift from 0 to {}, found {}", most, shift));
  return static_cast<int>(shift);
}

// Only a product that is not shifted wraps. Accelerators saturate it, so made-up inputs avoid that.
void LowerMul(Op& op) {
  Walk walk;
  const int shift = DescribeMul(op, walk);
  if (Layer& layer = op.program().layers.back(); shift == 0 && layer.outputs[0] == op.OutId())
    layer.traits.growth = Traits::Growth::kProduct;
  EmitPair(op, walk, [shift](int64_t a, int64_t b) {
    return shift == 0 ? Wrapped(a * b, 32) : ((a * b >> (shift - 1)) + 1) >> 1;
  });
}

// The function may fail.
void EmitMap(Op& op, std::function<int64_t(int64_t)> function) {
  const TensorInfo& input = op.In();
  Declare(op, input.type, input.shape);
  if (input.type == kInt8) return EmitLayer(op, Tabulate(kInt8, input.elements(), function));
  EmitGuarded(op, IntegerMap{input.type, input.elements(), std::move(function)});
}

auto Mapping(std::vector<ElementType> types, int64_t (*function)(int64_t)) {
  return [=, types = std::move(types)](Op& op) {
    op.RequireInputCount(1, 1);
    if (std::ranges::count(types, op.In().type) == 0) op.RefuseTypes();
    EmitMap(op, function);
  };
}

int64_t Negated(int64_t value) {
  Require(value != INT32_MIN, "the negative of {} does not fit int32", value);
  return -value;
}

void LowerNegate(Op& op) {
  op.RequireInputCount(3, 3);
  op.SupportTypes(kIntegers);
  const ElementType type = op.In().type;
  EmitMap(op,
          [range = RangeOf(type), from = ZeroPointOf(op, 1, type), to = ZeroPointOf(op, 2, type)](
              int64_t x) { return range.Clamp(Negated(x - from) + to); });
}

void LowerSelect(Op& op) {
  op.RequireInputCount(3, 3);
  op.SupportTypes({kBool});
  const ElementType type = op.In(1).type;
  op.SupportType(op.In(2), type);
  if (type == kInt64) op.RefuseTypes();
  Declare(op, type, BroadcastOf(op, 3));
  const Walk walk =
      Walk::Broadcast({op.In(0).shape, op.In(1).shape, op.In(2).shape}, op.Out().shape);
  EmitLayer(op, Selection{SizeOf(type), walk}, 3);
}

// One operand of a ScaledBinary, and the values that it can have once it is scaled.
struct ScaledOperand {
  TensorId id = kNoTensor;
  ScaledBinary::Operand operand;
  int64_t largest = 0;
};

std::optional<ScaledOperand> OperandOf(const Op& binary, int input, std::span<Op> before) {
  const auto writer =
      std::ranges::find(before, binary.InId(input), [](Op& op) { return op.OutId(); });
  if (writer == before.end()) {
    const ElementType type = binary.In(input).type;
    if (!IsNarrow(type)) return std::nullopt;
    return ScaledOperand{binary.InId(input), {type}, LargestMagnitude(type, 0)};
  }
  const CheckedRescale rescale = DescribeRescale(*writer);
  const Range values = Centred(rescale.input_type, rescale.input_zero_point);
  if (!IsNarrow(rescale.input_type) || rescale.stage.type != kInt32 ||
      rescale.defined.size() != 1 || !rescale.IsDefined(values, 0))
    return std::nullopt;
  const std::optional<FixedScale> scale = ToFixedScale(
      rescale.stage.multiplier(0), rescale.stage.rounding, std::max(-values.min, values.max));
  if (!scale) return std::nullopt;
  return ScaledOperand{writer->InId(0),
                       {rescale.input_type, rescale.input_zero_point, *scale},
                       std::max(-rescale.stage.Apply(values.min), rescale.stage.Apply(values.max))};
}

}  // namespace

bool EmitScaledBinary(Op& whole, std::span<Op> before, Op& binary, const CheckedRescale& rescale) {
  using enum ScaledBinary::Kind;
  static const std::map<std::string_view, ScaledBinary::Kind> kKinds = {{"tosa::ADD", kAdd},
                                                                        {"tosa::MAXIMUM", kMaximum},
                                                                        {"tosa::MINIMUM", kMinimum},
                                                                        {"tosa::MUL", kMultiply},
                                                                        {"tosa::SUB", kSubtract}};
  const auto found = kKinds.find(binary.name());
  if (found == kKinds.end() || rescale.defined.size() != 1) return false;
  ScaledBinary layer{.kind = found->second};
  if (layer.kind != kMultiply) {
    layer.walk = DescribePair(binary, {kInt32});
  } else if (DescribeMul(binary, layer.walk) != 0) {
    return false;
  }
  const std::optional<ScaledOperand> a = OperandOf(binary, 0, before),
                                     b = OperandOf(binary, 1, before);
  if (!a || !b) return false;
  const int64_t largest =
      layer.kind == kMultiply ? a->largest * b->largest : a->largest + b->largest;
  const OutputStage& stage = rescale.stage;
  const std::optional<FixedScale> scale =
      ToFixedScale(stage.multiplier(0), stage.rounding, largest);
  if (largest > INT32_MAX || !scale || !rescale.IsDefined({-largest, largest}, 0)) return false;
  layer.operands = {a->operand, b->operand};
  layer.scale = *scale;
  layer.type = stage.type;
  layer.zero_point = stage.zero_point;
  layer.range = stage.range;
  whole.Emit(std::move(layer), {a->id, b->id}, {whole.OutId()});
  return true;
}

OperatorTable ElementwiseOperators() {
  return {
      {"ABS", Mapping({kInt32}, [](int64_t x) { return x < 0 ? Negated(x) : x; })},
      {"ADD", OfWords(std::plus<>())},
      {"ARITHMETIC_RIGHT_SHIFT", Shifting(ShiftedRight)},
      {"BITWISE_AND", OfBits(std::bit_and<>())},
      {"BITWISE_NOT", Mapping(kIntegers, [](int64_t x) { return ~x; })},
      {"BITWISE_OR", OfBits(std::bit_or<>())},
      {"BITWISE_XOR", OfBits(std::bit_xor<>())},
      {"CLZ",
       Mapping({kInt32},
               [](int64_t x) -> int64_t { return std::countl_zero(static_cast<uint32_t>(x)); })},
      {"EQUAL", Comparing(Comparison::Kind::kEqual)},
      {"GREATER", Comparing(Comparison::Kind::kGreater)},
      {"GREATER_EQUAL", Comparing(Comparison::Kind::kGreaterEqual)},
      {"INTDIV", OfWords(Divided)},
      {"LOGICAL_AND", OfTruths(std::logical_and<>())},
      {"LOGICAL_LEFT_SHIFT", Shifting(ShiftedLeft)},
      {"LOGICAL_NOT", Mapping({kBool}, [](int64_t x) -> int64_t { return x == 0 ? 1 : 0; })},
      {"LOGICAL_OR", OfTruths(std::logical_or<>())},
      {"LOGICAL_RIGHT_SHIFT", Shifting(ShiftedRightLogically)},
      {"LOGICAL_XOR", OfTruths(std::not_equal_to<>())},
      {"MAXIMUM", OfWords([](int64_t a, int64_t b) { return std::max(a, b); })},
      {"MINIMUM", OfWords([](int64_t a, int64_t b) { return std::min(a, b); })},
      {"MUL", LowerMul},
      {"NEGATE", LowerNegate},
      {"SELECT", LowerSelect},
      {"SUB", OfWords(std::minus<>())},
  };
}

}  // namespace bittrue::tosa
