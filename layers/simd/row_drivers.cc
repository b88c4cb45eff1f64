#include <cmath>

#include "layers/simd/drivers.h"
#include "layers/simd/packing.h"

namespace bittrue::simd {
namespace {

std::optional<RowOperation> OperationOf(QuantizedBinary::Kind kind) {
  switch (kind) {
    case QuantizedBinary::Kind::kAdd:
      return RowOperation::kAdd;
    case QuantizedBinary::Kind::kSubtract:
      return RowOperation::kSubtract;
    case QuantizedBinary::Kind::kSquaredDifference:
      return RowOperation::kSquaredDifference;
    case QuantizedBinary::Kind::kMultiply:
      return RowOperation::kMultiply;
    case QuantizedBinary::Kind::kPrelu:
      return RowOperation::kPrelu;
    case QuantizedBinary::Kind::kDivide:
      break;
  }
  return std::nullopt;
}

InputRow RowOf(ElementType type, int32_t zero_point, bool repeats) {
  return {nullptr, type, static_cast<int16_t>(zero_point), repeats};
}

// Past any int32, so that only a rule that wraps at 32 bits, as microkernels do, will pack.
constexpr int64_t kUnbounded = int64_t{1} << 31;

int64_t LargestOperand(const QuantizedBinary& layer, const OperandScaling& side) {
  return LargestMagnitude(layer.input_type, side.zero_point) << side.left_shift;
}

bool MayOverflow(int64_t largest, Multiplier multiplier) {
  return std::ldexp(largest, multiplier.exponent) > INT32_MAX;
}

// Of the values that reach the output stage.
int64_t LargestResult(const QuantizedBinary& layer, RowOperation operation) {
  const auto& [a, b] = layer.operands;
  if (operation == RowOperation::kMultiply || operation == RowOperation::kPrelu) {
    return LargestMagnitude(layer.input_type, a.zero_point) *
           LargestMagnitude(layer.input_type, b.zero_point);
  }
  double largest = 0;
  for (const OperandScaling& side : layer.operands) {
    const int64_t operand = LargestOperand(layer, side);
    if (MayOverflow(operand, side.multiplier)) return kUnbounded;
    // No rule strays from the real product by more than its 15-bit fraction and a step.
    largest += std::abs(side.multiplier.real()) * static_cast<double>(operand) * (1 + 0x1p-14) + 1;
  }
  if (operation == RowOperation::kSquaredDifference) largest *= largest;
  return TruncateSaturating(largest, {0, kUnbounded});
}

// A float32 product saturates a little short of the reference's, which only a clamp hides.
std::optional<PackedScale> PackOperand(const QuantizedBinary& layer, const OperandScaling& side,
                                       int block) {
  const int64_t largest = LargestOperand(layer, side);
  if (side.rounding == Rounding::kFloat32 && MayOverflow(largest, side.multiplier))
    return std::nullopt;
  return PackedScale::Uniform({side.multiplier, side.rounding}, largest, block);
}

}  // namespace

std::optional<Kernel> Vectorize(const QuantizedBinary& layer, const Microkernels& microkernels) {
  const OperandScaling& a = layer.operands[0];
  const OperandScaling& b = layer.operands[1];
  const OutputStage& stage = layer.stage;
  const int block = microkernels.block;
  const auto operation = OperationOf(layer.kind);
  const auto narrowing = PackNarrowing(stage.type, stage.zero_point, stage.range);
  if (!operation || !narrowing || a.left_shift != b.left_shift ||
      !CentresInWord(layer.input_type, a.zero_point) ||
      !CentresInWord(layer.input_type, b.zero_point)) {
    return std::nullopt;
  }
  const int64_t largest = LargestResult(layer, *operation);
  const auto pack_stage = [&](int channel) {
    return PackedScale::Uniform({stage.multiplier(channel), stage.rounding_of(channel)}, largest,
                                block);
  };
  const auto scale = pack_stage(0);
  const auto a_scale = PackOperand(layer, a, block);
  const auto b_scale =
      operation == RowOperation::kPrelu ? pack_stage(1) : PackOperand(layer, b, block);
  if (!scale || !a_scale || !b_scale) return std::nullopt;
  ElementwiseTask prepared{};
  prepared.operation = *operation;
  prepared.a = RowOf(layer.input_type, a.zero_point, layer.walk.run_strides()[0] == 0);
  prepared.b = RowOf(layer.input_type, b.zero_point, layer.walk.run_strides()[1] == 0);
  prepared.left_shift = a.left_shift;
  prepared.narrowing = *narrowing;
  prepared.count = layer.walk.run_length();
  return Kernel{[=, walk = layer.walk, run = microkernels.elementwise, scale = *scale,
                 a_scale = *a_scale, b_scale = *b_scale, input_size = SizeOf(layer.input_type),
                 output_size = SizeOf(stage.type)](const Operands& operands) {
    ElementwiseTask task = prepared;
    task.scale = scale.view();
    task.a_scale = a_scale.view();
    task.b_scale = b_scale.view();
    walk.ForEachRun([&](int64_t index, const Walk::Offsets& at) {
      task.a.data = operands.Input<uint8_t>(0) + at[0] * input_size;
      task.b.data = operands.Input<uint8_t>(1) + at[1] * input_size;
      task.output = operands.Output<uint8_t>() + index * output_size;
      run(task);
    });
  }};
}

std::optional<Kernel> Vectorize(const Requantization& layer, const Microkernels& microkernels) {
  const OutputStage& stage = layer.stage;
  const auto narrowing = PackNarrowing(stage.type, stage.zero_point, stage.range);
  const auto scale = PackedScale::Uniform(
      {stage.multiplier(0), stage.rounding_of(0)},
      LargestMagnitude(layer.input_type, layer.input_zero_point), microkernels.block);
  if (!narrowing || !scale || !CentresInWord(layer.input_type, layer.input_zero_point)) {
    return std::nullopt;
  }
  ElementwiseTask prepared{};
  prepared.operation = RowOperation::kRescale;
  prepared.a = RowOf(layer.input_type, layer.input_zero_point, false);
  prepared.narrowing = *narrowing;
  prepared.count = layer.count;
  return Kernel{[=, run = microkernels.elementwise, scale = *scale](const Operands& operands) {
    ElementwiseTask task = prepared;
    task.scale = scale.view();
    task.a.data = operands.inputs[0];
    task.output = operands.outputs[0];
    run(task);
  }};
}

std::optional<Kernel> Vectorize(const TableLookup& layer, const Microkernels& microkernels) {
  if (SizeOf(layer.type) != 1 || layer.lowest_valid > RangeOf(layer.type).min) return std::nullopt;
  return Kernel{[layer, run = microkernels.look_up](const Operands& operands) {
    run(layer.table.data(), operands.Input<uint8_t>(), layer.count, operands.Output<uint8_t>());
  }};
}

std::optional<Kernel> Vectorize(const Pooling& layer, const Microkernels& microkernels) {
  const auto narrowing = PackNarrowing(layer.type, 0, layer.range);
  if (!narrowing) return std::nullopt;
  const Window& window = layer.window;
  const bool maximum = layer.kind == Pooling::Kind::kMaximum;
  const int64_t largest_sum = LargestMagnitude(layer.type, 0) * window.y.taps * window.x.taps;
  if (!maximum && largest_sum >= 1 << 22) return std::nullopt;
  return Kernel{[=, narrowing = *narrowing, run = microkernels.pool](const Operands& operands) {
    const size_t pixel_bytes = layer.channels * SizeOf(layer.type);
    layer.window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
      const CellRange rows = CellsInside(layer.window.y, row);
      const CellRange columns = CellsInside(layer.window.x, column);
      const int64_t corner = layer.window.InputPixel(batch, rows.first, columns.first);
      run({maximum, operands.Input<uint8_t>() + corner * pixel_bytes, layer.type, rows.count,
           columns.count, ptrdiff_t{layer.window.x.input} * layer.channels, layer.channels,
           narrowing, operands.Output<uint8_t>() + pixel * pixel_bytes});
    });
  }};
}

}  // namespace bittrue::simd
