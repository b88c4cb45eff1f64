#include "formats/tosa/reader.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/flatbuffer_vectors.h"
#include "formats/tosa/attributes.h"
#include "formats/tosa/modules.h"
#include "formats/tosa/schema_generated.h"

namespace bittrue::tosa {
namespace {

using flatbuffers::GetStringView;
using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

// The version comes first, since other versions' tables would read as damage.
const fb::Graph& VerifiedGraph(ByteSpan file) {
  static constexpr char kDamage[] =
      "expected a TOSA model, found a damaged or incomplete FlatBuffer of {} bytes";
  Require(VerifierOf(file).VerifyBuffer<fb::Head>(fb::GraphIdentifier()), kDamage, file.size());
  const fb::Version& version = *flatbuffers::GetRoot<fb::Head>(file.data())->version();
  if (version.first() != 1 || version.second() != 0) {
    Refuse("this is TOSA {}.{}.{}, and only TOSA 1.0 is supported. Export it for TOSA-1.0+INT",
           version.first(), version.second(), version.third());
  }
  flatbuffers::Verifier verifier = VerifierOf(file);
  Require(fb::VerifyGraphBuffer(verifier), kDamage, file.size());
  return *fb::GetGraph(file.data());
}

// The one called "main", or else the first.
template <class Item>
const Item& MainOf(const flatbuffers::Vector<flatbuffers::Offset<Item>>* items, const char* what) {
  Require(Length(items) > 0, "expected a {}, found none", what);
  for (const Item* item : *items) {
    if (GetStringView(item->name()) == "main") return *item;
  }
  return *items->Get(0);
}

int SumBits(fb::Type type) {
  return type == fb::Type::INT32 ? 32 : type == fb::Type::INT48 ? 48 : 0;
}

Attributes ReadAttributes(const fb::Operator& op) {
  using enum fb::Settings;
  const auto code = static_cast<uint32_t>(op.code());
  const auto kind = static_cast<fb::Settings>(code);
  if (code > UINT8_MAX || kind == NONE || *fb::EnumNameSettings(kind) == 0) return {};
  Require(op.settings_type() == kind && op.settings() != nullptr, "its attributes are missing");
  if (const fb::OfAverage* of = op.settings_as_AVG_POOL2D()) {
    return {.kernel = Values(of->kernel()),
            .stride = Values(of->stride()),
            .pad = Values(of->pad()),
            .sum_bits = SumBits(of->sums())};
  }
  if (const fb::OfMaximum* of = op.settings_as_MAX_POOL2D())
    return {
        .kernel = Values(of->kernel()), .stride = Values(of->stride()), .pad = Values(of->pad())};
  if (kind == CONV2D || kind == CONV3D || kind == DEPTHWISE_CONV2D) {
    const auto* of = static_cast<const fb::OfConvolution*>(op.settings());
    return {.stride = Values(of->stride()),
            .dilation = Values(of->dilation()),
            .pad = Values(of->pad()),
            .sum_bits = SumBits(of->sums())};
  }
  if (const fb::OfTransposed* of = op.settings_as_TRANSPOSE_CONV2D())
    return {
        .stride = Values(of->stride()), .pad = Values(of->pad()), .sum_bits = SumBits(of->sums())};
  if (const fb::OfClamp* of = op.settings_as_CLAMP())
    return {.low = SpanOf(of->low()), .high = SpanOf(of->high())};
  if (const fb::OfShift* of = op.settings_as_ARITHMETIC_RIGHT_SHIFT())
    return {.rounds = of->rounds()};
  if (const fb::OfTranspose* of = op.settings_as_TRANSPOSE())
    return {.permutation = Values(of->axes())};
  if (const fb::OfResize* of = op.settings_as_RESIZE()) {
    Require(of->mode() == 1 || of->mode() == 2, "expected the mode 1 or 2, found {}", of->mode());
    return {.bilinear = of->mode() == 2};
  }
  if (const fb::OfRescale* of = op.settings_as_RESCALE()) {
    Require(of->rounding() >= 1 && of->rounding() <= 3,
            "expected a rounding mode from 1 to 3, found {}", of->rounding());
    return {.rounding = static_cast<Attributes::Rounding>(of->rounding() - 1),
            .scale32 = of->scale32(),
            .per_channel = of->per_channel(),
            .input_unsigned = of->input_unsigned(),
            .output_unsigned = of->output_unsigned()};
  }
  return {.axis = static_cast<const fb::OfAxis*>(op.settings())->axis()};
}

// For an operator that has no lowering.
std::string WhyUnsupported(fb::Code code) {
  using enum fb::Code;
  if (code == COND_IF || code == WHILE_LOOP) return "TOSA's control flow is not supported";
  if (code == VARIABLE || code == VARIABLE_READ || code == VARIABLE_WRITE)
    return "TOSA's variables are not supported";
  if (code == CUSTOM) return "TOSA does not say what a custom operator computes";
  if (code == NONE || code > MAX) return "TOSA 1.0 has no such operator";
  return "it is not in TOSA's integer profile";
}

struct StoredType {
  ElementType type = ElementType::kInt8;
  int bits = 0;  // Of an element in the file; 0 for a type that is not supported.
};

StoredType StoredTypeOf(fb::Type type) {
  using enum ElementType;
  static const std::map<fb::Type, StoredType> kTypes = {
      {fb::Type::BOOL, {kBool, 8}},    {fb::Type::INT4, {kInt8, 4}},
      {fb::Type::INT8, {kInt8, 8}},    {fb::Type::INT16, {kInt16, 16}},
      {fb::Type::INT32, {kInt32, 32}}, {fb::Type::INT48, {kInt64, 48}},
      {fb::Type::SHAPE, {kInt64, 64}}, {fb::Type::FP32, {kFloat32, 0}},
      {fb::Type::FP16, {kInt16, 0}},   {fb::Type::BF16, {kInt16, 0}}};
  const auto found = kTypes.find(type);
  return found == kTypes.end() ? StoredType{} : found->second;
}

class BlockReader {
 public:
  BlockReader(const fb::Block& block, graph::Model& model)
      : block_(block), model_(model), graph_(model.subgraphs.emplace_back()) {}

