#include "formats/executorch/reader.h"

#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "base/lines.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/executorch/bundle.h"
#include "formats/executorch/delegate_calls.h"

namespace bittrue::executorch {
namespace {

using graph::Argument;
using Kind = Argument::Kind;

std::string_view NameOf(const pte::Method& method) {
  return flatbuffers::GetStringView(method.name());
}

// The others only return a constant.
bool Computes(const pte::Method& method) {
  return Length(method.inputs()) > 0 ||
         (Length(method.chains()) > 0 && Length(method.chains()->Get(0)->instructions()) > 0);
}

const pte::Method& ChooseMethod(const pte::Program& program, const std::string& name,
                                graph::Model& model) {
  std::vector<const pte::Method*> methods;
  for (uint32_t i = 0; i < Length(program.methods()); ++i) {
    if (Computes(*program.methods()->Get(i))) methods.push_back(program.methods()->Get(i));
  }
  Require(!methods.empty(), "expected a method that computes something, found none");
  const auto names = [&] {
    return Mapped(methods, [](const pte::Method* method) { return Snippet(NameOf(*method)); });
  };
  auto chosen = std::ranges::find_if(methods, [&](const pte::Method* method) {
    return NameOf(*method) == (name.empty() ? "forward" : name);
  });
  if (chosen == methods.end() && name.empty()) chosen = methods.begin();
  if (chosen == methods.end())
    Fail("there is no method '{}'; it has {}", Printable(name), Join(names(), ", "));
  const pte::Method& method = **chosen;
  methods.erase(chosen);
  if (name.empty()) model.other_entry_points = names();
  model.entry_point = NameOf(method);
  return method;
}

// What a method without instructions returns, if that is one number.
std::optional<double> ConstantOf(const pte::Method& method) {
  if (Computes(method) || Length(method.outputs()) != 1) return std::nullopt;
  const pte::Value& value = Item(method.values(), method.outputs()->Get(0), "a value");
  if (const pte::Real* real = value.content_as_Real()) return real->value();
  if (const pte::Integer* whole = value.content_as_Integer())
    return static_cast<double>(whole->value());
  return std::nullopt;
}

// The first plausible one stays.
void Annotate(TensorInfo& tensor, double scale, double zero_point) {
  const Range range = IsNarrow(tensor.type) ? RangeOf(tensor.type) : Range{1, 0};
  if (tensor.quantized() || !(scale > 1e-30 && scale < 1e30) ||
      !(zero_point >= static_cast<double>(range.min) &&
        zero_point <= static_cast<double>(range.max)))
    return;
  tensor.quantization.channels = {{static_cast<float>(scale), static_cast<int32_t>(zero_point)}};
}

class MethodReader {
 public:
  MethodReader(ProgramFile& file, const pte::Method& method, graph::Model& model)
      : file_(file),
        method_(method),
        notes_(model.notes),
        graph_(model.subgraphs[0]),
        tensors_(file, method, model),
        delegates_(file, tensors_, model) {}

  void Read(const std::string& npu) {
    if (Length(method_.chains()) != 1) Refuse("only a method of one chain is supported");
    ForEachCall([&](const pte::Call& call, bool is_delegate) {
      if (!is_delegate) return;
      const pte::Backend& backend = Item(method_.backends(), call.index(), "a delegate");
      for (uint32_t i = 0; i < Length(backend.specs()); ++i) {
        const pte::Spec& spec = *backend.specs()->Get(i);
        Count(1 + (flatbuffers::GetStringView(spec.key()).size() + Length(spec.value())) / 64);
      }
      delegates_.Announce(backend, npu);
    });
    // Any other input is a number that the export has fixed.
    for (const int value : Values(method_.inputs())) {
      if (!tensors_.IsTensor(value)) continue;
      Require(!tensors_.IsDefined(value), "its input, value {}, is listed twice or constant",
              value);
      graph_.inputs.push_back(tensors_.Write(value));
      ends_.insert(graph_.inputs.back());
      NoteInput(value);
    }
    FindStates();
    ForEachCall([&](const pte::Call& call, bool is_delegate) {
      is_delegate ? delegates_.Add(Values(call.arguments())) : AddKernel(call);
    });
    for (const int value : Values(method_.outputs())) {
      if (!tensors_.IsTensor(value)) Refuse("an output that is no tensor is not supported");
      graph_.outputs.push_back(AtPlace("its outputs", [&] { return ReadOutput(value); }));
    }
    delegates_.Finish();
    NameEnds();
  }

