#include "formats/executorch/writer.h"

#include <algorithm>
#include <numeric>

#include "base/first_fit.h"
#include "base/lists.h"
#include "formats/ethosu/containers.h"
#include "formats/executorch/delegate_calls.h"
#include "formats/executorch/reader.h"

namespace bittrue::executorch {
namespace {

template <class T>
using Offsets = std::vector<flatbuffers::Offset<T>>;
using Builder = flatbuffers::FlatBufferBuilder;

constexpr size_t kDataAlignment = 16, kSegmentAlignment = 128, kHeaderBytes = 32;

// Tensors, joined. Position 0 stands for none.
struct DataSegment {
  Bytes bytes;
  std::vector<uint64_t> offsets = {0};

  uint32_t Add(ByteSpan data) {
    bytes.resize(RoundUp(bytes.size(), kDataAlignment));
    offsets.push_back(bytes.size());
    Append(bytes, data);
    return static_cast<uint32_t>(offsets.size() - 1);
  }
};

flatbuffers::Offset<pte::Method> FinishMethod(Builder& builder, std::string_view name,
                                              const Offsets<pte::Value>& values,
                                              const std::vector<int>& inputs,
                                              const std::vector<int>& outputs,
                                              const Offsets<pte::Instruction>& instructions = {},
                                              const Offsets<pte::Operator>& operators = {},
                                              const Offsets<pte::Backend>& backends = {},
                                              const std::vector<int64_t>& buffers = {0}) {
  const Offsets<pte::Chain> chains = {
      pte::CreateChainDirect(builder, &inputs, &outputs, &instructions)};
  return pte::CreateMethodDirect(builder, std::string(name).c_str(),
                                 pte::CreateNestingDirect(builder, "", ""), &values, &inputs,
                                 &outputs, &chains, &operators, &backends, &buffers);
}

class ProgramWriter {
 public:
  explicit ProgramWriter(const graph::Model& model)
      : model_(model), graph_(model.subgraphs[0]), tensors_(graph_.tensors) {
    if (model.metadata.contains(ethosu::kArenaOffsets)) in_arena_ = ethosu::ArenaOffsets(model);
    for (const graph::Operator& op : graph_.operators) {
      for (const int tensor : op.inputs) readers_[tensor].push_back(&op);
      for (const int tensor : op.outputs) writers_[tensor] = &op;
    }
  }

  Bytes Write() {
    const auto values_of = [&](const std::vector<int>& ends) {
      return Mapped(ends, [&](int tensor) { return ValueOf(tensor); });
    };
    const std::vector<int> inputs = values_of(graph_.inputs);
    for (const graph::Operator& op : graph_.operators) {
      if (op.name == ethosu::kOperatorName) {
        AddDelegate(op);
      } else if (op.name == kUnwritten || op.name.starts_with(kOtherDelegate)) {
        Refuse("a program with a delegate that cannot run cannot be written");
      } else if (IsKernel(op)) {
        AddKernel(op);
      }
    }
    const std::vector<int> outputs = values_of(graph_.outputs);
    const std::vector<int64_t> buffers = {0, AddTensors()};
    Offsets<pte::Method> methods = {
        FinishMethod(builder_, model_.entry_point.empty() ? "forward" : model_.entry_point, values_,
                     inputs, outputs, instructions_, operators_, backends_, buffers)};
    AddScales("input", graph_.inputs, methods);
    AddScales("output", graph_.outputs, methods);
    return Finish(methods);
  }

 private:
  // Counted in instructions.
  struct Lifetime {
    size_t first = 0, last = 0;
  };

  const graph::Operator* WriterOf(int tensor, std::string_view name) const {
    const auto found = writers_.find(tensor);
    return found != writers_.end() && found->second->name == name ? found->second : nullptr;
  }

  // The tensor that owns its bytes.
  int BaseOf(int tensor) const {
    while (true) {
      const graph::Operator* op = WriterOf(tensor, kView);
      if (op == nullptr) op = WriterOf(tensor, kCopyIn);
      if (op == nullptr) return tensor;
      tensor = op->inputs[0];
    }
  }

