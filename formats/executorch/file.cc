#include "formats/executorch/file.h"

#include <algorithm>

#include "base/lines.h"
#include "base/text.h"
#include "formats/executorch/reader.h"

namespace bittrue::executorch {
namespace {

using enum ElementType;

struct ScalarType {
  int code;
  ElementType type;
  std::string_view other;  // Its name, if `type` is only a stand-in.
};

constexpr std::array<ScalarType, 12> kScalarTypes = {{{0, kUint8},
                                                      {1, kInt8},
                                                      {2, kInt16},
                                                      {3, kInt32},
                                                      {4, kInt64},
                                                      {6, kFloat32},
                                                      {11, kBool},
                                                      {27, kUint16},
                                                      {28, kUint32},
                                                      {5, kInt16, "float16"},
                                                      {7, kInt64, "float64"},
                                                      {15, kInt16, "bfloat16"}}};

bool HasMark(ByteSpan file, size_t offset, std::string_view mark) {
  return file.size() >= offset && AsText(file).substr(offset).starts_with(mark);
}

template <class Root>
const Root& Verified(ByteSpan file, const char* identifier, std::string_view what) {
  flatbuffers::Verifier verifier = VerifierOf(file);
  Require(verifier.VerifyBuffer<Root>(identifier),
          "expected {}, found {} bytes that are truncated or damaged", what, file.size());
  return *flatbuffers::GetRoot<Root>(file.data());
}

// A header at byte 8 has its mark, its length, and then sizes and offsets of 64 bits.
constexpr size_t kProgramSegments = 24, kDataSegments = 32;

ByteSpan SegmentIn(ByteSpan file, size_t base_at, const pte::Segment& segment) {
  const auto base = LoadAt<uint64_t>(CheckedPart(file, base_at, 8).data());
  return CheckedPart(CheckedPart(file, base, file.size() - base), segment.offset(), segment.size());
}

}  // namespace

void SetType(int code, graph::Tensor& tensor) {
  const auto* row = std::ranges::find(kScalarTypes, code, &ScalarType::code);
  const bool is_listed = row != kScalarTypes.end();
  tensor.info.type = is_listed ? row->type : kUint8;
  if (!is_listed) tensor.unsupported = fmt::format("type number {}", code);
  if (is_listed && !row->other.empty()) tensor.unsupported = fmt::format("type {}", row->other);
}

int CodeOf(ElementType type) {
  return std::ranges::find(kScalarTypes, type, &ScalarType::type)->code;
}

bool HasIdentifier(ByteSpan file) { return HasMark(file, 4, "ET12") || IsBundle(file); }
bool IsBundle(ByteSpan file) { return HasMark(file, 4, "BP08"); }

size_t StoredSize(ByteSpan bytes) {
  if (IsBundle(bytes)) {
    return VerifiedSize(bytes, [](flatbuffers::Verifier& verifier) {
      return verifier.VerifyBuffer<pte::Bundle>("BP08");
    });
  }
  const size_t tables = VerifiedSize(bytes, pte::VerifyProgramBuffer);
  if (tables < kProgramSegments + 8 || !HasMark(bytes, 8, "eh00")) return tables;
  const auto start = LoadAt<uint64_t>(&bytes[kProgramSegments]);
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

const pte::Bundle& BundleIn(ByteSpan file) {
  return Verified<pte::Bundle>(file, "BP08", "a whole bundled ExecuTorch program");
}

ProgramFile::ProgramFile(graph::Model& model, std::vector<Path> data_files)
    : model_(model),
      tables_(&Verified<pte::Program>(model.file, "ET12", "a whole ExecuTorch program")),
      unread_(std::move(data_files)) {
  if (tables_->version() != 0)
    Refuse("version {} of ExecuTorch's format is not supported", tables_->version());
  for (uint32_t i = 0; i < Length(tables_->named()); ++i) {
    const pte::Named& named = *tables_->named()->Get(i);
    own_keys_.emplace(flatbuffers::GetStringView(named.key()), named.segment());
  }
}

ByteSpan ProgramFile::SegmentAt(int64_t index) const {
  const pte::Segment& segment = Item(tables_->segments(), index, "a segment");
  if (segment.size() == 0) return {};
  Require(HasMark(model_.file, 8, "eh00"), "expected the extended header that segments need");
  return SegmentIn(model_.file, kProgramSegments, segment);
}

ByteSpan ProgramFile::BlobOf(const pte::Backend& backend) const {
  Require(backend.blob() != nullptr, "the delegate has no data");
  const uint32_t index = backend.blob()->index();
  return backend.blob()->in_segment() ? SegmentAt(index)
                                      : SpanOf(Item(tables_->blobs(), index, "a blob").data());
}

ByteSpan ProgramFile::PartAt(const pte::Parts* parts, size_t index, size_t bytes) const {
  Require(index < Length(parts->offsets()), "expected data below {}, found {}",
          Length(parts->offsets()), index);
  return CheckedPart(SegmentAt(parts->segment()), LoadAt<uint64_t>(parts->offsets()->Data(), index),
                     bytes);
}

std::optional<ByteSpan> ProgramFile::DataOf(const pte::Tensor& tensor, size_t bytes) {
  const pte::Extra* extra = tensor.extra();
  if (extra != nullptr && extra->is_external()) {
    const std::string_view key = flatbuffers::GetStringView(extra->key());
    const ByteSpan data = Find(key);
    Require(data.size() == bytes, "expected {} bytes of external data under '{}', found {}", bytes,
            Snippet(key), data.size());
    return data;
  }
  if (tensor.data() == 0) return std::nullopt;
  if (tensor.planned() != nullptr) {
    const auto list = static_cast<int64_t>(extra == nullptr ? 0 : extra->first_values());
    return PartAt(&Item(tables_->first_values(), list, "first values"), tensor.data(), bytes);
  }
  const pte::Parts* constants = tables_->constants();
  if (constants != nullptr && Length(constants->offsets()) > 0)
    return PartAt(constants, tensor.data(), bytes);
  const pte::Blob& blob = Item(tables_->inline_constants(), tensor.data(), "a constant");
  return CheckedPart(SpanOf(blob.data()), 0, bytes);
}

void ProgramFile::ReadDataFile(const Path& path) {
  const ByteSpan file = model_.storage.emplace_back(ReadFile(path));
  const auto& tables = Verified<pte::ExternalData>(file, "FT01", "a whole .ptd file");
  Require(HasMark(file, 8, "FH01"), "expected the header FH01 of a .ptd file");
  for (uint32_t i = 0; i < Length(tables.named()); ++i) {
    const pte::Named& named = *tables.named()->Get(i);
    const ByteSpan data =
        SegmentIn(file, kDataSegments, Item(tables.segments(), named.segment(), "a segment"));
    Found& found = external_.try_emplace(flatbuffers::GetStringView(named.key()), Found{data, path})
                       .first->second;
    if (found.file != path && !std::ranges::equal(found.data, data)) found.rival = path;
  }
}

ByteSpan ProgramFile::Find(std::string_view key) {
  if (const auto own = own_keys_.find(key); own != own_keys_.end()) return SegmentAt(own->second);
  for (const Path& path : std::exchange(unread_, {}))
    InFile(path.string(), [&] { ReadDataFile(path); });
  const auto found = external_.find(key);
  Require(found != external_.end(),
          "its external data '{}' is missing. Put the .ptd file of the same export beside the "
          "program, or name it with --weights",
          Snippet(key));
  const auto& [data, file, rival] = found->second;
  Require(rival.empty(), "{} and {} have different data under '{}'; name one with --weights",
          file.string(), rival.string(), Snippet(key));
  if (std::ranges::count(model_.files, file) == 0) model_.files.push_back(file);
  return data;
}

}  // namespace bittrue::executorch