  void Read() {
    limits::kOperators.Check(
        std::max<int64_t>(Length(block_.operators()),
                          int64_t{Length(block_.tensors())} + Length(block_.sizes())),
        "the model");
    for (uint32_t i = 0; i < Length(block_.tensors()); ++i)
      AtPlace(fmt::format("tensor {}", i), [&] { AddTensor(*block_.tensors()->Get(i)); });
    for (uint32_t i = 0; i < Length(block_.sizes()); ++i)
      AtPlace(fmt::format("shape {}", i), [&] { AddSizes(*block_.sizes()->Get(i)); });
    graph_.inputs = AtPlace("its inputs", [&] { return Find(block_.inputs()); });
    graph_.outputs = AtPlace("its outputs", [&] { return Find(block_.outputs()); });
    Require(!graph_.outputs.empty(), "expected an output, found none");
    for (const int input : graph_.inputs) NoteWriter(input, kGiven);
    for (uint32_t i = 0; i < Length(block_.operators()); ++i)
      AddOperator(*block_.operators()->Get(i), static_cast<int>(i));
    for (int i = 0; i < std::ssize(graph_.tensors); ++i)
      AtPlace(fmt::format("tensor {}", i), [&] { Complete(i); });
    SortOperators();
  }

 private:
  // What writes a tensor, unless it is the operator at that position.
  static constexpr int kNothing = -1, kGiven = -2, kConstant = -3;

  struct Stored {
    int bits = 0;
    ByteSpan data;
    int writer = kNothing;
  };

  // Tables may share their strings and vectors, so the file's size bounds nothing.
  void Spend(size_t bytes) {
    spent_ += static_cast<double>(bytes);
    limits::kMemory.Check(spent_, "a need for {:.0f} bytes of names and constants", spent_);
  }

