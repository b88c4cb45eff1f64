#include "conformance/faults/altered_layer.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace bittrue {

int64_t PixelInside(const Window& window, int batch, int y, int x) {
  const bool inside = y >= 0 && y < window.y.input && x >= 0 && x < window.x.input;
  return inside ? window.InputPixel(batch, y, x) : -1;
}

AlteredLayer::AlteredLayer(const ProgramTensor& tensor, InstructionSet set,
                           std::optional<LayerDescription> its_description)
    : output(tensor.info),
      channel_axis(tensor.channel_axis),
      kernels(set),
      description(std::move(its_description)) {
  if (Convolution* core = convolution())
    weights_ = std::make_shared<const std::vector<int16_t>>(std::exchange(core->weights, {}));
}

Pooling* AlteredLayer::pooling() { return std::get_if<Pooling>(&description->arithmetic); }

QuantizedBinary* AlteredLayer::binary() {
  return std::get_if<QuantizedBinary>(&description->arithmetic);
}

Window* AlteredLayer::window() {
  if (Convolution* core = convolution()) return &core->geometry.window;
  return pooling() != nullptr ? &pooling()->window : nullptr;
}

const Window& AlteredLayer::AnyWindow() const {
  const Convolution* core = convolution();
  return core != nullptr ? core->geometry.window
                         : std::get<Pooling>(description->arithmetic).window;
}

OutputStage* AlteredLayer::stage() {
  if (Convolution* core = convolution()) return &core->stage;
  if (auto* fold = std::get_if<WeightedFold>(&description->arithmetic)) return &fold->stage;
  return binary() != nullptr ? &binary()->stage : nullptr;
}

Range& AlteredLayer::clamp() { return stage() != nullptr ? stage()->range : pooling()->range; }

Axis AlteredLayer::channels() const {
  if (convolution() == nullptr) return Axes(output, channel_axis).channel;
  const int count = convolution()->geometry.output_channels;
  return {"channel", count, description->planar ? output.elements() / count : 1};
}

std::span<const int16_t> AlteredLayer::WeightsOf(int channel) const {
  const int64_t depth = convolution()->geometry.depth();
  return std::span(*weights_).subspan(channel * depth, depth);
}

std::vector<int16_t> AlteredLayer::Weights(int first_channel, int channels) const {
  const int64_t depth = convolution()->geometry.depth(), first = first_channel * depth;
  std::vector<int16_t> weights(weights_->begin() + first,
                               weights_->begin() + first + channels * depth);
  for (int64_t k = 0; weight_at && k < std::ssize(weights); ++k)
    weights[k] = static_cast<int16_t>(weight_at(*weights_, first + k));
  return weights;
}

bool AlteredLayer::works_by_value() const {
  if (!description || description->post_op || alter_output || alter_input) return false;
  const auto* pools = std::get_if<Pooling>(&description->arithmetic);
  return convolution() != nullptr || (pools != nullptr && !pools->reciprocal);
}

void AlteredLayer::Gather(ByteSpan input, int64_t pixel, WindowCells& cells) const {
  const Convolution* core = convolution();
  const auto* pools = std::get_if<Pooling>(&description->arithmetic);
  const Window& window = AnyWindow();
  const int count = core != nullptr ? core->geometry.group_inputs() : 1;
  const int channels = core != nullptr ? core->geometry.input_channels : pools->channels;
  const int first =
      core != nullptr ? cells.channel / core->geometry.group_outputs() * count : cells.channel;
  const bool planar = core != nullptr && description->planar;
  const int64_t step = planar ? window.InputPixel(1, 0, 0) : 1;
  const int32_t padding = padding_value.value_or(core != nullptr ? core->input_zero_point : 0);
  const auto column = static_cast<int>(pixel % window.x.output),
             row = static_cast<int>(pixel / window.x.output % window.y.output),
             batch = static_cast<int>(pixel / window.x.output / window.y.output);
  const auto source = [&](int tap_y, int tap_x) {
    if (!pixel_at)
      return PixelInside(window, batch, window.y.Source(row, tap_y),
                         window.x.Source(column, tap_x));
    return pixel_at(window, batch,
                    row * window.y.stride + tap_y * window.y.dilation - window.y.padding,
                    column * window.x.stride + tap_x * window.x.dilation - window.x.padding);
  };
  cells.stored.assign(int64_t{window.y.taps} * window.x.taps * count, padding);
  cells.inside.assign(cells.stored.size(), true);
  cells.arbitrary = false;
  VisitNarrowType(core != nullptr ? core->input_type : pools->type, [&]<class T>(T) {
    for (int tap = 0; tap < window.y.taps * window.x.taps; ++tap) {
      const int64_t from = source(tap / window.x.taps, tap % window.x.taps);
      const int64_t start = (planar ? from : from * channels) + first * step;
      cells.arbitrary |= from == kOutsideTensor;
      if (from < 0) std::fill_n(cells.inside.begin() + tap * count, count, false);
      for (int k = 0; from >= 0 && k < count; ++k)
        cells.stored[tap * count + k] = LoadAt<T>(input.data(), start + k * step);
    }
  });
}

