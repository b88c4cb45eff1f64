#include "sim/description.h"

#include <algorithm>
#include <utility>

#include "base/lists.h"
#include "layers/prepare.h"
#include "layers/transposition.h"

namespace bittrue {
namespace {

// The output is HWC, also where the input is planar.
void RunCore(Convolution core, bool planar, ByteSpan input, InstructionSet set, void* output) {
  const Bytes interleaved =
      planar ? Transposed(input, core.geometry.input_channels, SizeOf(core.input_type)) : Bytes();
  RunOnce(Prepare(std::move(core), set), {planar ? interleaved.data() : input.data()}, {output});
}

}  // namespace

Bytes Transposed(ByteSpan data, int64_t rows, size_t element_size) {
  const int64_t columns = std::ssize(data) / rows / static_cast<int64_t>(element_size);
  Bytes turned(data.size());
  Transpose({1, rows, columns, element_size}, data.data(), turned.data());
  return turned;
}

std::vector<int64_t> SumsOf(const LayerDescription& layer, ByteSpan input, InstructionSet set) {
  Convolution core = *layer.convolution();
  core.stage = {.type = ElementType::kInt64, .rounding = Rounding::kSingle};
  const ConvolutionGeometry geometry = core.geometry;
  const std::vector<int64_t> bias =
      std::exchange(core.bias, std::vector<int64_t>(core.bias.size()));
  std::vector<int64_t> sums(geometry.window.output_pixels() * geometry.output_channels);
  RunCore(std::move(core), layer.planar, input, set, sums.data());
  for (size_t first = 0; first < sums.size(); first += bias.size()) {
    for (size_t channel = 0; channel < bias.size(); ++channel)
      sums[first + channel] += bias[channel];
  }
  return sums;
}

int ForEachProduct(const LayerDescription& layer, int64_t element,
                   const std::function<void(int64_t, int16_t)>& visit) {
  const Convolution& core = *layer.convolution();
  const ConvolutionGeometry& geometry = core.geometry;
  const Window& window = geometry.window;
  const int64_t pixels = window.output_pixels(), plane = window.InputPixel(1, 0, 0);
  const auto channel =
      static_cast<int>(layer.planar ? element / pixels : element % geometry.output_channels);
  const std::vector<int> at =
      Coordinates({window.batches, window.y.output, window.x.output},
                  layer.planar ? element % pixels : element / geometry.output_channels);
  const int inputs = geometry.group_inputs();
  window.ForEachTap(at[0], at[1], at[2], [&](int64_t tap, int64_t source) {
    for (int k = 0; k < inputs; ++k) {
      const int from = channel / geometry.group_outputs() * inputs + k;
      visit(layer.planar ? from * plane + source : source * geometry.input_channels + from,
            core.weights[channel * geometry.depth() + tap * inputs + k]);
    }
  });
  return channel;
}

Bytes Finished(const LayerDescription& layer, Bytes values, size_t bytes) {
  if (const Convolution* core = layer.convolution(); core != nullptr && layer.planar)
    values = Transposed(values, core->geometry.window.output_pixels(), SizeOf(core->stage.type));
  if (!layer.post_op) return values;
  Bytes finished(bytes);
  RunOnce(layer.post_op->kernel, {values.data()}, {finished.data()});
  return finished;
}

Bytes Evaluate(const LayerDescription& layer, const std::vector<ByteSpan>& inputs, size_t bytes,
               InstructionSet set) {
  Bytes output(bytes);
  if (const Convolution* core = layer.convolution()) {
    const ConvolutionGeometry& geometry = core->geometry;
    output.resize(geometry.window.output_pixels() * geometry.output_channels *
                  SizeOf(core->stage.type));
    RunCore(*core, layer.planar, inputs[0], set, output.data());
  } else if (const auto* binary = std::get_if<QuantizedBinary>(&layer.arithmetic)) {
    RunOnce(ReferenceKernel(*binary), {inputs[0].data(), inputs[1].data()}, {output.data()});
  } else if (const auto* fold = std::get_if<WeightedFold>(&layer.arithmetic)) {
    RunOnce(ReferenceKernel(*fold),
            Mapped(inputs, [](ByteSpan input) -> const void* { return input.data(); }),
            {output.data()});
  } else {
    RunOnce(ReferenceKernel(std::get<Pooling>(layer.arithmetic)), {inputs[0].data()},
            {output.data()});
  }
  return Finished(layer, std::move(output), bytes);
}

std::optional<LayerDescription> CheckedDescription(const Session& session, const Layer& layer) {
  if (!layer.describe || layer.outputs.size() != 1) return std::nullopt;
  LayerDescription description = layer.describe(session);
  std::vector<ByteSpan> inputs;
  for (const TensorId id : description.inputs) inputs.push_back(session.Read(id));
  const ByteSpan expected = session.Read(layer.outputs[0]);
  const Bytes found = Evaluate(description, inputs, expected.size(), session.program().kernels);
  if (!std::equal(found.begin(), found.end(), expected.begin(), expected.end()))
    return std::nullopt;
  return description;
}

}  // namespace bittrue