  graph::Tensor& Add(std::string_view name, StoredType type, const Shape& shape, ByteSpan data) {
    Spend(name.size());
    Require(by_name_.emplace(name, graph_.tensors.size()).second, "the name '{}' is used twice",
            Printable(name));
    stored_.push_back({type.bits, data});
    graph_.tensors.push_back(
        {{std::string(name), type.type, shape}, std::vector<bool>(shape.size())});
    return graph_.tensors.back();
  }

  void AddTensor(const fb::Tensor& stored) {
    limits::kRank.Check(Length(stored.shape()), "its rank of {}", Length(stored.shape()));
    const std::vector<int> sizes = Values(stored.shape());
    if (stored.is_unranked() || std::ranges::count(sizes, -1) > 0)
      Refuse("'{}' has no fixed shape, which is not supported",
             Printable(GetStringView(stored.name())));
    const Shape shape = CheckedShape({sizes.begin(), sizes.end()});
    Require(ElementCount(shape) > 0 || stored.type() == fb::Type::SHAPE,
            "expected sizes of at least 1, found {}", ToString(shape));
    ByteSpan data = SpanOf(stored.data());
    if (stored.offset() > 1) {
      const ByteSpan file = model_.file;
      Require(stored.offset() <= file.size() && stored.size() <= file.size() - stored.offset(),
              "its {} bytes at offset {} lie outside the file", stored.size(), stored.offset());
      data = file.subspan(stored.offset(), stored.size());
    }
    const StoredType type = StoredTypeOf(stored.type());
    graph::Tensor& tensor = Add(GetStringView(stored.name()), type, shape, data);
    tensor.was_int4 = type.bits == 4;
    if (stored.is_variable()) tensor.unsupported = "the state of a variable";
    if (type.bits != 0) return;
    const std::string name = Lowercase(fb::EnumNameType(stored.type()));
    Require(!name.empty() && stored.type() != fb::Type::NONE, "TOSA 1.0 has no type {}",
            static_cast<uint32_t>(stored.type()));
    tensor.unsupported = "type " + name;
  }

  void AddSizes(const fb::Sizes& stored) {
    Add(GetStringView(stored.name()), StoredTypeOf(fb::Type::SHAPE), CheckedShape({stored.count()}),
        SpanOf(stored.data()));
  }

  std::vector<int> Find(const Names* names) {
    std::vector<int> found;
    for (uint32_t k = 0; k < Length(names); ++k) {
      const std::string_view name = GetStringView(names->Get(k));
      Spend(sizeof(int) + name.size());
      const auto tensor = by_name_.find(name);
      if (tensor == by_name_.end()) Fail("there is no tensor '{}'", Printable(name));
      found.push_back(tensor->second);
    }
    return found;
  }

  void NoteWriter(int tensor, int writer) {
    if (stored_[tensor].writer != kNothing)
      Fail("'{}' gets its value twice", Printable(graph_.tensors[tensor].info.name));
    stored_[tensor].writer = writer;
  }

  void AddOperator(const fb::Operator& stored, int index) {
    const fb::Code code = stored.code();
    std::string name = fb::EnumNameCode(code);
    if (name.empty() || code == fb::Code::NONE)
      name = fmt::format("OPERATOR_{}", static_cast<uint32_t>(code));
    AtPlace(fmt::format("operator {} ({})", index, name), [&] {
      graph::Operator op{.name = std::string(kPrefix) + name,
                         .origin = graph::Origin{index, name},
                         .unsupported = WhyUnsupported(code)};
      op.inputs = Find(stored.inputs());
      op.outputs = Find(stored.outputs());
      const bool is_constant = code == fb::Code::CONST || code == fb::Code::CONST_SHAPE;
      for (const int output : op.outputs)
        NoteWriter(output, is_constant ? kConstant : static_cast<int>(graph_.operators.size()));
      if (is_constant) return;
      const auto attributes = std::make_shared<const Attributes>(ReadAttributes(stored));
      for (const auto* list : {&attributes->kernel, &attributes->stride, &attributes->dilation,
                               &attributes->pad, &attributes->permutation})
        Spend(list->size() * sizeof(int));
      op.options.tosa = attributes;
      if (stored.location() != nullptr) {
        Spend(GetStringView(stored.location()->text()).size());
        op.origin->module = ModuleAt(GetStringView(stored.location()->text()));
      }
      graph_.operators.push_back(std::move(op));
    });
  }