WindowCells AlteredLayer::CellsAt(ByteSpan input, int64_t element) const {
  const int64_t pixels = AnyWindow().output_pixels(), channels = output.elements() / pixels;
  const bool planar = convolution() != nullptr && description->planar;
  WindowCells cells{static_cast<int>(planar ? element / pixels : element % channels)};
  Gather(input, planar ? element % pixels : element / channels, cells);
  if (convolution() != nullptr) cells.weights = Weights(cells.channel, 1);
  return cells;
}

int64_t AlteredLayer::SumOf(const WindowCells& cells) const {
  const Convolution& core = *convolution();
  int64_t sum = sum_products ? sum_products(cells, core.input_zero_point) : 0;
  for (size_t k = 0; !sum_products && k < cells.stored.size(); ++k)
    sum += int64_t{cells.stored[k] - core.input_zero_point} * cells.weights[k];
  const int64_t bias = core.bias[cells.channel];
  return add_bias ? add_bias(sum, bias) : sum + bias;
}

int64_t AlteredLayer::Stage(int64_t sum, int channel) const {
  const OutputStage& stage = convolution()->stage;
  if (!rescale) return stage.Apply(sum, channel);
  return stage.range.Clamp(rescale(stage.Sloped(sum, channel), stage.multiplier(channel)) +
                           stage.zero_point);
}

int64_t AlteredLayer::Pooled(const WindowCells& cells) const {
  const auto& layer = std::get<Pooling>(description->arithmetic);
  if (pool) return layer.range.Clamp(pool(cells));
  int64_t sum = 0, count = 0, largest = layer.range.min;
  for (size_t k = 0; k < cells.stored.size(); ++k) {
    if (!cells.inside[k] && !padding_value) continue;
    sum += cells.stored[k];
    largest = std::max<int64_t>(largest, cells.stored[k]);
    ++count;
  }
  const bool maximum = layer.kind == Pooling::Kind::kMaximum;
  return layer.range.Clamp(maximum ? largest : DivideTiesAway(sum, std::max<int64_t>(count, 1)));
}

std::optional<int64_t> AlteredLayer::ValueAt(ByteSpan input, int64_t element) const {
  const WindowCells cells = CellsAt(input, element);
  if (cells.arbitrary) return std::nullopt;
  return convolution() != nullptr ? Stage(SumOf(cells), cells.channel) : Pooled(cells);
}

// The convolution with its weights. Where `pixel_at` moves the window, the input becomes a copy
// with the padding written out, which any kernel can take.
LayerDescription AlteredLayer::Unpacked(Bytes& input) const {
  LayerDescription layer = *description;
  Convolution& core = *layer.convolution();
  core.weights = Weights(0, core.geometry.output_channels);
  // Kernels take only a zero point that the input's type can hold.
  if (!RangeOf(core.input_type).Contains(core.input_zero_point)) {
    Bytes wide(2 * input.size());
    for (size_t k = 0; k < input.size(); ++k)
      StoreInteger(ElementType::kInt16, wide.data(), k,
                   LoadInteger(core.input_type, input.data(), k));
    input = std::move(wide);
    core.input_type = ElementType::kInt16;
  }
  if (!pixel_at) return layer;
  const Window from = core.geometry.window;
  Window& to = core.geometry.window;
  for (WindowAxis* axis : {&to.y, &to.x}) {
    axis->input = static_cast<int>(axis->Span(axis->output));
    axis->padding = 0;
  }
  const int channels = core.geometry.input_channels, planes = layer.planar ? channels : 1;
  const size_t size = SizeOf(core.input_type), cell = size * channels / planes;
  Bytes filler(cell), padded(to.InputPixel(to.batches, 0, 0) * cell * planes);
  for (size_t k = 0; k < cell / size; ++k)
    StoreInteger(core.input_type, filler.data(), k, padding_value.value_or(core.input_zero_point));
  uint8_t* next = padded.data();
  for (int plane = 0; plane < planes * to.batches; ++plane) {
    for (int y = 0; y < to.y.input; ++y) {
      for (int x = 0; x < to.x.input; ++x, next += cell) {
        const int64_t source = pixel_at(from, plane, y - from.y.padding, x - from.x.padding);
        const bool exists = source >= 0 && (source + 1) * cell <= input.size();
        std::memcpy(next, exists ? &input[source * cell] : filler.data(), cell);
      }
    }
  }
  input = std::move(padded);
  return layer;
}