  // A tensor's entry is filled in once memory is planned.
  int ValueOf(int tensor) {
    if (const graph::Operator* copy = WriterOf(tensor, kCopyIn)) return ValueOf(copy->inputs[0]);
    if (WriterOf(tensor, kToNhwc) != nullptr)
      Refuse("the backend's transposed copy of an input cannot be an output");
    const size_t now = instructions_.size();
    lifetimes_.try_emplace(BaseOf(tensor), Lifetime{now}).first->second.last = now;
    const auto [entry, is_new] = value_of_tensor_.try_emplace(tensor, values_.size());
    if (is_new) values_.emplace_back();
    return entry->second;
  }

  template <class Table>
  int AddValue(pte::Content kind, flatbuffers::Offset<Table> content) {
    values_.push_back(pte::CreateValue(builder_, kind, content.Union()));
    return static_cast<int>(values_.size() - 1);
  }

  int AddInteger(int64_t number) {
    return AddValue(pte::Content::Integer, pte::CreateInteger(builder_, number));
  }

  int AddArgument(const graph::Operator& op, const graph::Argument& argument) {
    using enum graph::Argument::Kind;
    using pte::Content;
    const std::vector<int64_t>& integers = argument.integers;
    const auto tensor_at = [&](int64_t position) {
      return position < 0 ? -1 : ValueOf((argument.are_outputs ? op.outputs : op.inputs)[position]);
    };
    switch (argument.kind) {
      case kInteger:
        return AddInteger(integers[0]);
      case kFlag:
        return AddValue(Content::Flag, pte::CreateFlag(builder_, integers[0] != 0));
      case kReal:
        return AddValue(Content::Real, pte::CreateReal(builder_, argument.reals[0]));
      case kText:
        return AddValue(Content::Text, pte::CreateTextDirect(builder_, argument.text.c_str()));
      case kIntegers: {
        const auto items = Mapped(integers, [&](int64_t x) -> int64_t { return AddInteger(x); });
        return AddValue(Content::Integers, pte::CreateIntegersDirect(builder_, &items));
      }
      case kFlags: {
        const Bytes flags(integers.begin(), integers.end());
        return AddValue(Content::Flags, pte::CreateFlagsDirect(builder_, &flags));
      }
      case kReals:
        return AddValue(Content::Reals, pte::CreateRealsDirect(builder_, &argument.reals));
      case kScratch:
        tensors_.push_back({{"", ElementType::kUint8, CheckedShape(integers)}});
        return ValueOf(static_cast<int>(tensors_.size() - 1));
      case kTensor:
        return tensor_at(integers[0]);
      case kTensors:
      case kOptionalTensors: {
        const std::vector<int> items = Mapped(integers, tensor_at);
        return AddValue(argument.kind == kTensors ? Content::Tensors : Content::OptionalTensors,
                        pte::CreateTensorsDirect(builder_, &items));
      }
      case kNone:
        break;
    }
    return AddValue(Content::Null, pte::CreateEmpty(builder_));
  }

  void AddInstruction(pte::Action action, size_t index, const std::vector<int>& arguments) {
    const auto call = pte::CreateCallDirect(builder_, static_cast<int>(index), &arguments);
    instructions_.push_back(pte::CreateInstruction(builder_, action, call.Union()));
  }

  void AddKernel(const graph::Operator& op) {
    if (!op.unsupported.empty()) Refuse("{} cannot be written: {}", op.name, op.unsupported);
    const auto [entry, is_new] =
        operator_numbers_.try_emplace({op.name, op.options.overload}, operators_.size());
    if (is_new) {
      operators_.push_back(
          pte::CreateOperatorDirect(builder_, op.name.c_str(), op.options.overload.c_str()));
    }
    AddInstruction(pte::Action::Kernel, entry->second,
                   Mapped(op.options.arguments, [&](auto& one) { return AddArgument(op, one); }));
  }

