// Small TIDL networks, within the limits of both EVE and the DSP.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/process.h"
#include "conformance/suite/make/frames.h"
#include "conformance/targets/tidl/target.h"
#include "formats/tidl/parameters.h"
#include "sim/load/load.h"
#include "sim/tidl/scales.h"

namespace bittrue::suite {
namespace {

using tidl::LayerType;
using tidl::Tensor;
using enum ElementType;

class NetworkBuilder : public Chooser {
 public:
  using Chooser::Chooser;

  Tensor Input(int channels, int height, int width) {
    const ElementType type = Pick("input", {"uint8", "int8"}) == "int8" ? kInt8 : kUint8;
    return Add(
        {},
        {{.type = type, .q = kInputScale, .channels = channels, .height = height, .width = width}});
  }
  Tensor AnyInput(int channels) {
    const int height = random().Int(8, 14);
    return Input(channels, height, random().Int(8, 19));
  }

  // Returns the first output.
  Tensor Add(tidl::Layer layer, std::vector<Tensor> outputs,
             tidl::LayerParameters parameters = {}) {
    for (Tensor& output : outputs) {
      output.id = next_id_++;
      output.batch = 1;
      output.range = {0, 255};
    }
    layer.index = static_cast<int>(network_.layers.size());
    layer.group = layer.type == LayerType::kData ? 0 : 1;
    layer.outputs = outputs;
    network_.layers.push_back(std::move(layer));
    parameters_.push_back(std::move(parameters));
    return outputs.empty() ? Tensor() : outputs[0];
  }

  // The weights are so small that the sums stay in the range that TI's references confirm.
  Tensor AddWeighted(tidl::Layer layer, Tensor output) {
    const double root =
        std::sqrt(static_cast<double>(layer.weight_count()) / layer.output_channels);
    const int top = std::min(100, static_cast<int>(600 / root));
    layer.zero_weight = random().Int(top, 255 - top);
    layer.weights_q = static_cast<int>(128 * top * root * random().Real(0.8, 1.25));
    layer.bias_q = layer.weights_q / 256 * kInputScale + 1;
    tidl::LayerParameters parameters;
    const auto draw = [&](std::vector<int16_t>& values, int64_t count, int most) {
      for (int64_t i = 0; i < count; ++i)
        values.push_back(static_cast<int16_t>(random().Int(-most, most)));
    };
    draw(parameters.weights, layer.weight_count(), top);
    draw(parameters.bias, layer.has_bias ? layer.output_channels : 0,
         static_cast<int>(50 * top * root));
    draw(parameters.slopes, layer.has_slopes() ? layer.output_channels : 0, 100);
    output.type = layer.activation.relu ? kUint8 : kInt8;
    return Add(std::move(layer), {output}, std::move(parameters));
  }

  Case Finish() {
    Add({.inputs = network_.layers.back().outputs}, {});
    Calibrate();
    const Tensor& input = network_.layers[0].outputs[0];
    const std::string config = fmt::format(
        "numFrames = 1\ninData = \"input_0.bin\"\nnetBinFile = \"net.bin\"\n"
        "paramsBinFile = \"params.bin\"\ninWidth = {}\ninHeight = {}\ninNumChannels = {}\n",
        input.width, input.height, input.channels);
    return {.info = {.model = "config.txt",
                     .network = "net.bin",
                     .params = "params.bin",
                     .note = choices()},
            .files = {{"config.txt", ToBytes(AsBytes(config))},
                      {"net.bin", WriteNetwork(network_)},
                      {"params.bin", WriteParameters(network_, parameters_)}}};
  }

 private:
  static constexpr int kInputScale = 8160;  // 255 stands for 8, so that ReLU6 has work to do.

  // Stores a little less than the ranges of a random frame, so that some values saturate. ReLU6
  // gets a little more, or saturation would do its work.
  void Calibrate() {
    const TemporaryFolder folder;
    api::ModelOptions options;
    options.tidl.params = folder.path() / "params.bin";
    options.tidl.stored_ranges = true;
    WriteFile(options.tidl.params, WriteParameters(network_, parameters_));
    Session session(ParseModel(WriteNetwork(network_), "", options)->Compile({.frames = 2}));
    RunFrame(session, UniformFrame(session.program(), {Bytes(session.Input(0).size())}, random()));
    std::map<int, Range> ranges;
    for (const auto& [id, record] : ReadScales(session))
      ranges[session.program().tensors[id].index] = record.measured;

    const bool exact_ties = Flag("power of two");
    for (tidl::Layer& layer : network_.layers) {
      for (Tensor& input : layer.inputs) input.range = ranges[input.id];
      if (!Requantizes(layer)) continue;
      Tensor& output = layer.outputs[0];
      Range& range = ranges[output.id];
      if (layer.type != LayerType::kConcat) {
        int64_t magnitude = std::max<int64_t>(
            tidl::Magnitude(range, layer.activation.type == tidl::ReluType::kRelu6 ? 25 : -15),
            255);
        if (exact_ties)
          magnitude = RangeOf(output.type).max << std::ilogb(magnitude / RangeOf(output.type).max);
        range = {output.type == kInt8 ? -magnitude : 0, magnitude};
      }
      output.range = range;
    }
  }