 private:
  // A file of the wrong shape may well have the right size.
  void NoteInput(int value) {
    const graph::Tensor& input = graph_.tensors[graph_.inputs.back()];
    const std::string name = fmt::format("input {}", graph_.inputs.size() - 1),
                      shape = ToString(input.info.shape);
    if (!std::ranges::is_sorted(input.axis_order))
      notes_.push_back(fmt::format(
          "{} is channels-last, so its files must be {} in the order of memory", name, shape));
    if (tensors_.ValueAt(value).content_as_Tensor()->dynamism() != 0)
      notes_.push_back(
          fmt::format("{} has a dynamic shape, and is taken at its upper bound, {}", name, shape));
  }

  // Tables may share their lists, so a small file could ask for any number.
  void Count(size_t items) { limits::kOperators.Check(items_ += items, "the number of arguments"); }

  template <class Visit>
  void ForEachCall(Visit visit) {
    const auto* instructions = method_.chains()->Get(0)->instructions();
    items_ = 0;
    for (uint32_t i = 0; i < Length(instructions); ++i) {
      AtPlace(fmt::format("instruction {}", i), [&] {
        const pte::Instruction& instruction = *instructions->Get(i);
        if (instruction.action_type() == pte::Action::Free) return;
        const pte::Call* delegate = instruction.action_as_Delegate();
        const pte::Call* call = delegate != nullptr ? delegate : instruction.action_as_Kernel();
        if (call == nullptr) Refuse("branches and loops are not supported");
        Count(1 + Length(call->arguments()));
        visit(*call, delegate != nullptr);
      });
    }
  }

  std::string NameOf(const pte::Call& kernel) const {
    constexpr size_t kLongestName = 200;
    const pte::Operator& op = Item(method_.operators(), kernel.index(), "an operator");
    const std::string_view name = flatbuffers::GetStringView(op.name());
    Require(name.find("::") != std::string::npos && !name.starts_with("executorch::") &&
                !name.starts_with("tosa::") && name.size() <= kLongestName &&
                Printable(name) == name,
            "expected an operator like aten::add, found '{}'", Snippet(name));
    return std::string(name);
  }

  // PyTorch ends the name of an operator that changes its first argument with an underscore.
  void FindStates() {
    std::set<int> produced;
    ForEachCall([&](const pte::Call& call, bool is_delegate) {
      const std::vector<int> values = Values(call.arguments());
      for (const int value : values) {
        const pte::Tensor* tensor = tensors_.ValueAt(value).content_as_Tensor();
        if (tensor != nullptr && tensor->planned() != nullptr && tensor->data() != 0)
          tensors_.StartState(value);
      }
      if (is_delegate || values.empty()) return;
      const int first = values[0];
      if (NameOf(call).ends_with('_') && tensors_.IsTensor(first) && !produced.contains(first) &&
          !IsInput(first))
        tensors_.StartState(first);
      produced.insert(values.back());
    });
  }

  bool IsInput(int value) const {
    return Length(method_.inputs()) > 0 && std::ranges::count(*method_.inputs(), value) > 0;
  }

  // The tensors that a value is or lists, with -1 for one that is left out.
  std::vector<int> TensorsIn(int value) {
    const pte::Value& stored = tensors_.ValueAt(value);
    if (stored.content_as_Tensor() != nullptr) return {value};
    const pte::Tensors* list = stored.content_as_Tensors();
    if (list == nullptr) list = stored.content_as_OptionalTensors();
    if (list == nullptr) return {};
    Count(Length(list->values()));
    std::vector<int> values = Values(list->values());
    for (int& item : values) item = item >= 0 && tensors_.IsTensor(item) ? item : -1;
    return values;
  }

  int64_t IntegerAt(int64_t value, graph::Operator& op) const {
    if (computed_.contains(value)) op.unsupported = kComputedNumber;
    const pte::Integer* number = tensors_.ValueAt(value).content_as_Integer();
    Require(number != nullptr, "expected value {} to be an integer", value);
    return number->value();
  }