  void AddDelegate(const graph::Operator& op) {
    const std::vector<graph::Argument>& settings = op.options.arguments;
    const int scratch = op.inputs[ethosu::kScratchOperand];
    ethosu::DelegateData data{
        static_cast<ethosu::DelegateData::Form>(settings[kFormArgument].integers[0]),
        tensors_[op.inputs[ethosu::kPayloadOperand]].data,
        tensors_[op.inputs[ethosu::kConstantsOperand]].data, tensors_[scratch].info.elements()};
    std::vector<int> arguments;
    const auto pass = [&](int placed, int tensor, std::vector<ethosu::Port>& ports) {
      const TensorInfo& info = tensors_[placed].info;
      ports.push_back({info.shape, static_cast<int>(SizeOf(info.type)),
                       in_arena_[placed] - in_arena_[scratch]});
      arguments.push_back(ValueOf(tensor));
    };
    for (const int input : std::span(op.inputs).subspan(ethosu::kFastScratchOperand + 1)) {
      const graph::Operator* turn = WriterOf(input, kToNhwc);
      pass(input, turn != nullptr ? turn->inputs[0] : input, data.inputs);
    }
    for (const int output : op.outputs) {
      bool is_read = std::ranges::count(graph_.outputs, output) > 0;
      for (const graph::Operator* reader : readers_[output]) {
        const bool converts = reader->name == kToNchw || reader->name == kDropPadding;
        if (converts) pass(output, reader->outputs[0], data.outputs);
        is_read |= !converts;
      }
      if (is_read) pass(output, output, data.outputs);
    }
    Offsets<pte::Spec> specs;
    for (size_t i = kFirstSpecArgument; i + 1 < settings.size(); i += 2) {
      const Bytes value = ToBytes(AsBytes(settings[i + 1].text));
      specs.push_back(pte::CreateSpecDirect(builder_, settings[i].text.c_str(), &value));
    }
    const auto blob = pte::CreateReference(builder_, true, kFirstBlob + blobs_.size());
    blobs_.push_back(ethosu::WriteDelegate(data));
    AddInstruction(pte::Action::Delegate, backends_.size(), arguments);
    backends_.push_back(
        pte::CreateBackendDirect(builder_, settings[kBackendArgument].text.c_str(), blob, &specs));
  }

  bool IsConstant(int base) const {
    return !tensors_[base].is_variable && !tensors_[base].data.empty();
  }

  // Returns the size of the planned buffer.
  int64_t AddTensors() {
    const size_t end = instructions_.size();
    std::vector<std::vector<int>> born(end + 1), dying(end + 1);
    for (const auto& [base, lifetime] : lifetimes_) {
      if (IsConstant(base)) continue;
      born[tensors_[base].is_variable ? 0 : lifetime.first].push_back(base);
      dying[tensors_[base].is_variable ? end : lifetime.last].push_back(base);
    }
    const auto room = [&](int base) {
      return RoundUp(std::max<size_t>(tensors_[base].info.bytes(), 1), kDataAlignment);
    };
    FirstFit buffer;
    std::map<int, size_t> offsets;
    for (size_t time = 0; time <= end; ++time) {
      for (const int base : born[time]) offsets[base] = buffer.Take(room(base));
      for (const int base : dying[time]) buffer.Free(offsets[base], room(base));
    }
    for (const auto& [index, value] : value_of_tensor_) {
      const graph::Tensor& tensor = tensors_[index];
      if (!tensor.unsupported.empty())
        Refuse("a tensor of {} cannot be written", tensor.unsupported);
      const int base = BaseOf(index);
      flatbuffers::Offset<pte::Planned> planned;
      if (!IsConstant(base)) planned = pte::CreatePlanned(builder_, 1, offsets[base]);
      const uint32_t data = IsConstant(base)      ? constants_.Add(tensors_[base].data)
                            : tensor.data.empty() ? 0
                                                  : first_values_.Add(tensor.data);
      const Shape sizes = graph::LogicalShape(tensor);
      Bytes order(tensor.axis_order.begin(), tensor.axis_order.end());
      order.resize(sizes.size());
      if (tensor.axis_order.empty()) std::iota(order.begin(), order.end(), 0);
      const auto table =
          pte::CreateTensorDirect(builder_, static_cast<int8_t>(CodeOf(tensor.info.type)), 0,
                                  &sizes, &order, data, planned);
      values_[value] = pte::CreateValue(builder_, pte::Content::Tensor, table.Union());
    }
    Require(buffer.peak() <= UINT32_MAX, "its tensors need {} bytes", buffer.peak());
    return static_cast<int64_t>(buffer.peak());
  }