std::vector<int64_t> AlteredLayer::Sums(ByteSpan input) const {
  const Convolution& core = *convolution();
  const int channels = core.geometry.output_channels;
  if (!sum_products) {
    Bytes padded = ToBytes(input);
    const LayerDescription layer = Unpacked(padded);
    std::vector<int64_t> sums = SumsOf(layer, padded, kernels);
    for (size_t first = 0; add_bias && first < sums.size(); first += channels) {
      for (int channel = 0; channel < channels; ++channel) {
        const int64_t bias = core.bias[channel];
        sums[first + channel] = add_bias(sums[first + channel] - bias, bias);
      }
    }
    return sums;
  }
  std::vector<std::vector<int16_t>> weights(channels);
  for (int channel = 0; channel < channels; ++channel) weights[channel] = Weights(channel, 1);
  std::vector<int64_t> sums;
  WindowCells cells;
  for (int64_t pixel = 0; pixel < core.geometry.window.output_pixels(); ++pixel) {
    for (cells.channel = 0; cells.channel < channels; ++cells.channel) {
      if (cells.channel % core.geometry.group_outputs() == 0) Gather(input, pixel, cells);
      cells.weights.swap(weights[cells.channel]);
      sums.push_back(SumOf(cells));
      cells.weights.swap(weights[cells.channel]);
    }
  }
  return sums;
}

Bytes AlteredLayer::RunConvolution(ByteSpan input) const {
  const OutputStage& stage = convolution()->stage;
  const Range type = RangeOf(stage.type);
  if (!sum_products && !add_bias && !rescale && type.Contains(stage.range.min) &&
      type.Contains(stage.range.max)) {
    Bytes padded = ToBytes(input);
    const LayerDescription layer = Unpacked(padded);
    return Evaluate(layer, {padded}, output.bytes(), kernels);
  }
  const std::vector<int64_t> sums = Sums(input);
  const int channels = convolution()->geometry.output_channels;
  Bytes values(sums.size() * SizeOf(stage.type));
  VisitNarrowType(stage.type, [&]<class T>(T) {
    T* next = reinterpret_cast<T*>(values.data());
    for (size_t first = 0; first < sums.size(); first += channels) {
      for (int channel = 0; channel < channels; ++channel)
        *next++ = static_cast<T>(Stage(sums[first + channel], channel));
    }
  });
  return Finished(*description, std::move(values), output.bytes());
}

void AlteredLayer::TakeArbitrary(const LayerFrame& frame, Bytes& values) const {
  const size_t size = SizeOf(output.type);
  const int64_t pixels = AnyWindow().output_pixels(), count = output.elements() / pixels;
  const Axis axis{"", count, convolution() != nullptr && description->planar ? pixels : 1};
  WindowCells cells;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    Gather(frame.inputs[0], pixel, cells);
    for (int64_t channel = 0; cells.arbitrary && channel < count; ++channel) {
      const size_t byte = axis.ElementOf(channel, pixel) * size;
      std::copy_n(&frame.dumped[byte], size, &values[byte]);
    }
  }
}

Bytes AlteredLayer::Run(const LayerFrame& frame) const {
  std::vector<ByteSpan> inputs = frame.inputs;
  Bytes altered, values;
  if (alter_input) {
    altered = ToBytes(inputs[0]);
    alter_input(altered);
    inputs[0] = altered;
  }
  if (convolution() != nullptr) {
    values = RunConvolution(inputs[0]);
  } else if (pool || pixel_at) {
    values.resize(output.bytes());
    const int64_t pixels = AnyWindow().output_pixels(), channels = output.elements() / pixels;
    WindowCells cells;
    for (int64_t i = 0; i < pixels * channels; ++i) {
      cells.channel = static_cast<int>(i % channels);
      Gather(inputs[0], i / channels, cells);
      StoreInteger(output.type, values.data(), i, Pooled(cells));
    }
  } else {
    values = Evaluate(*description, inputs, output.bytes(), kernels);
  }
  if (pixel_at && !frame.dumped.empty() && !description->post_op) TakeArbitrary(frame, values);
  if (alter_output) alter_output(frame, values);
  return values;
}

}  // namespace bittrue
