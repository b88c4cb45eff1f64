#include "formats/tflite/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/flatbuffer_vectors.h"
#include "formats/tflite/oddities.h"
#include "formats/tflite/options_reader.h"

namespace bittrue::tflite {
namespace {

template <class T>
using Vector = flatbuffers::Vector<T>;

std::optional<ElementType> ElementTypeOf(wire::Type type) {
  static const std::map<wire::Type, ElementType> kTypes = {
      {wire::Type::INT4, ElementType::kInt8},     {wire::Type::INT8, ElementType::kInt8},
      {wire::Type::UINT8, ElementType::kUint8},   {wire::Type::INT16, ElementType::kInt16},
      {wire::Type::UINT16, ElementType::kUint16}, {wire::Type::INT32, ElementType::kInt32},
      {wire::Type::UINT32, ElementType::kUint32}, {wire::Type::INT64, ElementType::kInt64},
      {wire::Type::BOOL, ElementType::kBool},     {wire::Type::FLOAT32, ElementType::kFloat32}};
  const auto found = kTypes.find(type);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

std::string UnsupportedFeature(const wire::Tensor& tensor) {
  if (!ElementTypeOf(tensor.type()) && tensor.type() != wire::Type::RESOURCE) {
    const std::string name = Lowercase(wire::EnumNameType(tensor.type()));
    return "type " + (name.empty() ? std::to_string(static_cast<int>(tensor.type())) : name);
  }
  if (tensor.sparsity() != nullptr) return "sparse storage";
  if (tensor.external_buffer() != 0) return "an external buffer";
  const int scheme = tensor.quantization() == nullptr ? 0 : tensor.quantization()->scheme();
  if (scheme == 2) return "blockwise quantisation";
  if (scheme == 3) return "multi-axis quantisation";
  return scheme == 0 ? "" : "custom quantisation";
}

Quantization ReadQuantization(const wire::Quantization& stored, int rank) {
  const size_t count = Length(stored.scales()), zero_points = Length(stored.zero_points());
  if (count == 0) return {};
  const uint8_t* const scales = stored.scales()->Data();
  const uint8_t* const zeros = zero_points == 0 ? nullptr : stored.zero_points()->Data();
  Quantization quantization;
  quantization.channels.resize(count);
  for (size_t i = 0; i < count; ++i) {
    // Unless each scale has its own, TFLite Micro takes the first for all.
    const int64_t zero_point =
        zeros == nullptr ? 0 : LoadAt<int64_t>(zeros, zero_points == count ? i : 0);
    if (!std::in_range<int32_t>(zero_point)) Fail("the zero point {} exceeds 32 bits", zero_point);
    quantization.channels[i] = {LoadAt<float>(scales, i), static_cast<int32_t>(zero_point)};
  }
  // Well-known models give a bias the axis of its weights.
  quantization.axis = rank > 1 ? stored.axis() : 0;
  return quantization;
}

// Two values a byte, low nibble first, with no padding between rows.
Bytes UnpackInt4(ByteSpan packed, size_t count) {
  Bytes values(count);
  for (size_t i = 0; i < count; ++i) {
    const int nibble = (packed[i / 2] >> (i % 2 * 4)) & 15;
    values[i] = static_cast<uint8_t>(nibble < 8 ? nibble : nibble - 16);
  }
  return values;
}

std::vector<int> TensorIndices(const Vector<int32_t>* stored, size_t count, int lowest = 0) {
  std::vector<int> indices = Values(stored);
  for (const int index : indices) {
    Require(index >= lowest && std::cmp_less(index, count),
            "expected a tensor index below {}, found {}", count, index);
  }
  return indices;
}

// Custom operators that hold another compiler's output, in a form that is not published.
std::string WhyClosed(const std::string& name) {
  static const std::map<std::string, std::string_view> kDevices = {
      {"CUSTOM:edgetpu-custom-op", "Coral's Edge TPU"},
      {"CUSTOM:NeutronGraph", "NXP's Neutron NPU"},
      {"CUSTOM:DISPATCH_OP", "an NPU, through LiteRT"}};
  const auto device = kDevices.find(name);
  if (device == kDevices.end()) return "";
  return fmt::format(
      "it is compiled for {}, which bittrue does not simulate. Give the model that "
      "it was compiled from",
      device->second);
}

constexpr int64_t kMostExpansion = 16;

class Reader {
 public:
  Reader(graph::Model& model, std::vector<Defect>* defects)
      : model_(model), file_(model.file), root_(*wire::GetModel(file_.data())), defects_(defects) {}

  void Read() {
    Require(root_.version() == 3, "expected schema version 3, found {}", root_.version());
    Require(Length(root_.subgraphs()) > 0, "expected at least one subgraph, found none");
    for (uint32_t i = 0; i < Length(root_.metadata()); ++i) {
      compressed_ |=
          flatbuffers::GetString(root_.metadata()->Get(i)->name()) == "COMPRESSION_METADATA";
    }
    model_.description = flatbuffers::GetString(root_.description());
    for (uint32_t i = 0; i < Length(root_.subgraphs()); ++i) {
      const auto read = [&] { return ReadSubgraph(*root_.subgraphs()->Get(i)); };
      model_.subgraphs.push_back(i == 0 ? read() : AtPlace(fmt::format("subgraph {}", i), read));
    }
    for (uint32_t i = 0; i < Length(root_.metadata()); ++i) {
      const wire::Metadata& entry = *root_.metadata()->Get(i);
      CountCopies(entry.name());
      model_.metadata[flatbuffers::GetString(entry.name())] =
          AtPlace(fmt::format("metadata {}", i), [&] { return BufferData(entry.buffer()); });
    }
  }

 private:
  // Tables may share their lists and strings, so that a small file could stand for any amount.
  void CountCopy(size_t bytes) {
    room_ -= static_cast<int64_t>(bytes);
    Require(room_ >= 0,
            "its tables refer to the same data so often that they stand for over {} times the "
            "file's size: it is damaged",
            kMostExpansion);
  }

  template <class... Items>
  void CountCopies(const Vector<Items>*... lists) {
    CountCopy(((Length(lists) * sizeof(Items)) + ...));
  }

  // Bytes lie in the FlatBuffer, or behind it at an offset above 1.
  ByteSpan Locate(const Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const {
    if (Length(inside) > 0) return {inside->data(), inside->size()};
    if (offset <= 1) return {};
    Require(offset <= file_.size() && size <= file_.size() - offset,
            "expected {} bytes at offset {}, but the file ends at {}: it is truncated", size,
            offset, file_.size());
    return file_.subspan(offset, size);
  }

  ByteSpan BufferData(uint32_t index) const {
    if (index == 0) return {};
    Require(index < Length(root_.buffers()), "expected a buffer index below {}, found {}",
            Length(root_.buffers()), index);
    const wire::Buffer& buffer = *root_.buffers()->Get(index);
    return Locate(buffer.data(), buffer.offset(), buffer.size());
  }

  ByteSpan ConstantData(const graph::Tensor& tensor, ByteSpan stored) {
    const size_t bytes = tensor.info.bytes();
    const size_t expected = tensor.was_int4 ? DivideUp<size_t>(bytes, 2) : bytes;
    Require(stored.size() >= expected, "expected {} bytes of data for {}, found {}", expected,
            Describe(tensor.info), stored.size());
    stored = stored.first(expected);  // Runtimes ignore the rest.
    const bool aligned = (stored.data() - file_.data()) % SizeOf(tensor.info.type) == 0;
    if (aligned && !tensor.was_int4) return stored;
    ByteSpan& copy = copies_[{stored.data(), bytes, tensor.was_int4}];
    if (copy.empty()) {
      CountCopy(bytes);
      copy = model_.storage.emplace_back(tensor.was_int4 ? UnpackInt4(stored, bytes)
                                                         : ToBytes(stored));
    }
    return copy;
  }

  graph::Tensor ReadTensor(const wire::Tensor& stored) {
    CountCopies(stored.name(), stored.shape(), stored.signature());
    graph::Tensor tensor;
    tensor.info.name = flatbuffers::GetString(stored.name());
    tensor.info.type = ElementTypeOf(stored.type()).value_or(ElementType::kUint8);
    tensor.is_variable = stored.is_variable();
    tensor.is_resource = stored.type() == wire::Type::RESOURCE;
    tensor.was_int4 = stored.type() == wire::Type::INT4;
    tensor.unsupported = UnsupportedFeature(stored);

    const std::vector<int> signature = Values(stored.signature());
    std::vector<int64_t> shape;
    for (const int size : Values(stored.shape())) {
      const size_t axis = shape.size();
      tensor.dynamic.push_back(size == -1 || (axis < signature.size() && signature[axis] == -1));
      shape.push_back(size == -1 ? 1 : size);
    }
    tensor.info.shape = CheckedShape(shape);
    if (stored.quantization() != nullptr) {
      CountCopies(stored.quantization()->scales(), stored.quantization()->zero_points());
      tensor.info.quantization = ReadQuantization(*stored.quantization(), tensor.info.rank());
    }

    const ByteSpan data = BufferData(stored.buffer());
    if (tensor.was_int4 && data.empty()) tensor.unsupported = "type int4 without being constant";
    // Such a buffer holds indices of up to 7 bits, though its tensor's type says otherwise.
    if (compressed_ && !data.empty() && (data.size() != tensor.info.bytes() || data.size() < 8))
      tensor.unsupported = "compression for TFLite Micro";
    // Float16 stays unsupported, but keeps its bits for a DEQUANTIZE to widen.
    const bool half = stored.type() == wire::Type::FLOAT16 && stored.sparsity() == nullptr;
    if (half) tensor.info.type = ElementType::kUint16;
    if (!data.empty() && (tensor.unsupported.empty() || half))
      tensor.data = ConstantData(tensor, data);
    return tensor;
  }

  graph::Operator ReadOperator(const wire::Operator& stored, size_t tensor_count) {
    Require(stored.code() < Length(root_.codes()), "expected an operator code below {}, found {}",
            Length(root_.codes()), stored.code());
    const wire::OperatorCode& code = *root_.codes()->Get(stored.code());
    // Old files set only the narrow field; codes above 127 fit only the wide one.
    const auto builtin = std::max(code.builtin(), static_cast<wire::Builtin>(code.old_builtin()));
    graph::Operator op;
    op.name = wire::EnumNameBuiltin(builtin);
    if (op.name.empty()) op.name = fmt::format("BUILTIN_{}", static_cast<int>(builtin));
    if (builtin == wire::Builtin::CUSTOM) op.name += ":" + flatbuffers::GetString(code.custom());
    op.version = code.version();
    op.unsupported = WhyClosed(op.name);
    CountCopies(code.custom(), stored.inputs(), stored.outputs(), stored.intermediates());
    op.inputs = TensorIndices(stored.inputs(), tensor_count, -1);
    op.outputs = TensorIndices(stored.outputs(), tensor_count);
    op.intermediates = TensorIndices(stored.intermediates(), tensor_count);
    op.options = ReadOptions(stored, builtin, Length(root_.subgraphs()));
    CountCopy(op.options.resource.size() + op.options.composite.size() +
              op.options.dimensions.size() * sizeof(int));
    op.custom_options = Locate(stored.custom_options(), stored.custom_options_offset(),
                               stored.custom_options_size());
    return op;
  }

  void Note(Defect::Kind kind, const Defect::Place& place, const std::string& cause) const {
    if (defects_ != nullptr) defects_->push_back({kind, place, cause});
  }

  // Where defects are collected, `stand_in` replaces a part that cannot be read.
  template <class Part, class Read>
  Part ReadPart(const Defect::Place& place, Part stand_in, Read read) const {
    try {
      return AtPlace(fmt::format("{} {}", place.is_tensor ? "tensor" : "operator", place.index),
                     read);
    } catch (const Error& error) {
      if (defects_ == nullptr || room_ < 0) throw;
      Note(limits::IsExcess(error) ? Defect::kTooLarge : Defect::kInvalid, place, error.cause());
      return stand_in;
    }
  }

  // Buffer 0 stands for "no data", but TFLite Micro gives a constant whatever it holds.
  void FillFromBufferZero(const wire::Subgraph& stored, graph::Subgraph& subgraph) {
    const auto* data = Length(root_.buffers()) == 0 ? nullptr : root_.buffers()->Get(0)->data();
    if (Length(data) == 0) return;
    std::vector<bool> written(subgraph.tensors.size());
    for (const int input : subgraph.inputs) written[input] = true;
    for (const graph::Operator& op : subgraph.operators) {
      for (const int output : op.outputs) written[output] = true;
    }
    for (uint32_t i = 0; i < written.size(); ++i) {
      graph::Tensor& tensor = subgraph.tensors[i];
      if (!written[i] && stored.tensors()->Get(i)->buffer() == 0 && !tensor.is_variable &&
          tensor.unsupported.empty() && tensor.info.bytes() <= data->size())
        tensor.data = ConstantData(tensor, {data->data(), data->size()});
    }
  }

  graph::Subgraph ReadSubgraph(const wire::Subgraph& stored) {
    graph::Subgraph subgraph;
    const size_t tensor_count = Length(stored.tensors());
    const auto number = static_cast<int>(model_.subgraphs.size());
    for (uint32_t i = 0; i < tensor_count; ++i) {
      const Defect::Place place{number, true, static_cast<int>(i)};
      const wire::Tensor& tensor = *stored.tensors()->Get(i);
      subgraph.tensors.push_back(ReadPart(place,
                                          graph::Tensor{.unsupported = std::string(kUnreadable)},
                                          [&] { return ReadTensor(tensor); }));
    }
    for (uint32_t i = 0; i < Length(stored.operators()); ++i) {
      const Defect::Place place{number, false, static_cast<int>(i)};
      const wire::Operator& op = *stored.operators()->Get(i);
      subgraph.operators.push_back(ReadPart(place, graph::Operator{std::string(kUnreadable)},
                                            [&] { return ReadOperator(op, tensor_count); }));
    }
    CountCopies(stored.inputs(), stored.outputs());
    subgraph.inputs =
        AtPlace("inputs", [&] { return TensorIndices(stored.inputs(), tensor_count); });
    subgraph.outputs =
        AtPlace("outputs", [&] { return TensorIndices(stored.outputs(), tensor_count); });
    FillFromBufferZero(stored, subgraph);
    return subgraph;
  }

  graph::Model& model_;
  ByteSpan file_;
  const wire::Model& root_;
  std::vector<Defect>* defects_;
  bool compressed_ = false;
  int64_t room_ = kMostExpansion * (std::ssize(file_) + (1 << 20));
  std::map<std::tuple<const uint8_t*, size_t, bool>, ByteSpan> copies_;
};

// Adds them, and sorts all.
void NoteOddities(const graph::Model& model, std::vector<Defect>& defects) {
  const wire::Model& root = *wire::GetModel(model.file.data());
  for (int number = 0; number < std::ssize(model.subgraphs); ++number) {
    const wire::Subgraph& stored = *root.subgraphs()->Get(number);
    const graph::Subgraph& subgraph = model.subgraphs[number];
    const auto note = [&](const std::vector<Defect>& found, bool is_tensor, int index) {
      for (const Defect& one : found)
        defects.push_back({one.kind, {number, is_tensor, index}, one.cause});
    };
    for (int i = 0; i < std::ssize(subgraph.tensors); ++i)
      note(OdditiesOf(root, *stored.tensors()->Get(i), subgraph.tensors[i]), true, i);
    for (int i = 0; i < std::ssize(subgraph.operators); ++i)
      note(OdditiesOf(*stored.operators()->Get(i), subgraph.operators[i], subgraph), false, i);
  }
  std::ranges::stable_sort(defects, {}, &Defect::place);
}

void ReadInto(graph::Model& model, ByteSpan file, std::vector<Defect>* defects) {
  Require(file.size() >= 8, "expected a TFLite model, found a file of {}",
          Counted(std::ssize(file), "byte"));
  Require(
      HasIdentifier(file),
      "expected a TFLite model, with 'TFL3' (54464c33) at byte 4, found {:02x}{:02x}{:02x}{:02x}",
      file[4], file[5], file[6], file[7]);
  flatbuffers::Verifier verifier = VerifierOf(file);
  Require(wire::VerifyModelBuffer(verifier),
          "expected a whole TFLite model, found {} bytes whose tables do not fit inside them: the "
          "file is truncated or damaged",
          file.size());
  model.file = file;
  model.extension = ".tflite";
  Reader(model, defects).Read();
  if (defects != nullptr) NoteOddities(model, *defects);
}

}  // namespace

bool HasIdentifier(ByteSpan file) {
  return file.size() >= 8 && AsText(file.subspan(4, 4)) == "TFL3";
}

size_t StoredSize(ByteSpan bytes) {
  uint64_t size = VerifiedSize(bytes, wire::VerifyModelBuffer);
  const auto* buffers = size == 0 ? nullptr : wire::GetModel(bytes.data())->buffers();
  // A buffer may lie behind the tables.
  for (uint32_t i = 0; i < Length(buffers); ++i) {
    const wire::Buffer& buffer = *buffers->Get(i);
    if (buffer.offset() <= 1) continue;
    if (buffer.offset() > bytes.size() || buffer.size() > bytes.size() - buffer.offset()) return 0;
    size = std::max(size, buffer.offset() + buffer.size());
  }
  return size;
}

std::shared_ptr<const graph::Model> ReadModel(Bytes file, std::vector<Defect>* defects) {
  auto model = std::make_shared<graph::Model>();
  ReadInto(*model, model->storage.emplace_back(std::move(file)), defects);
  return model;
}

std::shared_ptr<const graph::Model> ReadAgain(std::shared_ptr<const graph::Model> model,
                                              std::vector<Defect>& defects) {
  // An edited copy only points into the file. This one is as it was read.
  if (!model->storage.empty() && model->storage.front().data() == model->file.data()) {
    NoteOddities(*model, defects);
    return model;
  }
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<const graph::Model>, graph::Model>>();
  both->first = std::move(model);
  ReadInto(both->second, both->first->file, &defects);
  return {both, &both->second};
}

}  // namespace bittrue::tflite