  Argument ReadNumbers(int value, graph::Operator& op) {
    const pte::Value& stored = tensors_.ValueAt(value);
    if (computed_.contains(value)) op.unsupported = kComputedNumber;
    if (const auto* one = stored.content_as_Integer()) return {Kind::kInteger, {one->value()}};
    if (const auto* one = stored.content_as_Flag()) return {Kind::kFlag, {one->value() ? 1 : 0}};
    if (const auto* one = stored.content_as_Real()) return {Kind::kReal, {}, {one->value()}};
    if (const auto* text = stored.content_as_Text()) {
      Count(flatbuffers::GetStringView(text->value()).size());
      return {.kind = Kind::kText, .text = flatbuffers::GetString(text->value())};
    }
    if (const auto* list = stored.content_as_Integers()) {
      Count(Length(list->values()));
      return {Kind::kIntegers,
              Mapped(Values(list->values()), [&](int64_t item) { return IntegerAt(item, op); })};
    }
    if (const auto* list = stored.content_as_Reals()) {
      Count(Length(list->values()));
      return {Kind::kReals, {}, Values(list->values())};
    }
    if (const auto* list = stored.content_as_Flags()) {
      Count(Length(list->values()));
      const ByteSpan flags = SpanOf(list->values());
      return {Kind::kFlags, {flags.begin(), flags.end()}};
    }
    Require(stored.content_type() == pte::Content::Null, "value {} is of an unknown kind", value);
    return {};
  }

  static Kind KindOfTensors(const pte::Value& value) {
    return value.content_as_Tensor() != nullptr            ? Kind::kTensor
           : value.content_as_Tensors() != nullptr         ? Kind::kTensors
           : value.content_as_OptionalTensors() != nullptr ? Kind::kOptionalTensors
                                                           : Kind::kNone;
  }

  // The last argument is the return value, which repeats the `out` arguments before it.
  std::vector<int> ResultsOf(const std::vector<int>& values) {
    if (values.empty()) return {};
    const bool returns_nothing =
        tensors_.ValueAt(values.back()).content_type() == pte::Content::Null && values.size() > 1 &&
        tensors_.ValueAt(values.end()[-2]).content_as_Tensors() != nullptr;
    std::vector<int> results = TensorsIn(values.end()[returns_nothing ? -2 : -1]);
    std::erase(results, -1);
    return results;
  }

  void AddKernel(const pte::Call& call) {
    graph::Operator op{NameOf(call)};
    const auto* overload = Item(method_.operators(), call.index(), "an operator").overload();
    op.options.overload = Snippet(flatbuffers::GetStringView(overload));
    const std::vector<int> values = Values(call.arguments());
    std::vector<int> results = ResultsOf(values);
    const bool in_place =
        op.name.ends_with('_') && !values.empty() && results == TensorsIn(values[0]);
    const bool writes_state = in_place && tensors_.IsState(values[0]);
    if (writes_state) results.clear();
    std::map<int, int> positions;  // Of the results.
    for (const int value : results) positions.emplace(value, std::ssize(positions));
    for (size_t k = 0; k < values.size(); ++k) {
      Argument& argument = op.options.arguments.emplace_back();
      argument.kind = KindOfTensors(tensors_.ValueAt(values[k]));
      if (argument.kind == Kind::kNone) argument = ReadNumbers(values[k], op);
      for (const int value : TensorsIn(values[k])) {
        if (value >= 0 && positions.contains(value) && !(in_place && k == 0)) {
          argument.are_outputs = true;
          argument.integers.push_back(positions[value]);
        } else if (value >= 0 && IsScratch(op, value)) {
          argument = {Kind::kScratch, {tensors_.Describe(value).info.elements()}};
        } else {
          argument.integers.push_back(value < 0 ? -1 : std::ssize(op.inputs));
          if (value >= 0) op.inputs.push_back(tensors_.Read(value));
        }
      }
    }
    op.outputs.resize(positions.size());
    for (const auto& [value, position] : positions) op.outputs[position] = tensors_.Write(value);
    if (results.empty() && !writes_state && !values.empty()) computed_.insert(values.back());
    if (in_place && !writes_state) op.unsupported = "it changes a tensor in place that is no state";
    AnnotateConversion(op);
    if (op.name.ends_with("_nhwc") && !op.inputs.empty() && !op.outputs.empty())
      graph_.tensors[op.inputs[0]].is_planar = graph_.tensors[op.outputs[0]].is_planar = false;
    graph_.operators.push_back(std::move(op));
  }

