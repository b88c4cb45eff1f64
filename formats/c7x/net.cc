#include "formats/c7x/net.h"

#include <algorithm>

#include "formats/c7x/releases.h"

namespace bittrue::c7x {
namespace {

constexpr uint32_t kBundleMark = 0xFF00FF00;
constexpr int kMaxLayers = 1 << 16;
constexpr int kMaxLayerInputs = 64;

// Offsets are in bytes, and 0 where a release lacks the field.
struct HeaderLayout {
  int statistics, mode, sections, first_layer;
};

struct LayerLayout {
  int bytes, activation, type, kernel_kind, counts, input_ids, input_step, tensor, weight_bits;
  int zero_point, shift, dimensions, rank;     // Within the tensor's record.
  int channels, pads, weight_scale, has_bias;  // Of a convolution.
};

const LayerLayout* FindLayerLayout(uint32_t version) {
  static const std::map<uint32_t, LayerLayout> kLayouts = {
      {kVersion8_2,
       {4532, 1556, 1560, 0, 1564, 1572, 92, 3044, 4524, 0, 60, 76, 4, 16, 52, 60, 96}},
      {kVersion9_0,
       {1800, 1556, 1560, 1564, 1568, 1576, 4, 1672, 1792, 36, 68, 84, 4, 44, 88, 104, 140}},
      {kVersion11_1,
       {1848, 1560, 1584, 1588, 1592, 1600, 4, 1696, 1832, 36, 68, 92, 6, 44, 88, 104, 140}},
      {kVersion11_2,
       {1848, 1560, 1588, 1592, 1596, 1604, 4, 1700, 1832, 36, 68, 92, 6, 44, 88, 104, 140}},
  };
  const auto found = kLayouts.find(version);
  return found == kLayouts.end() ? nullptr : &found->second;
}

ByteSpan Block(ByteSpan file, int64_t offset, int64_t bytes, std::string_view what) {
  Require(offset >= 0 && bytes >= 0, "{} has the offset {} and the size {}", what, offset, bytes);
  if (offset + bytes > std::ssize(file)) {
    throw Truncation(fmt::format("it is truncated: it has {} bytes, but {} ends at byte {}",
                                 file.size(), what, offset + bytes));
  }
  return file.subspan(offset, bytes);
}

int Word(ByteSpan record, int offset) { return LoadAt<int32_t>(record.data() + offset); }
float Real(ByteSpan record, int offset) { return LoadAt<float>(record.data() + offset); }
// Stored as width, then height.
Pair PairAt(ByteSpan record, int offset) {
  return {Word(record, offset + 4), Word(record, offset)};
}

// From 11.1 the header grows with the cores that the tools were built for, which it does not state.
HeaderLayout LayoutByCores(ByteSpan file, const LayerLayout& layer, int count) {
  constexpr HeaderLayout kOne = {76, 92, 104, 176}, kTwo = {80, 96, 104, 176},
                         kFour = {88, 104, 112, 184};
  const ByteSpan header = Block(file, 0, kFour.first_layer, "the header");
  for (int64_t at = kFour.first_layer; count > 0 && at + layer.bytes <= std::ssize(file);
       at += layer.bytes, --count) {
    const ByteSpan record = file.subspan(at);
    if (Word(record, layer.type) == 0 && Word(record, layer.counts) == -1) return kFour;
  }
  // With one core, the word in which two cores have their count is padding.
  return Word(header, kTwo.mode + 4) > 0 ? kTwo : kOne;
}

std::optional<HeaderLayout> FindHeaderLayout(ByteSpan file, const NetHeader& header) {
  if (header.version == kVersion8_2) return HeaderLayout{68, 0, 0, 80};
  if (header.version == kVersion9_0 || header.version == kVersion9_2)
    return HeaderLayout{72, 88, 96, 160};
  const LayerLayout* layer = FindLayerLayout(header.version);
  if (layer == nullptr) return std::nullopt;
  return LayoutByCores(file, *layer, header.layer_count);
}

std::vector<ByteSpan> BundledNets(ByteSpan file) {
  const int count = Word(Block(file, 0, 12, "the header"), 8);
  Require(count > 0 && count <= kMaxLayers, "expected a count of bundled nets, found {}", count);
  const ByteSpan table = Block(file, 12, int64_t{16} * count, "the list of bundled nets");
  std::vector<ByteSpan> nets(count);
  for (int k = 0; k < count; ++k) {
    nets[k] =
        Block(file, Word(table, 16 * k), Word(table, 16 * k + 4), fmt::format("bundled net {}", k));
  }
  return nets;
}

void CheckSections(ByteSpan file, const NetHeader& header, const HeaderLayout& layout) {
  const int plan = Word(file, 64);
  if (layout.sections != 0) {
    int at = layout.sections;
    for (const std::string_view name : {"the structure section", "the parameters section",
                                        "the memory plan", "the graph compiler's section"}) {
      if (Word(file, at + 8) != 0) Block(file, Word(file, at + 12), Word(file, at + 8), name);
      at += 16;
    }
  } else if (plan != 0) {
    // 8.2 states no size: the plan ends the file, as a fixed part and a record for each layer.
    constexpr int64_t kFixed = 536720, kRecord = 4776;
    const int64_t records = std::ssize(file) - plan - kFixed;
    if (records <= 0 || records % kRecord != 0)
      Block(file, plan, kFixed + kRecord * header.layer_count, "the memory plan");
  }
  Block(file, plan, 1, "the start of the memory plan");
}

Tensor ReadTensor(ByteSpan record, const LayerLayout& layout) {
  std::vector<int64_t> dimensions(layout.rank);
  for (int i = 0; i < layout.rank; ++i) dimensions[i] = Word(record, layout.dimensions + 4 * i);
  return {Word(record, 0),
          ElementTypeOf(Word(record, 4)),
          CheckedShape(dimensions),
          Real(record, 32),
          layout.zero_point == 0 ? 0 : Word(record, layout.zero_point),
          Word(record, layout.shift)};
}

ConvolutionParameters ReadConvolution(ByteSpan file, ByteSpan record, const LayerLayout& layout,
                                      const Layer& layer) {
  const int at = layout.channels;
  ConvolutionParameters p{Word(record, at),        Word(record, at + 4),
                          Word(record, at + 8),    PairAt(record, at + 12),
                          PairAt(record, at + 20), PairAt(record, at + 28)};
  if (layout.kernel_kind == 0) {
    p.pad_before = p.pad_after = PairAt(record, layout.pads);
  } else {
    p.pad_before = {Word(record, layout.pads + 8), Word(record, layout.pads)};
    p.pad_after = {Word(record, layout.pads + 12), Word(record, layout.pads + 4)};
  }
  p.weight_scale = Real(record, layout.weight_scale);
  p.bias_scale = Real(record, layout.weight_scale + 4);
  Require(p.groups > 0 && p.inputs > 0 && p.outputs > 0 && p.taps[0] > 0 && p.taps[1] > 0,
          "a kernel of {}x{} from {} to {} channels in {} groups is impossible", p.taps[0],
          p.taps[1], p.inputs, p.outputs, p.groups);
  const int64_t weights =
      ElementCount(CheckedShape({p.outputs, p.inputs / p.groups, p.taps[0], p.taps[1]}));
  const int64_t outputs = p.outputs;
  p.weights =
      Block(file, Word(record, 0), weights * (layer.weight_bits > 8 ? 2 : 1), "a block of weights");
  if (layer.stored_stage && layout.rank == 6) {
    p.derived_bias = Block(file, Word(record, 24), 4 * outputs, "a block of biases");
    p.multipliers = Block(file, Word(record, 28), outputs, "a block of multipliers");
    p.shifts = Block(file, Word(record, 32), outputs, "a block of shifts");
    p.clamp = {Word(record, 232), Word(record, 236)};
  } else if (Word(record, layout.has_bias) != 0) {
    p.bias = Block(file, Word(record, 4), 2 * outputs, "a block of biases");
  }
  return p;
}

Layer ReadLayer(ByteSpan file, ByteSpan record, const LayerLayout& layout, Style style) {
  Layer layer{.type = LayerType{Word(record, layout.type)},
              .activation = Activation{Word(record, layout.activation)},
              .weight_bits = Word(record, layout.weight_bits)};
  layer.stored_stage = (style == Style::kAsymmetric || style == Style::kPrequantized) &&
                       layout.kernel_kind != 0 && Word(record, layout.kernel_kind) == 0;
  const int inputs = Word(record, layout.counts);
  const int room =
      std::min(kMaxLayerInputs, (layout.tensor - layout.input_ids) / layout.input_step);
  Require(inputs >= -1 && inputs <= room, "expected at most {} inputs, found {}", room, inputs);
  for (int i = 0; i < inputs; ++i)
    layer.inputs.push_back(Word(record, layout.input_ids + i * layout.input_step));
  if (layer.type != LayerType::kData || Word(record, layout.counts + 4) != -1)
    layer.output = ReadTensor(record.subspan(layout.tensor), layout);

  if (layer.type == LayerType::kConvolution) {
    layer.convolution = ReadConvolution(file, record, layout, layer);
  } else if (layer.type == LayerType::kPooling) {
    layer.pooling = {Word(record, 4), PairAt(record, 8), PairAt(record, 16)};
  } else if (layer.type == LayerType::kElementwise) {
    layer.elementwise_kind = Word(record, 8);
  } else if (layer.type == LayerType::kDataConvert) {
    layer.layouts = {Word(record, 4), Word(record, 8)};
  }
  return layer;
}

std::string NameOr(const std::map<int, std::string_view>& names, int number,
                   std::string_view kind) {
  const auto found = names.find(number);
  return found == names.end() ? fmt::format("{}{}", kind, number) : std::string(found->second);
}

}  // namespace

std::string Name(LayerType type) {
  static const std::map<int, std::string_view> kNames = {
      {0, "Data"},         {1, "Convolution"},
      {2, "Pooling"},      {5, "EltWise"},
      {6, "InnerProduct"}, {7, "SoftMax"},
      {8, "BatchNorm"},    {11, "Deconv2D"},
      {12, "Concat"},      {14, "Slice"},
      {15, "Crop"},        {16, "Flatten"},
      {18, "ArgMax"},      {19, "DetectionOutput"},
      {21, "Resize"},      {24, "DepthToSpace"},
      {26, "Pad"},         {28, "OdOutputReformat"},
      {29, "DataConvert"}, {38, "Reshape"},
      {39, "ConstData"},   {40, "Gather"},
      {41, "Transpose"},   {42, "LayerNorm"}};
  return NameOr(kNames, static_cast<int>(type), "Type");
}

std::string Name(Activation activation) {
  return NameOr({{0, "none"},
                 {1, "ReLU"},
                 {2, "PReLU"},
                 {3, "ReLU6"},
                 {4, "clip"},
                 {5, "sigmoid"},
                 {6, "tanh"}},
                static_cast<int>(activation), "activation ");
}

std::string Name(Style style) {
  return NameOr({{2, "symmetric"}, {3, "power-of-two"}, {5, "pre-quantised"}, {6, "asymmetric"}},
                static_cast<int>(style), "style ");
}

ElementType ElementTypeOf(int number) {
  using enum ElementType;
  constexpr std::array kTypes = {kUint8, kInt8,    kUint16, kInt16, kUint32,
                                 kInt32, kFloat32, kInt64,  kInt64};
  Require(number >= 0 && number < std::ssize(kTypes),
          "expected an element type from 0 to 8, found {}", number);
  return kTypes[number];
}

int64_t Layer::macs() const {
  if (type != LayerType::kConvolution || !output) return 0;
  return ElementCount(output->shape) * (convolution.inputs / convolution.groups) *
         convolution.taps[0] * convolution.taps[1];
}

std::string Describe(const Layer& layer) {
  return fmt::format("layer {} ({})", layer.index, Name(layer.type));
}

const Tensor* Net::Find(int id) const {
  const auto found = producers.find(id);
  if (found == producers.end()) return nullptr;
  const std::optional<Tensor>& output = layers[found->second].output;
  return output ? &*output : nullptr;
}

bool IsNet(ByteSpan file) {
  // The third word is a small count, which text cannot be.
  if (file.size() < 4 || (file.size() >= 12 && file[11] != 0)) return false;
  const auto decimal = [](uint8_t byte, int least, int most) {
    return byte % 16 < 10 && byte >= least && byte <= most;
  };
  return file[3] == 0x20 && decimal(file[2], 0x19, 0x49) && decimal(file[1], 1, 0x12) &&
         decimal(file[0], 1, 0x31);
}

bool LayoutIsConfirmed(uint32_t version) {
  return version == kVersion8_2 || version == kVersion9_0;
}

NetHeader ReadNetHeader(ByteSpan file) {
  Block(file, 0, 12, "the header");
  const auto version = LoadAt<uint32_t>(file.data());
  Require(IsNet(file), "expected a version word such as {:#010x}, found {:#010x}", kVersion9_0,
          version);
  if (LoadAt<uint32_t>(file.data(), 1) == kBundleMark) {
    const std::vector<ByteSpan> nets = BundledNets(file);
    const ByteSpan first = Block(nets[0], 0, 12, "the first bundled net's header");
    return {version, Word(first, 4) & 0xFF, Word(first, 8), static_cast<int>(nets.size())};
  }
  NetHeader header{version, Word(file, 4) & 0xFF, Word(file, 8)};
  if (const std::optional<HeaderLayout> layout = FindHeaderLayout(file, header)) {
    Block(file, 0, layout->first_layer, "the header");
    header.settings = {Word(file, 12),
                       Style{Word(file, 32)},
                       Word(file, 64) != 0,
                       Word(file, layout->statistics) != 0,
                       layout->mode == 0 ? 0 : Word(file, layout->mode),
                       layout->mode == 0 ? 1 : Word(file, layout->mode + 4)};
  }
  return header;
}

Net ReadNet(ByteSpan file) {
  Net net{ReadNetHeader(file)};
  const std::optional<NetSettings>& settings = net.header.settings;
  if (!settings) return net;
  const std::optional<HeaderLayout> header = FindHeaderLayout(file, net.header);
  const int count = net.header.layer_count;
  Require(header && count > 0 && count <= kMaxLayers, "expected 1 to {} layers, found {}",
          kMaxLayers, count);
  CheckSections(file, net.header, *header);
  const LayerLayout* layout = FindLayerLayout(net.header.version);
  if (layout == nullptr) return net;

  const ByteSpan table =
      Block(file, header->first_layer, int64_t{count} * layout->bytes, "the layer table");
  for (int index = 0; index < count; ++index) {
    AtPlace(fmt::format("layer {}", index), [&] {
      Layer layer = ReadLayer(file, table.subspan(static_cast<size_t>(index) * layout->bytes),
                              *layout, settings->style);
      layer.index = index;
      for (const int id : layer.inputs)
        Require(net.producers.contains(id), "no earlier layer writes its input, data id {}", id);
      Require(layer.output || layer.inputs.size() == 1, "it marks no output");
      Require(!layer.output || net.producers.emplace(layer.output->id, index).second,
              "an earlier layer has its data id");
      net.layers.push_back(std::move(layer));
    });
  }
  return net;
}

}  // namespace bittrue::c7x
