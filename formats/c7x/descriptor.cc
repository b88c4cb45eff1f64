#include "formats/c7x/descriptor.h"

#include <algorithm>
#include <map>

#include "base/files.h"

namespace bittrue::c7x {
namespace {

constexpr size_t kNameBytes = 512;
constexpr size_t kHeaderOnlyBytes = 380952;

// A descriptor is a header, then an array for each of these, for the inputs and then the outputs.
enum Field {
  kUnread,
  kWidth,
  kHeight,
  kChannels,
  kD1,
  kD2,
  kPitch,
  kBatch,
  kLeft,
  kTop,
  kRight,
  kBottom,
  kExtraChannels,
  kType,
  kZeroPoint,
  kLayout,
  kId,
  kScale,
  kName,
};

struct Side {
  size_t entries = 0;
  std::vector<Field> fields;

  size_t Offset(Field field) const {
    size_t offset = 0;
    for (const Field earlier : fields) {
      if (earlier == field && field != kUnread) break;
      offset += entries * (earlier == kName ? kNameBytes : 4);
    }
    return offset;
  }
  size_t bytes() const { return Offset(kUnread); }
};

struct Layout {
  size_t header = 0;
  Side inputs, outputs;
};

std::map<size_t, Layout> MakeLayouts() {
  std::vector<Layout> layouts;
  for (const size_t header : {8, 24}) {
    layouts.push_back({header,
                       {32, {kUnread, kUnread, kUnread,    kUnread, kWidth, kHeight, kChannels,
                             kPitch,  kBatch,  kLeft,      kTop,    kRight, kBottom, kExtraChannels,
                             kUnread, kType,   kZeroPoint, kLayout, kId,    kScale,  kName}},
                       {32,
                        {kWidth, kHeight, kChannels, kPitch, kBatch, kLeft, kTop, kRight, kBottom,
                         kExtraChannels, kType, kId, kName, kScale, kZeroPoint, kLayout}}});
  }
  for (const size_t cores : {1, 2, 4}) {
    Layout layout{
        24,
        {32 * cores,
         {kUnread, kUnread, kUnread,    kUnread, kWidth, kHeight, kChannels, kD2,
          kD1,     kPitch,  kBatch,     kLeft,   kTop,   kRight,  kBottom,   kExtraChannels,
          kUnread, kType,   kZeroPoint, kLayout, kId,    kScale,  kName}},
        {128 * cores,
         {kWidth, kHeight, kD2, kD1, kChannels, kPitch, kBatch, kLeft, kTop, kRight, kBottom,
          kExtraChannels, kType, kId, kName, kScale, kZeroPoint, kLayout, kUnread}}};
    if (cores == 1) layouts.push_back(layout);
    // From release 10, each side has buffer sizes too.
    layout.inputs.fields.push_back(kUnread);
    layout.outputs.fields.push_back(kUnread);
    layouts.push_back(layout);
  }
  std::map<size_t, Layout> by_size;
  for (const Layout& layout : layouts)
    by_size[layout.header + layout.inputs.bytes() + layout.outputs.bytes()] = layout;
  return by_size;
}

const std::map<size_t, Layout>& Layouts() {
  static const std::map<size_t, Layout> kLayouts = MakeLayouts();
  return kLayouts;
}

Buffer ReadBuffer(ByteSpan arrays, const Side& side, size_t k) {
  const auto word = [&](Field field) { return LoadAt<int32_t>(&arrays[side.Offset(field)], k); };
  std::vector<int64_t> shape = {word(kBatch), word(kChannels), word(kHeight), word(kWidth)};
  if (std::ranges::count(side.fields, kD1) > 0)
    shape.insert(shape.begin() + 1, {word(kD1), word(kD2)});
  const std::string_view name =
      AsText(arrays.subspan(side.Offset(kName) + k * kNameBytes, kNameBytes));
  return {std::string(name.substr(0, name.find('\0'))),
          {word(kId), ElementTypeOf(word(kType)), CheckedShape(shape),
           LoadAt<float>(&arrays[side.Offset(kScale)], k), word(kZeroPoint)},
          word(kLayout) == 1,
          word(kPitch),
          {word(kLeft), word(kTop), word(kRight), word(kBottom)},
          word(kExtraChannels)};
}

std::vector<Buffer> ReadSide(ByteSpan arrays, const Side& side, int count, std::string_view role) {
  Require(count > 0 && static_cast<size_t>(count) <= side.entries, "expected 1 to {} {}s, found {}",
          side.entries, role, count);
  std::vector<Buffer> buffers(count);
  for (int k = 0; k < count; ++k)
    buffers[k] =
        AtPlace(fmt::format("{} {}", role, k), [&] { return ReadBuffer(arrays, side, k); });
  return buffers;
}

}  // namespace

bool IsDescriptorSize(size_t bytes) {
  return Layouts().contains(bytes) || bytes == kHeaderOnlyBytes;
}

Descriptor ReadDescriptor(ByteSpan file) {
  // No release has a smaller one.
  const size_t least = Layouts().begin()->first;
  if (file.size() < least) {
    throw Truncation(fmt::format("it is truncated: it has {} bytes, and a descriptor at least {}",
                                 file.size(), least));
  }
  Descriptor descriptor{file.size(), LoadAt<int32_t>(file.data(), 0),
                        LoadAt<int32_t>(file.data(), 1)};
  const auto found = Layouts().find(file.size());
  if (found == Layouts().end()) return descriptor;
  const Layout& layout = found->second;
  const ByteSpan arrays = file.subspan(layout.header);
  descriptor.inputs = ReadSide(arrays, layout.inputs, descriptor.input_count, "input");
  descriptor.outputs = ReadSide(arrays.subspan(layout.inputs.bytes()), layout.outputs,
                                descriptor.output_count, "output");
  return descriptor;
}

}  // namespace bittrue::c7x
