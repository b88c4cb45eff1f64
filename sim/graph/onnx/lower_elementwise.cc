// The operators whose outputs each depend on one value of each input, unquantised.
#include <numbers>
#include <numeric>

#include "sim/graph/onnx/channels_last.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;
using RealFunction = std::function<float(float)>;

// Without `on_integers`, it takes only float32.
void FinishMap(Node& node, RealFunction on_reals,
               std::function<int64_t(int64_t)> on_integers = {}) {
  const TensorInfo& input = node.In();
  if (!on_integers) node.SupportTypes({kFloat32});
  node.Define(input.type, input.shape);
  const EitherOrder operands(node, {0});
  if (input.type == kFloat32)
    return operands.Finish(FloatMap{input.elements(), std::move(on_reals)});
  operands.Finish(IntegerMap{input.type, input.elements(), std::move(on_integers)});
}

// The runtime approximates it, or fuses its steps.
void FinishInexactMap(Node& node, RealFunction function) {
  FinishMap(node, std::move(function));
  node.NoteInexact(FloatError::kFunction);
}

float Sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
float Softplus(float x) { return std::max(x, 0.0F) + std::log1p(std::exp(-std::abs(x))); }
float Gelu(float x) { return 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); }

float GeluByTanh(float x) {
  const float inner = std::sqrt(2 / std::numbers::pi_v<float>) * (x + 0.044715F * x * x * x);
  return 0.5F * x * (1 + std::tanh(inner));
}

void LowerHardSigmoid(Node& node) {
  FinishInexactMap(node,
                   [alpha = node.Real("alpha", 0.2F), beta = node.Real("beta", 0.5F)](float x) {
                     return RealRange{0, 1}.Clamp(alpha * x + beta);
                   });
}

// gamma * (x where it is positive, and else alpha * (e^(x / stretch) - 1))
void LowerElu(Node& node, float alpha, float gamma = 1, float stretch = 1) {
  FinishInexactMap(node,
                   [=](float x) { return gamma * (x > 0 ? x : alpha * std::expm1(x / stretch)); });
}

void LowerClip(Node& node) {
  using Limits = std::numeric_limits<float>;
  RealRange reals{node.Real("min", Limits::lowest()), node.Real("max", Limits::max())};
  Range integers = RangeOf(kInt64);
  for (const int input : {1, 2}) {
    if (!node.Has(input)) continue;
    node.SupportSameType(node.In(input));
    Require(node.In(input).elements() == 1, "expected one value as input {}", input);
    if (node.In().type == kFloat32) {
      (input == 1 ? reals.min : reals.max) = node.Floats(input)[0];
    } else {
      (input == 1 ? integers.min : integers.max) =
          LoadInteger(node.In().type, node.Constant(input).data(), 0);
    }
  }
  FinishMap(
      node, [reals](float x) { return reals.Clamp(x); },
      [integers](int64_t x) { return std::min(std::max(x, integers.min), integers.max); });
}

Shape BroadcastInputs(const Node& node) {
  Shape shape = node.In().shape;
  for (int k = 1; k < node.input_count(); ++k) shape = BroadcastShapes(shape, node.In(k).shape);
  return shape;
}

// Max, Min and Sum take any number of inputs, first to last.
void LowerBinary(Node& node, PlainBinary::Kind kind) {
  const ElementType type = node.In().type;
  std::vector<int> inputs(node.input_count());
  std::iota(inputs.begin(), inputs.end(), 0);
  for (const int input : inputs) node.SupportSameType(node.In(input));
  node.Define(type, BroadcastInputs(node));
  if (inputs.size() == 1) return node.FinishWithCopy(node.InId(0));
  const EitherOrder operands(node, inputs);
  const Shape& shape = operands.output_shape();
  TensorId result = operands.id(0);
  for (size_t k = 1; k < inputs.size(); ++k) {
    const Walk walk =
        Walk::Broadcast({k == 1 ? operands.shape(0) : shape, operands.shape(k)}, shape);
    const PlainBinary step{kind, type, walk, {}, true};
    if (k + 1 == inputs.size())
      return operands.FinishWith(ReferenceKernel(step), {result, operands.id(k)});
    result = node.Step(step, {result, operands.id(k)}, type, shape);
  }
}

