#include "formats/executorch/delegate_calls.h"

#include <algorithm>

#include "base/limits.h"
#include "base/lines.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/ethosu/containers.h"
#include "formats/ethosu/payload.h"
#include "formats/executorch/reader.h"

namespace bittrue::executorch {
namespace {

using ethosu::DelegateData;
using ethosu::Port;
using enum ElementType;
using Form = DelegateData::Form;

graph::Argument TextArgument(std::string_view text) {
  return {.kind = graph::Argument::Kind::kText, .text = std::string(text)};
}

graph::Operator Unary(std::string_view name, int from, int to) {
  return {.name = std::string(name), .inputs = {from}, .outputs = {to}};
}

// Up to release 0.7, wherever the two shapes look like NCHW and NHWC of one image.
bool IsTransposed(const graph::Tensor& tensor, const Port& port, Form form) {
  const ElementType type = tensor.info.type;
  const Shape sizes = graph::LogicalShape(tensor);
  return form != Form::k1_0 && (type == kInt8 || (type == kBool && form == Form::k0_7)) &&
         sizes.size() == 4 && port.shape == Shape{sizes[0], sizes[2], sizes[3], sizes[1]};
}

// The backend then leaves out the end of each row.
bool IsPadded(const TensorInfo& tensor, const Port& port, Form form) {
  const int64_t rows = ElementCount(port.shape) / port.shape.back();
  return form == Form::k1_0 && std::cmp_equal(SizeOf(tensor.type), port.element_size) &&
         ElementCount(port.shape) > tensor.elements() && tensor.elements() % rows == 0;
}

bool Fills(const Port& port, const TensorInfo& tensor) {
  return std::cmp_equal(port.bytes(), tensor.bytes());
}

std::string Describe(const Port& port) {
  return fmt::format("{} of {} bytes", Counted(ElementCount(port.shape), "element"),
                     port.element_size);
}

// Why an old runtime's result is not modelled, or nothing.
std::string OddityOf(const std::vector<graph::Tensor>& operands, const DelegateData& data) {
  for (size_t k = 0; k < std::min(operands.size(), data.inputs.size() + data.outputs.size()); ++k) {
    const bool is_output = k >= data.inputs.size();
    const Port& port = is_output ? data.outputs[k - data.inputs.size()] : data.inputs[k];
    const ElementType type = operands[k].info.type;
    if (IsTransposed(operands[k], port, data.form) && port.shape[0] > 1)
      return "ExecuTorch up to 0.7 transposes only the first image of a batch";
    if (is_output && data.form == Form::k0_4 && type != kInt8 && type != kInt32)
      return fmt::format("ExecuTorch up to 0.6 copies an output of {} as int32", Name(type));
    if (is_output && type == kInt8 && data.outputs.size() + data.inputs.size() == operands.size() &&
        port.element_size == 1 && 2 * port.bytes() == operands[k].info.elements())
      return "outputs of 4 bits are not supported";
  }
  return "";
}

// Why the backend fails on these inputs, or nothing.
std::string FaultOfInputs(const std::vector<graph::Tensor>& operands, const DelegateData& data) {
  for (size_t k = 0; k < data.inputs.size(); ++k) {
    const TensorInfo& info = operands[k].info;
    const bool is_copied = IsNarrow(info.type) || info.type == kInt32 || info.type == kBool;
    if (is_copied && operands[k].unsupported.empty() && Fills(data.inputs[k], info) &&
        ElementCount(data.inputs[k].shape) == info.elements())
      continue;
    return fmt::format("its input {} has {}, but the program passes {}", k,
                       Describe(data.inputs[k]), Describe(info));
  }
  return "";
}

// For each output, the position of its port, or -1. The backend goes by position. Where ports are
// missing, their sizes show which.
std::vector<int> PortsOfOutputs(std::span<const graph::Tensor> outputs, const DelegateData& data) {
  std::vector<int> ports;
  const bool are_all_listed = outputs.size() == data.outputs.size();
  size_t next = 0;
  for (const graph::Tensor& output : outputs) {
    const bool fits = next < data.outputs.size() &&
                      (Fills(data.outputs[next], output.info) ||
                       (are_all_listed && IsPadded(output.info, data.outputs[next], data.form)));
    ports.push_back(fits ? static_cast<int>(next) : -1);
    next += fits || are_all_listed ? 1 : 0;
  }
  return ports;
}

graph::Operator Unwritten(std::string_view kind, const std::string& message,
                          std::vector<int> outputs) {
  return {.name = std::string(kUnwritten),
          .outputs = std::move(outputs),
          .options = {.arguments = {TextArgument(kind), TextArgument(message)}}};
}

}  // namespace

void DelegateCalls::Announce(const pte::Backend& backend, const std::string& npu) {
  Call& call = calls_.emplace_back();
  const std::string_view id = flatbuffers::GetStringView(backend.id());
  call.op.name = std::string(kOtherDelegate) + Snippet(id.substr(0, id.find(':')));
  call.op.unsupported = "of ExecuTorch's backends, only that for Ethos-U is supported";
  if (!ethosu::IsEthosuBackend(id)) return;
  try {
    call.data = ethosu::ReadDelegate(file_.BlobOf(backend),
                                     [&](std::string_view key) { return file_.Find(key); });
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
    call.op.unsupported = error.cause();
    return;
  }
  DelegateData& data = *call.data;
  if (!npu.empty())
    data.payload = model_.storage.emplace_back(PayloadFor(ethosu::FindNpu(npu), data.payload));
  std::vector<graph::Argument>& arguments = call.op.options.arguments;
  arguments = {TextArgument(id), {graph::Argument::Kind::kInteger, {static_cast<int>(data.form)}}};
  for (uint32_t i = 0; i < Length(backend.specs()); ++i) {
    const pte::Spec& spec = *backend.specs()->Get(i);
    arguments.push_back(TextArgument(flatbuffers::GetStringView(spec.key())));
    arguments.push_back(TextArgument(AsText(SpanOf(spec.value()))));
  }
  const auto add = [&](const char* name, int64_t size, ByteSpan content) {
    call.op.inputs.push_back(tensors_.Add({{name, kUint8, CheckedShape({size})}, {}, content}));
    return call.op.inputs.back();
  };
  add("command_stream", std::ssize(data.payload), data.payload);
  add("constants", std::ssize(data.constants), data.constants);
  call.start = offsets_[add("scratch", data.scratch_bytes, {})] = arena_bytes_;
  // The application provides it, and the file does not say how much it needs.
  graph_.tensors[add("scratch_fast", 0, {})].dynamic[0] = true;
  arena_bytes_ = RoundUp<int64_t>(arena_bytes_ + data.scratch_bytes, 16);
  limits::kNpuMemory.Check(arena_bytes_, "the scratch of all delegates");
}

int DelegateCalls::Place(const Call& call, const Port& port, graph::Tensor tensor) {
  tensor.info.name += "_in_scratch";
  const int placed = tensors_.Add(std::move(tensor));
  offsets_[placed] = call.start + port.offset;
  return placed;
}

// Its inputs are the values that exist by now.
void DelegateCalls::AddOpaque(graph::Operator op, const std::vector<int>& values) {
  const auto last_input = std::find_if(values.rbegin(), values.rend(),
                                       [&](int value) { return tensors_.IsDefined(value); });
  op.inputs.clear();
  for (auto value = values.begin(); value != values.end(); ++value) {
    if (value < last_input.base()) {
      op.inputs.push_back(tensors_.Read(*value));
    } else {
      op.outputs.push_back(tensors_.Write(*value));
    }
  }
  graph_.operators.push_back(std::move(op));
}

void DelegateCalls::AddEthosu(Call& call, const std::vector<int>& values,
                              const std::vector<graph::Tensor>& operands) {
  const DelegateData& data = *call.data;
  const size_t inputs = data.inputs.size();
  const auto as_stored = [](const graph::Tensor& tensor, const Port& port) {
    return graph::Tensor{{tensor.info.name, tensor.info.type, port.shape}};
  };
  for (size_t k = 0; k < inputs; ++k) {
    const Port& port = data.inputs[k];
    const int from = tensors_.Read(values[k]);
    const bool turns = IsTransposed(operands[k], port, data.form);
    call.op.inputs.push_back(Place(call, port, turns ? as_stored(operands[k], port) : operands[k]));
    graph_.operators.push_back(Unary(turns ? kToNhwc : kCopyIn, from, call.op.inputs.back()));
  }
  std::vector<graph::Operator> after;
  const std::vector<int> ports = PortsOfOutputs(std::span(operands).subspan(inputs), data);
  for (size_t k = 0; k < ports.size(); ++k) {
    const graph::Tensor& tensor = operands[inputs + k];
    const int output = tensors_.Write(values[inputs + k]);
    if (ports[k] < 0) {
      after.push_back(Unwritten(
          kLostOutput,
          fmt::format("delegate {} does not write its output {} ({}): the program passes {}, and "
                      "the delegate lists {}{}",
                      next_ - 1, k, Describe(tensor.info), Counted(std::ssize(ports), "output"),
                      data.outputs.size(),
                      ports.size() == data.outputs.size()
                          ? ", of which this has " + Describe(data.outputs[k])
                          : ""),
          {output}));
      continue;
    }
    const Port& port = data.outputs[ports[k]];
    const bool turns = IsTransposed(tensor, port, data.form);
    if (!turns && Fills(port, tensor.info)) {
      offsets_[call.op.outputs.emplace_back(output)] = call.start + port.offset;
      continue;
    }
    call.op.outputs.push_back(Place(call, port, as_stored(tensor, port)));
    after.push_back(Unary(turns ? kToNchw : kDropPadding, call.op.outputs.back(), output));
  }
  call.op.name = ethosu::kOperatorName;
  call.op.unsupported.clear();
  graph_.operators.push_back(std::move(call.op));
  Append(graph_.operators, after);
}

void DelegateCalls::Add(const std::vector<int>& values) {
  Call& call = calls_[next_++];
  if (!call.data) return AddOpaque(std::move(call.op), values);
  const DelegateData& data = *call.data;
  const std::vector<graph::Tensor> operands =
      Mapped(values, [&](int value) { return tensors_.Describe(value); });
  call.op.unsupported = OddityOf(operands, data);
  if (!call.op.unsupported.empty()) return AddOpaque(std::move(call.op), values);

  const auto is_input = [&](int value) { return tensors_.IsDefined(value); };
  std::string fault;
  if (values.size() < data.inputs.size() + data.outputs.size() ||
      std::ranges::any_of(std::span(values).subspan(data.inputs.size()), is_input)) {
    fault = fmt::format("it lists {} and {}, which do not fit the {} that the program passes",
                        Counted(std::ssize(data.inputs), "input"),
                        Counted(std::ssize(data.outputs), "output"),
                        Counted(std::ssize(values), "tensor"));
  } else {
    fault = FaultOfInputs(operands, data);
  }
  for (const std::vector<Port>* ports : {&data.inputs, &data.outputs}) {
    for (const Port& port : *ports) {
      if (port.offset + port.bytes() <= data.scratch_bytes) continue;
      fault = fmt::format("a tensor ends at byte {} of its scratch, which has {}",
                          port.offset + port.bytes(), data.scratch_bytes);
    }
  }
  if (fault.empty()) return AddEthosu(call, values, operands);
  AddOpaque(
      Unwritten("delegate_call", fmt::format("delegate {} cannot run: {}", next_ - 1, fault), {}),
      values);
}

// A tensor that only one delegate reads can lie in its scratch from the start.
void DelegateCalls::ElideCopies() {
  std::vector<int> readers(graph_.tensors.size());
  for (const int tensor : graph_.outputs) ++readers[tensor];
  for (const graph::Operator& op : graph_.operators) {
    for (const int tensor : op.inputs) ++readers[tensor];
  }
  std::map<int, int> originals;
  std::erase_if(graph_.operators, [&](const graph::Operator& op) {
    if (op.name != kCopyIn) return false;
    const int from = op.inputs[0];
    const graph::Tensor& tensor = graph_.tensors[from];
    if (readers[from] > 1 || offsets_.contains(from) || tensor.is_variable || !tensor.data.empty())
      return false;
    offsets_[from] = offsets_.extract(op.outputs[0]).mapped();
    originals[op.outputs[0]] = from;
    return true;
  });
  for (graph::Operator& op : graph_.operators) {
    for (int& tensor : op.inputs) {
      if (originals.contains(tensor)) tensor = originals[tensor];
    }
  }
  // The removed tensors leave no gaps among the numbers.
  std::vector<int> numbers;
  std::vector<graph::Tensor> kept;
  for (int tensor = 0; tensor < std::ssize(graph_.tensors); ++tensor) {
    numbers.push_back(static_cast<int>(kept.size()));
    if (!originals.contains(tensor)) kept.push_back(std::move(graph_.tensors[tensor]));
  }
  graph_.tensors = std::move(kept);
  graph::Renumber(graph_, numbers);
  for (const auto& [tensor, offset] : std::exchange(offsets_, {}))
    offsets_[numbers[tensor]] = offset;
}

void DelegateCalls::Finish() {
  if (offsets_.empty()) return;
  ElideCopies();
  std::vector<int32_t> offsets(graph_.tensors.size(), -1);
  for (const auto& [tensor, offset] : offsets_) offsets[tensor] = static_cast<int32_t>(offset);
  ethosu::SetArenaOffsets(model_, offsets);
  model_.metadata[ethosu::kOwnScratch] = {};
}

}  // namespace bittrue::executorch
