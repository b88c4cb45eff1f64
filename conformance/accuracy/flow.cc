#include "conformance/accuracy/flow.h"

#include <algorithm>

#include "base/error.h"

namespace bittrue::accuracy {
namespace {

void KeepOutputs(const Session& session, size_t layer, Values& values) {
  for (const TensorId id : session.program().layers[layer].outputs) {
    if (session.program().tensors[id].storage == Storage::kConstant) continue;
    const ByteSpan data = session.Read(id);
    values[id].assign(data.begin(), data.end());
  }
}

}  // namespace

Flow::Flow(std::shared_ptr<const Program> program)
    : program_(std::move(program)), nodes_(program_->tensors.size()) {
  for (TensorId id = 0; id < std::ssize(nodes_); ++id) nodes_[id].root = id;
  for (const TensorId id : program_->inputs) nodes_[id] = {true, nullptr, id, {id}};
  for (const Layer& layer : program_->layers) {
    if (layer.traits.measures) continue;
    const std::vector<TensorId> variables = Variables(layer);
    const bool is_alias = layer.reshapes && varies(layer.inputs[0]);
    for (const TensorId id : layer.outputs) {
      nodes_[id] = {!variables.empty() || layer.stateful || !layer.isolable, &layer,
                    is_alias ? root(layer.inputs[0]) : id};
      nodes_[root(id)].aliases.push_back(id);
    }
    if (is_alias) continue;
    for (const TensorId id : variables) nodes_[root(id)].readers.push_back(position(layer));
  }
}

std::vector<TensorId> Flow::Variables(const Layer& layer) const {
  std::vector<TensorId> variables;
  for (const TensorId id : layer.inputs) {
    if (varies(id) && std::ranges::count(variables, id) == 0) variables.push_back(id);
  }
  return variables;
}

void RunFrame(Session& session, Values& values) {
  const std::vector<TensorId>& inputs = session.program().inputs;
  for (size_t k = 0; k < inputs.size(); ++k)
    std::copy(values[inputs[k]].begin(), values[inputs[k]].end(), session.Input(k).begin());
  session.Run([&](size_t layer) { KeepOutputs(session, layer, values); });
}

bool RunAlone(Session& session, size_t layer, const Values& whole_frame, Values& values) {
  try {
    session.RunLayer(layer, [&](TensorId id) { return ByteSpan(values[id]); });
    KeepOutputs(session, layer, values);
    return true;
  } catch (const Error&) {
    for (const TensorId id : session.program().layers[layer].outputs) values[id] = whole_frame[id];
    return false;
  }
}

}  // namespace bittrue::accuracy