  tidl::Network network_;
  std::vector<tidl::LayerParameters> parameters_;
  int next_id_ = 0;
};

int AnyChannels(NetworkBuilder& s, std::string_view name) {
  return s.Pick(name, {1, 2, 3, 5, 8, 9, 17});
}

tidl::Activation AnyActivation(NetworkBuilder& s) { return {.relu = s.Flag("relu")}; }

void DrawConvolution(NetworkBuilder& s) {
  const std::string_view activation = s.Pick("activation", {"none", "none", "relu", "relu6"});
  const std::string_view form = s.Pick("form", {"plain", "plain", "plain", "strided", "centred",
                                                "dilated", "max pooled", "average pooled"});
  const int kernel = s.Pick("kernel", {1, 3, 3, 3, 5, 7});
  tidl::Layer layer{.type = LayerType::kConvolution, .groups = s.Pick("groups", {1, 1, 1, 2, 4})};
  layer.input_channels = layer.groups * AnyChannels(s, "group inputs");
  layer.output_channels = layer.groups * AnyChannels(s, "group outputs");
  layer.activation = {activation != "none",
                      activation == "relu6" ? tidl::ReluType::kRelu6 : tidl::ReluType::kRelu};
  const int dilation = form == "dilated" && kernel <= 5 ? 2 : 1;
  layer.y = layer.x = {kernel, form == "strided" || form == "centred" ? 2 : 1, dilation,
                       kernel / 2 * dilation};
  layer.dense = kernel <= 3 && form == "plain" && s.Flag("dense");
  layer.centre_offset = form == "centred";
  layer.has_bias = true;
  layer.fused_pooling = form.ends_with("pooled");
  layer.pool = {form.starts_with("max") ? tidl::PoolingType::kMax : tidl::PoolingType::kAverage,
                {2, 2},
                {2, 2}};
  const int shrink = layer.fused_pooling ? 2 : 1;
  const Shape size = {shrink * s.random().Int(7, 12), shrink * s.random().Int(7, 13)};
  layer.inputs = {s.Input(layer.input_channels, size[0], size[1])};
  s.AddWeighted(layer, {.channels = layer.output_channels,
                        .height = static_cast<int>(layer.y.Positions(size[0])) / shrink,
                        .width = static_cast<int>(layer.x.Positions(size[1])) / shrink});
}

void DrawDeconvolution(NetworkBuilder& s) {
  Tensor x = s.AnyInput(AnyChannels(s, "channels"));
  const tidl::Layer layer{.type = LayerType::kDeconv2d,
                          .inputs = {x},
                          .input_channels = x.channels,
                          .output_channels = x.channels,
                          .groups = x.channels,
                          .y = {4, 2, 1, 1},
                          .x = {4, 2, 1, 1}};
  x.height *= 2;
  x.width *= 2;
  s.AddWeighted(layer, x);
}

Tensor InnerProduct(NetworkBuilder& s, const tidl::Activation& activation) {
  const Tensor x = s.Input(1, 1, s.Pick("inputs", {8, 24, 72, 256}));
  const int nodes = s.Pick("outputs", {10, 17, 33, 100});
  return s.AddWeighted({.type = LayerType::kInnerProduct,
                        .inputs = {x},
                        .input_channels = x.width,
                        .output_channels = nodes,
                        .has_bias = true,
                        .activation = activation},
                       {.channels = 1, .height = 1, .width = nodes});
}

Tensor BatchNorm(NetworkBuilder& s, const Tensor& x, const tidl::Activation& activation) {
  return s.AddWeighted({.type = LayerType::kBatchNorm,
                        .inputs = {x},
                        .input_channels = x.channels,
                        .output_channels = x.channels,
                        .has_bias = true,
                        .activation = activation},
                       x);
}

void DrawBatchNorm(NetworkBuilder& s) {
  const Tensor x = s.AnyInput(AnyChannels(s, "channels") + 2);
  BatchNorm(s, x,
            s.Flag("prelu") ? tidl::Activation{false, tidl::ReluType::kPrelu, 51200, 100}
                            : AnyActivation(s));
}

void DrawPooling(NetworkBuilder& s) {
  Tensor x = s.AnyInput(AnyChannels(s, "channels") + 2);
  tidl::Layer layer{.type = LayerType::kPooling, .inputs = {x}};
  layer.pool.type = s.Flag("averages") ? tidl::PoolingType::kAverage : tidl::PoolingType::kMax;
  const int kernel = s.Pick("kernel", {0, 2, 3});
  layer.pool.y = layer.pool.x = {kernel, s.Pick("stride", {1, 2})};
  x.height = static_cast<int>(layer.pool.y.Positions(x.height));
  x.width = static_cast<int>(layer.pool.x.Positions(x.width));
  if (kernel == 0) x = {.type = x.type, .channels = 1, .height = 1, .width = x.channels};
  s.Add(layer, {x});
}

// Two halves of the input, each with a scale of its own.
void DrawPair(NetworkBuilder& s, LayerType type) {
  const Tensor whole = s.AnyInput(2 * AnyChannels(s, "channels") + 4);
  Tensor half = whole;
  half.channels /= 2;
  const Tensor first = s.Add({.type = LayerType::kSlice, .inputs = {whole}}, {half, half});
  Tensor second = first;
  ++second.id;
  const tidl::Activation activation = AnyActivation(s);
  tidl::Layer layer{.type = type,
                    .inputs = {BatchNorm(s, first, activation), BatchNorm(s, second, activation)}};
  Tensor output = type == LayerType::kConcat ? whole : half;
  output.type = layer.inputs[0].type;
  if (type == LayerType::kEltWise) {
    const std::string_view operation = s.Pick("operation", {"sum", "sum", "max", "product"});
    using enum tidl::EltWiseType;
    layer.eltwise = operation == "sum" ? kSum : operation == "max" ? kMax : kProduct;
  }
  s.Add(layer, {output});
}

void DrawSoftMax(NetworkBuilder& s) {
  Tensor x = InnerProduct(s, {});
  const tidl::Layer layer{.type = LayerType::kSoftMax, .inputs = {x}};
  x.type = kUint8;
  s.Add(layer, {x});
}

void DrawMovement(NetworkBuilder& s, LayerType type) {
  const Tensor x = s.AnyInput(s.Pick("channels", {2, 3, 6}));
  tidl::Layer layer{
      .type = type, .inputs = {x}, .crop_y = s.random().Int(0, 3), .crop_x = s.random().Int(1, 3)};
  Tensor output = x;
  if (type == LayerType::kFlatten)
    output = {.type = x.type, .channels = 1, .height = 1, .width = static_cast<int>(x.elements())};
  if (type == LayerType::kArgMax) output = {.channels = 1, .height = x.height, .width = x.width};
  if (type == LayerType::kCrop)
    output = {.type = x.type, .channels = x.channels, .height = x.height - 3, .width = x.width - 4};
  s.Add(layer, {output});
}

struct Family {
  std::string_view name;
  int count;
  void (*draw)(NetworkBuilder&);
};

constexpr Family kFamilies[] = {
    {"convolution", 56, DrawConvolution},
    {"deconv2d", 4, DrawDeconvolution},
    {"inner_product", 12, [](NetworkBuilder& s) { InnerProduct(s, AnyActivation(s)); }},
    {"batch_norm", 8, DrawBatchNorm},
    {"pooling", 12, DrawPooling},
    {"eltwise", 8, [](NetworkBuilder& s) { DrawPair(s, LayerType::kEltWise); }},
    {"concat", 4, [](NetworkBuilder& s) { DrawPair(s, LayerType::kConcat); }},
    {"softmax", 2, DrawSoftMax},
    {"argmax", 2, [](NetworkBuilder& s) { DrawMovement(s, LayerType::kArgMax); }},
    {"crop", 2, [](NetworkBuilder& s) { DrawMovement(s, LayerType::kCrop); }},
    {"flatten", 2, [](NetworkBuilder& s) { DrawMovement(s, LayerType::kFlatten); }}};

}  // namespace

std::vector<Draft> TidlDrafts(uint32_t seed) {
  std::vector<Draft> drafts;
  for (const Family& family : kFamilies) {
    for (int number = 0; number < family.count; ++number) {
      drafts.push_back({fmt::format("{}_{:03}", family.name, number), [=] {
                          NetworkBuilder builder(fmt::format("{} {} ", family.name, seed), number);
                          family.draw(builder);
                          return builder.Finish();
                        }});
    }
  }
  return drafts;
}

}  // namespace bittrue::suite
