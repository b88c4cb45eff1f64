#include "layers/ssd.h"
#include "sim/tidl/crop_concat_quirk.h"
#include "sim/tidl/geometry.h"
#include "sim/tidl/kernels.h"
#include "sim/tidl/operands.h"
#include "sim/tidl/scales.h"

namespace bittrue::tidl {
namespace {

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
