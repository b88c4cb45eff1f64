#include "formats/c7x/net.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "formats/c7x/record.h"
#include "formats/c7x/releases.h"

namespace bittrue::c7x {
namespace {

constexpr uint32_t kBundleMark = 0xFF00FF00;
constexpr int kMaxLayers = 1 << 16;
constexpr int kMaxLayerInputs = 64;

// Offsets are in bytes, and 0 where a release lacks the field.
struct HeaderLayout {
  int statistics, mode, sections, first_layer;
  int cores;
};

struct LayerLayout {
  uint32_t version;  // The first that has it.
  int bytes, activation, table, type, kernel_kind, counts, input_ids, input_step, tensor;
  int weight_bits, alignment;
  int zero_point, shift, dimensions, rank;  // Within the tensor's record.
};

constexpr std::array<LayerLayout, 5> kLayerLayouts = {{
    {kVersion8_2, 4532, 1540, 0, 1560, 0, 1564, 1572, 92, 3044, 4524, 4528, 0, 60, 76, 4},
    {kVersion9_0, 1800, 1540, 0, 1560, 1564, 1568, 1576, 4, 1672, 1792, 0, 36, 68, 84, 4},
    {kVersion9_2, 1824, 1544, 0, 1564, 1568, 1572, 1580, 4, 1676, 1808, 0, 36, 68, 92, 6},
    {kVersion11_0, 1848, 1544, 1564, 1584, 1588, 1592, 1600, 4, 1696, 1832, 0, 36, 68, 92, 6},
    {kVersion11_2, 1848, 1544, 1568, 1588, 1592, 1596, 1604, 4, 1700, 1832, 0, 36, 68, 92, 6},
}};

// Release 10.1 has the record of the one before it or of the one after.
std::vector<LayerLayout> PossibleLayouts(uint32_t version) {
  if (FindRelease(version) == nullptr || version > kVersion11_2) return {};
  const auto next = std::ranges::upper_bound(kLayerLayouts, version, {}, &LayerLayout::version);
  return {next - 1, version == kVersion10_1 ? next + 1 : next};
}

// From 10.0 the header grows with the SoC's cores, which it does not state. With four, the size of
// the first section has moved on from byte 112. With one, the word at 100 is padding.
HeaderLayout FindHeaderLayout(ByteSpan file, uint32_t version) {
  if (version == kVersion8_2) return {68, 0, 0, 80, 0};
  if (version <= kVersion9_2) return {72, 88, 96, 160, 0};
  const ByteSpan header = Block(file, 0, 176, "the header");
  if (Word(header, 112) == 0) return {88, 104, 112, 184, 4};
  return Word(header, 100) != 0 ? HeaderLayout{80, 96, 104, 176, 2}
                                : HeaderLayout{76, 92, 104, 176, 1};
}

// The first section is the header and the layer table, filled up to a multiple of 64 bytes.
LayerLayout ChooseLayerLayout(ByteSpan file, const NetHeader& header, const HeaderLayout& layout) {
  const std::vector<LayerLayout> possible = PossibleLayouts(header.version);
  if (layout.sections == 0) return possible[0];
  const int64_t stated = Word(file, layout.sections + 8);
  const auto size_with = [&](const LayerLayout& layer) {
    return RoundUp<int64_t>(layout.first_layer + int64_t{header.layer_count} * layer.bytes, 64);
  };
  const auto fitting = std::ranges::find(possible, RoundUp<int64_t>(stated, 64), size_with);
  Require(fitting != possible.end(),
          "its structure section has {} bytes, where {} layers of version {} take {}", stated,
          header.layer_count, DescribeVersion(header.version),
          fmt::join(Mapped(possible, size_with), " or "));
  return *fitting;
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

Layer ReadLayer(ByteSpan file, ByteSpan record, const LayerLayout& layout, const Net& net) {
  Layer layer{.type = LayerType{Word(record, layout.type)},
              .activation = Activation{Word(record, layout.activation + 16)},
              .weight_bits = Word(record, layout.weight_bits),
              .kernel_kind = layout.kernel_kind == 0 ? 1 : Word(record, layout.kernel_kind)};
  layer.stored_stage = net.style() == Style::kAsymmetric && layer.kernel_kind == 0;
  const int inputs = Word(record, layout.counts);
  const int room =
      std::min(kMaxLayerInputs, (layout.tensor - layout.input_ids) / layout.input_step);
  Require(inputs >= -1 && inputs <= room, "expected at most {} inputs, found {}", room, inputs);
  for (int i = 0; i < inputs; ++i) {
    const int id =
        layer.inputs.emplace_back(Word(record, layout.input_ids + i * layout.input_step));
    Require(net.producers.contains(id), "no earlier layer writes its input, data id {}", id);
  }
  if (layer.type == LayerType::kData && Word(record, layout.counts + 4) == -1) return layer;
  const Tensor& output = layer.output.emplace(ReadTensor(record.subspan(layout.tensor), layout));
  ReadParameters({file, record, layout.version, layout.activation, layout.table,
                  layout.alignment != 0 && Word(record, layout.alignment) == 1},
                 net, output, layer);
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
      {29, "DataConvert"}, {34, "Squeeze"},
      {38, "Reshape"},     {39, "ConstData"},
      {40, "Gather"},      {41, "Transpose"},
      {42, "LayerNorm"}};
  return NameOr(kNames, static_cast<int>(type), "Type");
}

std::string Name(Activation activation) {
  return NameOr({{0, "none"},
                 {1, "ReLU"},
                 {2, "PReLU"},
                 {3, "ReLU6"},
                 {4, "clip"},
                 {5, "sigmoid"},
                 {6, "tanh"},
                 {7, "hard sigmoid"},
                 {8, "ELU"},
                 {9, "GELU"},
                 {10, "leaky ReLU"},
                 {12, "hard swish"},
                 {13, "Mish"},
                 {32, "SiLU"},
                 {33, "swish"}},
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
  if (!output) return 0;
  const int64_t outputs = ElementCount(output->shape);
  if (type == LayerType::kInnerProduct) return outputs * product.inputs;
  if (type != LayerType::kConvolution && type != LayerType::kDeconvolution) return 0;
  return outputs * (convolution.inputs / convolution.groups) * window.taps[0] * window.taps[1];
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
  return version == kVersion8_2 || version == kVersion9_0 || version == kVersion10_0 ||
         version == kVersion11_0 || version == kVersion11_1;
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
  if (PossibleLayouts(version).empty()) return header;
  const HeaderLayout layout = FindHeaderLayout(file, version);
  Block(file, 0, layout.first_layer, "the header");
  const auto calibrates = [&](int option) { return (Word(file, 36) & option) != 0; };
  header.settings = {Word(file, 12),
                     Style{Word(file, 32)},
                     Word(file, 64) != 0,
                     Word(file, layout.statistics) != 0,
                     layout.mode == 0 ? 0 : Word(file, layout.mode),
                     layout.mode == 0 ? 1 : Word(file, layout.mode + 4),
                     layout.cores,
                     calibrates(2),
                     calibrates(4),
                     calibrates(8),
                     version == kVersion10_1 || version == kVersion11_0_8};
  return header;
}

Net ReadNet(ByteSpan file) {
  Net net{ReadNetHeader(file)};
  if (!net.header.settings) return net;
  const HeaderLayout header = FindHeaderLayout(file, net.header.version);
  const int count = net.header.layer_count;
  Require(count > 0 && count <= kMaxLayers, "expected 1 to {} layers, found {}", kMaxLayers, count);
  CheckSections(file, net.header, header);
  const LayerLayout layout = ChooseLayerLayout(file, net.header, header);

  const ByteSpan table =
      Block(file, header.first_layer, int64_t{count} * layout.bytes, "the layer table");
  for (int index = 0; index < count; ++index) {
    AtPlace(fmt::format("layer {}", index), [&] {
      Layer layer =
          ReadLayer(file, table.subspan(static_cast<size_t>(index) * layout.bytes), layout, net);
      layer.index = index;
      Require(layer.output || layer.inputs.size() == 1, "it marks no output");
      Require(!layer.output || net.producers.emplace(layer.output->id, index).second,
              "an earlier layer has its data id");
      net.layers.push_back(std::move(layer));
    });
  }
  return net;
}

}  // namespace bittrue::c7x