  // Gives a constant its values.
  void Complete(int index) {
    graph::Tensor& tensor = graph_.tensors[index];
    const auto [bits, data, writer] = stored_[index];
    const bool is_constant = writer == kConstant || (writer == kNothing && !data.empty());
    if (!is_constant && tensor.was_int4) tensor.unsupported = "type int4";
    if (!is_constant || bits == 0) return;
    const int64_t count = tensor.info.elements();
    const auto bytes = static_cast<size_t>(DivideUp<int64_t>(count * bits, 8));
    // There may be more: ExecuTorch stores a zero point for each channel, and declares one.
    Require(data.size() >= bytes, "expected {} bytes for '{}', which has {} of {} bits, found {}",
            bytes, Printable(tensor.info.name), Counted(count, "value"), bits, data.size());
    const ElementType type = tensor.info.type;
    if (bytes == tensor.info.bytes() && bits != 4 && type != ElementType::kBool &&
        reinterpret_cast<uintptr_t>(data.data()) % SizeOf(type) == 0) {
      tensor.data = data.first(bytes);
      return;
    }
    Spend(tensor.info.bytes());
    Bytes& values = model_.storage.emplace_back(tensor.info.bytes());
    for (int64_t i = 0; i < count; ++i) {
      uint64_t field = 0;
      std::memcpy(&field, &data[i * bits / 8], DivideUp(bits, 8));
      const int64_t value =
          static_cast<int64_t>(field >> (i * bits % 8) << (64 - bits)) >> (64 - bits);
      StoreInteger(type, values.data(), i,
                   type == ElementType::kBool ? (value != 0 ? 1 : 0) : value);
    }
    tensor.data = values;
  }

  // TOSA allows any order. One in which they can run already is kept.
  void SortOperators() {
    std::vector<graph::Operator> listed = std::exchange(graph_.operators, {});
    std::vector<int> awaited(listed.size());
    std::vector<std::vector<int>> readers(listed.size());
    std::set<int> ready;
    for (int i = 0; i < std::ssize(listed); ++i) {
      for (const int input : listed[i].inputs) {
        if (stored_[input].writer < 0) continue;
        ++awaited[i];
        readers[stored_[input].writer].push_back(i);
      }
      if (awaited[i] == 0) ready.insert(i);
    }
    while (!ready.empty()) {
      const int next = ready.extract(ready.begin()).value();
      graph_.operators.push_back(std::move(listed[next]));
      for (const int reader : readers[next]) {
        if (--awaited[reader] == 0) ready.insert(reader);
      }
    }
    for (size_t i = 0; i < listed.size(); ++i) {
      const graph::Origin origin = listed[i].origin.value_or(graph::Origin{});
      Require(awaited[i] == 0, "operator {} ({}) depends on a cycle of operators", origin.index,
              origin.name);
    }
  }

  const fb::Block& block_;
  graph::Model& model_;
  graph::Subgraph& graph_;
  std::map<std::string_view, int> by_name_;
  std::vector<Stored> stored_;  // By tensor.
  double spent_ = 0;
};

}  // namespace

bool HasIdentifier(ByteSpan file) {
  return file.size() >= 8 && fb::GraphBufferHasIdentifier(file.data());
}

std::shared_ptr<graph::Model> ReadModel(Bytes file) {
  auto model = std::make_shared<graph::Model>();
  model->file = model->storage.emplace_back(std::move(file));
  model->extension = ".tosa";
  const fb::Region& region = MainOf(VerifiedGraph(model->file).regions(), "region");
  BlockReader(MainOf(region.blocks(), "block"), *model).Read();
  return model;
}

}  // namespace bittrue::tosa
