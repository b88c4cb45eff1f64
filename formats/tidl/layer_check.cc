#include "formats/tidl/layer_check.h"

#include "base/error.h"
#include "base/limits.h"

namespace bittrue::tidl {
namespace {

void RequireEqual(int64_t found, std::string_view name, int64_t expected) {
  Require(found == expected, "expected {} to be {}, found {}", name, expected, found);
}

void RequireSameShape(const Tensor& found, const Tensor& expected) {
  Require(found.shape() == expected.shape(), "expected dataId {} to be {}, as {} is, found {}",
          found.id, ToString(expected.shape()), expected.id, ToString(found.shape()));
}

void RequireSamePlane(const Tensor& found, const Tensor& expected) {
  Require(found.height == expected.height && found.width == expected.width,
          "expected dataId {} to be {} high and {} wide, as {} is, found {} by {}", found.id,
          expected.height, expected.width, expected.id, found.height, found.width);
}

void CheckAxis(const Axis& axis) {
  RequireWithin(axis.kernel, "the kernel size", 1, limits::kWindowStep);
  RequireWithin(axis.stride, "the stride", 1, limits::kWindowStep);
  RequireWithin(axis.dilation, "the dilation", 1, limits::kWindowStep);
  RequireWithin(axis.pad, "the padding", 0, limits::kWindowStep);
}

// Importers round the size either way, so the last window may overhang.
void CheckWindowCount(const Axis& axis, int input, int output, std::string_view name) {
  CheckAxis(axis);
  RequireWithin(output, name, std::max<int64_t>(axis.Positions(input) - 1, 1),
                axis.Positions(input) + 1);
}

void CheckConvolutionAxis(const Layer& layer, const Axis& axis, int input, int output,
                          std::string_view name) {
  CheckAxis(axis);
  if (layer.type == LayerType::kDeconv2d) {
    const int64_t full = int64_t{input - 1} * axis.stride + axis.kernel - int64_t{2} * axis.pad;
    RequireWithin(output, name, full - axis.stride, full + axis.stride);
  } else if (layer.fused_pooling) {
    RequireWithin(output, name, axis.Positions(input) / 2, (axis.Positions(input) + 1) / 2);
  } else {
    CheckWindowCount(axis, input, output, name);
  }
}

void CheckConvolution(const Layer& layer, const Tensor& input, const Tensor& output) {
  RequireEqual(layer.input_channels, "numInChannels", input.channels);
  RequireEqual(layer.output_channels, "numOutChannels", output.channels);
  Require(
      layer.groups > 0 && input.channels % layer.groups == 0 && output.channels % layer.groups == 0,
      "expected numGroups to divide {} and {} channels, found {}", input.channels, output.channels,
      layer.groups);
  CheckConvolutionAxis(layer, layer.y, input.height, output.height, "the output height");
  CheckConvolutionAxis(layer, layer.x, input.width, output.width, "the output width");
  AtPlace("weights", [&] {
    CheckedShape({output.channels, input.channels / layer.groups, layer.y.kernel, layer.x.kernel});
  });
}

void CheckPooling(const Pool& pool, const Tensor& input, const Tensor& output) {
  if (pool.global()) return RequireEqual(output.elements(), "the output size", input.channels);
  RequireEqual(output.channels, "the number of output channels", input.channels);
  CheckWindowCount(pool.y, input.height, output.height, "the output height");
  CheckWindowCount(pool.x, input.width, output.width, "the output width");
}

// The parts are consecutive runs of the whole.
void CheckParts(const std::vector<Tensor>& parts, const Tensor& whole, bool by_channel) {
  int64_t elements = 0;
  for (const Tensor& part : parts) {
    if (by_channel) RequireSamePlane(part, whole);
    elements += part.elements();
  }
  RequireEqual(elements, "the total size of the parts", whole.elements());
}

void CheckDetection(const Detection& detection, const Tensor& output) {
  RequireWithin(detection.prior_floats, "priorBoxSize", 1, INT32_MAX);
  RequireWithin(detection.classes, "numClasses", 1, INT16_MAX);
  RequireWithin(detection.top_k, "topK", 1, INT16_MAX);
  RequireWithin(detection.keep_top_k, "keepTopK", 1, INT16_MAX);
  for (const float value :
       {detection.score_threshold, detection.overlap_threshold, detection.eta}) {
    Require(value >= 0 && value <= 1, "expected thresholds and eta from 0 to 1, found {}", value);
  }
  RequireEqual(output.elements(), "the output size", int64_t{28} * detection.keep_top_k);
}

void CheckTensorCounts(const Layer& layer) {
  using enum LayerType;
  const LayerType type = layer.type;
  const Range inputs = type == kEltWise || type == kConcat ? Range{1, kTensorSlots}
                       : type == kCrop                     ? Range{1, 2}
                       : type == kDetectionOutput          ? Range{2, 3}
                                                           : Range{1, 1};
  RequireWithin(layer.stored_inputs, "numInBufs", inputs.min, inputs.max);
  RequireWithin(layer.stored_outputs, "numOutBufs", 1,
                type == kSplit || type == kSlice ? kTensorSlots : 1);
}

void CheckShapes(const Layer& layer, const Tensor& input, const Tensor& output) {
  switch (layer.type) {
    case LayerType::kConvolution:
    case LayerType::kDeconv2d:
      return CheckConvolution(layer, input, output);
    case LayerType::kPooling:
      return CheckPooling(layer.pool, input, output);
    case LayerType::kInnerProduct:
      RequireEqual(layer.input_channels, "numInNodes", input.elements());
      RequireEqual(layer.output_channels, "numOutNodes", output.elements());
      AtPlace("weights", [&] { CheckedShape({layer.input_channels, layer.output_channels}); });
      return;
    case LayerType::kBatchNorm:
      RequireEqual(layer.output_channels, "numChannels", input.channels);
      return RequireSameShape(output, input);
    case LayerType::kEltWise:
      for (const Tensor& operand : layer.inputs) RequireSameShape(operand, output);
      return;
    case LayerType::kConcat:
      return CheckParts(layer.inputs, output, layer.concat_axis == 0);
    case LayerType::kSlice:
      return CheckParts(layer.outputs, input, true);
    case LayerType::kCrop:
      RequireEqual(output.channels, "the number of output channels", input.channels);
      RequireWithin(layer.crop_y, "offsetH", 0, input.height - output.height);
      return RequireWithin(layer.crop_x, "offsetW", 0, input.width - output.width);
    case LayerType::kArgMax:
      RequireEqual(output.channels, "the number of output channels", 1);
      return RequireSamePlane(output, input);
    case LayerType::kDetectionOutput:
      return CheckDetection(layer.detection, output);
    default:
      for (const Tensor& copy : layer.outputs) {
        RequireEqual(copy.elements(), "the output size", input.elements());
      }
  }
}

}  // namespace

void RequireWithin(int64_t value, std::string_view name, int64_t min, int64_t max) {
  if (min == max) return RequireEqual(value, name, min);
  Require(min <= value && value <= max, "expected {} from {} to {}, found {}", name, min, max,
          value);
}

void CheckScales(const Layer& layer) {
  if (!layer.has_weights()) return;
  RequireWithin(layer.weights_q, "weightsQ", 1, INT32_MAX);
  if (layer.has_bias) RequireWithin(layer.bias_q, "biasQ", 1, INT32_MAX);
  if (layer.has_slopes()) RequireWithin(layer.activation.slope_q, "slopeQ", 1, INT32_MAX);
}

void CheckLayer(const Layer& layer) {
  if (layer.type == LayerType::kUnsupported) return;
  if (layer.type == LayerType::kData) {
    Require(layer.inputs.empty() != layer.outputs.empty(),
            "expected either inputs or outputs, found {} and {}", layer.inputs.size(),
            layer.outputs.size());
    for (const Tensor& input : layer.outputs) RequireWithin(input.q, "dataQ", 1, INT32_MAX);
    return;
  }
  CheckTensorCounts(layer);
  CheckShapes(layer, layer.inputs[0], layer.outputs[0]);
}

}  // namespace bittrue::tidl
