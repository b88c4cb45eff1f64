#include "sim/tidl/basis.h"

#include <algorithm>

#include "base/error.h"
#include "sim/tidl/kernels.h"
#include "sim/tidl/scales.h"

namespace bittrue::tidl {
namespace {

// The least multiplier in TI's references. Below it the library may well use a longer shift.
constexpr int kLeastConfirmedMultiplier = 29;

bool Overhangs(const Window& window) {
  return std::ranges::any_of(std::array{window.y, window.x}, [](const WindowAxis& axis) {
    return axis.padding > 0 || axis.Span(axis.output) - axis.padding > axis.input;
  });
}

bool HasOddPlane(const Window& window) { return window.y.input % 2 + window.x.input % 2 > 0; }

bool HasSmallMultiplier(const Tensor& output) {
  const int64_t magnitude = Magnitude(output.range, 0);
  return magnitude > 0 && StageMultiplier(magnitude, output.type) < kLeastConfirmedMultiplier;
}

bool IsFedByCrop(const Network& network, const Layer& layer) {
  return std::ranges::any_of(network.layers, [&](const Layer& other) {
    return other.type == LayerType::kCrop &&
           std::ranges::count(layer.inputs, other.outputs[0].id, &Tensor::id) > 0;
  });
}

bool PoolsTwoByTwo(const Axis& axis) {
  return axis.kernel == 2 && axis.stride == 2 && axis.pad == 0;
}

}  // namespace

std::string WhyUnsupported(const Layer& layer) {
  using enum LayerType;
  if (std::ranges::count(std::array{kRelu, kPrelu, kBias, kScale, kReshape, kUnsupported},
                         layer.type) > 0) {
    return "no known network has such a layer, and its arithmetic is unknown";
  }
  if (layer.type == kData) return "";
  const Tensor& input = layer.inputs[0];
  const auto all = [&](const auto& holds) {
    return std::ranges::all_of(layer.inputs, holds) && std::ranges::all_of(layer.outputs, holds);
  };
  const Detection& detection = layer.detection;
  const std::initializer_list<std::pair<bool, const char*>> cases = {
      {!all([](const Tensor& tensor) { return tensor.batch == 1; }), "a batch of more than 1"},
      {!Requantizes(layer) && !FixedScale(layer) &&
           std::ranges::count(layer.outputs, input.type, &Tensor::type) !=
               std::ssize(layer.outputs),
       "a change of element type in a layer that only moves values"},
      {layer.activation.type == ReluType::kPrelu && !layer.has_slopes(),
       "PReLU outside a BatchNorm"},
      {layer.fused_pooling && !(layer.type == kConvolution && PoolsTwoByTwo(layer.pool.y) &&
                                PoolsTwoByTwo(layer.pool.x)),
       "fused pooling other than 2x2 with stride 2 after a Convolution"},
      {layer.type == kDeconv2d &&
           (layer.groups != layer.input_channels || layer.groups != layer.output_channels ||
            layer.y.dilation * layer.x.dilation != 1 || layer.y.stride != 2 || layer.x.stride != 2),
       "a Deconv2D that is not depthwise with stride 2 and no dilation"},
      {layer.type == kEltWise && layer.eltwise == EltWiseType::kProduct && layer.inputs.size() != 2,
       "a product of other than two inputs"},
      {layer.type == kConcat && layer.concat_axis != 0 &&
           (layer.concat_axis != 1 ||
            !all([](const Tensor& tensor) { return tensor.elements() == tensor.width; })),
       "joining other than channels or flat vectors"},
      {layer.type == kArgMax && input.channels > 256, "an ArgMax of more than 256 channels"},
      {layer.type == kDetectionOutput && (detection.code_type != 2 || !detection.share_location),
       "detection without centre-size coding and shared locations"}};
  for (const auto& [applies, what] : cases) {
    if (applies) return fmt::format("{} is not supported", what);
  }
  return "";
}

std::vector<std::string> Assumptions(const Network& network, const Layer& layer) {
  using enum LayerType;
  if (layer.type == kData || !WhyUnsupported(layer).empty()) return {};
  const Tensor& output = layer.outputs[0];
  const bool pools = layer.type == kPooling;
  const bool maximum = pools && layer.pool.type == PoolingType::kMax;
  const bool slides = layer.type == kConvolution || (pools && !layer.pool.global());
  const int strides = !slides ? 1
                      : pools ? layer.pool.y.stride * layer.pool.x.stride
                              : layer.y.stride * layer.x.stride;
  const std::initializer_list<std::pair<bool, const char*>> cases = {
      {layer.inputs_disagree, "an input is as its producer describes it, not as this layer does"},
      {layer.type == kDeconv2d, "deconvolution"},
      {layer.type == kDetectionOutput, "detection output, which is not expected to be bit-exact"},
      {layer.type == kArgMax, "the lowest channel wins a tie"},
      {layer.type == kSplit || layer.type == kDropOut, "Split and DropOut copy"},
      {layer.type == kSoftMax && output.elements() != output.width,
       "a softmax whose output is not 1x1xN, which a device is known to get wrong"},
      {layer.y.dilation * layer.x.dilation > 1, "dilation"},
      {layer.centre_offset && strides > 1, "the centre stride offset"},
      {layer.fused_pooling && HasOddPlane(PlaneWindow(layer)), "fused pooling of an odd size"},
      {maximum && layer.pool.global(), "global maximum pooling"},
      {maximum && output.type == ElementType::kInt8 && Overhangs(PlaneWindow(layer)),
       "signed pooling counts padding as 0"},
      {pools && !maximum && !layer.pool.global(), "windowed average pooling"},
      {layer.activation.relu && layer.activation.type == ReluType::kRelu6 &&
           layer.type != kConvolution,
       "ReLU6 outside a Convolution"},
      {Requantizes(layer) && network.weight_bytes > 1, "requantisation with weights over 8 bits"},
      {Requantizes(layer) && HasSmallMultiplier(output), "requantisation of so wide a range"},
      {Requantizes(layer) && IsFedByCrop(network, layer), "a Crop passes on its scale"}};
  std::vector<std::string> assumptions;
  for (const auto& [applies, what] : cases) {
    if (applies) assumptions.emplace_back(what);
  }
  return assumptions;
}

Basis BasisOf(const Network& network, const Layer& layer) {
  if (!WhyUnsupported(layer).empty() || !Assumptions(network, layer).empty())
    return Basis::kAssumed;
  // These reproduce numbers that the importer left in network files, but no device's output.
  const bool importer_only =
      (layer.type == LayerType::kEltWise && layer.eltwise == EltWiseType::kSum) ||
      (layer.activation.relu && layer.activation.type == ReluType::kRelu6);
  return importer_only ? Basis::kDocumented : Basis::kConfirmed;
}

}  // namespace bittrue::tidl
