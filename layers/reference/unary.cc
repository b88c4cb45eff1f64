#include "layers/unary.h"

#include <cmath>

#include "base/error.h"
#include "quant/multiply_add.h"

namespace bittrue {
namespace {

// Before it is cut towards zero.
double ToStored(FloatConversion::Kind kind, float x, Affine affine) {
  using enum FloatConversion::Kind;
  const auto [scale, zero_point] = affine;
  if (kind == kQuantizeByProduct) {
    const float steps = x * scale + static_cast<float>(zero_point);
    return steps + (steps > 0 ? 0.5F : -0.5F);
  }
  if (kind == kQuantizeByExactProduct) return std::nearbyint(double{x} * (1 / scale)) + zero_point;
  const double steps = kind == kQuantizeByReciprocal
                           ? std::nearbyint(x * (1 / scale))
                           : std::round(kind == kQuantizeInDouble ? double{x} / scale : x / scale);
  return steps + zero_point;
}

// Written so that the compiler vectorises it. Adding 1.5 * 2^23 leaves no fraction.
template <class T>
void QuantizeToEven(const float* input, int64_t count, Affine affine, Range range,
                    T* __restrict output) {
  constexpr float kNoFraction = 0x1.8p23F;
  const auto low = static_cast<float>(range.min - affine.zero_point),
             high = static_cast<float>(range.max - affine.zero_point);
  const int32_t offset = std::bit_cast<int32_t>(kNoFraction) - affine.zero_point;
  for (int64_t i = 0; i < count; ++i) {
    const float steps = std::min(high, std::max(low, input[i] / affine.scale));
    output[i] = static_cast<T>(std::bit_cast<int32_t>(steps + kNoFraction) - offset);
  }
}

}  // namespace

TableLookup Tabulate(ElementType type, ElementType output_type, int64_t count,
                     const IntegerFunction& function) {
  const Range range = RangeOf(type), results = RangeOf(output_type);
  TableLookup layer{.type = type, .count = count, .output_type = output_type};
  layer.table.resize(layer.table_bytes());
  for (auto value = static_cast<int32_t>(range.min); value <= range.max; ++value) {
    StoreInteger(output_type, layer.table.data(), value & (range.max - range.min),
                 results.Clamp(function(value)));
  }
  return layer;
}

void RunReference(const TableLookup& layer, const Operands& operands) {
  VisitNarrowType(layer.type, [&]<class T>(T) {
    const T* input = operands.Input<T>();
    const auto look_up = [&]<class Entry>(Entry) {
      for (int64_t first = 0; first < layer.count; first += layer.run_length) {
        const uint8_t* table = layer.TableAt(first);
        for (int64_t i = first; i < std::min(first + layer.run_length, layer.count); ++i) {
          if (input[i] < layer.lowest_valid) {
            Fail("element {} is {}; the function is defined from {} up", i, int{input[i]},
                 layer.lowest_valid);
          }
          operands.Output<Entry>()[i] =
              LoadAt<Entry>(table, static_cast<std::make_unsigned_t<T>>(input[i]));
        }
      }
    };
    SizeOf(layer.output_type) == 1 ? look_up(uint8_t{}) : look_up(uint16_t{});
  });
}

void RunReference(const Requantization& layer, const Operands& operands) {
  for (int64_t i = 0; i < layer.count; ++i) {
    const int64_t stored = LoadInteger(layer.input_type, operands.inputs[0], i);
    StoreInteger(layer.stage.type, operands.outputs[0], i,
                 layer.stage.Apply(stored - layer.input_zero_point));
  }
}

void RunReference(const FloatConversion& layer, const Operands& operands) {
  const Range range = layer.range.value_or(RangeOf(layer.type));
  VisitNarrowType(layer.type, [&]<class T>(T) {
    for (int64_t start = 0; start < layer.count; start += layer.inner) {
      const auto [scale, zero_point] = layer.channels[start / layer.inner % layer.channels.size()];
      if (layer.kind == FloatConversion::Kind::kQuantizeToEven) {
        QuantizeToEven(operands.Input<float>() + start, layer.inner, {scale, zero_point}, range,
                       operands.Output<T>() + start);
        continue;
      }
      for (int64_t i = start; i < start + layer.inner; ++i) {
        if (layer.kind == FloatConversion::Kind::kDequantize) {
          operands.Output<float>()[i] =
              static_cast<float>(double{scale} * (operands.Input<T>()[i] - zero_point));
        } else if (layer.kind == FloatConversion::Kind::kDequantizeInFloat) {
          operands.Output<float>()[i] =
              MultiplyAdd(static_cast<float>(operands.Input<T>()[i]), scale,
                          static_cast<float>(-zero_point) * scale, layer.fused);
        } else {
          operands.Output<T>()[i] = static_cast<T>(TruncateSaturating(
              ToStored(layer.kind, operands.Input<float>()[i], {scale, zero_point}), range));
        }
      }
    }
  });
}

void RunReference(const Cast& layer, const Operands& operands) {
  const bool from_float = layer.input_type == ElementType::kFloat32;
  for (int64_t i = 0; i < layer.count; ++i) {
    const double real = LoadReal(layer.input_type, operands.inputs[0], i);
    if (layer.output_type == ElementType::kBool) {
      operands.Output<uint8_t>()[i] = real != 0 ? 1 : 0;
    } else if (from_float && layer.output_type == ElementType::kFloat32) {
      operands.Output<float>()[i] = operands.Input<float>()[i];
    } else {
      StoreInteger(layer.output_type, operands.outputs[0], i,
                   from_float ? TruncateSaturating(real, RangeOf(ElementType::kInt64))
                              : LoadInteger(layer.input_type, operands.inputs[0], i));
    }
  }
}

void RunReference(const FloatMap& layer, const Operands& operands) {
  for (int64_t i = 0; i < layer.count; ++i) {
    operands.Output<float>()[i] = layer.function(operands.Input<float>()[i]);
  }
}

void RunReference(const IntegerMap& layer, const Operands& operands) {
  for (int64_t i = 0; i < layer.count; ++i) {
    StoreInteger(layer.type, operands.outputs[0], i,
                 layer.function(LoadInteger(layer.type, operands.inputs[0], i)));
  }
}

}  // namespace bittrue