// An optimiser drops a sum with 0, and turns 1 / x * y into y / x.
void NoteShortcuts(const Node& node, PlainBinary::Kind kind) {
  using enum PlainBinary::Kind;
  if (node.arithmetic().optimise == nullptr || node.In().type != kFloat32) return;
  const auto is = [&](int input, float value) {
    return node.Has(input) && node.IsConstant(input) && node.In(input).elements() == 1 &&
           node.Floats(input)[0] == value;
  };
  if (kind == kAdd && (is(0, 0) || is(1, 0))) node.NoteSignOfZero();
  if (kind == kDivide && is(0, 1)) node.NoteInexact(FloatError::kFunction);
}

void LowerExtreme(Node& node, PlainBinary::Kind kind) {
  LowerBinary(node, kind);
  node.NoteSignOfZero();
}

// The exponent may be of another type than the base.
void LowerPower(Node& node) {
  const TensorInfo &base = node.In(), &exponent = node.In(1);
  if (base.type != kFloat32) return LowerBinary(node, PlainBinary::Kind::kPower);
  node.Define(kFloat32, BroadcastInputs(node));
  const EitherOrder operands(node, {0, 1});
  const TensorId reals = node.Step(Cast{exponent.type, kFloat32, exponent.elements()},
                                   {operands.id(1)}, kFloat32, exponent.shape);
  operands.FinishWith(
      ReferenceKernel(PlainBinary{PlainBinary::Kind::kPower, kFloat32, operands.walk()}),
      {operands.id(0), reals});
  node.NoteInexact(FloatError::kFunction);
}

void LowerModulo(Node& node) {
  if (node.Flag("fmod")) Refuse("fmod is not supported");
  LowerBinary(node, PlainBinary::Kind::kFloorModulo);
}

void LowerComparison(Node& node, Comparison::Kind kind) {
  node.RequireInputCount(2, 2);
  node.SupportSameType(node.In(1));
  node.Define(kBool, BroadcastInputs(node));
  const EitherOrder operands(node, {0, 1});
  operands.Finish(Comparison{kind, node.In().type, operands.walk()});
}

void LowerIsNan(Node& node) {
  node.Define(kBool, node.In().shape);
  node.Finish(Comparison{Comparison::Kind::kNotEqual, node.In().type,
                         Walk::Broadcast({node.In().shape, node.In().shape}, node.In().shape)},
              {node.InId(0), node.InId(0)});
}

void LowerNot(Node& node) {
  node.SupportTypes({kBool});
  FinishMap(node, {}, [](int64_t x) { return x == 0 ? 1 : 0; });
}

void LowerWhere(Node& node) {
  node.RequireInputCount(3, 3);
  node.SupportTypes({kBool});
  node.SupportType(node.In(2), node.In(1).type);
  node.Define(node.In(1).type, BroadcastInputs(node));
  const EitherOrder operands(node, {0, 1, 2});
  operands.Finish(Selection{SizeOf(node.Out().type), operands.walk()});
  node.NoteSignOfZero();
}

// As the integers of a tensor wrap.
int64_t Negated(int64_t x) { return static_cast<int64_t>(-static_cast<uint64_t>(x)); }

}  // namespace

