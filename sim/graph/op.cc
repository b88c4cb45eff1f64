#include "sim/graph/op.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "layers/movement.h"
#include "sim/description.h"

namespace bittrue::graph {
namespace {

std::string Format(const Integers& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

}  // namespace

const Rules& Op::rules() const {
  const KernelLibrary& library = arithmetic().library;
  return library.takes != nullptr && library.takes(*this) ? library.rules : arithmetic().rules;
}

Value& Op::InValue(int input) const {
  Require(Has(input), "its input {} is missing", input);
  return graph_.value(op_.inputs[input]);
}

Value& Op::OutValue(int output) const {
  Require(output < output_count(), "its output {} is missing", output);
  return graph_.value(op_.outputs[output]);
}

const TensorInfo& Op::InfoOf(const Value& value) const {
  Require(!value.stored->is_resource, "expected a tensor with data, found the resource '{}'",
          value.stored->info.name);
  return program().info(value.id);
}

const TensorInfo& Op::In(int input) const { return InfoOf(InValue(input)); }
const TensorInfo& Op::Out(int output) const { return InfoOf(OutValue(output)); }

std::vector<TensorId> Op::InIds() const {
  std::vector<TensorId> ids(input_count());
  for (int i = 0; i < input_count(); ++i) ids[i] = InId(i);
  return ids;
}

void Op::RequireInputCount(int least, int most) const {
  Require(input_count() >= least && input_count() <= most, "expected {}{}, found {}",
          least == most ? "" : fmt::format("{} to ", least), Counted(most, "input"), input_count());
}

void Op::RequireRank(int input, int rank) const {
  Require(In(input).rank() == rank && In(input).elements() > 0,
          "expected input {} to have {} axes, none empty, found {}", input, rank,
          ToString(In(input).shape));
}

void Op::SupportTypes(std::initializer_list<ElementType> types) const {
  if (std::find(types.begin(), types.end(), In().type) == types.end()) RefuseTypes();
}

void Op::SupportType(const TensorInfo& tensor, ElementType type) const {
  if (tensor.type != type) RefuseTypes();
}

void Op::RefuseTypes() const {
  std::vector<std::string> types;
  bool quantized_weights = false;
  for (int i = 0; i < input_count(); ++i) {
    if (!Has(i)) continue;
    types.emplace_back(InValue(i).stored->was_int4 ? "int4" : Name(In(i).type));
    quantized_weights |= IsConstant(i) && IsNarrow(In(i).type) && In(i).quantized();
  }
  if (quantized_weights && Out().type == ElementType::kFloat32) {
    Refuse(
        "dynamic-range (hybrid) quantisation, with float32 activations and integer weights, is "
        "not supported in this form");
  }
  Refuse("the types ({}) to {} are not supported", Join(types, ", "), Name(Out().type));
}

bool Op::IsConstant(int input) const {
  return program().tensors[InValue(input).id].storage == Storage::kConstant;
}

ByteSpan Op::Constant(int input) const {
  if (!IsConstant(input)) Refuse("input {} is supported only as a constant", input);
  return program().tensors[InValue(input).id].data;
}

Integers Op::Known(int input, const std::optional<Integers>& fallback) {
  const TensorInfo& tensor = In(input);
  RequireIndexType(tensor);
  const int64_t count = tensor.elements();
  if (IsConstant(input)) return ReadIntegers(tensor.type, Constant(input).data(), count);

  Integers values;
  if (const std::optional<Bytes>& known = InValue(input).known) {
    values = ReadIntegers(tensor.type, known->data(), count);
  } else if (fallback && std::ssize(*fallback) == count) {
    values = *fallback;
  } else {
    Refuse("input {} decides a shape but depends on data, which is not supported", input);
  }
  ++computed_shapes_;
  const auto guard = [values, input, type = tensor.type](const Operands& operands) {
    const Integers found = ReadIntegers(type, operands.inputs[0], std::ssize(values));
    if (found == values) return;
    Refuse("input {} decides a shape; expected {}, found {}. Shapes that change are not supported",
           input, Format(values), Format(found));
  };
  EmitKernel({guard}, {InId(input)}, {});
  return values;
}

int Op::KnownAxis(int input, int rank) {
  const Integers values = Known(input);
  Require(values.size() == 1, "expected one axis, found {}", values.size());
  return NormalizeAxis(values[0], rank);
}

TensorId Op::Temporary(ElementType type, const Shape& shape) const {
  return program().AddTensor(
      {{"", type, CheckedShape({shape.begin(), shape.end()})}, -1, Storage::kArena});
}

TensorId Op::AddConstant(const TensorInfo& info, Bytes data) const {
  return program().AddTensor({info, -1, Storage::kConstant, program().Keep(std::move(data))});
}

void Op::SetDescriber(std::function<LayerDescription(const Session&)> describe) const {
  if (graph_.depth() == 0) program().layers.back().describe = std::move(describe);
}

void Op::SetWindow(int input, std::function<WindowFormula(const Session&)> unpack) const {
  if (graph_.depth() > 0) return;
  program().layers.back().formula.window =
      [unpack = std::move(unpack), bytes = In(input).bytes()](
          const Session& session, const TensorInfo* laid_out) -> std::optional<WindowFormula> {
    if (laid_out != nullptr && laid_out->bytes() != bytes) return std::nullopt;
    return unpack(session);
  };
}

void Op::SetDescription(LayerDescription description) const {
  SetDescriber([fixed = std::move(description)](const Session&) { return fixed; });
}

void Op::Emit(const QuantizedBinary& layer) {
  SetDescription({layer, {InId(0), InId(1)}});
  Emit<QuantizedBinary>(layer);
}

void Op::Emit(const Pooling& layer) {
  if (IsNarrow(layer.type)) {
    SetDescription({layer, {InId(0)}});
    SetWindow(0, [layer](const Session&) { return FormulaOf(layer); });
  }
  Emit<Pooling>(layer);
}

void Op::EmitKernel(Kernel kernel) {
  std::vector<const void*> known;
  bool foldable = output_count() == 1 && CouldBeShape(Out()) && Out().elements() > 0;
  for (int i = 0; i < input_count(); ++i) {
    const Value* value = Has(i) ? &InValue(i) : nullptr;
    foldable = foldable && value != nullptr && value->known;
    if (foldable) known.push_back(value->known->data());
  }
  std::vector<TensorId> outputs;
  for (int i = 0; i < output_count(); ++i) {
    Require(OutValue(i).defined, "expected {}, found {}", Counted(i, "output"), output_count());
    outputs.push_back(OutId(i));
  }
  if (foldable) {
    Bytes result(Out().bytes());
    RunOnce(kernel, known, {result.data()});
    OutValue(0).known = std::move(result);
  }
  EmitKernel(std::move(kernel), InIds(), std::move(outputs));
}

void Op::EmitKernel(Kernel kernel, std::vector<TensorId> inputs,
                    std::vector<TensorId> outputs) const {
  const auto is_empty = [&](TensorId id) { return program().info(id).elements() == 0; };
  if (!outputs.empty() && std::all_of(outputs.begin(), outputs.end(), is_empty)) return;
  program().steps.push_back({std::move(kernel), std::move(inputs), std::move(outputs)});
}

void Op::EmitCopy(TensorId from, TensorId to) const {
  const TensorInfo& source = program().info(from);
  const TensorInfo& target = program().info(to);
  Require(source.type == target.type, "expected {}, found {}", Describe(target), Describe(source));
  if (source.shape != target.shape) {
    Refuse("a tensor that changes its shape, from {} to {}, is not supported",
           ToString(target.shape), ToString(source.shape));
  }
  program().CountWork(limits::kStepWork + static_cast<double>(source.bytes()));
  EmitKernel(ReferenceKernel(PlainCopy(source.bytes())), {from}, {to});
}

void Op::EmitIntegers(const Integers& values) {
  RequireIndexType(Out());
  SetShape({static_cast<int>(values.size())});
  Bytes data(Out().bytes());
  for (size_t i = 0; i < values.size(); ++i) StoreInteger(Out().type, data.data(), i, values[i]);
  OutValue(0).known = data;
  EmitCopy(AddConstant(Out(), data), OutId());
}

void Op::CountMacs(int64_t macs) const {
  program().CountWork(static_cast<double>(macs) * (Out().type == ElementType::kFloat32 ? 2 : 1));
  program().layers.back().macs += macs;
}

void Op::NoteDefect(std::string_view defect) const {
  Layer& layer = program().layers.back();
  layer.defect = defect;
  program().warnings.push_back(
      fmt::format("{}: {}. The {} arithmetic reproduces that defect, so a device can match here "
                  "and still not compute what the model says",
                  Describe(layer), defect, arithmetic().name));
}

void Op::LowerBasis(Basis basis) const {
  Layer& layer = program().layers.back();
  layer.basis = std::max(layer.basis, basis);
}

void Op::Qualify(Basis basis, std::string_view reason) const {
  LowerBasis(basis);
  program().warnings.push_back(fmt::format("{}: {}", Describe(program().layers.back()), reason));
}

void Op::QualifyUnmodelled(std::string_view form, ErrorBound bound) const {
  Layer& layer = program().layers.back();
  // Within a loop or a branch, what follows may enlarge the difference.
  if (layer.op != name()) bound = {INFINITY, INFINITY};
  const ErrorBound earlier = layer.unmodelled.value_or(ErrorBound{});
  layer.unmodelled = {earlier.absolute + bound.absolute, earlier.relative + bound.relative};
  Qualify(Basis::kAssumed,
          fmt::format("the {} arithmetic does not model {}, so the runtime may differ by {}",
                      program().arithmetic, form, Describe(bound)));
}

Integers ReadIntegers(ElementType type, const void* data, int64_t count) {
  Integers values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = LoadInteger(type, data, i);
  return values;
}

void RequireIndexType(const TensorInfo& tensor) {
  Require(tensor.type == ElementType::kInt16 || tensor.type == ElementType::kInt32 ||
              tensor.type == ElementType::kInt64,
          "expected int16, int32 or int64 for the indices or sizes in '{}', found {}", tensor.name,
          Name(tensor.type));
}

int NormalizeAxis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "expected an axis of a tensor of rank {}, found {}", rank,
          axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace bittrue::graph
