// RESCALE, CLAMP, TABLE and CAST.
#include <algorithm>

#include "sim/graph/tosa/scaling.h"

namespace bittrue::tosa {
namespace {

using enum ElementType;

ElementType Unsigned(ElementType type) { return type == kInt8 ? kUint8 : kUint16; }

// `type` is the tensor's, as RESCALE reads or writes it.
int32_t RescaleZeroPoint(const Op& op, int input, const TensorInfo& tensor, ElementType type) {
  if (type == tensor.type) return ZeroPointOf(op, input, type);
  op.SupportType(op.In(input), tensor.type);
  const int64_t zero_point = ConstantOf(op, input, 1)[0] & RangeOf(type).max;
  Require(type == kUint8 || zero_point == 0 || zero_point == 32768,
          "expected the zero point 0 or 32768 for unsigned int16, found {}", zero_point);
  return static_cast<int32_t>(zero_point);
}

// A multiplier of 32 bits takes values of fewer bits than its shift. One of 16 bits takes any
// whose result fits an int32, before and after the zero point is added.
Range DefinedValues(bool scale32, int64_t multiplier, int shift, int32_t zero_point) {
  const int64_t half = int64_t{1} << (shift - 1), int48 = int64_t{1} << 47;
  if (scale32) return {-half, half - 1};
  const auto most = [&](__int128_t product) {
    return static_cast<int64_t>(
        std::min<__int128_t>(multiplier == 0 ? int48 : product / multiplier, int48));
  };
  const __int128_t below = -int64_t{INT32_MIN} + std::min(zero_point, 0);
  const __int128_t above = INT32_MAX - std::max(zero_point, 0);
  return {-most((below << shift) + half), most((above << shift) + half - 1)};
}

void LowerRescale(Op& op) {
  CheckedRescale layer = DescribeRescale(op);
  if (IsNarrow(layer.input_type) && IsNarrow(layer.stage.type) && layer.defined.size() == 1 &&
      layer.IsDefined(Centred(layer.input_type, layer.input_zero_point), 0)) {
    return EmitLayer(
        op, Requantization{layer.input_type, layer.input_zero_point, layer.count, layer.stage});
  }
  EmitGuarded(op, std::move(layer));
}

void LowerClamp(Op& op) {
  const Range range = DescribeClamp(op);
  const ElementType type = op.In().type;
  EmitLayer(op, Requantization{type,
                               0,
                               op.In().elements(),
                               {.type = type, .rounding = Rounding::kSingle, .range = range}});
}

// 512 segments, and a result with 7 bits of fraction.
int64_t Interpolated(const Integers& table, int64_t value) {
  const int64_t segment = (value + 32768) >> 7;
  const int64_t slope = table[segment + 1] - table[segment];
  Require(slope >= INT16_MIN && slope <= INT16_MAX,
          "the value {} lies between the table's entries {} and {}, whose difference does not fit "
          "int16",
          value, segment, segment + 1);
  return table[segment] * 128 + slope * (value & 127);
}

void LowerTable(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportTypes({kInt8, kInt16});
  op.SupportSameType(op.In(1));
  const bool is_byte = op.In().type == kInt8;
  const int64_t count = op.In().elements();
  const Integers table = ConstantOf(op, 1, is_byte ? 256 : 513);
  Declare(op, is_byte ? kInt8 : kInt32, op.In().shape);
  // Its formula would take the table for an operand that is broadcast.
  if (std::vector<TensorId>& inputs = op.program().layers.back().inputs;
      std::ranges::count(inputs, op.InId(1)) == 1)
    std::erase(inputs, op.InId(1));
  if (is_byte)
    return EmitLayer(op, Tabulate(kInt8, count, [&](int32_t x) { return table[x + 128]; }));
  const IntegerMap look_up{kInt32, count, [table](int64_t x) { return Interpolated(table, x); }};
  EmitStep(op, WithPreambles({{ReferenceKernel(Cast{kInt16, kInt32, count}), op.Out().bytes()}},
                             Guarded(ReferenceKernel(look_up))));
}

void LowerCast(Op& op) {
  op.RequireInputCount(1, 1);
  op.SupportTypes({kBool, kInt8, kInt16, kInt32});
  const ElementType from = op.In().type, to = op.Out().type;
  if (to == kInt64) op.RefuseTypes();
  Declare(op, to, op.In().shape);
  const int64_t count = op.In().elements();
  Kernel cast = ReferenceKernel(Cast{from, to, count});
  // Any byte but 0 is true.
  if (from == kBool) {
    cast = WithPreambles({{ReferenceKernel(Cast{kBool, kBool, count}), op.In().bytes()}},
                         std::move(cast));
  }
  EmitStep(op, std::move(cast));
}

}  // namespace

Range Centred(ElementType type, int32_t zero_point) {
  return {RangeOf(type).min - zero_point, RangeOf(type).max - zero_point};
}

CheckedRescale DescribeRescale(Op& op) {
  op.RequireInputCount(5, 5);
  op.SupportTypes({kInt8, kInt16, kInt32, kInt64});
  const Attributes& given = AttributesOf(op);
  const TensorInfo &input = op.In(), &output = op.Out();
  if (output.type != kInt8 && output.type != kInt16 && output.type != kInt32) op.RefuseTypes();
  if (given.rounding == Attributes::Rounding::kInexact)
    Refuse("INEXACT_ROUND has no one exact result, and is not supported");
  const bool rounds_twice = given.rounding == Attributes::Rounding::kDouble;
  Require(given.scale32 ? input.type != kInt64 : !rounds_twice,
          "scale32 is needed for DOUBLE_ROUND, and does not go with int48");
  Require((!given.input_unsigned && !given.output_unsigned) ||
              (given.input_unsigned != given.output_unsigned && IsNarrow(input.type) &&
               IsNarrow(output.type)),
          "only one side can be unsigned, and then both must have 8 or 16 bits");
  Require(!given.per_channel || input.rank() > 0, "a scalar has no channels");
  op.SupportType(op.In(1), given.scale32 ? kInt32 : kInt16);
  op.SupportType(op.In(2), kInt8);

  const ElementType from = given.input_unsigned ? Unsigned(input.type) : input.type;
  const ElementType to = given.output_unsigned ? Unsigned(output.type) : output.type;
  const int32_t from_zero = RescaleZeroPoint(op, 3, input, from);
  const int32_t to_zero = RescaleZeroPoint(op, 4, output, to);
  // Up to a shift of 31, rounding twice is rounding once; from there it is TFLite's rule.
  CheckedRescale layer{from,
                       from_zero,
                       input.elements(),
                       {.type = to,
                        .multipliers = {},
                        .rounding = rounds_twice ? Rounding::kDouble : Rounding::kSingle,
                        .zero_point = to_zero,
                        .range = RangeOf(to)}};
  const int channels = given.per_channel ? input.shape.back() : 1;
  const Integers multipliers = ConstantOf(op, 1, channels), shifts = ConstantOf(op, 2, channels);
  for (int channel = 0; channel < channels; ++channel) {
    const auto shift = static_cast<int>(shifts[channel]);
    if (multipliers[channel] < 0 || shift < 2 || shift > 62) {
      RefuseUnpredictable(fmt::format(
          "expected a multiplier from 0 and a shift from 2 to 62, found {} and {} in channel {}",
          multipliers[channel], shift, channel));
    }
    layer.stage.multipliers.push_back({static_cast<int32_t>(multipliers[channel]), 31 - shift});
    layer.defined.push_back(
        DefinedValues(given.scale32, multipliers[channel], shift, layer.stage.zero_point));
  }
  Declare(op, output.type, input.shape);
  return layer;
}

Range DescribeClamp(Op& op) {
  op.RequireInputCount(1, 1);
  op.SupportTypes({kInt8, kInt16});
  const ElementType type = op.In().type;
  const Attributes& given = AttributesOf(op);
  Require(std::min(given.low.size(), given.high.size()) >= SizeOf(type),
          "expected two limits of {}, found {} and {} bytes", Name(type), given.low.size(),
          given.high.size());
  const Range range{LoadInteger(type, given.low.data(), 0),
                    LoadInteger(type, given.high.data(), 0)};
  Require(range.min <= range.max, "its lower limit {} is above its upper limit {}", range.min,
          range.max);
  Declare(op, type, op.In().shape);
  return range;
}

OperatorTable ScalingOperators() {
  return {
      {"CAST", LowerCast},
      {"CLAMP", LowerClamp},
      {"RESCALE", LowerRescale},
      {"TABLE", LowerTable},
  };
}

}  // namespace bittrue::tosa
