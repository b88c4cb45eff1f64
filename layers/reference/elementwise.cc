#include "layers/elementwise.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "layers/reference/wrapping.h"
#include "quant/fixed_point.h"

namespace bittrue {
namespace {

// The numerator moves to the top of its word, then meets the divisor's fixed-point reciprocal.
int64_t QuantizedQuotient(int64_t a, int64_t b, const OutputStage& stage) {
  Require(b != 0, "division by zero");
  if (b < 0) return QuantizedQuotient(-a, -b, stage);
  const Multiplier reciprocal = FixedReciprocal(static_cast<int32_t>(b), 31);
  const int headroom = std::countl_zero(static_cast<uint32_t>(a < 0 ? ~a : a)) - 1;
  const int32_t quotient = Rescale(a << headroom, {reciprocal.fraction, 0}, stage.rounding);
  Multiplier rest = stage.multiplier(0);
  rest.exponent = std::max(rest.exponent + reciprocal.exponent - headroom, -62);
  return stage.range.Clamp(int64_t{Rescale(quotient, rest, stage.rounding)} + stage.zero_point);
}

int64_t Combine(const QuantizedBinary& layer, int64_t stored_a, int64_t stored_b) {
  const auto& [left, right] = layer.operands;
  const int64_t a = stored_a - left.zero_point;
  const int64_t b = stored_b - right.zero_point;
  switch (layer.kind) {
    case QuantizedBinary::Kind::kAdd:
      return layer.stage.Apply(left.Apply(stored_a) + right.Apply(stored_b));
    case QuantizedBinary::Kind::kSubtract:
      return layer.stage.Apply(left.Apply(stored_a) - right.Apply(stored_b));
    case QuantizedBinary::Kind::kSquaredDifference: {
      const int64_t difference = left.Apply(stored_a) - right.Apply(stored_b);
      return layer.stage.Apply(difference * difference);
    }
    case QuantizedBinary::Kind::kMultiply:
      return layer.stage.Apply(a * b);
    case QuantizedBinary::Kind::kDivide:
      return QuantizedQuotient(a, b, layer.stage);
    case QuantizedBinary::Kind::kPrelu:
      break;
  }
  return a >= 0 ? layer.stage.Apply(a, 0) : layer.stage.Apply(a * b, 1);
}

template <class T>
T Quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    Require(b != 0, "division by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return WrappingSubtract(T{0}, a);
  }
  return static_cast<T>(a / b);
}

// Has the sign of the divisor.
template <class T>
T FloorModulo(T a, T b) {
  T rest = WrappingSubtract(a, WrappingMultiply(Quotient(a, b), b));
  if constexpr (std::is_floating_point_v<T>) rest = std::fmod(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? WrappingAdd(rest, b) : rest;
}

template <class T>
T FloorQuotient(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::floor(double{a} / b));
  } else {
    const T quotient = Quotient(a, b);
    const bool rounded_up = WrappingMultiply(quotient, b) != a && (a > 0) != (b > 0);
    return static_cast<T>(rounded_up ? quotient - 1 : quotient);
  }
}

template <class T>
T Power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    Require(std::cmp_greater_equal(exponent, 0), "an integer power has a negative exponent");
    T result = 1;
    for (; exponent != 0; exponent /= 2, base = WrappingMultiply(base, base)) {
      if (exponent % 2 != 0) result = WrappingMultiply(result, base);
    }
    return result;
  }
}

template <class T>
T Combine(PlainBinary::Kind kind, T a, T b) {
  using enum PlainBinary::Kind;
  switch (kind) {
    case kAdd:
      return WrappingAdd(a, b);
    case kSubtract:
      return WrappingSubtract(a, b);
    case kMultiply:
      return WrappingMultiply(a, b);
    case kDivide:
      return Quotient(a, b);
    case kFloorDivide:
      return FloorQuotient(a, b);
    case kFloorModulo:
      return FloorModulo(a, b);
    case kPower:
      return Power(a, b);
    case kSquaredDifference:
      return WrappingMultiply(WrappingSubtract(a, b), WrappingSubtract(a, b));
    case kMinimum:
      return a < b ? a : b;
    case kMaximum:
      return a > b ? a : b;
    case kPrelu:
      break;
  }
  return a >= T{0} ? a : WrappingMultiply(a, b);
}

template <class T>
bool Holds(Comparison::Kind kind, T a, T b) {
  using enum Comparison::Kind;
  switch (kind) {
    case kEqual:
      return a == b;
    case kNotEqual:
      return a != b;
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    case kGreater:
      return a > b;
    case kGreaterEqual:
      return a >= b;
    case kBoth:
      return a != 0 && b != 0;
    case kEither:
      break;
  }
  return a != 0 || b != 0;
}

}  // namespace

void RunReference(const QuantizedBinary& layer, const Operands& operands) {
  layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
    const int64_t a = LoadInteger(layer.input_type, operands.inputs[0], at[0]);
    const int64_t b = LoadInteger(layer.input_type, operands.inputs[1], at[1]);
    StoreInteger(layer.stage.type, operands.outputs[0], index, Combine(layer, a, b));
  });
}

