#include "formats/ethosu/delegate.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/ethosu/containers.h"
#include "formats/flatbuffer_vectors.h"

namespace bittrue::ethosu {
namespace {

using Form = DelegateData::Form;

// A name of 16 bytes, a size, a byte that marks an external block, and zeros. The data follows,
// padded to 16.
constexpr size_t kBlockHeader = 32, kBlockName = 16, kExternalMark = 20;

// After its sizes, a port has the size of an element, an offset and a region.
constexpr size_t kPortTail = 3;
size_t AxesOfPort(Form form) { return form == Form::k1_0 ? 6 : 4; }

using Blocks = std::map<std::string_view, ByteSpan>;

Blocks ReadBlocks(ByteSpan blob, const std::function<ByteSpan(std::string_view)>& find) {
  static constexpr std::array<std::string_view, 8> kKnown = {
      "vela_bin_stream", "cmd_data", "weight_data", "scratch_size",
      "scratch_data",    "inputs",   "outputs",     "vela_end_stream"};
  Blocks blocks;
  for (size_t offset = 0; !blocks.contains("vela_end_stream");) {
    const ByteSpan header = CheckedPart(blob, offset, kBlockHeader);
    std::string_view name = AsText(header.first(kBlockName));
    name = name.substr(0, name.find('\0'));
    const auto size = LoadAt<uint32_t>(&header[kBlockName]);
    const ByteSpan data = CheckedPart(blob, offset + kBlockHeader, size);
    offset += kBlockHeader + RoundUp<size_t>(size, 16);
    if (name.starts_with("persistent_"))
      Refuse("state that the delegate keeps itself, in the block {}, is not supported",
             Printable(name));
    const bool has_flags = header[kExternalMark] > 1 ||
                           std::ranges::any_of(header.subspan(kExternalMark + 1), std::identity());
    if (std::ranges::count(kKnown, name) == 0 || has_flags)
      Refuse("the block '{}' is of an unknown kind, perhaps of a newer release", Printable(name));
    const bool is_new =
        blocks.emplace(name, header[kExternalMark] == 0 ? data : find(AsText(data))).second;
    Require(is_new, "it has the block {} twice", name);
  }
  return blocks;
}

// Sets `form` if the list's size shows it.
std::vector<Port> ReadPorts(ByteSpan block, Form& form) {
  const size_t count = LoadAt<uint32_t>(CheckedPart(block, 0, 4).data());
  if (count == 0) return {};
  const auto fits = [&](Form one) {
    return block.size() == 4 * (1 + count * (AxesOfPort(one) + kPortTail));
  };
  if (form == Form::k1_0 && fits(Form::k0_7)) form = Form::k0_7;
  if (!fits(form)) Refuse("a list of {} tensors in {} bytes is not supported", count, block.size());
  const size_t axes = AxesOfPort(form);
  std::vector<Port> ports;
  for (size_t k = 0; k < count; ++k) {
    const auto word = [&](size_t i) {
      return LoadAt<int32_t>(block.data(), 1 + k * (axes + kPortTail) + i);
    };
    std::vector<int64_t> sizes;
    for (size_t i = 0; i < axes; ++i) sizes.push_back(word(i) == 0 ? 1 : word(i));
    TypeOfSize(word(axes));
    Require(word(axes + 1) >= 0, "tensor {} has the offset {}", k, word(axes + 1));
    ports.push_back({CheckedShape(sizes), word(axes), word(axes + 1)});
  }
  return ports;
}

Bytes WritePorts(const std::vector<Port>& ports, Form form) {
  const size_t axes = AxesOfPort(form);
  std::vector<int32_t> words = {static_cast<int32_t>(ports.size())};
  for (const Port& port : ports) {
    Shape shape = port.shape;
    if (shape.size() > axes) shape = {static_cast<int>(ElementCount(shape))};
    shape.insert(shape.begin(), axes - shape.size(), 1);
    Append(words, shape);
    Append(words, std::array{port.element_size, static_cast<int32_t>(port.offset), 1});
  }
  return ToBytes(AsBytes(words));
}

}  // namespace

bool IsEthosuBackend(std::string_view id) { return id == "EthosUBackend" || id == "ArmBackend"; }

DelegateData ReadDelegate(ByteSpan blob, const std::function<ByteSpan(std::string_view)>& find) {
  const Blocks blocks = ReadBlocks(blob, find);
  const auto block = [&](std::string_view name) {
    Require(blocks.contains(name), "expected the block {} in the delegate's data", name);
    return blocks.at(name);
  };
  DelegateData delegate{.payload = block("cmd_data"), .constants = block("weight_data")};
  if (blocks.contains("scratch_data")) {
    delegate.form = Form::k0_4;
    delegate.scratch_bytes = std::ssize(block("scratch_data"));
  } else {
    delegate.scratch_bytes = LoadAt<uint32_t>(CheckedPart(block("scratch_size"), 0, 4).data());
  }
  limits::kNpuMemory.Check(delegate.scratch_bytes, "a scratch of {} bytes", delegate.scratch_bytes);
  delegate.inputs = AtPlace("inputs", [&] { return ReadPorts(block("inputs"), delegate.form); });
  delegate.outputs = AtPlace("outputs", [&] { return ReadPorts(block("outputs"), delegate.form); });
  return delegate;
}

Bytes WriteDelegate(const DelegateData& delegate) {
  Bytes blob;
  const auto add = [&](std::string_view name, ByteSpan data) {
    std::array<uint8_t, kBlockHeader> header{};
    std::ranges::copy(name, header.begin());
    StoreInteger(ElementType::kUint32, &header[kBlockName], 0, std::ssize(data));
    Append(blob, header);
    Append(blob, data);
    blob.resize(RoundUp<size_t>(blob.size(), 16));
  };
  add("vela_bin_stream", {});
  add("cmd_data", delegate.payload);
  add("weight_data", delegate.constants);
  if (delegate.form == Form::k0_4) {
    add("scratch_data", Bytes(delegate.scratch_bytes));
  } else {
    add("scratch_size", AsBytes(std::vector{static_cast<uint32_t>(delegate.scratch_bytes)}));
  }
  add("inputs", WritePorts(delegate.inputs, delegate.form));
  add("outputs", WritePorts(delegate.outputs, delegate.form));
  add("vela_end_stream", {});
  return blob;
}

}  // namespace bittrue::ethosu
