#include "formats/onnx/messages.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/onnx/reader.h"

namespace bittrue::onnx {
namespace {

// In the order of ElementType.
constexpr std::array<int, 9> kTypeCodes = {
    proto::TensorProto::INT8,   proto::TensorProto::UINT8, proto::TensorProto::INT16,
    proto::TensorProto::UINT16, proto::TensorProto::INT32, proto::TensorProto::UINT32,
    proto::TensorProto::INT64,  proto::TensorProto::BOOL,  proto::TensorProto::FLOAT};

std::string NameOfCode(int64_t code) {
  static const std::map<int64_t, std::string> kNames = {
      {8, "string"},    {10, "float16"}, {11, "float64"}, {13, "uint64"},
      {16, "bfloat16"}, {17, "float8"},  {18, "float8"},  {19, "float8"},
      {20, "float8"},   {21, "uint4"},   {22, "int4"},    {23, "float4"}};
  return kNames.contains(code) ? kNames.at(code) : fmt::format("number {}", code);
}

// Small types are spread over a list of wider ones.
Bytes FromLists(const proto::TensorProto& stored, const TensorInfo& info) {
  const auto gather = [&](const auto& list) {
    Require(list.size() == info.elements(), "expected {} for {}, found {}",
            Counted(info.elements(), "value"), Describe(info), list.size());
    Bytes data(info.bytes());
    VisitType(info.type, [&]<class T>(T) {
      for (int i = 0; i < list.size(); ++i) {
        const auto value = static_cast<T>(list[i]);
        std::memcpy(&data[i * sizeof(T)], &value, sizeof(T));
      }
    });
    return data;
  };
  if (info.type == ElementType::kFloat32) return gather(stored.float_data());
  if (info.type == ElementType::kInt64) return gather(stored.int64_data());
  if (info.type == ElementType::kUint32) return gather(stored.uint64_data());
  return gather(stored.int32_data());
}

bool LiesIn(const Path& file, const Path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

void ParseMessage(ByteSpan file, proto::ModelProto& message) {
  Require(file.size() <= INT32_MAX,
          "expected at most 2 GiB, found {} bytes. Save the model with external data", file.size());
  Require(message.ParseFromArray(file.data(), static_cast<int>(file.size())),
          "it starts like an ONNX model, but is damaged or cut short");
}

void SetType(graph::Tensor& tensor, int64_t code) {
  const auto* found = std::ranges::find(kTypeCodes, code);
  if (found == kTypeCodes.end()) {
    tensor.unsupported = "type " + NameOfCode(code);
  } else {
    tensor.info.type = static_cast<ElementType>(found - kTypeCodes.begin());
  }
}

ElementType TypeOfCode(int64_t code) {
  graph::Tensor tensor;
  SetType(tensor, code);
  if (!tensor.unsupported.empty()) Refuse("the {} is not supported", tensor.unsupported);
  return tensor.info.type;
}

int CodeOf(ElementType type) { return kTypeCodes[static_cast<size_t>(type)]; }

graph::Tensor ConstantReader::Read(const proto::TensorProto& stored) {
  graph::Tensor tensor;
  TensorInfo& info = tensor.info;
  info.shape = CheckedShape({stored.dims().begin(), stored.dims().end()});
  tensor.dynamic.resize(info.shape.size());
  SetType(tensor, stored.data_type());
  if (!tensor.unsupported.empty()) return tensor;
  Bytes data = stored.data_location() == proto::TensorProto::EXTERNAL
                   ? ReadExternal(stored, info.bytes())
               : stored.has_raw_data() ? ToBytes(AsBytes(stored.raw_data()))
                                       : FromLists(stored, info);
  Require(data.size() == info.bytes(), "expected {} bytes for {}, found {}", info.bytes(),
          Describe(info), data.size());
  if (info.type == ElementType::kBool) {
    for (uint8_t& flag : data) flag = flag != 0 ? 1 : 0;
  }
  tensor.data = model_.storage.emplace_back(std::move(data));
  return tensor;
}

// Links are followed. Where the model itself is one, as in a download cache, the folder that it
// leads to is its own too.
Path ConstantReader::Locate(const std::string& location) const {
  Require(path_.has_value(), "its data is in another file, so give the model by its path");
  const Path name(location);
  const std::string refusal = fmt::format(
      "expected its data in a file within the model's folder, found '{}'", Printable(location));
  Require(!location.empty() && name.is_relative() && std::ranges::count(name, "..") == 0 &&
              location.find('\0') == std::string::npos,
          "{}", refusal);
  Path path = path_->parent_path() / name;
  std::error_code missing;
  const Path real = canonical(path, missing);
  Require(!missing, "its data is in '{}', which must lie beside the model: {}", Printable(location),
          missing.message());
  Require(LiesIn(real, canonical(absolute(*path_).parent_path())) ||
              LiesIn(real, canonical(*path_).parent_path()),
          "{}, which is a link that leads out of it", refusal);
  return path;
}

Bytes ConstantReader::ReadExternal(const proto::TensorProto& stored, size_t bytes) {
  std::map<std::string, std::string> fields = {{"offset", "0"}, {"length", std::to_string(bytes)}};
  for (const auto& entry : stored.external_data()) fields[entry.key()] = entry.value();
  const std::optional<size_t> offset = ParseWhole<size_t>(fields["offset"]);
  Require(offset && ParseWhole<size_t>(fields["length"]) == bytes,
          "expected {} bytes of external data at an offset, found '{}' at '{}'", bytes,
          Printable(fields["length"]), Printable(fields["offset"]));
  const InputFile file(Locate(fields["location"]));
  if (std::ranges::count(model_.files, file.path()) == 0) model_.files.push_back(file.path());
  Require(*offset <= file.size() && bytes <= file.size() - *offset,
          "expected {} bytes from offset {} of '{}', which has only {}", bytes, *offset,
          Printable(fields["location"]), file.size());
  limits::kMemory.Check(external_bytes_ += static_cast<double>(bytes), "the external data");
  Bytes data(bytes);
  file.Read(*offset, data);
  return data;
}

}  // namespace bittrue::onnx
