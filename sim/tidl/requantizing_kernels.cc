#include <memory>

#include "layers/planar_convolution.h"
#include "sim/tidl/geometry.h"
#include "sim/tidl/kernels.h"
#include "sim/tidl/operands.h"
#include "sim/tidl/scales.h"

namespace bittrue::tidl {
namespace {

constexpr size_t kPlaneWorthATable = 1024;

// Forms a layer's sums and stores them through a stage. Returns their range.
struct Sums {
  std::function<Range(const Operands&, const SumScale&, const MeasuredStage&)> store;
  size_t scratch_bytes = 0;
};

std::vector<int64_t> ScaledBias(const Layer& layer, const std::vector<int16_t>& stored,
                                const SumScale& scale) {
  std::vector<int64_t> bias(layer.output_channels);
  for (size_t i = 0; i < stored.size(); ++i) {
    bias[i] = ShiftRightTiesUp(stored[i] * scale.factors[0], 8);
  }
  return bias;
}

// It works on the requantised bytes, after the range has been measured.
Kernel FusedPooling(const Layer& layer) {
  const ElementType type = layer.outputs[0].type;
  return layer.pool.type == PoolingType::kMax
             ? ReferenceKernel(PlanarMaximum{type, PlaneWindow(layer)})
             : ReferenceKernel(PlanarQuadAverage{type, PlaneWindow(layer)});
}

Sums ConvolutionSums(const Layer& layer, const LayerParameters& parameters, InstructionSet set) {
  const ConvolutionGeometry geometry = CoreGeometry(layer);
  const auto core = std::make_shared<const PlanarConvolution>(
      geometry, layer.inputs[0].type, CoreWeights(layer, parameters.weights), set);
  Kernel pool;
  size_t unpooled_bytes = 0;
  if (layer.fused_pooling) {
    pool = FusedPooling(layer);
    unpooled_bytes = geometry.window.output_pixels() * geometry.output_channels;
  }
  return {[layer, core, pool, bias = parameters.bias](
              const Operands& operands, const SumScale& scale, const MeasuredStage& stage) {
            uint8_t* unpooled = static_cast<uint8_t*>(operands.scratch) + core->scratch_bytes();
            const Range measured =
                core->Run(operands.Input<uint8_t>(), ScaledBias(layer, bias, scale), stage,
                          pool.run ? unpooled : operands.Output<uint8_t>(), operands.scratch,
                          operands.workers);
            const void* pool_input = unpooled;
            if (pool.run) pool.run({{&pool_input, 1}, operands.outputs});
            return measured;
          },
          core->scratch_bytes() + unpooled_bytes};
}

Sums BatchNormSums(const Layer& layer, const LayerParameters& parameters) {
  return {[layer, parameters](const Operands& operands, const SumScale& scale,
                              const MeasuredStage& stage) {
    const std::vector<int64_t> bias = ScaledBias(layer, parameters.bias, scale);
    const ByteView input = InputValues(layer, operands);
    const size_t plane = layer.inputs[0].plane();
    Range measured = kNothingMeasured;
    for (size_t channel = 0; channel < bias.size(); ++channel) {
      // PReLU's slope has 8 fractional bits. It is truncated, and its product is floored.
      const int64_t slope =
          layer.has_slopes() ? 256 * parameters.slopes[channel] / layer.activation.slope_q : 256;
      const size_t first = channel * plane;
      const auto sum = [=, offset = bias[channel], weight = parameters.weights[channel]](int x) {
        const int64_t value = offset + int64_t{weight} * x;
        return value < 0 ? (value * slope) >> 8 : value;
      };
      const std::span<uint8_t> output = OutputBytes(layer, operands).subspan(first, plane);
      measured = Hull(measured,
                      plane >= kPlaneWorthATable
                          ? StoreByTable(stage, layer.inputs[0].type,
                                         operands.Input<uint8_t>() + first, output, sum)
                          : stage.Store(output, [=](size_t i) { return sum(input[first + i]); }));
    }
    return measured;
  }};
}

Sums AverageSums(const Layer& layer) {
  return {[layer, window = PlaneWindow(layer)](const Operands& operands, const SumScale& scale,
                                               const MeasuredStage& stage) {
    const ByteView input = InputValues(layer, operands);
    return stage.Store(OutputBytes(layer, operands), [&](size_t i) {
      return scale.factors[0] * WindowSum(window, input, static_cast<int64_t>(i));
    });
  }};
}

Sums EltWiseSums(const Layer& layer) {
  return {[layer](const Operands& operands, const SumScale& scale, const MeasuredStage& stage) {
    std::vector<ByteView> inputs;
    inputs.reserve(layer.inputs.size());
    for (size_t k = 0; k < layer.inputs.size(); ++k) {
      inputs.push_back(InputValues(layer, operands, k));
    }
    return stage.Store(OutputBytes(layer, operands), [&](size_t i) {
      if (layer.eltwise == EltWiseType::kProduct) return int64_t{inputs[0][i]} * inputs[1][i];
      int64_t result = inputs[0][i] * scale.factors[0];
      for (size_t k = 1; k < inputs.size(); ++k) {
        const int64_t term = inputs[k][i] * scale.factors[k];
        result = layer.eltwise == EltWiseType::kSum ? result + term : std::max(result, term);
      }
      return result;
    });
  }};
}

Sums ConcatSums(const Layer& layer) {
  return {[layer](const Operands& operands, const SumScale& scale, const MeasuredStage& stage) {
    StoreJoined(layer, operands, stage, scale.factors);
    return ConcatRange(layer, scale);
  }};
}

Sums SumsFor(const Layer& layer, const LayerParameters& parameters, InstructionSet set) {
  switch (layer.type) {
    case LayerType::kBatchNorm:
      return BatchNormSums(layer, parameters);
    case LayerType::kPooling:
      return AverageSums(layer);
    case LayerType::kEltWise:
      return EltWiseSums(layer);
    case LayerType::kConcat:
      return ConcatSums(layer);
    default:
      return ConvolutionSums(layer, parameters, set);
  }
}

int64_t DoubtsAbout(Range measured, const MeasuredStage& stage) {
  const Range word = RangeOf(ElementType::kInt32);
  const bool wide = !word.Contains(measured.min) || !word.Contains(measured.max);
  const int64_t lowest =
      ShiftRightTiesUp(word.Clamp(measured.min) * stage.multiplier, MeasuredStage::kShift);
  const bool clamped = stage.type == ElementType::kInt8 && lowest < -127;
  return (wide ? int64_t{ScaleRecord::kWideSum} : 0) |
         (clamped ? int64_t{ScaleRecord::kLowestValue} : 0);
}

void RunFrame(const Layer& layer, const Sums& sums, const HistoryRule& history,
              const Operands& operands) {
  ScaleRecord& record = *operands.Output<ScaleRecord>(1);
  Range& average = operands.Output<Range>(2)[record.frames % history.execution_objects];
  std::vector<int64_t> input_q(layer.inputs.size());
  for (size_t k = 0; k < input_q.size(); ++k) input_q[k] = InputScale(layer, operands, k);

  const SumScale scale = ScaleOfSums(layer, input_q);
  MeasuredStage stage{layer.outputs[0].type, ActivationRange(layer.activation, scale.scale)};
  record.used = history.calibrates ? sums.store(operands, scale, stage) : average;
  const int64_t magnitude = Magnitude(record.used, history.margin);
  record.multiplier = stage.multiplier = StageMultiplier(magnitude, stage.type);
  record.q = OutputScale(scale.scale, magnitude, stage.type);
  record.measured = sums.store(operands, scale, stage);

  average = history.Update(average, record.measured, record.frames / history.execution_objects);
  record.average = average;
  record.doubts |= DoubtsAbout(record.measured, stage);
  ++record.frames;
}

}  // namespace

// Rescaling never changes the order of values, so the activation may come after it.
LayerDescription DescribeConvolution(const Layer& layer, const LayerParameters& parameters,
                                     int64_t input_q, const ScaleRecord& record) {
  const SumScale scale = ScaleOfSums(layer, std::array{input_q});
  const ElementType type = layer.outputs[0].type;
  OutputStage stage{type,
                    {{static_cast<int32_t>(record.multiplier), 31 - MeasuredStage::kShift}},
                    Rounding::kSingle,
                    0,
                    RangeOf(type)};
  const Range activation = ActivationRange(layer.activation, scale.scale);
  const Range word = RangeOf(ElementType::kInt32);
  const auto stored = [&](int64_t sum) {
    return RangeOf(type).Clamp(
        ShiftRightTiesUp(word.Clamp(sum) * record.multiplier, MeasuredStage::kShift));
  };
  stage.range = {stored(activation.min), stored(activation.max)};
  LayerDescription description{
      .arithmetic = Convolution{CoreGeometry(layer), layer.inputs[0].type, 0,
                                CoreWeights(layer, parameters.weights),
                                ScaledBias(layer, parameters.bias, scale), stage},
      .planar = true};
  if (layer.fused_pooling) description.post_op = {"2x2 pooling", FusedPooling(layer), 2};
  return description;
}

Kernel RequantizingKernel(const Layer& layer, const LayerParameters& parameters,
                          const HistoryRule& history, InstructionSet set) {
  const Sums sums = SumsFor(layer, parameters, set);
  return {[=](const Operands& operands) { RunFrame(layer, sums, history, operands); },
          sums.scratch_bytes};
}

}  // namespace bittrue::tidl
