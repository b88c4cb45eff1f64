#include "sim/graph/graph.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "sim/graph/demands.h"
#include "sim/graph/lower_float.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"

namespace bittrue::graph {
namespace {

// An int8 variable starts at its zero point, any other at 0.
Bytes InitialState(const TensorInfo& info) {
  if (info.type != ElementType::kInt8 || !info.quantized()) return {};
  Bytes state(info.bytes(), static_cast<uint8_t>(info.quantization.channels[0].zero_point));
  return state;
}

}  // namespace

Graph::Graph(Lowering& lowering, int subgraph, int depth)
    : lowering_(lowering), subgraph_(lowering.model.subgraphs[subgraph]), depth_(depth) {
  std::vector<bool> written(subgraph_.tensors.size());
  for (const int input : subgraph_.inputs) written[input] = true;
  for (const Operator& op : subgraph_.operators) {
    for (const int output : op.outputs) written[output] = true;
  }
  for (const Tensor& stored : subgraph_.tensors) {
    const int index = static_cast<int>(values_.size());
    ProgramTensor tensor{stored.info, depth == 0 ? index : -1};
    if (stored.is_variable && !written[index]) {
      if (!stored.data.empty())
        Refuse("tensor {}: a variable with stored data is not supported", index);
      tensor.storage = Storage::kState;
      tensor.data = lowering.program.Keep(InitialState(stored.info));
    } else if (!written[index] && (!stored.data.empty() || stored.info.elements() == 0)) {
      tensor.storage = Storage::kConstant;
      tensor.data = stored.data;
    }
    Value& value = values_.emplace_back();
    value.stored = &stored;
    value.defined = tensor.storage != Storage::kNone;
    if (tensor.storage == Storage::kConstant && CouldBeShape(stored.info)) {
      value.known = ToBytes(stored.data);
    }
    value.id = lowering.program.AddTensor(std::move(tensor));
  }
}

void Graph::Define(Value& value, const Shape& shape) {
  Require(!value.defined, "tensor {} is written twice", &value - values_.data());
  value.defined = true;
  ProgramTensor& tensor = lowering_.program.tensors[value.id];
  tensor.info.shape = CheckedShape({shape.begin(), shape.end()});
  if (!value.stored->is_resource) tensor.storage = Storage::kArena;
}

Value& Graph::BindInput(size_t k, const Shape& shape) {
  Value& input = values_[subgraph_.inputs[k]];
  Define(input, shape);
  return input;
}

void Graph::LowerOperator(const Operator& op) {
  Op context(*this, op);
  if (WidenHalfWeights(context)) return;
  for (const std::vector<int>* list : {&op.inputs, &op.outputs}) {
    for (const int tensor : *list) {
      if (tensor < 0) continue;
      AtPlace(fmt::format("tensor {}", tensor), [&] { RequireSupported(*values_[tensor].stored); });
      Require(list == &op.outputs || values_[tensor].defined,
              "it reads tensor {}, which has no data and which no earlier operator writes", tensor);
    }
  }
  LowerInArithmetic(context);
  for (const int tensor : op.outputs) {
    Require(values_[tensor].defined, "it has more outputs than this operator can: tensor {}",
            tensor);
  }
  lowering_.program.CountWork(WorkOf(context));
}

void Graph::LowerOperators() {
  Program& program = lowering_.program;
  const auto with_data = [&](const std::vector<int>& tensors) {
    std::vector<TensorId> ids;
    for (const int tensor : tensors) {
      if (tensor >= 0 && !values_[tensor].stored->is_resource) ids.push_back(values_[tensor].id);
    }
    return ids;
  };
  for (int index = 0; index < std::ssize(subgraph_.operators); ++index) {
    const Operator& op = subgraph_.operators[index];
    const std::string place = fmt::format("operator {} ({})", index, op.name);
    Accelerator* accelerator = lowering_.accelerator;
    if (accelerator != nullptr && AtPlace(place, [&] { return accelerator->Lower(*this, index); }))
      continue;
    if (depth_ == 0) {
      program.layers.push_back({index, op.name, Basis::kConfirmed, with_data(op.inputs),
                                with_data(op.outputs), program.steps.size()});
      program.layers.back().traits = TraitsOf(op.name);
    }
    AtPlace(place, [&] { LowerOperator(op); });
    if (accelerator != nullptr && depth_ == 0) accelerator->Lowered(*this, index);
    program.layers.back().end_step = program.steps.size();
  }
}

std::vector<Value*> Graph::Outputs() {
  std::vector<Value*> outputs;
  for (const int tensor : subgraph_.outputs) {
    Require(values_[tensor].defined, "no operator writes the output tensor {}", tensor);
    RequireSupported(*values_[tensor].stored);
    outputs.push_back(&values_[tensor]);
  }
  return outputs;
}

bool CouldBeShape(const TensorInfo& tensor) {
  const bool integer = tensor.type == ElementType::kInt32 || tensor.type == ElementType::kInt64;
  return integer && tensor.elements() <= 2 * limits::kRank.value();
}

void RequireSupported(const Tensor& tensor) {
  if (!tensor.unsupported.empty()) {
    Refuse("'{}' has {}, which is not supported", tensor.info.name, tensor.unsupported);
  }
}

void RequireKnownOperators(const Model& model, std::string_view also_known) {
  std::map<std::string, std::string> first_use;
  for (size_t subgraph = 0; subgraph < model.subgraphs.size(); ++subgraph) {
    const std::vector<Operator>& operators = model.subgraphs[subgraph].operators;
    for (size_t index = 0; index < operators.size(); ++index) {
      if (Operators().contains(operators[index].name) || operators[index].name == also_known)
        continue;
      const std::string where = subgraph == 0 ? "" : fmt::format(" of subgraph {}", subgraph);
      first_use.try_emplace(operators[index].name, fmt::format("operator {}{}", index, where));
    }
  }
  std::vector<std::string> names;
  names.reserve(first_use.size());
  for (const auto& [name, place] : first_use) names.push_back(fmt::format("{} ({})", name, place));
  if (!names.empty()) Refuse("unsupported: {}", Join(names, ", "));
}

}  // namespace bittrue::graph
