#include "sim/graph/graph.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "sim/graph/demands.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"
#include "sim/unsupported.h"

namespace bittrue::graph {
namespace {

// An int8 variable starts at its zero point, any other at 0.
Bytes InitialState(const TensorInfo& info) {
  if (info.type != ElementType::kInt8 || !info.quantized()) return {};
  Bytes state(info.bytes(), static_cast<uint8_t>(info.quantization.channels[0].zero_point));
  return state;
}

int IndexInFile(const Operator& op, int index) { return op.origin ? op.origin->index : index; }

bool IsInexact(const Layer& layer) { return layer.unmodelled && layer.unmodelled->absolute > 0; }

void RequireUsable(const Value& value) {
  RequireSupported(*value.stored);
  if (!value.unknown.empty()) Refuse("{}", value.unknown);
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
    if (stored.is_planar) tensor.channel_axis = -3;
    Value& value = values_.emplace_back();
    if (stored.unsupported.starts_with("type ")) tensor.other_type = stored.unsupported.substr(5);
    if (stored.is_variable && !written[index]) {
      tensor.storage = Storage::kState;
      if (lowering.model.stores_first_values) {
        tensor.data = stored.data;
      } else {
        if (!stored.data.empty()) value.unknown = "a variable with stored data is not supported";
        tensor.data = lowering.program.Keep(InitialState(stored.info));
      }
    } else if (!written[index] && (!stored.data.empty() || stored.info.elements() == 0)) {
      tensor.storage = Storage::kConstant;
      tensor.data = stored.data;
    }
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
  if (!Operators().contains(op.name))
    Refuse("{}", op.unsupported.empty() ? "bittrue does not know this operator" : op.unsupported);
  Op context(*this, op);
  if (WidenHalfWeights(context)) return;
  for (const std::vector<int>* list : {&op.inputs, &op.outputs}) {
    for (const int tensor : *list) {
      if (tensor < 0) continue;
      AtPlace(fmt::format("tensor {}", tensor), [&] { RequireUsable(values_[tensor]); });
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

// Converters leave a custom operator's shapes out, and store 1 for a size that is open. That is
// right only for a batch which the operator passes on, and which is 1.
bool Graph::IsShapeStored(const Tensor& output, const Operator& op) const {
  static const std::set<std::string_view> kCountingOperators = {
      "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SEGMENT_SUM", "UNIQUE", "WHERE"};
  const bool custom = op.name.starts_with("CUSTOM:") || op.options.onnx != nullptr;
  const auto open = std::ranges::count(output.dynamic, true);
  if (open == 0) return !custom || !output.dynamic.empty();
  bool takes_batch = false;
  for (const int tensor : op.inputs) {
    if (tensor < 0) continue;
    const Value& input = values_[tensor];
    const Tensor& stored = *input.stored;
    if (!input.unknown.empty() || lowering_.program.info(input.id).shape != stored.info.shape)
      return false;
    takes_batch |= !stored.dynamic.empty() && stored.dynamic[0];
  }
  return open == 1 && output.dynamic[0] && takes_batch && !kCountingOperators.contains(op.name);
}

// Takes back the last layer's steps, and gives its outputs their stored shapes.
void Graph::Abandon(const Operator& op, const Error& error) {
  Program& program = lowering_.program;
  Layer& layer = program.layers.back();
  program.steps.resize(layer.first_step);
  layer.macs = 0;
  layer.reshapes = false;
  layer.formula = {};
  layer.defect.clear();
  for (const int tensor : op.outputs) {
    Value& value = values_[tensor];
    value.known.reset();
    value.channels_last = kNoTensor;
    if (value.defined) continue;
    if (!IsShapeStored(*value.stored, op))
      value.unknown = fmt::format("its shape is not known without {}", Describe(layer));
    Define(value, value.stored->info.shape);
    if (!value.stored->is_resource && !(value.unknown.empty() && value.stored->unsupported.empty()))
      program.tensors[value.id].storage = Storage::kOpaque;
  }
  layer.may_write_any_state =
      op.options.subgraphs[0] != 0 || std::ranges::any_of(op.inputs, [&](int tensor) {
        return tensor >= 0 && values_[tensor].stored->is_resource;
      });
  std::erase_if(layer.inputs,
                [&](TensorId id) { return program.tensors[id].storage == Storage::kNone; });
  MarkUnsupported(program,
                  error.place().empty() ? error.cause() : error.place() + ": " + error.cause());
}

// An output of the model keeps its layer if it needs that layer's bound.
bool Graph::CanBeConstant(const Operator& op) const {
  const Program& program = lowering_.program;
  const Layer& layer = program.layers.back();
  const auto is_constant = [&](TensorId id) {
    return program.tensors[id].storage == Storage::kConstant;
  };
  return (layer.traits.measures || std::ranges::all_of(layer.inputs, is_constant)) &&
         (!IsInexact(layer) ||
          std::ranges::find_first_of(op.outputs, subgraph_.outputs) == op.outputs.end());
}

// Runs the last layer, which reads only constants, and takes it back.
void Graph::MakeConstant(const Operator& op) {
  Program& program = lowering_.program;
  const size_t first_step = program.layers.back().first_step;
  std::map<TensorId, Bytes> results;
  const auto result = [&](TensorId id) -> Bytes& {
    const size_t bytes = program.info(id).bytes();
    if (!results.contains(id))
      limits::kMemory.Check(folded_bytes_ += static_cast<double>(bytes), "the computed constants");
    return results.try_emplace(id, bytes).first->second;
  };
  const auto input = [&](TensorId id) -> const void* {
    if (id == kNoTensor) return nullptr;
    const ProgramTensor& tensor = program.tensors[id];
    return tensor.storage == Storage::kConstant ? tensor.data.data() : result(id).data();
  };
  for (const Step& step : std::span(program.steps).subspan(first_step)) {
    RunOnce(step.kernel, Mapped(step.inputs, input),
            Mapped(step.outputs, [&](TensorId id) -> void* { return result(id).data(); }));
  }
  for (const int tensor : op.outputs) {
    Value& value = values_[tensor];
    value.channels_last = kNoTensor;
    value.is_inexact = IsInexact(program.layers.back()) && !CouldBeShape(program.info(value.id));
    program.tensors[value.id].data = program.Keep(std::move(result(value.id)));
    program.tensors[value.id].storage = Storage::kConstant;
  }
  program.steps.resize(first_step);
  program.layers.pop_back();
}

void Graph::LowerLayer(const Operator& op, int index) {
  Program& program = lowering_.program;
  const auto with_data = [&](const std::vector<int>& tensors) {
    std::vector<TensorId> ids;
    for (const int tensor : tensors) {
      if (tensor >= 0 && !values_[tensor].stored->is_resource) ids.push_back(values_[tensor].id);
    }
    return ids;
  };
  if (lowering_.delegate != nullptr) lowering_.delegate->BeforeOther(*this, index);
  const Origin origin = op.origin.value_or(Origin{index, op.name});
  program.layers.push_back({origin.index, origin.name, Basis::kConfirmed, with_data(op.inputs),
                            with_data(op.outputs), program.steps.size()});
  program.layers.back().traits = TraitsOf(op.name);
  program.layers.back().module = origin.module;
  const size_t warnings = program.warnings.size();
  try {
    LowerOperator(op);
    if (op.is_constant && CanBeConstant(op)) return MakeConstant(op);
    InferFormula(program);
  } catch (const Error& error) {
    // Past an unsupported layer, what seems invalid may only follow from what is not known.
    const bool excused =
        error.kind() == Error::Kind::kUnsupported || (program.stops_at && !limits::IsExcess(error));
    if (!lowering_.marks_unsupported || !excused) throw;
    program.warnings.resize(warnings);
    Abandon(op, error);
  }
  if (lowering_.delegate != nullptr) lowering_.delegate->AfterOther(*this, index);
}

void Graph::LowerOperators() {
  Program& program = lowering_.program;
  Delegate* delegate = lowering_.delegate;
  for (int index = 0; index < std::ssize(subgraph_.operators); ++index) {
    const Operator& op = subgraph_.operators[index];
    AtPlace(fmt::format("operator {} ({})", IndexInFile(op, index), op.name), [&] {
      if (delegate != nullptr && op.name == delegate->operator_name()) {
        for (const int tensor : op.inputs) {
          if (tensor >= 0 && !values_[tensor].unknown.empty()) RequireUsable(values_[tensor]);
        }
        return delegate->Lower(*this, index);
      }
      depth_ == 0 ? LowerLayer(op, index) : LowerOperator(op);
      if (!program.layers.empty()) program.layers.back().end_step = program.steps.size();
    });
  }
}

std::vector<Value*> Graph::Outputs() {
  std::vector<Value*> outputs;
  for (const int tensor : subgraph_.outputs) {
    if (depth_ == 0 && lowering_.drops_lost_outputs && !values_[tensor].defined) continue;
    Require(values_[tensor].defined, "no operator writes the output tensor {}", tensor);
    if (depth_ > 0 || !lowering_.program.stops_at) RequireUsable(values_[tensor]);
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

void RequireKnownOperators(const Lowering& lowering) {
  const Model& model = lowering.model;
  const std::string_view also_known =
      lowering.delegate != nullptr ? lowering.delegate->operator_name() : "";
  std::map<std::string, std::string> first_use;
  for (size_t subgraph = 0; subgraph < model.subgraphs.size(); ++subgraph) {
    const std::vector<Operator>& operators = model.subgraphs[subgraph].operators;
    for (size_t index = 0; index < operators.size(); ++index) {
      if (Operators().contains(operators[index].name) || operators[index].name == also_known)
        continue;
      const std::string where = subgraph == 0 ? "" : fmt::format(" of subgraph {}", subgraph);
      const std::string& why = operators[index].unsupported;
      first_use.try_emplace(
          operators[index].name,
          fmt::format("operator {}{}{}{}", IndexInFile(operators[index], static_cast<int>(index)),
                      where, why.empty() ? "" : ": ", why));
    }
  }
  std::vector<std::string> names;
  names.reserve(first_use.size());
  for (const auto& [name, place] : first_use) names.push_back(fmt::format("{} ({})", name, place));
  if (!names.empty()) Refuse("unsupported: {}", Join(names, ", "));
}

}  // namespace bittrue::graph