  // The Cortex-M kernels work on int8, and get their working memory as uint8.
  bool IsScratch(const graph::Operator& op, int value) const {
    return op.name.starts_with("cortex_m::quantized_") && !tensors_.IsDefined(value) &&
           tensors_.Describe(value).info.type == ElementType::kUint8;
  }

  void AnnotateConversion(const graph::Operator& op) {
    const std::vector<Argument>& arguments = op.options.arguments;
    const std::vector<int>& integers =
        op.name.ends_with("::quantize_per_tensor") ? op.outputs : op.inputs;
    if (op.name.ends_with("quantize_per_tensor") && integers.size() == 1 && arguments.size() > 2 &&
        arguments[1].kind == Kind::kReal && arguments[2].kind == Kind::kInteger) {
      Annotate(graph_.tensors[integers[0]].info, arguments[1].reals[0],
               static_cast<double>(arguments[2].integers[0]));
    }
  }

  // An output lives for one frame, so one that is state or constant is a copy of it. So is one
  // that repeats an input or an output, which a log would otherwise seem to print twice.
  int ReadOutput(int value) {
    const int tensor = tensors_.Read(value);
    const bool is_new_end = ends_.insert(tensor).second;
    if (is_new_end && !tensors_.IsState(value) && graph_.tensors[tensor].data.empty())
      return tensor;
    const int copy = tensors_.Add(tensors_.Describe(value));
    graph_.tensors[copy].info.quantization = graph_.tensors[tensor].info.quantization;
    graph_.operators.push_back({.name = std::string(kView), .inputs = {tensor}, .outputs = {copy}});
    return copy;
  }

  // Once its ends are integers, a program has methods such as input0_scale and input0_zp.
  void NameEnds() {
    std::map<std::string_view, double> constants;
    const auto* methods = file_.tables().methods();
    for (uint32_t i = 0; i < Length(methods); ++i) {
      if (const std::optional<double> number = ConstantOf(*methods->Get(i)))
        constants.emplace(executorch::NameOf(*methods->Get(i)), *number);
    }
    for (const auto& [role, ends] :
         {std::pair{"output", &graph_.outputs}, std::pair{"input", &graph_.inputs}}) {
      for (size_t k = ends->size(); k-- > 0;) {
        TensorInfo& info = graph_.tensors[(*ends)[k]].info;
        info.name = fmt::format("{}_{}", role, k);
        const auto scale = constants.find(fmt::format("{}{}_scale", role, k));
        const auto zero_point = constants.find(fmt::format("{}{}_zp", role, k));
        if (scale != constants.end() && zero_point != constants.end())
          Annotate(info, scale->second, zero_point->second);
      }
    }
  }

  static constexpr const char* kComputedNumber =
      "it takes a number that the program computes, as with dynamic shapes";

  ProgramFile& file_;
  const pte::Method& method_;
  std::vector<std::string>& notes_;
  graph::Subgraph& graph_;
  MethodTensors tensors_;
  DelegateCalls delegates_;
  std::set<int64_t> computed_;  // The values, other than tensors, that instructions write.
  std::set<int> ends_;
  size_t items_ = 0;
};

}  // namespace

std::shared_ptr<graph::Model> ReadProgram(Bytes file, const ReadOptions& options) {
  auto model = std::make_shared<graph::Model>();
  model->subgraphs.emplace_back();
  model->extension = kExtension;
  model->stores_first_values = true;
  const pte::Bundle* bundle = IsBundle(file) ? &BundleIn(file) : nullptr;
  const size_t file_bytes = file.size();
  model->file = model->storage.emplace_back(std::move(file));
  // A copy is aligned.
  if (bundle != nullptr)
    model->file = model->storage.emplace_back(ToBytes(SpanOf(bundle->program())));
  ProgramFile program(*model, options.data_files);
  const pte::Method& method = ChooseMethod(program.tables(), options.method, *model);
  MethodReader(program, method, *model).Read(options.npu);
  if (bundle != nullptr) ReadTests(*bundle, file_bytes, *model);
  return model;
}

}  // namespace bittrue::executorch