  void AddScales(std::string_view role, const std::vector<int>& ends,
                 Offsets<pte::Method>& methods) {
    for (size_t k = 0; k < ends.size(); ++k) {
      const TensorInfo& info = tensors_[ends[k]].info;
      if (info.quantization.channels.size() != 1) continue;
      const auto add = [&](std::string_view name, const graph::Argument& constant) {
        values_.clear();
        const int value = AddArgument({}, constant);
        methods.push_back(
            FinishMethod(builder_, fmt::format("{}{}_{}", role, k, name), values_, {}, {value}));
      };
      using enum graph::Argument::Kind;
      add("scale", {kReal, {}, {info.quantization.channels[0].scale}});
      add("zp", {kInteger, {info.quantization.channels[0].zero_point}});
      add("quant_min", {kInteger, {RangeOf(info.type).min}});
      add("quant_max", {kInteger, {RangeOf(info.type).max}});
      add("dtype", {kInteger, {CodeOf(info.type)}});
    }
  }

  // The extended header stands between the identifier and the tables, and the segments follow.
  Bytes Finish(const Offsets<pte::Method>& methods) {
    blobs_.insert(blobs_.begin(), {constants_.bytes, first_values_.bytes});
    Bytes data;
    Offsets<pte::Segment> segments;
    for (const Bytes& blob : blobs_) {
      data.resize(RoundUp(data.size(), kSegmentAlignment));
      segments.push_back(pte::CreateSegment(builder_, data.size(), blob.size()));
      Append(data, blob);
    }
    const Offsets<pte::Blob> none;
    const auto constants = pte::CreatePartsDirect(builder_, 0, &constants_.offsets);
    const Offsets<pte::Parts> first = {pte::CreatePartsDirect(builder_, 1, &first_values_.offsets)};
    pte::FinishProgramBuffer(builder_, pte::CreateProgramDirect(builder_, 0, &methods, &none, &none,
                                                                &segments, constants, &first));
    Bytes file(builder_.GetBufferPointer(), builder_.GetBufferPointer() + builder_.GetSize());
    const uint64_t tables = file.size() + kHeaderBytes;
    const std::vector<uint64_t> header = {LoadAt<uint32_t>("eh00") | uint64_t{kHeaderBytes} << 32,
                                          tables, RoundUp(tables, kSegmentAlignment), data.size()};
    file.insert(file.begin() + 8, AsBytes(header).begin(), AsBytes(header).end());
    StoreInteger(ElementType::kUint32, file.data(), 0,
                 LoadAt<uint32_t>(file.data()) + kHeaderBytes);
    file.resize(RoundUp(tables, kSegmentAlignment));
    Append(file, data);
    return file;
  }

  static constexpr uint32_t kFirstBlob = 2;  // After the constants and the first values.

  const graph::Model& model_;
  const graph::Subgraph& graph_;
  std::vector<graph::Tensor> tensors_;  // The graph's, and then kernels' scratch.
  std::vector<int32_t> in_arena_;
  std::map<int, std::vector<const graph::Operator*>> readers_;
  std::map<int, const graph::Operator*> writers_;
  std::map<int, int> value_of_tensor_;
  std::map<int, Lifetime> lifetimes_;
  std::map<std::pair<std::string, std::string>, size_t> operator_numbers_;

  Builder builder_;
  Offsets<pte::Value> values_;
  Offsets<pte::Instruction> instructions_;
  Offsets<pte::Operator> operators_;
  Offsets<pte::Backend> backends_;
  DataSegment constants_, first_values_;
  std::vector<Bytes> blobs_;
};

}  // namespace

Bytes WriteProgram(const graph::Model& model) { return ProgramWriter(model).Write(); }

}  // namespace bittrue::executorch