void RunReference(const ScaledBinary& layer, const Operands& operands) {
  using enum ScaledBinary::Kind;
  const FixedScale& a_scale = layer.operands[0].scale;
  const FixedScale& b_scale = layer.operands[1].scale;
  layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
    const auto centred = [&](size_t side) {
      const ScaledBinary::Operand& operand = layer.operands[side];
      return static_cast<int32_t>(LoadInteger(operand.type, operands.inputs[side], at[side]) -
                                  operand.zero_point);
    };
    const auto combine = [&](int32_t a) -> int64_t {
      if (layer.kind == kFirst) return a;
      if (layer.kind == kPrelu) return a >= 0 ? a_scale.Apply(a) : b_scale.Apply(a * centred(1));
      const int64_t x = a_scale.Apply(a), y = b_scale.Apply(centred(1));
      if (layer.kind == kAdd) return x + y;
      if (layer.kind == kSubtract) return x - y;
      if (layer.kind == kMultiply) return x * y;
      return layer.kind == kMinimum ? std::min(x, y) : std::max(x, y);
    };
    const int64_t result = layer.scale.Apply(static_cast<int32_t>(combine(centred(0))));
    StoreInteger(layer.type, operands.outputs[0], index,
                 layer.range.Clamp(result + layer.zero_point));
  });
}

void RunReference(const WeightedFold& layer, const Operands& operands) {
  std::vector<int64_t> folds(ElementCount(layer.shape));
  for (size_t k = 0; k < layer.terms.size(); ++k) {
    const WeightedFold::Term& term = layer.terms[k];
    VisitNarrowType(term.type, [&]<class T>(T) {
      const T* input = operands.Input<T>(k);
      Walk::Broadcast({term.shape}, layer.shape).ForEach([&](int64_t i, const Walk::Offsets& at) {
        const int64_t value = (int64_t{input[at[0]]} - term.zero_point) * term.weight;
        folds[i] = k == 0 ? value : layer.Combine(folds[i], value);
      });
    });
  }
  // An int64 stage would leave the sums as they are.
  OutputStage stage = layer.stage;
  stage.type = ElementType::kInt32;
  VisitType(layer.stage.type, [&]<class T>(T) {
    std::ranges::transform(folds, operands.Output<T>(), [&](int64_t fold) {
      return static_cast<T>(stage.Apply(fold + layer.bias));
    });
  });
}

void RunReference(const PlainBinary& layer, const Operands& operands) {
  VisitType(layer.type, [&]<class T>(T) {
    layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
      const T first = operands.Input<T>(0)[at[0]];
      T value = Combine(layer.kind, first, operands.Input<T>(1)[at[1]]);
      if (layer.keeps_nan && std::isnan(static_cast<float>(first))) value = first;
      if (static_cast<float>(value) < layer.range.min) value = static_cast<T>(layer.range.min);
      if (static_cast<float>(value) > layer.range.max) value = static_cast<T>(layer.range.max);
      operands.Output<T>()[index] = value;
    });
  });
}

void RunReference(const IntegerPairMap& layer, const Operands& operands) {
  VisitNarrowType(layer.type, [&]<class T>(T) {
    layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
      operands.Output<T>()[index] =
          static_cast<T>(layer.function(operands.Input<T>(0)[at[0]], operands.Input<T>(1)[at[1]]));
    });
  });
}

void RunReference(const BytePairTable& layer, const Operands& operands) {
  const Walk& walk = layer.walk;
  walk.ForEachRun([&](int64_t index, const Walk::Offsets& at) {
    const uint8_t *a = operands.Input<uint8_t>(0) + at[0], *b = operands.Input<uint8_t>(1) + at[1];
    const uint8_t* table = layer.table.data();
    const Walk::Offsets step = walk.run_strides();
#pragma GCC unroll 8
    for (uint8_t& result : std::span(operands.Output<uint8_t>() + index, walk.run_length())) {
      result = table[*a << 8 | *b];
      a += step[0];
      b += step[1];
    }
  });
}

void RunReference(const Comparison& layer, const Operands& operands) {
  layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
    const auto integer = [&](size_t side) {
      const int64_t stored = LoadInteger(layer.type, operands.inputs[side], at[side]);
      return layer.operands ? (*layer.operands)[side].Apply(stored) : stored;
    };
    const bool holds =
        layer.type == ElementType::kFloat32
            ? Holds(layer.kind, operands.Input<float>(0)[at[0]], operands.Input<float>(1)[at[1]])
            : Holds(layer.kind, integer(0), integer(1));
    operands.Output<uint8_t>()[index] = holds ? 1 : 0;
  });
}

void RunReference(const Selection& layer, const Operands& operands) {
  const size_t size = layer.element_size;
  layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
    const size_t side = operands.Input<uint8_t>(0)[at[0]] != 0 ? 1 : 2;
    std::memcpy(operands.Output<uint8_t>() + index * size,
                operands.Input<uint8_t>(side) + at[side] * size, size);
  });
}

void RunReference(const Summation& layer, const Operands& operands) {
  VisitType(layer.type, [&]<class T>(T) {
    for (int64_t i = 0; i < layer.count; ++i) {
      T sum = operands.Input<T>()[i];
      for (size_t k = 1; k < operands.inputs.size(); ++k) {
        sum = WrappingAdd(sum, operands.Input<T>(k)[i]);
      }
      operands.Output<T>()[i] = sum;
    }
  });
}

}  // namespace bittrue
