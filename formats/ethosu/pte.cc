#include "base/error.h"
#include "base/files.h"
#include "formats/ethosu/containers.h"
#include "formats/ethosu/pte_schema_generated.h"
#include "formats/flatbuffer_vectors.h"

namespace bittrue::ethosu {
namespace {

template <class T>
const T& Item(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
              const char* what) {
  Require(index >= 0 && index < Length(list), "expected {} below {}, found {}", what, Length(list),
          index);
  return *list->Get(static_cast<uint32_t>(index));
}

ByteSpan Part(ByteSpan bytes, uint64_t offset, uint64_t size) {
  Require(offset <= bytes.size() && size <= bytes.size() - offset,
          "expected {} bytes at offset {}, but the data ends at {}: it is truncated", size, offset,
          bytes.size());
  return bytes.subspan(offset, size);
}

const pte::Call& OnlyDelegateCall(const pte::Method& method) {
  const pte::Chain& chain = Item(method.chains(), 0, "a chain");
  const pte::Call* found = nullptr;
  for (uint32_t i = 0; i < Length(chain.instructions()); ++i) {
    const pte::Instruction& instruction = *chain.instructions()->Get(i);
    if (instruction.action_type() == pte::Action::Free) continue;
    if (const pte::Call* kernel = instruction.action_as_Kernel()) {
      Refuse(
          "only a graph of one Ethos-U delegate is supported, found the operator {}",
          flatbuffers::GetString(Item(method.operators(), kernel->index(), "an operator").name()));
    }
    if (found != nullptr || instruction.action_as_Delegate() == nullptr) {
      Refuse("only a graph of one Ethos-U delegate is supported, found further instructions");
    }
    found = instruction.action_as_Delegate();
  }
  if (found == nullptr || Length(method.chains()) != 1)
    Refuse("only a graph of one Ethos-U delegate is supported");
  return *found;
}

ByteSpan BlobOf(ByteSpan file, const pte::Program& program, const pte::Backend& backend) {
  const std::string id = flatbuffers::GetString(backend.id());
  if (id != "EthosUBackend" && id != "ArmBackend") Refuse("the backend '{}' is not supported", id);
  Require(backend.blob() != nullptr, "the delegate has no data");
  if (!backend.blob()->in_segment()) {
    const auto* data = Item(program.blobs(), backend.blob()->index(), "a blob").data();
    return data == nullptr ? ByteSpan() : ByteSpan(data->data(), data->size());
  }
  // An extended header says where the segments start.
  Require(AsText(Part(file, 8, 24)).starts_with("eh00"),
          "expected the extended header that segments need");
  const auto start = LoadAt<uint64_t>(&file[24]);
  const pte::Segment& segment = Item(program.segments(), backend.blob()->index(), "a segment");
  return Part(Part(file, start, file.size() - start), segment.offset(), segment.size());
}

// Each block: a name of 16 bytes, a size, padding to 32 bytes, then data padded to 16.
std::map<std::string, ByteSpan> Blocks(ByteSpan blob) {
  std::map<std::string, ByteSpan> blocks;
  for (size_t offset = 0; !blocks.contains("vela_end_stream");) {
    const ByteSpan header = Part(blob, offset, 32);
    const std::string_view name = AsText(header.first(16));
    const auto size = LoadAt<uint32_t>(&header[16]);
    blocks[std::string(name.substr(0, name.find('\0')))] = Part(blob, offset + 32, size);
    offset += 32 + RoundUp<size_t>(size, 16);
  }
  return blocks;
}

// With its axes in the order that they have in memory.
TensorInfo InfoOf(const pte::Method& method, int value, std::string name) {
  static const std::map<int, ElementType> kTypes = {
      {0, ElementType::kUint8}, {1, ElementType::kInt8},  {2, ElementType::kInt16},
      {3, ElementType::kInt32}, {4, ElementType::kInt64}, {11, ElementType::kBool}};
  const pte::Tensor* tensor = Item(method.values(), value, "a value").content_as_Tensor();
  if (tensor == nullptr || !kTypes.contains(tensor->type()))
    Refuse("'{}' is supported as an integer tensor only", name);
  const std::vector<int> sizes = Values(tensor->sizes());
  const std::vector<uint8_t> order = Values(tensor->axis_order());
  std::vector<int64_t> shape(sizes.begin(), sizes.end());
  for (size_t i = 0; i < order.size(); ++i) {
    Require(order.size() == sizes.size() && order[i] < sizes.size(),
            "'{}' has an invalid order of axes", name);
    shape[i] = sizes[order[i]];
  }
  return {std::move(name), kTypes.at(tensor->type()), CheckedShape(shape)};
}

// A count, then for each tensor its dimensions, element size, offset and region.
std::vector<PlacedTensor> Place(ByteSpan block, const pte::Method& method,
                                const std::vector<int>& values, const char* role) {
  Require(LoadAt<uint32_t>(Part(block, 0, 4).data()) == values.size(),
          "the delegate and the graph differ in their number of {}s", role);
  const size_t words = values.empty() ? 0 : (block.size() / 4 - 1) / values.size();
  std::vector<PlacedTensor> tensors;
  for (size_t k = 0; k < values.size(); ++k) {
    if (words != 9 && words != 7)
      Refuse("this layout of the delegate's {}s is not supported", role);
    const auto word = [&](size_t i) { return LoadAt<int32_t>(block.data(), 1 + k * words + i); };
    std::vector<int64_t> shape;
    for (size_t i = 0; i + 3 < words; ++i) shape.push_back(std::max(word(i), 1));
    const TensorInfo info = InfoOf(method, values[k], fmt::format("{}_{}", role, k));
    if (ElementCount(CheckedShape(shape)) != info.elements() ||
        std::cmp_not_equal(word(words - 3), SizeOf(info.type))) {
      Refuse("'{}' has another size in the delegate than in the graph, which is not supported",
             info.name);
    }
    tensors.push_back({info, word(words - 1), word(words - 2)});
  }
  return tensors;
}

}  // namespace

bool IsPte(ByteSpan file) { return file.size() >= 8 && AsText(file.subspan(4, 4)) == "ET12"; }

size_t PteSize(ByteSpan bytes) {
  const size_t tables = VerifiedSize(bytes, pte::VerifyProgramBuffer);
  if (tables < 32 || !AsText(bytes).substr(8).starts_with("eh00")) return tables;
  const auto start = LoadAt<uint64_t>(&bytes[24]);
  const auto* segments = pte::GetProgram(bytes.data())->segments();
  uint64_t size = tables;
  for (uint32_t i = 0; i < Length(segments); ++i) {
    const pte::Segment& segment = *segments->Get(i);
    if (segment.size() == 0) continue;
    if (std::max({start, segment.offset(), segment.size()}) > bytes.size()) return 0;
    size = std::max(size, start + segment.offset() + segment.size());
  }
  return size <= bytes.size() ? size : 0;
}

BareStream ReadPte(ByteSpan file) {
  flatbuffers::Verifier verifier = VerifierOf(file);
  Require(pte::VerifyProgramBuffer(verifier),
          "expected a whole ExecuTorch program, found {} bytes that are truncated or damaged",
          file.size());
  const pte::Program& program = *pte::GetProgram(file.data());
  const pte::Method& method = Item(program.methods(), 0, "a method");
  const pte::Call& call = OnlyDelegateCall(method);
  const std::vector<int> inputs = Values(method.inputs());
  const std::vector<int> outputs = Values(method.outputs());
  std::vector<int> ends = inputs;
  ends.insert(ends.end(), outputs.begin(), outputs.end());
  if (Values(call.arguments()) != ends)
    Refuse("the delegate must take the graph's inputs and outputs, in their order");

  const auto blocks =
      Blocks(BlobOf(file, program, Item(method.backends(), call.index(), "a delegate")));
  const auto block = [&](const char* name) {
    Require(blocks.contains(name), "expected the block {} in the delegate's data", name);
    return blocks.at(name);
  };
  return {ToBytes(block("cmd_data")),
          ToBytes(block("weight_data")),
          0,
          {0, LoadAt<uint32_t>(Part(block("scratch_size"), 0, 4).data()), kAsUsed},
          Place(block("inputs"), method, inputs, "input"),
          Place(block("outputs"), method, outputs, "output")};
}

}  // namespace bittrue::ethosu
