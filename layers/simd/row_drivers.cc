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

// Microkernels wrap at 32 bits. That is right if every rule does, or if nothing gets so large.
bool ExactIn32Bits(const QuantizedBinary& layer) {
  if (WrapsSums(layer.stage.rounding) && WrapsSums(layer.operands[0].rounding) &&
      WrapsSums(layer.operands[1].rounding)) {
    return true;
  }
  const Range range = RangeOf(layer.input_type);
  const Range word = RangeOf(ElementType::kInt32);
  int64_t largest = 0;
  for (const OperandScaling& side : layer.operands) {
    const int64_t magnitude = LargestMagnitude(layer.input_type, side.zero_point);
    if (!word.Contains(magnitude << side.left_shift) || side.multiplier.exponent > 1) return false;
    largest += std::max(std::abs(side.Apply(range.min)), std::abs(side.Apply(range.max)));
  }
  const bool squares = layer.kind == QuantizedBinary::Kind::kSquaredDifference;
  return word.Contains(largest) && (!squares || word.Contains(largest * largest));
}

}  // namespace

std::optional<Kernel> Vectorize(const QuantizedBinary& layer, const Microkernels& microkernels) {
  const OperandScaling& a = layer.operands[0];
  const OperandScaling& b = layer.operands[1];
  const OutputStage& stage = layer.stage;
  const int block = microkernels.block;
  const auto operation = OperationOf(layer.kind);
  const auto narrowing = PackNarrowing(stage.type, stage.zero_point, stage.range);
  const auto scale = PackedScale::Uniform(stage.multiplier(0), stage.rounding, block);
  const auto a_scale = PackedScale::Uniform(a.multiplier, a.rounding, block);
  const auto b_scale = operation == RowOperation::kPrelu
                           ? PackedScale::Uniform(stage.multiplier(1), stage.rounding, block)
                           : PackedScale::Uniform(b.multiplier, b.rounding, block);
  if (!operation || !narrowing || !scale || !a_scale || !b_scale || a.left_shift != b.left_shift ||
      !CentresInWord(layer.input_type, a.zero_point) ||
      !CentresInWord(layer.input_type, b.zero_point) || !ExactIn32Bits(layer)) {
    return std::nullopt;
  }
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
  const auto scale = PackedScale::Uniform(stage.multiplier(0), stage.rounding, microkernels.block);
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
