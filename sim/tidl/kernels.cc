#include "sim/tidl/kernels.h"

#include <memory>

#include "formats/tidl/network.h"
#include "layers/planar.h"
#include "layers/planar_convolution.h"
#include "layers/ssd.h"
#include "sim/dynamic_scales.h"
#include "sim/tidl/crop_concat_quirk.h"
#include "sim/tidl/scales.h"

namespace bittrue::tidl {
namespace {

WindowAxis Slide(const Layer& layer, const Axis& axis, int input, int output) {
  if (layer.type == LayerType::kDeconv2d) {
    return {input, output, axis.kernel, 1, 1, axis.kernel - 1 - axis.pad, axis.stride};
  }
  if (layer.fused_pooling) output = static_cast<int>(axis.Positions(input));
  const int offset = layer.centre_offset ? (input - 1) % axis.stride : 0;
  return {input, output, axis.kernel, axis.stride, axis.dilation, axis.pad - offset};
}

Window SlideOver(const Layer& layer, const Axis& y, const Axis& x, int batches) {
  const Tensor& input = layer.inputs[0];
  const Tensor& output = layer.outputs[0];
  return {batches, Slide(layer, y, input.height, output.height),
          Slide(layer, x, input.width, output.width)};
}

// Of a Convolution before its fused pooling, a Deconv2D or an InnerProduct.
ConvolutionGeometry CoreGeometry(const Layer& layer) {
  if (!layer.convolves()) return MatrixGeometry(1, layer.input_channels, layer.output_channels);
  return {SlideOver(layer, layer.y, layer.x, 1), layer.input_channels, layer.output_channels,
          layer.groups};
}

// The layer's weights in the order of that geometry.
std::vector<int16_t> CoreWeights(const Layer& layer, const std::vector<int16_t>& weights) {
  // Scattering each input is gathering with the kernel turned round.
  return InCoreOrder(CoreGeometry(layer), weights, layer.type == LayerType::kDeconv2d);
}

ByteView InputValues(const Layer& layer, const Operands& operands, size_t index = 0) {
  return {operands.inputs[index], layer.inputs[index].type};
}

int64_t InputScale(const Layer& layer, const Operands& operands, size_t index = 0) {
  return operands.Input<ScaleRecord>(layer.inputs.size() + index)->q;
}

std::span<uint8_t> OutputBytes(const Layer& layer, const Operands& operands) {
  return {operands.Output<uint8_t>(), static_cast<size_t>(layer.outputs[0].elements())};
}

// Stores the inputs one after another, each times its factor.
void StoreJoined(const Layer& layer, const Operands& operands, const MeasuredStage& stage,
                 std::span<const int64_t> factors) {
  std::span<uint8_t> rest = OutputBytes(layer, operands);
  for (size_t k = 0; k < layer.inputs.size(); ++k) {
    const int64_t count = layer.inputs[k].elements();
    stage.Store(rest.first(count), [input = InputValues(layer, operands, k),
                                    factor = factors[k]](size_t i) { return input[i] * factor; });
    rest = rest.subspan(count);
  }
}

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

// A Slice's outputs are consecutive runs of its input. Any other layer's each copy all of it.
Kernel CopyKernel(const Layer& layer) {
  return {[layer](const Operands& operands) {
    const auto* input = operands.Input<uint8_t>();
    for (size_t k = 0; k < layer.outputs.size(); ++k) {
      std::copy_n(input, layer.outputs[k].elements(), operands.Output<uint8_t>(k));
      if (layer.type == LayerType::kSlice) input += layer.outputs[k].elements();
    }
  }};
}

Kernel QuirkKernel(const Layer& layer) {
  return {[layer](const Operands& operands) {
    StoreJoined(layer, operands, {layer.outputs[0].type, kAnySum, crop_concat_quirk::kMultiplier},
                std::vector(layer.inputs.size(), crop_concat_quirk::kInputFactor));
  }};
}

Kernel SoftmaxKernel(const Layer& layer, SoftmaxRule rule) {
  return {[layer, current = rule == SoftmaxRule::kCurrent](const Operands& operands) {
    const int64_t q = InputScale(layer, operands);
    if (current) RequireUsableScale(q);
    ByteSoftmax(InputValues(layer, operands), current ? 255 / static_cast<double>(q) : 1 / 255.0,
                current, OutputBytes(layer, operands));
  }};
}

// Heads follow each other. A head has a plane for each prior of a cell and each of its values.
std::vector<SsdPrior> Priors(const Detection& detection, const std::vector<PriorHead>& heads) {
  std::vector<SsdPrior> priors;
  for (const PriorHead& head : heads) {
    const int64_t first = std::ssize(priors);
    const int64_t plane = int64_t{head.width} * head.height;
    for (int64_t cell = 0; cell < plane; ++cell) {
      const int64_t row = cell / head.width;
      const float x = (static_cast<float>(cell % head.width) + head.offset) * head.step_x;
      const float y = (static_cast<float>(row) + head.offset) * head.step_y;
      for (int64_t box = 0; box < std::ssize(head.boxes); ++box) {
        priors.push_back(
            {x / head.image_width, y / head.image_height, head.boxes[box][0] / head.image_width,
             head.boxes[box][1] / head.image_height,
             detection.variance_encoded ? std::array<float, 4>{1, 1, 1, 1} : head.variances,
             (first + box * plane) * 4 + cell, (first + box * plane) * detection.classes + cell,
             plane});
      }
    }
  }
  return priors;
}

Kernel DetectionKernel(const Layer& layer, const LayerParameters& parameters) {
  const Detection& detection = layer.detection;
  SsdDetection ssd{Priors(detection, parameters.heads),
                   detection.classes,
                   detection.background,
                   detection.score_threshold,
                   detection.overlap_threshold,
                   detection.eta,
                   detection.top_k,
                   detection.keep_top_k};
  return {[layer, ssd = std::move(ssd)](const Operands& operands) {
    const auto real = [&](size_t index) {
      const int64_t q = InputScale(layer, operands, index);
      RequireUsableScale(q);
      return ScaledBytes{InputValues(layer, operands, index), 256 / static_cast<float>(q)};
    };
    Detect(ssd, real(0), real(1), operands.Output<float>());
  }};
}

}  // namespace

Window PlaneWindow(const Layer& layer) {
  const Tensor& input = layer.inputs[0];
  const Tensor& output = layer.outputs[0];
  if (layer.fused_pooling) {
    const Window core = CoreGeometry(layer).window;
    return {
        output.channels, {core.y.output, output.height, 2, 2}, {core.x.output, output.width, 2, 2}};
  }
  if (layer.type == LayerType::kCrop) {
    return {input.channels,
            {.input = input.height, .output = output.height, .padding = -layer.crop_y},
            {.input = input.width, .output = output.width, .padding = -layer.crop_x}};
  }
  if (layer.pool.global()) {
    return {input.channels, {input.height, 1, input.height}, {input.width, 1, input.width}};
  }
  return SlideOver(layer, layer.pool.y, layer.pool.x, input.channels);
}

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

Kernel PlainKernel(const Layer& layer, const LayerParameters& parameters, SoftmaxRule softmax) {
  if (crop_concat_quirk::AppliesTo(layer)) return QuirkKernel(layer);
  const Tensor& input = layer.inputs[0];
  switch (layer.type) {
    case LayerType::kPooling:
    case LayerType::kCrop:
      return ReferenceKernel(PlanarMaximum{input.type, PlaneWindow(layer)});
    case LayerType::kArgMax:
      return ReferenceKernel(PlanarArgMax{input.type, input.channels, input.plane()});
    case LayerType::kSoftMax:
      return SoftmaxKernel(layer, softmax);
    case LayerType::kDetectionOutput:
      return DetectionKernel(layer, parameters);
    default:
      return CopyKernel(layer);
  }
}

}  // namespace bittrue::tidl
