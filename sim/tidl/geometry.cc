#include "sim/tidl/geometry.h"

#include "layers/planar.h"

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

}  // namespace

ConvolutionGeometry CoreGeometry(const Layer& layer) {
  if (!layer.convolves()) return MatrixGeometry(1, layer.input_channels, layer.output_channels);
  return {SlideOver(layer, layer.y, layer.x, 1), layer.input_channels, layer.output_channels,
          layer.groups};
}

std::vector<int16_t> CoreWeights(const Layer& layer, const std::vector<int16_t>& weights) {
  // Scattering each input is gathering with the kernel turned round.
  return InCoreOrder(CoreGeometry(layer), weights, layer.type == LayerType::kDeconv2d);
}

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

}  // namespace bittrue::tidl
