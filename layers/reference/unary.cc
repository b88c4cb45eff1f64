#include "layers/unary.h"

#include <cmath>

#include "base/error.h"
#include "quant/multiply_add.h"

namespace bittrue {
namespace {

double ToSteps(FloatConversion::Kind kind, float x, float scale) {
  if (kind == FloatConversion::Kind::kQuantizeByReciprocal) return std::nearbyint(x * (1 / scale));
  if (kind == FloatConversion::Kind::kQuantizeByProduct)
    return std::isnan(x * scale) ? 0 : std::round(x * scale);
  return std::round(kind == FloatConversion::Kind::kQuantizeInDouble ? double{x} / scale
                                                                     : x / scale);
}

}  // namespace

TableLookup Tabulate(ElementType type, int64_t count, const IntegerFunction& function) {
  const Range range = RangeOf(type);
  const int64_t entries = range.max - range.min + 1;
  TableLookup layer{type, count, Bytes(entries * SizeOf(type))};
  for (auto value = static_cast<int32_t>(range.min); value <= range.max; ++value) {
    StoreInteger(type, layer.table.data(), value & (entries - 1), range.Clamp(function(value)));
  }
  return layer;
}

void RunReference(const TableLookup& layer, const Operands& operands) {
  VisitNarrowType(layer.type, [&]<class T>(T) {
    const T* input = operands.Input<T>();
    T* output = operands.Output<T>();
    for (int64_t i = 0; i < layer.count; ++i) {
      if (input[i] < layer.lowest_valid) {
        Fail("element {} is {}; the function is defined from {} up", i, int{input[i]},
             layer.lowest_valid);
      }
      output[i] = LoadAt<T>(layer.table.data(), static_cast<std::make_unsigned_t<T>>(input[i]));
    }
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
  const Range range = RangeOf(layer.type);
  VisitNarrowType(layer.type, [&]<class T>(T) {
    for (int64_t start = 0; start < layer.count; start += layer.inner) {
      const auto [scale, zero_point] = layer.channels[start / layer.inner % layer.channels.size()];
      for (int64_t i = start; i < start + layer.inner; ++i) {
        if (layer.kind == FloatConversion::Kind::kDequantize) {
          operands.Output<float>()[i] =
              static_cast<float>(double{scale} * (operands.Input<T>()[i] - zero_point));
        } else if (layer.kind == FloatConversion::Kind::kDequantizeInFloat) {
          operands.Output<float>()[i] =
              MultiplyAdd(static_cast<float>(operands.Input<T>()[i]), scale,
                          static_cast<float>(-zero_point) * scale, layer.fused);
        } else {
          const double steps = ToSteps(layer.kind, operands.Input<float>()[i], scale);
          operands.Output<T>()[i] = static_cast<T>(TruncateSaturating(steps + zero_point, range));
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