Lowerings ElementwiseLowerings() {
  using enum PlainBinary::Kind;
  using enum Comparison::Kind;
  const auto exact = [](float (*on_reals)(float), int64_t (*on_integers)(int64_t) = nullptr) {
    return [=](Node& node) { FinishMap(node, on_reals, on_integers); };
  };
  const auto inexact = [](float (*function)(float)) {
    return [=](Node& node) { FinishInexactMap(node, function); };
  };
  const auto binary = [](PlainBinary::Kind kind) {
    return [=](Node& node) {
      if (kind != kAdd) node.RequireInputCount(2, 2);
      LowerBinary(node, kind);
      NoteShortcuts(node, kind);
    };
  };
  const auto comparison = [](Comparison::Kind kind) {
    return [=](Node& node) { LowerComparison(node, kind); };
  };
  return {
      {"Abs", exact(fabsf, [](int64_t x) { return x < 0 ? Negated(x) : x; })},
      {"Add", binary(kAdd)},
      {"And", comparison(kBoth)},
      {"Ceil", exact(ceilf)},
      {"Celu", [](Node& node) { LowerElu(node, node.Real("alpha", 1), 1, node.Real("alpha", 1)); }},
      {"Clip", LowerClip},
      {"Cos", inexact(cosf)},
      {"Div", binary(kDivide)},
      {"Elu", [](Node& node) { LowerElu(node, node.Real("alpha", 1)); }},
      {"Equal", comparison(kEqual)},
      {"Erf", inexact(erff)},
      {"Exp", inexact(expf)},
      {"Floor", exact(floorf)},
      {"Gelu",
       [](Node& node) {
         const bool by_tanh = node.Choice("approximate", {"none", "tanh"}) == "tanh";
         FinishInexactMap(node, by_tanh ? GeluByTanh : Gelu);
       }},
      {"Greater", comparison(kGreater)},
      {"GreaterOrEqual", comparison(kGreaterEqual)},
      {"HardSigmoid", LowerHardSigmoid},
      {"HardSwish", inexact([](float x) {
         return x * RealRange{0, 1}.Clamp(x * (1.0F / 6) + 0.5F);
       })},
      {"IsNaN", LowerIsNan},
      {"LeakyRelu",
       [](Node& node) {
         FinishMap(node,
                   [alpha = node.Real("alpha", 0.01F)](float x) { return x >= 0 ? x : alpha * x; });
       }},
      {"Less", comparison(kLess)},
      {"LessOrEqual", comparison(kLessEqual)},
      {"Log", inexact(logf)},
      {"Max", [](Node& node) { LowerExtreme(node, kMaximum); }},
      {"Min", [](Node& node) { LowerExtreme(node, kMinimum); }},
      {"Mish", inexact([](float x) { return x * std::tanh(Softplus(x)); })},
      {"Mod", LowerModulo},
      {"Mul", binary(kMultiply)},
      {"Neg", exact([](float x) { return -x; }, Negated)},
      {"Not", LowerNot},
      {"Or", comparison(kEither)},
      {"PRelu", binary(kPrelu)},
      {"Pow", LowerPower},
      {"Reciprocal", exact([](float x) { return 1 / x; })},
      {"Relu",
       exact([](float x) { return x < 0 ? 0 : x; }, [](int64_t x) { return x < 0 ? 0 : x; })},
      {"Round", exact(nearbyintf)},
      {"Selu",
       [](Node& node) {
         LowerElu(node, node.Real("alpha", 1.67326319F), node.Real("gamma", 1.05070102F));
       }},
      {"Sigmoid", inexact(Sigmoid)},
      {"Sign", exact([](float x) { return x > 0   ? 1
                                          : x < 0 ? -1
                                                  : std::abs(x); },
                     [](int64_t x) {
                       return Range{-1, 1}.Clamp(x);
                     })},
      {"Sin", inexact(sinf)},
      {"Softplus", inexact(Softplus)},
      {"Softsign", inexact([](float x) { return x / (1 + std::abs(x)); })},
      {"Sqrt", exact(sqrtf)},
      {"Sub", binary(kSubtract)},
      {"Sum", binary(kAdd)},
      {"Tanh", inexact(tanhf)},
      {"ThresholdedRelu",
       [](Node& node) {
         FinishMap(node, [alpha = node.Real("alpha", 1)](float x) { return x > alpha ? x : 0; });
       }},
      {"Where", LowerWhere},
      {"Xor", comparison(kNotEqual)},
      {"com.microsoft.Gelu", inexact(Gelu)},
      {"com.microsoft.QuickGelu",
       [](Node& node) {
         FinishInexactMap(node, [alpha = node.Real("alpha", 1.702F)](float x) {
           return x * Sigmoid(alpha * x);
         });
       }},
  };
}

}  // namespace bittrue::onnx
